"""Training and scoring an embedder on pairs and triplets of texts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fastnn import metrics
from fastnn.encoders.model import TrainingOptions
from fastnn.formats.columns import Column, TextColumns
from fastnn.formats.load_errors import naming_model
from fastnn.formats.tables import Pairs, read_pairs
from fastnn.nn.noise import Noise
from fastnn.ranking import nearest
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, over_windows, require_bert
from fastnn.tasks.labels import require_several
from fastnn.tasks.losses import cosent_loss, in_batch_loss
from fastnn.tasks.pooling import average_windows
from fastnn.tasks.source import Source
from fastnn.tensor import Tensor
from fastnn.training.loop import Validation

if TYPE_CHECKING:
    from fastnn.tasks.embedder import Embedder

_RANKS = 10


def train(
    cls: type["Embedder"],
    data: Any,
    base: Any,
    columns: tuple[TextColumns, Column | None],
    prompts: tuple[str | None, str | None],
    freeze: bool | None,
    options: TrainingOptions,
) -> "Embedder":
    head_seed(options)
    encoding = options.get("encoding", "utf-8")
    rows = read_pairs(data, *columns, encoding)
    if rows.scores is not None:
        require_several(sorted(set(rows.scores)), "score")
    elif not any(rows.negatives or ()) and min(len(set(side)) for side in zip(*rows.texts, strict=True)) < 2:
        raise ValueError(
            "every pair shares one text, so no pair has a negative; add pairs that differ in both"
        )
    source = Source.open(base, cls.kind, options, training=True)
    require_bert(source, "an Embedder")
    with naming_model(base):
        model = cls(source, *prompts)
    if freeze and not model.head.parameters():
        raise ValueError("with freeze=True this model has nothing to train, since it has no Dense layer")
    job, validation = _job(model, rows), None
    if (given := options.get("validation")) is not None:
        held = read_pairs(given, *columns, encoding, name="validation")
        validation = Validation(_job(model, held), partial(scores, model, held))
    tuned = isinstance(base, cls) or bool(source.files and source.files.find("modules.json"))
    fit_task(model, job, validation, options, freeze, tuned)
    return model


def scores(model: "Embedder", rows: Pairs) -> dict[str, float]:
    if rows.scores is not None:
        first, second = (model.encode(side, normalize=True) for side in zip(*rows.texts, strict=True))
        cosines = (first * second).sum(axis=1)
        return {
            "pearson": metrics.pearson(rows.scores, cosines),
            "spearman": metrics.spearman(rows.scores, cosines),
        }
    return _search_scores(model, rows)


def _search_scores(model: "Embedder", rows: Pairs) -> dict[str, float]:
    """Each query searches all documents, the negatives among them."""
    candidates = _candidates(rows)
    places = {text: at for at, text in enumerate(dict.fromkeys(chain.from_iterable(candidates)))}
    wanted = defaultdict(set)
    for query, document in rows.texts:
        wanted[query].add(places[document])
    queries = model.encode_query(list(wanted), normalize=True)
    documents = model.encode_document(list(places), normalize=True)
    rankings = []
    for right, (indices, cosines) in zip(wanted.values(), nearest(queries, documents, _RANKS), strict=True):
        missed = len(right - set(indices.tolist()))
        rankings.append(([at in right for at in indices] + [True] * missed, [*cosines] + [-2.0] * missed))

    vectors, wins = dict(zip(wanted, queries, strict=True)), []
    for (query, _), texts in zip(rows.texts, candidates, strict=True):
        if len(texts) > 1:
            cosines = (documents[[places[text] for text in texts]] * vectors[query]).sum(axis=1)
            wins += list(cosines[0] > cosines[1:])
    return ({"accuracy": float(np.mean(wins))} if wins else {}) | metrics.ranking_scores(rankings, _RANKS)


def _candidates(rows: Pairs) -> list[tuple[str, ...]]:
    """Each row's second text, then its negatives."""
    negatives = rows.negatives or [()] * len(rows)
    return [(second, *wrong) for (_, second), wrong in zip(rows.texts, negatives, strict=True)]


def _job(model: "Embedder", rows: Pairs) -> TaskJob:
    """An example has all its texts' windows. Its target: how many each text has, and the score or texts."""
    queries, candidates = [query for query, _ in rows.texts], _candidates(rows)
    prompts = (model.query_prompt or "", model.document_prompt or "") if rows.scores is None else (None, None)
    firsts = model._windows(queries, prompts[0], training=True)
    others = iter(model._windows(list(chain.from_iterable(candidates)), prompts[1], training=True))
    targets: Sequence[Any] = rows.scores or list(zip(queries, candidates, strict=True))
    examples = []
    for first, texts, target in zip(firsts, candidates, targets, strict=True):
        sides = [first, *islice(others, len(texts))]
        examples.append(Example(list(chain.from_iterable(sides)), (tuple(map(len, sides)), target)))
    known = set(rows.texts) if rows.scores is None else None
    return TaskJob(examples, partial(_summed_loss, model, known), model.layout.pooling, splittable=False)


def _summed_loss(
    model: "Embedder", known: set[tuple[str, str]] | None, examples: Sequence[Example], noise: Noise | None
) -> Tensor:
    lengths, targets = zip(*(example.target for example in examples), strict=True)
    windows = chain.from_iterable(example.windows for example in examples)
    texts = [list(islice(windows, length)) for length in chain.from_iterable(lengths)]
    counts = np.array(list(map(len, lengths)))
    pooled = over_windows(model._pool, texts, noise.spread(counts) if noise else None)
    vectors = model.head(average_windows(pooled, texts), normalize=True)
    firsts = np.cumsum(counts) - counts
    if known is None:
        cosines = (vectors[firsts] * vectors[firsts + 1]).sum(axis=1)
        return cosent_loss(cosines, np.array(targets)) * len(examples)
    # The positives come first, so that query i wants document i.
    order = np.concatenate([firsts + 1, np.setdiff1d(np.arange(len(texts)), [firsts, firsts + 1])])
    written = [text for query, candidates in targets for text in (query, *candidates)]
    documents = [written[at] for at in order]
    also_right = np.array(
        [[query == text or (query, text) in known for text in documents] for query, _ in targets]
    )
    np.fill_diagonal(also_right, False)
    return in_batch_loss(vectors[firsts], vectors[order], also_right) * len(examples)
