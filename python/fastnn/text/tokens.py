"""What every tokenizer hands to the rest of the library."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNREADABLE_THRESHOLD = 0.35
"""Above this `unreadable_share`, the text is in a language that the model does not know."""

Span = tuple[str, int, int]  # a word, and where it starts and ends in the caller's string


@dataclass(slots=True)
class Tokens:
    """One text, without special tokens. `spans` and `word_starts` are filled only on request."""

    ids: NDArray[np.int32]
    spans: NDArray[np.int64] | None = None  # (tokens, 2): characters of the caller's string
    word_starts: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of_words(cls, ids: NDArray[np.int32], spans: Sequence[Span] | None = None) -> "Tokens":
        """Tokens that are whole words."""
        if spans is None:
            return cls(ids, None, np.ones(len(ids), bool))
        starts, ends = [start for _, start, _ in spans], [end for _, _, end in spans]
        return cls(ids, np.array([starts, ends], np.int64).T, np.ones(len(ids), bool))


@dataclass(frozen=True, slots=True)
class Template:
    """The special tokens of a model: `prefix A suffix`, or `prefix A middle B suffix`."""

    prefix: tuple[int, ...] = ()
    middle: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    second_segment: int = 0  # the segment id of B and of the suffix after it
