"""The .npy file that `embed` writes, and the check that it belongs to the lines and the model of a search."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

import fastnn
from fastnn.backend.kernels import Array
from fastnn.inference.naming import numbered
from fastnn.inference.search import unit_rows
from fastnn.storage.store import staged_file

_SAMPLED_LINES = 8  # at least so many, and fewer than twice as many
_SAME = 0.005  # between unit vectors of one line that were computed alike
_ROUNDING = 0.02  # between unit vectors: what float16 storage and int16 arithmetic stay well within


def write_npy(path: str, blocks: Iterable[Array], width: int) -> int:
    """Writes blocks of rows as one matrix, and returns how many rows there were."""
    header = npy.header_data_from_array_1_0(np.empty((0, width), np.float32))
    rows = 0
    with staged_file(path) as staged, staged.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(block.tobytes())
            rows += len(block)
        file.seek(0)  # NumPy leaves room in a header for the rows to grow
        npy.write_array_header_1_0(file, header | {"shape": (rows, width)})
    return rows


class StoredVectors:
    """A matrix on disk. It says nothing of where it came from, so some lines are embedded again."""

    def __init__(self, path: str) -> None:
        try:
            self._matrix = npy.open_memmap(Path(path).expanduser(), "r")
        except ValueError as error:
            raise ValueError(
                f"{path} is not a whole .npy file ({error}); make one with fastnn embed"
            ) from None
        if self._matrix.ndim != 2 or self._matrix.dtype.kind != "f":
            raise ValueError(f"{path} holds no matrix of vectors; make one with fastnn embed")
        self.path = path
        self._sample: list[tuple[int, str]] = []
        self._last: list[tuple[int, str]] = []
        self._stride, self._seen = 1, 0

    def __len__(self) -> int:
        return len(self._matrix)

    def take(self, rows: list[int], texts: list[str]) -> Array:
        """The vectors of the next lines. A sample of the lines, spread evenly, is kept for `check`."""
        first = -self._seen % self._stride
        self._sample += zip(rows[first :: self._stride], texts[first :: self._stride], strict=True)
        self._seen += len(rows)
        while len(self._sample) >= 2 * _SAMPLED_LINES:
            self._sample, self._stride = self._sample[::2], 2 * self._stride
        if rows:
            self._last = [(rows[-1], texts[-1])]
        return self._matrix[rows]

    def check(self, model: "fastnn.Embedder", hits: Mapping[int, str], name: str) -> None:
        """Raises unless the sample and the hits, by row, have the vectors that the model gives them."""
        lines = dict(sorted([*self._sample, *self._last, *hits.items()]))
        stored = unit_rows(np.asarray(self._matrix[list(lines)], np.float32))
        with numbered("line", [row + 1 for row in lines]):
            wrong = _wrong_rows(stored, list(lines.values()), model)
        if wrong.any():
            line = list(lines)[wrong.argmax()] + 1
            raise ValueError(
                f"{self.path} does not hold this model's vector of line {line:,} of {name}; "
                "run fastnn embed again, with the model, document prompt and options of this search"
            )


def _wrong_rows(stored: Array, texts: list[str], model: "fastnn.Embedder") -> Array:
    """Only directions are compared, since the file may have been normalised."""

    def distances(first: Array, second: Array) -> Array:
        return np.asarray(np.linalg.norm(first - second, axis=1))

    ours = unit_rows(model.encode_document(texts))
    apart = distances(stored, ours)
    if (apart <= _ROUNDING).all():
        return apart > _ROUNDING
    # int8 strays as far as a changed word does, so the file is held to the precision that made it.
    other = fastnn.Embedder.load(model, precision="int16" if model.precision == "int8" else "int8")
    theirs = unit_rows(other.encode_document(texts))
    apart = min(apart, distances(stored, theirs), key=np.median)
    if (apart[stored.any(axis=1)] <= _SAME).any():
        return ~(apart <= _ROUNDING)
    # Another processor's int8 rounds in its own way, but about as much.
    exact = theirs if model.precision == "int8" else ours
    return ~(distances(stored, exact) <= max(1.5 * distances(ours, theirs).max(), _ROUNDING))
