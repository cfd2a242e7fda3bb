"""The scores of the next word, which both directions share: exact, or estimated from a sample."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tape import SparseGradient, current_tape
from fastnn.autograd.tensor import Tensor
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.elmo.checkpoint import read_weights, write_weights
from fastnn.encoders.elmo.vocabulary import MARKERS, read_vocabulary, write_vocabulary
from fastnn.nn.initial import Seed, constant, normal
from fastnn.nn.module import Multiplier
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.text.word_index import WordIndex

_WEIGHTS, _WORDS = "softmax/model.safetensors", "softmax/words.json"
_SCORES_AT_ONCE = 1 << 22


class Sample(NamedTuple):
    """Ascending rows of the vocabulary, and the log of the chance that each had of being among them."""

    rows: Indices
    log_chances: Array


class Sampler:
    """Draws the words that stand for the whole vocabulary in one step.

    A word's score is divided by its chance of being drawn, so the softmax's total is right on average.
    """

    def __init__(self, size: int, draws: int) -> None:
        # Words are in order of frequency, which Zipf's law turns into shares.
        shares = np.diff(np.log1p(np.arange(size + 1))) / np.log1p(size)
        self._chances = np.ones(size) if size <= draws else -np.expm1(-draws * shares)

    def draw(self, targets: Indices, rng: "np.random.Generator") -> Sample:
        """The targets are certain to be in the sample."""
        chances = self._chances.copy()
        chances[targets] = 1
        rows = np.flatnonzero(rng.random(len(chances)) < chances)
        return Sample(rows.astype(np.int32), np.log(chances[rows]))


class Softmax(Multiplier):
    def __init__(self, vocabulary: WordIndex, width: int, rng: Seed = None) -> None:
        self.vocabulary = vocabulary
        self.weight = normal((MARKERS + len(vocabulary.words), width), width**-0.5, rng)
        self.bias = constant(self.weight.shape[:1], 0)

    @classmethod
    def read(cls, files: ModelFiles, width: int) -> "Softmax | None":
        if not files.find(_WEIGHTS):
            return None
        softmax = cls(read_vocabulary(files, _WORDS), width)
        read_weights(files.require(_WEIGHTS), softmax)
        return softmax

    def write(self, folder: Path) -> None:
        write_weights(folder / _WEIGHTS, self)
        write_vocabulary(folder / _WORDS, self.vocabulary)

    def matrices(self) -> list[Parameter]:
        return [self.weight]

    def exact_loss(self, x: Tensor, targets: Indices) -> Tensor:
        """Each row's cross-entropy over the whole vocabulary."""
        size = max(32, _SCORES_AT_ONCE // len(self.weight))
        parts = (slice(start, start + size) for start in range(0, len(x), size))
        return ops.concatenate(
            [
                ops.vocabulary_loss(x[part], self.weight, self.bias, targets[part], self.precision)
                for part in parts
            ]
        )

    def sampled_loss(self, x: Tensor, targets: Indices, sample: Sample) -> Tensor:
        """An estimate of `exact_loss`, from a sample that holds the targets."""
        rows, shape = sample.rows, self.weight.shape
        # A product packs only parameters.
        weight = Parameter.deferred(
            (len(rows), shape[1]), lambda: current_backend().gather_rows(self.weight.data, rows)
        )
        if (tape := current_tape()) and tape.follows(self.weight):
            tape.note(weight, (self.weight,), lambda dy: (SparseGradient(rows, dy, shape),))
        labels = np.searchsorted(rows, targets).astype(np.int32)
        return ops.vocabulary_loss(x, weight, self.bias[rows] - sample.log_chances, labels, self.precision)
