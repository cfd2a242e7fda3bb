"""The epochs of word2vec over a corpus of rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastnn.backend import current_backend, get_threads
from fastnn.backend.word_kernels import JOB_SIZE, ROW_ALIGNMENT, Ids, Matrix, WordTraining
from fastnn.encoders.words.settings import Settings
from fastnn.encoders.words.tables import Counts, grow_tree, keep_thresholds, noise_table
from fastnn.support.progress import ProgressBar, progress_bar
from fastnn.text.id_corpus import IdFile

# The rate holds for this share of the training, then falls in a straight line. A tree needs longer to
# settle, above all under skip-gram, and gains nothing from a hold beyond the first words.
_HOLD, _SKIPGRAM_TREE_HOLD = 0.6, 0.3
_MOST_WORDS_HELD_ON_TREE = 10_000_000
_FINAL_RATE = 0.004  # of the first: 0.025 falls to 0.0001
# Context words that share an update all push the same rows. Past this total rate they overshoot.
# The top of a tree, which every word pushes, takes less.
_GROUP_RATE, _TREE_GROUP_RATE = 0.25, 0.1
_LARGEST_GROUP = 32
_WORK_PER_CALL = 1 << 32  # multiplications a thread, which keeps Ctrl-C within a fraction of a second
_DIVERGED_LOSS = 4  # a decision; guessing scores 0.69


class State(NamedTuple):
    """What a model needs beside its vectors in order to train on."""

    counts: Counts
    outputs: Matrix  # a row a word, or with hierarchical softmax a row an inner node
    tree: Ids  # empty with negative sampling

    @classmethod
    def untrained(cls, words: int) -> "State":
        return cls(np.zeros(words, np.int64), np.zeros((0, 1), np.float32), np.zeros((0, 2), np.int32))


class Trainer:
    """Works on its own copy of the weights. `counts` may cover more words than `inputs` and `state` do."""

    def __init__(self, settings: Settings, inputs: Matrix, state: State, counts: Counts) -> None:
        hierarchical = settings.objective == "hierarchical"
        group_rate = _TREE_GROUP_RATE if hierarchical else _GROUP_RATE
        self._settings = settings
        self._counts = counts
        self._tree = grow_tree(state.tree, counts) if hierarchical else state.tree
        self._model = WordTraining(
            inputs=_padded(inputs, len(counts), settings.vector_size),
            outputs=_padded(state.outputs, len(counts), settings.vector_size),
            keep=keep_thresholds(counts, settings.sample),
            table=self._tree if hierarchical else noise_table(counts, settings.noise_exponent),
            negative=0 if hierarchical else settings.negative,
            window=settings.window,
            cbow=settings.architecture == "cbow",
            group=min(max(int(group_rate / settings.learning_rate), 1), _LARGEST_GROUP),
            frozen=settings.frozen,
        )
        self._decisions = 1 + (math.log2(len(counts)) if hierarchical else settings.negative)

    def start_vectors(self, first_new: int, given: dict[int, Matrix], rng: np.random.Generator) -> None:
        """Fills the rows from `first_new` on: at random, but for those that are given."""
        width, new = self._settings.vector_size, self._model.inputs[first_new:]
        # Long vectors get learning under way, but only a frequent word outgrows their noise.
        spread = np.clip(self._counts[first_new:, None] / 200, 0.1, 1.6) / math.sqrt(width)
        rng.random(dtype=np.float32, out=new)
        new -= 0.5
        new *= spread.astype(np.float32)
        new[:, width:] = 0
        for row, vector in given.items():
            self._model.inputs[row, :width] = vector

    def run(
        self, corpus: IdFile, epochs: int, rng: np.random.Generator, progress: bool | None
    ) -> list[float]:
        """Returns the loss of each epoch."""
        hogwild = self._settings.seed is None
        title = "word2vec" if hogwild else "word2vec (seeded: one thread)"
        with progress_bar(title, epochs * corpus.size, progress, "words") as bar:
            schedules = (
                partial(self._rate, self._hold(epochs * corpus.size), epoch, epochs)
                for epoch in range(epochs)
            )
            return [self._epoch(corpus, schedule, rng, hogwild, bar) for schedule in schedules]

    def loss(self, corpus: IdFile) -> float:
        """The mean loss of a prediction, without learning anything."""
        return self._epoch(corpus, lambda _: 0, np.random.default_rng(0), False, ProgressBar())

    def finish(self) -> tuple[Matrix, State]:
        """Hands over the weights. The trainer cannot be used after this."""
        weights = self._model.inputs, self._model.outputs
        if not all(np.isfinite([matrix.min(), matrix.max()]).all() for matrix in weights):
            raise self._diverged()
        inputs, outputs = (_without_padding(matrix, self._settings.vector_size) for matrix in weights)
        return inputs, State(self._counts, outputs, self._tree)

    def _hold(self, words: int) -> float:
        if self._model.negative:
            return _HOLD
        return min(_HOLD if self._model.cbow else _SKIPGRAM_TREE_HOLD, _MOST_WORDS_HELD_ON_TREE / words)

    def _rate(self, hold: float, epoch: int, epochs: int, share_of_epoch: float) -> float:
        remaining = 1 - (epoch + share_of_epoch) / epochs
        return self._settings.learning_rate * min(max(remaining / (1 - hold), _FINAL_RATE), 1)

    def _epoch(
        self,
        corpus: IdFile,
        rate: Callable[[float], float],
        rng: np.random.Generator,
        hogwild: bool,
        bar: ProgressBar,
    ) -> float:
        """Subsampling can leave nothing to predict of a tiny corpus, which is then read whole."""
        loss, predictions = self._read(self._model, corpus, rate, rng, hogwild, bar)
        if not predictions:
            whole = replace(self._model, keep=keep_thresholds(self._counts, 0))
            loss, predictions = self._read(whole, corpus, rate, rng, hogwild, ProgressBar())
        return loss / max(predictions, 1)

    def _read(
        self,
        model: WordTraining,
        corpus: IdFile,
        rate: Callable[[float], float],
        rng: np.random.Generator,
        hogwild: bool,
        bar: ProgressBar,
    ) -> tuple[float, int]:
        """One pass: the summed loss, and the number of predictions."""
        loss, predictions, done = 0.0, 0, 0
        size = self._call_size()
        # The rate is a straight line within a call, so many threads must not make the calls few.
        for rows in corpus.blocks(
            max(size, min(size * get_threads(), corpus.size // 8)) if hogwild else size
        ):
            first, last = rate(done / corpus.size), rate((done + len(rows)) / corpus.size)
            seed = int(rng.integers(1 << 32))
            part, count = current_backend().train_words(model, rows, first, last, seed, hogwild)
            if first and not part <= _DIVERGED_LOSS * self._decisions * count:
                raise self._diverged()
            loss, predictions, done = loss + part, predictions + count, done + len(rows)
            bar.advance(len(rows), loss / max(predictions, 1))
        return loss, predictions

    def _call_size(self) -> int:
        context = min(self._model.window, JOB_SIZE) + 1
        products = context + self._decisions if self._model.cbow else context * self._decisions
        size = int(_WORK_PER_CALL / (products * max(self._settings.vector_size, 64)))
        return min(size // JOB_SIZE, 128) * JOB_SIZE or max(size, 16)

    def _diverged(self) -> ValueError:
        return ValueError(f"training diverged at learning_rate={self._settings.learning_rate:g}; lower it")


def _padded(values: Matrix, rows: int, width: int) -> Matrix:
    """`values` in the corner of a zero matrix whose rows are whole cache lines."""
    stride = -(-width // ROW_ALIGNMENT) * ROW_ALIGNMENT
    memory = np.zeros(rows * stride + ROW_ALIGNMENT, np.float32)
    start = -memory.ctypes.data // memory.itemsize % ROW_ALIGNMENT
    matrix = memory[start : start + rows * stride].reshape(rows, stride)
    matrix[: len(values), :width] = values
    return matrix


def _without_padding(padded: Matrix, width: int) -> Matrix:
    """Closes the gaps between rows in place, since a copy would raise the peak of memory by half."""
    matrix = padded.reshape(-1)[: len(padded) * width].reshape(-1, width)
    for at in range(0, len(padded), 256):
        matrix[at : at + 256] = padded[at : at + 256, :width]
    return matrix
