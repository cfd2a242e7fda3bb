"""Single queries, one after another, on the same word vectors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastnn.backend import choose_precision, current_backend
from fastnn.backend.kernels import Array
from fastnn.inference.search import Ranked, best_first, nearest, unit_rows
from fastnn.support.caching import cached_property

Score = Callable[[Array, float], Array]
"""From (terms, rows) cosines to each row's score, were each cosine off in the row's favour by the slack."""

_CACHED_FLOATS = 1 << 20
_FEWEST_LEVELS = 10_239  # that a row of length 1 is rounded to in int16
_GROUP = 64


class CosineIndex:
    """Exact cosine search in a float32 matrix that is searched again and again.

    One query is limited by reading the matrix. From the second on, a copy in int16, of half the size,
    rules out the rows that cannot be among the best, and only the others are scored exactly.
    """

    def __init__(self, matrix: Array) -> None:
        self._matrix, self._was_searched = matrix, False
        self._rounded: dict[int, Any] = {}  # by backend

    def nearest(self, queries: Array, count: int, rows: int) -> Sequence[Ranked]:
        """For each query, the best of the first `rows` and their cosines."""
        if len(queries) != 1:
            return nearest(queries, self._matrix[:rows], count, "cosine")
        kept = self._screened(queries, count, rows, lambda cosines, slack: cosines[0] + slack)
        matrix = self._matrix[:rows] if kept is None else self._matrix[kept]
        found, cosines = current_backend().nearest(queries, matrix, min(count, len(matrix)), "cosine")
        return [(found[0] if kept is None else kept[found[0]], cosines[0])]

    def best(self, terms: Array, count: int, rows: int, score: Score) -> Ranked:
        """The best of the first `rows`, by any score of their cosines with several terms."""
        kept = self._screened(terms, count, rows, score)
        matrix = self._matrix[:rows] if kept is None else self._matrix[kept]
        scores = score(current_backend().similarities(terms, matrix, "cosine"), 0)
        found = best_first(scores, count)
        return found if kept is None else kept[found], scores[found]

    def _screened(self, terms: Array, count: int, rows: int, score: Score) -> Array | None:
        """The rows that may be among the best, or None where ruling the others out would not pay."""
        rows, repeated, self._was_searched = min(rows, len(self._matrix)), self._was_searched, True
        if not (
            repeated
            and self._matrix.size > _CACHED_FLOATS
            and rows > max(count * _GROUP, len(self._matrix) // 2)
        ):
            return None
        kernels = current_backend()
        if id(kernels) not in self._rounded:
            self._rounded[id(kernels)] = kernels.pack(self._matrix, choose_precision("auto"))
        rough = (kernels.linear(unit_rows(terms), self._rounded[id(kernels)])[0] * self._shrink)[:, :rows]
        error = math.sqrt(terms.shape[1] + 3) / _FEWEST_LEVELS  # half a level in each value of both rows
        # `count` groups each hold a row that is at least as good as the bar.
        peaks = np.fmax.reduce(score(rough, -error)[: rows // _GROUP * _GROUP].reshape(_GROUP, -1))
        bar = -np.partition(-peaks, count - 1)[count - 1]
        return np.flatnonzero(~(score(rough, error) < bar))

    @cached_property
    def _shrink(self) -> Array:
        lengths = np.sqrt(current_backend().squared_norms(self._matrix))
        return np.asarray(1 / np.where(lengths == 0, np.inf, lengths))
