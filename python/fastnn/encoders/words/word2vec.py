"""word2vec: skip-gram and CBOW, each with negative sampling or hierarchical softmax."""

from contextlib import closing
from dataclasses import asdict, replace
from inspect import signature
from itertools import chain, islice
from typing import Any

import numpy as np

from fastnn.backend.word_kernels import Matrix
from fastnn.encoders.words.evaluation import first_rows
from fastnn.encoders.words.row_corpus import RowCorpus, Vocabulary, read_corpus
from fastnn.encoders.words.settings import Settings
from fastnn.encoders.words.training import State, Trainer
from fastnn.encoders.words.vectors import WordVectors
from fastnn.encoders.words.word_folders import KIND, local_path, read_training_state, write_training_state
from fastnn.encoders.words.word_questions import SAMPLED_ROWS, kind_of_questions
from fastnn.formats.containers.values import python_items
from fastnn.storage.hub_names import refuse_revision
from fastnn.storage.manifest import read_manifest
from fastnn.storage.opening import opens_model
from fastnn.storage.store import staged_folder
from fastnn.support.arguments import check_count
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike, is_path
from fastnn.text.id_corpus import Corpus
from fastnn.text.rarity import MIN_COUNT
from fastnn.text.word_index import is_uncased
from fastnn.text.words import WordSplitter

History = list[dict[str, float]]


class Word2Vec:
    """A model that can go on training. `vectors` is its result; `history` has the loss of each epoch."""

    def __init__(self, settings: Settings, vectors: WordVectors, state: State, history: History) -> None:
        self.settings = settings
        self.vectors = vectors
        self.history = history
        self._state = state

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        *,
        architecture: str = "skipgram",
        objective: str = "negative",
        vector_size: int | None = None,
        window: int = 5,
        negative: int = 5,
        noise_exponent: float = 0.75,
        min_count: int | None = None,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        epochs: int = 5,
        learning_rate: float = 0.025,
        tokenize: str = "words",
        lowercase: bool | None = None,
        phrases: bool = False,
        phrase_threshold: float = 0.5,
        base: "WordVectors | Word2Vec | PathLike | None" = None,
        revision: str | None = None,
        freeze: bool = False,
        encoding: str = "utf-8",
        seed: int | None = None,
        progress: bool | None = None,
    ) -> "Word2Vec":
        """Learns word vectors from a file, a folder, or an iterable of strings or of token lists.

        architecture: "skipgram" or "cbow". objective: "negative" or "hierarchical".
        vector_size: 100, or that of `base`.
        window: the most context words on each side.
        negative, noise_exponent: noise words a prediction, drawn in proportion to count ** exponent.
        min_count, max_vocab_size: rarer words are ignored. By default a word must occur 5 times, and in
            three lines, so that the model holds no word that is private to one or two.
        sample: words with a larger share of the corpus are thinned out; 0 keeps all.
        tokenize: "words", "whitespace" or "characters". Token lists are taken as they are.
        lowercase: by default true, except with "whitespace".
        phrases, phrase_threshold: merge pairs such as "new york" into "new_york"; higher merges fewer.
        base, freeze: vectors, or their model or file, to start from, and whether they stay as they are.
        revision: the branch, tag or commit of a base on the hub.
        seed: gives the same bytes every time, by training on one thread.
        """
        if not is_path(base):
            refuse_revision(revision)
        if isinstance(base, Word2Vec):
            base = base.vectors
        elif base is not None and not isinstance(base, WordVectors):
            base = WordVectors.load(base, revision=revision)
        if freeze and base is None:
            raise InputValueError("freeze=True keeps the vectors of base= as they are, but no base was given")
        width = 100 if base is None else base.vector_size
        if base is not None and vector_size not in (None, width):
            raise InputValueError(
                f"vector_size={vector_size}, but the base vectors have {width}; leave it out"
            )
        settings = Settings(
            architecture=architecture,
            objective=objective,
            vector_size=width if vector_size is None else vector_size,
            window=window,
            negative=negative,
            noise_exponent=noise_exponent,
            min_count=MIN_COUNT if min_count is None else min_count,
            max_vocab_size=max_vocab_size,
            sample=sample,
            learning_rate=learning_rate,
            tokenize=tokenize,
            lowercase=tokenize != "whitespace" if lowercase is None else bool(lowercase),
            phrase_threshold=phrase_threshold if phrases else None,
            frozen=len(base) if base is not None and freeze else 0,
            seed=seed,
            hide_rare=min_count is None,
        )
        state = State.untrained(0 if base is None else len(base))
        vectors, state, history = _fit(settings, base, state, [], corpus, epochs, encoding, progress)
        if lowercase is None:  # after token lists with capitals, later text must keep its own
            rules = vectors.splitter
            settings = replace(settings, lowercase=rules.lowercase if rules else is_uncased(vectors.words))
        return cls(settings, vectors, state, history)

    def update(
        self,
        corpus: Corpus,
        *,
        epochs: int = 5,
        learning_rate: float | None = None,
        min_count: int | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> "Word2Vec":
        """Goes on training, in place. New words that occur `min_count` times join the vocabulary.

        `learning_rate` and `min_count` default to the model's own. An error or Ctrl-C changes nothing.
        """
        given: dict[str, Any] = {"learning_rate": learning_rate, "min_count": min_count}
        changes = {name: value for name, value in given.items() if value is not None}
        hide_rare = self.settings.hide_rare and min_count is None
        settings = replace(self.settings, phrase_threshold=None, hide_rare=hide_rare, **changes)
        self.vectors, self._state, self.history = _fit(
            settings, self.vectors, self._state, self.history, corpus, epochs, encoding, progress
        )
        return self

    @property
    def counts(self) -> dict[str, int]:
        """How often each word occurred in all the text so far."""
        return dict(zip(self.vectors.words, self._state.counts.tolist(), strict=True))

    def evaluate(self, data: Any, encoding: str = "utf-8") -> dict[str, float]:
        """The scores of `vectors` on analogies or word pairs, or the "loss" on any other text."""
        sample = data
        if not is_path(data):
            items = python_items(data)
            sample = list(islice(items, SAMPLED_ROWS))
            data = chain(sample, items)
        match kind_of_questions(sample, encoding):
            case "analogies":
                return self.vectors.evaluate_analogies(data, encoding=encoding)
            case "pairs":
                return self.vectors.evaluate_pairs(data, encoding=encoding)
        # Subsampling could leave nothing of a short text, which would then score a perfect 0.
        settings = replace(
            self.settings, phrase_threshold=None, max_vocab_size=len(self.vectors), sample=0, hide_rare=False
        )
        with closing(_read(data, settings, self.vectors, self._state, encoding, False)) as text:
            trainer = Trainer(settings, self.vectors.matrix, self._state, self._state.counts)
            return {"loss": trainer.loss(text)}

    def save(self, folder: PathLike, dtype: str = "float32") -> None:
        """Saves all that `update` needs. For a file that other libraries read, see `vectors.save`.

        dtype="float16" halves the size of the weights.
        """
        settings = {"training": asdict(self.settings), "history": self.history}
        with staged_folder(folder, KIND, settings, dtype) as staged:
            self.vectors.write_into(staged)
            write_training_state(staged, *self._state)

    @classmethod
    @opens_model
    def load(cls, folder: PathLike, *, revision: str | None = None) -> "Word2Vec":
        """Reads what `save` wrote, from a folder or the hub. `revision` is a branch, a tag or a commit."""
        path = local_path(folder, revision, training=True)
        if not path.exists():
            raise FileNotFoundError(f"{folder} does not exist; check the path")
        manifest = read_manifest(path)
        if manifest is None or manifest.kind != KIND or "training" not in manifest.settings:
            raise InputValueError(
                f"{folder} is not a folder that Word2Vec.save wrote; open vectors with WordVectors.load, "
                "and train them further with Word2Vec.train(corpus, base=...)"
            )
        vectors = WordVectors.read_from(path)
        try:
            given = signature(Settings).bind(**manifest.settings["training"]).arguments
        except TypeError as error:
            raise InputValueError(
                f"the settings in {folder} are damaged ({error}); save the model again"
            ) from None
        settings, history = Settings(**given), list(manifest.settings.get("history", []))
        return cls(settings, vectors, State(*read_training_state(path, vectors.matrix.shape)), history)

    def __repr__(self) -> str:
        return f"Word2Vec({self.settings.architecture}, {self.settings.objective}, {self.vectors})"


def _fit(
    settings: Settings,
    start: WordVectors | None,
    state: State,
    history: History,
    corpus: Corpus,
    epochs: int,
    encoding: str,
    progress: bool | None,
) -> tuple[WordVectors, State, History]:
    check_count("epochs", epochs)
    rng = np.random.default_rng(None if settings.seed is None else [settings.seed, len(history)])
    with closing(_read(corpus, settings, start, state, encoding, progress)) as text:
        words, counts = text.vocabulary
        known = np.empty((0, settings.vector_size), np.float32) if start is None else start.matrix
        trainer = Trainer(settings, known, state, counts)
        trainer.start_vectors(len(known), {} if start is None else _case_variants(words, start), rng)
        losses = trainer.run(text, epochs, rng, progress)
    splitter = _rules_for_queries(text, start)
    matrix, state = trainer.finish()
    return WordVectors(words, matrix, splitter), state, history + [{"loss": loss} for loss in losses]


def _rules_for_queries(text: RowCorpus, start: WordVectors | None) -> WordSplitter | None:
    """Token lists say nothing of how their text was split, so after them the vocabulary's own rules stand."""
    splitter = text.splitter
    if text.has_text or splitter.mode == "whitespace":
        return splitter
    if start is not None and start.splitter:
        return replace(start.splitter, phrases=splitter.phrases)
    return replace(splitter, lowercase=is_uncased(text.vocabulary.words)) if splitter.phrases else None


def _read(
    corpus: Corpus,
    settings: Settings,
    start: WordVectors | None,
    state: State,
    encoding: str,
    progress: bool | None,
) -> RowCorpus:
    rules = (start and start.splitter) or WordSplitter()  # the vocabulary's own spelling goes on
    return read_corpus(
        corpus,
        replace(rules, mode=settings.tokenize, lowercase=settings.lowercase),
        Vocabulary([] if start is None else start.words, state.counts),
        {} if start is None else start.key_to_index,
        min_count=settings.min_count,
        hide_rare=settings.hide_rare,
        max_size=settings.max_vocab_size,
        phrase_threshold=settings.phrase_threshold,
        encoding=encoding,
        progress=progress,
    )


def _case_variants(words: list[str], start: WordVectors) -> dict[int, Matrix]:
    """By row, the vectors of the new words that `start` has in another letter case."""
    variants = first_rows(start.words)
    rows = {row: variants.get(words[row].upper()) for row in range(len(start), len(words))}
    return {row: start.matrix[found] for row, found in rows.items() if found is not None}
