"""A label, several labels or a number for each text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import SequenceHead
from fastnn.encoders.loading import learning_words
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.layout import Columns
from fastnn.formats.tables import Labelled, read_labelled
from fastnn.inference.inputs import as_batch
from fastnn.inference.naming import Single
from fastnn.inference.runner import run, run_each
from fastnn.inference.search import best_first
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.results import Mistake, Prediction
from fastnn.storage.opening import opening, opens_model
from fastnn.support.arguments import check_number
from fastnn.support.caller import warn
from fastnn.support.metrics import Report
from fastnn.support.progress import prepares, waiting
from fastnn.tasks import heads
from fastnn.tasks.classifier_scores import THRESHOLD, find_mistakes, report
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, read_examples, validation_on
from fastnn.tasks.labels import (
    ClassWeight,
    label_config,
    logit_margins,
    require_several,
    stored_labels,
    stored_rows,
)
from fastnn.tasks.losses import binary_losses, sigmoid
from fastnn.tasks.passages import passage_length, with_fragments
from fastnn.tasks.sequence import SequenceTask, Text
from fastnn.tasks.source import Source
from fastnn.tasks.targets import Targets

_PROBLEM_TYPES = {
    "single": "single_label_classification",
    "multi": "multi_label_classification",
    "regression": "regression",
}
CROSS_ENCODER_KEYS = {"sentence_transformers", "sbert_ce_default_activation_function"}  # in config.json
# A sigmoid has to travel from its label's odds past 0, where a softmax only has to get ahead of the others.
_MULTI_LABEL_SPEED = 4.0

Labelling = Prediction | Any
"""A text's result: mostly a Prediction, but None, a list or a float where `predict` says so."""


class Classifier(SequenceTask):
    """Labels texts or pairs of texts. `problem` is "single", "multi" (multi-label) or "regression"."""

    kind = "classifier"

    def __init__(
        self, source: Source, head: SequenceHead, labels: list[Any], problem: str, pairs: bool | None
    ) -> None:
        # transformers refuses to call a lone sigmoid single-label.
        problem_type = None if problem == "single" and len(labels) == 1 else _PROBLEM_TYPES[problem]
        super().__init__(source, head, label_config(labels) | {"problem_type": problem_type})
        self.labels, self.problem, self.pairs = labels, problem, pairs
        self._best_window_counts = problem == "multi"

    @classmethod
    @opens_model
    def load(cls, name_or_path: Any, **options: Unpack[ReadingOptions]) -> "Classifier":
        """Opens a hub name or a folder that has a classification head."""
        source = Source.open(name_or_path, cls.kind, options)
        labels = stored_labels(source, heads.stored_outputs(source, "sequence", "classification"))
        pairs = source.saved.get("pairs")
        head = source.encoder.sequence_head(len(labels), bool(pairs))
        heads.fill(head, source)
        model = cls(source, head, labels, _stored_problem(source), pairs)
        model._passage = None if options.get("max_length") else source.saved.get("passage")
        return model._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any = None,
        text_column: Columns = None,
        label_column: Columns = None,
        problem: str | None = None,
        class_weight: ClassWeight = None,
        freeze: bool | None = None,
        **options: Unpack[TrainingOptions],
    ) -> "Classifier":
        """Learns from (text, label) rows or a CSV, TSV or JSON Lines file. A text may be a pair.

        `base` is BERT, ELMo or word vectors; None learns word vectors from the data.
        `class_weight` is "balanced" or a dict of labels.
        """

        def read(given: Any, **reading: str) -> Labelled:
            nonlocal problem  # validation data poses the problem that the training data does
            found = read_labelled(given, text_column, label_column, problem=problem, **reading)
            problem = found.problem
            return found

        seed = head_seed(options)
        rows, held = read_examples(read, data, options)
        labels, pairs = _labels_of(rows), not isinstance(rows.texts[0], str)
        source = Source.open(base, cls.kind, options, training=True)
        source.encoder = learning_words(source.encoder, rows.texts, freeze, seed)
        with opening(base):
            head = source.encoder.sequence_head(len(labels), pairs, seed)
            same = _stored_problem(source) == rows.problem
            tuned = heads.inherit(
                head, source, "sequence", stored_rows(source, "sequence", labels) if same else None
            )
            model = cls(source, head, labels, rows.problem, pairs)

        targets = Targets.read(rows.labels, rows.problem, labels)
        weights = targets.class_weights(class_weight)
        model._start_head(targets, weights, tuned)
        pooled = not (pairs or model.encoder.traits.transformer)
        in_passages = pooled and rows.problem == "multi" and not options.get("max_length")
        job, validation = model._job(rows.texts, targets, weights, fragments=in_passages), None
        if held:
            truth = Targets.read(held.labels, rows.problem, labels)
            validation = validation_on(
                lambda: model._job(held.texts, truth, weights),
                lambda: model._report(held.texts, truth).scores,
            )
        if in_passages:  # only now, since the examples are learnt whole
            model._passage = passage_length(model.encoder.tokenizer, rows.texts)
        fit_task(model, job, validation, options, freeze, tuned, len(labels), class_weight is not None)
        head.restate(0.0, 1.0)
        return model

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, texts: Text, threshold: float | None = None, *, progress: bool = False
    ) -> Labelling: ...

    @overload
    def predict(
        self, texts: Iterable[Text], threshold: float | None = None, *, progress: bool = False
    ) -> list[Labelling]: ...

    def predict(
        self, texts: Text | Iterable[Text], threshold: float | None = None, *, progress: bool = False
    ) -> Any:
        """The label of a text as a `Prediction`, or a list of them for several texts.

        With a `threshold`, a text whose best score is under it gets None. A multi-label model gives each text
        a list of the labels above the threshold, by default 0.5, the best first. A regression gives a float.
        """
        if threshold is not None and self.problem == "regression":
            warn("a regression gives numbers and no labels, so threshold= does nothing")
        if threshold is not None:
            check_number("threshold", threshold, 0, 1)
        items = self._items(texts)
        results = run_each(self._pipeline(partial(self._predictions, threshold)), items, progress)
        return results[0] if isinstance(items, Single) else results

    def probabilities(self, texts: Text | Iterable[Text], *, progress: bool = False) -> Array:
        """float32 (texts, labels), in the order of `labels`."""
        if self.problem == "regression":
            raise ValueError("a regression has no probabilities; call predict")
        return self._activate(self.logits(texts, progress=progress))

    def logits(self, texts: Text | Iterable[Text], *, progress: bool = False) -> Array:
        """The scores before the softmax or sigmoid.

        A long text gets the mean of its windows or, under multi-label, each label's best.
        """
        items = self._items(texts)
        logits = self._logits(items, progress)
        return logits[0] if isinstance(items, Single) else logits

    def evaluate(
        self,
        data: Any,
        text_column: Columns = None,
        label_column: Columns = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """Each label's "precision/LABEL", "recall/LABEL" and "f1/LABEL", then "accuracy" and "macro_f1".

        A regression gives "mse", "pearson" and "spearman".
        """
        with waiting("Scoring", progress):
            return self._evaluate(data, text_column, label_column, encoding).scores

    def mistakes(
        self,
        data: Any,
        text_column: Columns = None,
        label_column: Columns = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> list[Mistake]:
        """A `Mistake` for each example that the model gets wrong, the surest first.

        The score is the probability of the wrong label. Under multi-label it is that of the surest wrong
        decision, and in a regression it is the size of the error.
        """
        with waiting("Scoring", progress):
            texts, targets = self._held_out(data, text_column, label_column, encoding)
            found = find_mistakes(texts, targets, run(self._pipeline(self._activate), texts))
            return sorted(found, key=lambda mistake: -mistake.score)

    def _evaluate(
        self, data: Any, text_column: Columns = None, label_column: Columns = None, encoding: str = "utf-8"
    ) -> Report:
        return self._report(*self._held_out(data, text_column, label_column, encoding))

    def _held_out(
        self, data: Any, text_column: Columns, label_column: Columns, encoding: str
    ) -> tuple[Sequence[Text], Targets]:
        if self.problem == "single" and len(self.labels) == 1:
            raise ValueError("this model gives one score and no choice of labels; evaluate it as a Reranker")
        if self.problem == "regression" and len(self.labels) > 1:
            raise ValueError(
                "this model predicts several numbers and data holds one; score predict's results"
            )
        rows = read_labelled(data, text_column, label_column, encoding, self.problem)
        return rows.texts, Targets.read(rows.labels, self.problem, self.labels)

    def _items(self, texts: Any) -> Iterable[Any]:
        """The items of a call. To a model of pairs, a tuple of two strings is one."""
        if isinstance(texts, tuple) and [isinstance(text, str) for text in texts] == [True, True]:
            pairs = _is_for_pairs(self.encoder.config, self.labels) if self.pairs is None else self.pairs
            if pairs is None:
                raise ValueError(
                    "this checkpoint does not say whether it reads pairs, so a tuple of two strings is "
                    "ambiguous; pass [(a, b)] for one pair, or [a, b] for two texts"
                )
            if pairs:
                return Single([texts])
        return as_batch(texts)

    def _activate(self, logits: Array) -> Array:
        if self.problem == "regression" or not logits.size:
            return logits
        rows = np.atleast_2d(logits)
        exclusive = self.problem == "single" and len(self.labels) > 1
        return (current_backend().softmax(rows)[0] if exclusive else sigmoid(rows)).reshape(logits.shape)

    def _predictions(self, threshold: float | None, logits: Array) -> list[Any]:
        scores, labels = self._activate(logits), self.labels
        if self.problem == "regression":
            return list((scores[:, 0] if len(labels) == 1 else scores).tolist())
        if self.problem == "multi":
            hits = map(np.flatnonzero, scores > (THRESHOLD if threshold is None else threshold))
            return [
                [Prediction(labels[at], float(row[at])) for at in own[best_first(row[own])].tolist()]
                for row, own in zip(scores, hits, strict=True)
            ]
        best = zip(scores.argmax(axis=1).tolist(), scores.max(axis=1).tolist(), strict=True)
        return [None if score < (threshold or 0) else Prediction(labels[at], score) for at, score in best]

    def _report(self, texts: Sequence[Text], targets: Targets) -> Report:
        return report(targets, run(self._pipeline(self._activate), texts))

    def _start_head(self, targets: Targets, weights: Array, tuned: bool) -> None:
        """Starts a new head at the best guess that ignores the text, and sets the units that it learns in.

        Otherwise the whole network spends its first steps on that guess, and may collapse into it.
        """
        head = self.head
        if self.problem == "regression":
            units = float(targets.values.mean()), float(targets.values.std())
            if tuned:
                head.restate(*units)
            head.offset, head.scale = units
            return
        if not tuned:
            head.sequence.parameters()["bias"].assign(targets.prior_logits() + logit_margins(weights))
        if self.problem == "multi":
            # Adam lowers all absent labels at full speed, and their common pull drowns what new words learn.
            common = 1.0 if self.encoder.traits.transformer else len(self.labels) ** -0.25
            head.restate(0.0, _MULTI_LABEL_SPEED, common)

    def _job(
        self, texts: Sequence[Text], targets: Targets, weights: Array, fragments: bool = False
    ) -> TaskJob:
        """Held-out labels that the model lacks take no part in the loss."""
        count = len(self.labels)
        rows = zip(self._training_windows(texts), targets, strict=True)
        if self.problem == "single":
            examples = (Example(windows, at, float(weights[at] > 0)) for windows, (at,) in rows if at < count)
        elif self.problem == "multi":
            examples = (
                Example(windows, ([at for at in row if at < count], []), count) for windows, row in rows
            )
        else:
            examples = (Example(windows, row) for windows, row in rows)
        return TaskJob(
            with_fragments(self.windowing, examples) if fragments else examples,
            partial(self._summed_loss, weights),
            [self._settings(), self.problem, weights],
        )

    def _summed_loss(
        self, weights: Array, examples: Sequence[Example], dropout_keys: DropoutKeys | None
    ) -> Tensor:
        logits, targets = (
            self._training_logits(examples, dropout_keys),
            [example.target for example in examples],
        )
        if self.problem == "regression":
            return (((logits - np.array(targets)) / self.head.scale) ** 2).sum()
        logits = logits - logit_margins(weights)
        if self.problem == "multi":
            flags, known = np.zeros(logits.shape, np.float32), np.ones(logits.shape, np.float32)
            for row, (own, left_open) in enumerate(targets):
                flags[row, own], known[row, left_open] = 1, 0
            return (binary_losses(logits, flags, weights > 0) * known).sum()
        losses: Tensor = ops.cross_entropy(logits, np.array(targets)) * (weights[targets] > 0)
        return losses.sum()

    def _facts(self) -> dict[str, Any]:
        labels = {} if self.problem == "regression" else {"labels": self.labels}
        return {"problem": self.problem, **labels, **super()._facts()}

    def _settings(self) -> dict[str, Any]:
        return {"labels": self.labels, "pairs": self.pairs, "passage": self._passage}


def _is_for_pairs(config: Mapping[str, Any], labels: Sequence[Any]) -> bool | None:
    """What a published checkpoint's files tell: cross-encoders and NLI read pairs, and sentiment does not."""
    names = {str(label).lower() for label in labels}
    if "entailment" in names or config.keys() & CROSS_ENCODER_KEYS:
        return True
    return False if names >= {"positive", "negative"} else None


def _stored_problem(source: Source) -> str:
    written = source.encoder.config.get("problem_type")
    return next((problem for problem, name in _PROBLEM_TYPES.items() if name == written), "single")


def _labels_of(rows: Labelled) -> list[Any]:
    if rows.problem == "multi":
        require_several(list({tuple(sorted(labels)) for labels in rows.labels}), "label")
        return sorted(set(chain.from_iterable(rows.labels)))
    distinct = sorted(set(rows.labels))
    require_several(distinct, "label")
    return ["LABEL_0"] if rows.problem == "regression" else distinct
