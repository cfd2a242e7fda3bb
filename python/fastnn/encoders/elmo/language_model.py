"""Predicting each word from those before it, and from those after it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.backend.word_kernels import SENTENCE_END
from fastnn.encoders.elmo.corpus import Text
from fastnn.encoders.elmo.encoder import ElmoEncoder
from fastnn.encoders.elmo.network import DROPOUT, Direction
from fastnn.encoders.elmo.softmax import Sample, Sampler, Softmax
from fastnn.encoders.elmo.vocabulary import BEGIN, END, UNKNOWN, rows_of
from fastnn.nn.branches import concatenate_branches
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.text.batch import in_groups
from fastnn.training.job import Job
from fastnn.training.step import PART_TOKENS

SAMPLES = 2048


class Piece(NamedTuple):
    ids: Indices  # numbers of the text's words; each direction reads all but its last
    sample: Sample  # the same for all the pieces of a step


class LanguageModelJob(Job[Piece]):
    """A text in pieces of at most `length` steps."""

    def __init__(
        self, encoder: ElmoEncoder, softmax: Softmax, text: Text, length: int, samples: int = SAMPLES
    ) -> None:
        self.encoder, self.softmax, self.text, self.samples = encoder, softmax, text, samples
        self.cuts = text.cuts(length)
        self.sampler = Sampler(len(softmax.weight), samples)
        self.rows = rows_of(map(softmax.vocabulary.find, text.words))  # in the softmax, by word number
        self.rows[SENTENCE_END] = END

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def identity(self) -> Any:
        words = self.softmax.vocabulary.words
        return self.text.ids, self.text.words, self.cuts, self.samples, words, self.encoder.network.settings

    def draw(self, indices: Sequence[int], rng: np.random.Generator) -> list[Piece]:
        pieces = [self._piece(index) for index in indices]
        sample = self.sampler.draw(np.concatenate([self.rows[np.concatenate(pieces)], [BEGIN]]), rng)
        return [Piece(ids, sample) for ids in pieces]

    def tokens(self, example: Piece) -> int:
        return len(example.ids) - 1

    def loss(self, part: Sequence[Piece], whole: Sequence[Piece], dropout_keys: DropoutKeys | None) -> Tensor:
        sampled_loss = partial(self.softmax.sampled_loss, sample=part[0].sample)
        losses = self._losses([piece.ids for piece in part], sampled_loss, dropout_keys)
        return losses.sum() / (2 * sum(map(self.tokens, whole)))

    def scores(self) -> dict[str, float]:
        """Exact, over the whole vocabulary."""
        totals = np.zeros(2)
        for pieces in in_groups(map(self._piece, range(len(self))), len, PART_TOKENS):
            totals += self._losses(pieces, self.softmax.exact_loss).data.reshape(2, -1).sum(1, np.float64)
        counts = self.text.counts
        return {
            "unknown_rate": float(counts[self.rows == UNKNOWN].sum() / counts.sum()),
            "perplexity": float(np.exp(totals / (len(self.text.ids) - 1)).mean()),
        }

    def start_from_frequencies(self) -> None:
        """Sets the softmax's bias to what the counts alone predict, which would take many steps to learn."""
        counts = 1 + np.bincount(self.rows, self.text.counts, len(self.softmax.bias))
        counts[[BEGIN, END]] = (len(self.text.ids) - self.text.counts.sum()) / 2
        self.softmax.bias.assign(np.log(counts / counts.sum()))

    def _piece(self, index: int) -> Indices:
        return self.text.ids[self.cuts[index] : self.cuts[index + 1] + 1]

    def _vectors(self, numbers: Indices) -> Tensor:
        """A row for each boundary, and then for each of these words."""
        tokenizer = self.encoder.tokenizer
        words = tokenizer.ids([self.text.words[number] for number in numbers.tolist()])
        halves = np.array_split(np.concatenate([tokenizer.boundaries, words]), 2)
        return concatenate_branches([partial(self.encoder.network.vectors, half) for half in halves])

    def _losses(
        self,
        pieces: Sequence[Indices],
        loss: Callable[[Tensor, Indices], Tensor],
        dropout_keys: DropoutKeys | None = None,
    ) -> Tensor:
        """`loss` of the top layer's states and the rows that they predict: forwards, then backwards."""
        lengths = np.array([len(piece) - 1 for piece in pieces], np.int32)
        sides = np.stack([np.concatenate([p[cut] for p in pieces]) for cut in (slice(-1), slice(1, None))])
        is_word = sides != SENTENCE_END
        numbers, places = np.unique(sides[is_word], return_inverse=True)
        vectors = self._vectors(numbers)
        # A boundary is a beginning on the left of a piece, and an end on its right.
        boundaries = np.array([[BEGIN], [END]], np.int32)
        inputs, targets = np.where(is_word, 0, boundaries), np.where(is_word, self.rows[sides], boundaries)
        inputs[is_word] = len(boundaries) + places
        dropout_keys = dropout_keys and dropout_keys.spread(lengths)

        def read(direction: Direction, rows: Indices, wanted: Indices, own: DropoutKeys | None) -> Tensor:
            *_, top = direction(ops.gather_rows(vectors, rows), lengths, own)
            return loss(ops.activate(top, dropout=draw_dropout(own, DROPOUT)), wanted)

        each_way = zip(self.encoder.network.directions, inputs, targets[::-1], strict=True)
        branches = [
            partial(read, *way, dropout_keys and dropout_keys.select(slice(None))) for way in each_way
        ]
        return concatenate_branches(branches, vectors)
