"""A word's vector before any context: from its characters, or from a table."""

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.elmo.settings import Characters, Words
from fastnn.encoders.elmo.tokenizer import ALPHABET
from fastnn.encoders.elmo.vocabulary import MARKERS
from fastnn.nn.initial import Seed, constant, normal
from fastnn.nn.layers import Linear
from fastnn.nn.module import Module, Multiplier
from fastnn.parameter import Parameter


class Filters(Multiplier):
    """Filters of one width, and the largest response of each along a word."""

    def __init__(self, inputs: int, count: int, rng: Seed) -> None:
        self.weight = normal((count, inputs), inputs**-0.5, rng)
        self.bias = constant((count,), 0)

    def matrices(self) -> list[Parameter]:
        return [self.weight]

    def __call__(self, characters: Indices, table: Tensor) -> Tensor:
        kernels, packed = current_backend(), self.weight.packed(ops.running_precision(self.precision))
        y, winners = kernels.convolve(characters, table.data, packed, self.bias.data)

        def backward(dy: Array) -> tuple[Array, ...]:
            dtable, dweight = kernels.convolve_backward(dy, characters, table.data, self.weight.data, winners)
            return dtable, dweight, dy.sum(0)

        return record(y, (table, self.weight, self.bias), backward)


class Highway(Module):
    """gate * relu(transform(x)) + (1 - gate) * x. The gate starts nearly shut."""

    def __init__(self, width: int, rng: Seed) -> None:
        self.gate = Linear(width, width, rng=rng)
        self.gate.bias = constant((width,), -2)
        self.transform = Linear(width, width, rng=rng)

    def __call__(self, x: Tensor) -> Tensor:
        gate, transformed = self.gate(x, activation="sigmoid"), self.transform(x, activation="relu")
        change = transformed.data - x.data

        def backward(dy: Array) -> tuple[Array, Array, Array]:
            through = dy * gate.data
            return dy - through, dy * change, through

        y = gate.data * change
        y += x.data
        return record(y, (x, gate, transformed), backward)


class CharacterEncoder(Module):
    """(words, characters) ids -> (words, width)."""

    def __init__(self, settings: Characters, width: int, rng: Seed) -> None:
        features = sum(count for _, count in settings.filters)
        self.characters = normal((ALPHABET, settings.depth), 0.5, rng)
        self.filters = [Filters(span * settings.depth, count, rng) for span, count in settings.filters]
        self.highways = [Highway(features, rng) for _ in range(settings.highways)]
        self.projection = None if features == width else Linear(features, width, rng=rng)
        self.activation = settings.activation

    def __call__(self, ids: Indices) -> Tensor:
        responses = [filters(ids, self.characters) for filters in self.filters]
        x = ops.activate(ops.concatenate(responses, axis=1), self.activation)
        for highway in self.highways:
            x = highway(x)
        return self.projection(x) if self.projection else x


class WordTable(Module):
    """(words,) ids -> (words, width). The markers lie apart, to be learnt beside vectors that are fixed."""

    def __init__(self, settings: Words, width: int, rng: Seed) -> None:
        self.markers = normal((MARKERS, settings.width), 0.1, rng)
        self.table = normal((settings.count, settings.width), 0.1, rng)
        self.projection = Linear(settings.width, width, rng=rng) if settings.projected else None

    def __call__(self, ids: Indices) -> Tensor:
        is_word = ids >= MARKERS
        rows = ops.concatenate([self.markers, ops.gather_rows(self.table, ids[is_word] - MARKERS)])
        x = ops.gather_rows(rows, np.where(is_word, MARKERS - 1 + np.cumsum(is_word), ids).astype(np.int32))
        return self.projection(x) if self.projection else x
