"""What every tokenizer hands to the rest of the library."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Tokens:
    """One text, without special tokens. `spans` and `word_starts` are filled only on request."""

    ids: NDArray[np.int32]
    spans: NDArray[np.int64] | None = None  # (tokens, 2): characters of the caller's string
    word_starts: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, slots=True)
class Template:
    """The special tokens of a model: `prefix A suffix`, or `prefix A middle B suffix`."""

    prefix: tuple[int, ...] = ()
    middle: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    second_segment: int = 0  # the segment id of B and of the suffix after it
