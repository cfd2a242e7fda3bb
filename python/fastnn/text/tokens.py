"""What every tokenizer hands to the rest of the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

UNREADABLE_THRESHOLD = 0.35
"""Above this share of unreadable letters, a text is in a language that the model does not know."""

UNREADABLE_ROWS = 0.1
"""Training stops where this share of its examples are such texts."""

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


def sums_by_text(values: NDArray[np.generic], tokens: Sequence[Tokens]) -> NDArray[np.int64]:
    """The sum for each text of `values`, which has one for each token of all the texts."""
    ends = np.cumsum([0, *(len(row.ids) for row in tokens)])
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return np.asarray(np.diff(totals[ends]))


@dataclass(frozen=True, slots=True)
class Template:
    """The special tokens of a model: `prefix A suffix`, or `prefix A middle B suffix`."""

    prefix: tuple[int, ...] = ()
    middle: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    second_segment: int = 0  # the segment id of B and of the suffix after it
    truncates_left: bool = False  # text that is cut short keeps its end


class Tokenizer(Protocol):
    """From texts to the ids that an encoder reads."""

    @property
    def template(self) -> Template: ...

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]: ...

    def tokenize_words(
        self, sentences: Sequence[Sequence[str]]
    ) -> Sequence[tuple[Tokens, NDArray[np.int64] | None]]:
        """The tokens of each list of words, and each token's word: None if words are never cut.

        Every word has a token.
        """

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.floating]:
        """For each text, about what share of it the vocabulary cannot read, from 0 to 1."""
