"""Near spellings of a word that a vocabulary lacks."""

import difflib
import string
from collections import defaultdict
from collections.abc import Mapping

from fastnn.support.caching import cached_property

_LONGEST = 40
_WORDS_PER_BEGINNING = 300


class Speller:
    """Suggests words in about a millisecond on any vocabulary, since callers catch errors in loops."""

    def __init__(self, rows: Mapping[str, int]) -> None:
        self._rows = rows

    def suggest(self, word: str, count: int = 3) -> list[str]:
        """Words that differ in case or by one slip, the most frequent first; failing that, similar ones."""
        word = word[:_LONGEST]
        cased = {word.lower(), word.upper(), word.title(), word.replace(" ", "_")}
        near = [w for group in (cased, _slips(word) - cased) for w in self._by_frequency(group)]
        return near[:count] or difflib.get_close_matches(word, self._beginnings.get(word[:2], []), count)

    def _by_frequency(self, candidates: set[str]) -> list[str]:
        return sorted(filter(self._rows.__contains__, candidates), key=self._rows.__getitem__)

    @cached_property
    def _beginnings(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for word in self._rows:
            groups[word[:2]].append(word)
        return {beginning: words[:_WORDS_PER_BEGINNING] for beginning, words in groups.items()}


def _slips(word: str) -> set[str]:
    letters = {"", *string.ascii_lowercase, *word}
    halves = [(word[:i], word[i:]) for i in range(len(word) + 1)]
    swapped = {left + right[1::-1] + right[2:] for left, right in halves}
    return swapped | {left + c + right[skip:] for left, right in halves for c in letters for skip in (0, 1)}
