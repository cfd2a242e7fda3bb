"""The randomness of dropout, as an argument. Without it, a model runs as it does in inference."""

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.hashing import GOLDEN, mix32
from fastnn.backend.kernels import Array, Dropout, Indices


def random_keys(rng: "np.random.Generator", rows: int) -> NDArray[np.uint32]:
    return rng.bit_generator.random_raw(rows).astype(np.uint32)  # a quarter of the time of `integers`


class DropoutKeys:
    """A key for each row. What a row drops depends on its key, and not on the batch around it."""

    def __init__(self, keys: NDArray[np.uint32]) -> None:
        self._keys = keys

    def next_keys(self) -> NDArray[np.uint32]:
        self._keys = mix32(self._keys + GOLDEN)
        return self._keys

    def select(self, rows: Indices | slice) -> "DropoutKeys":
        """DropoutKeys for some of the rows."""
        return DropoutKeys(~self.next_keys()[rows])

    def spread(self, lengths: Array) -> "DropoutKeys":
        """DropoutKeys for the parts of each row, such as the tokens of each sequence."""
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return DropoutKeys(np.repeat(self.next_keys(), lengths) ^ mix32(places.astype(np.uint32) + GOLDEN))


def draw_dropout(dropout_keys: DropoutKeys | None, rate: float) -> Dropout | None:
    return Dropout(rate, dropout_keys.next_keys()) if dropout_keys is not None and rate > 0 else None
