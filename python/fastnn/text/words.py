"""Splitting text into words, for the models that have one vector a word."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from fastnn.support.arguments import check_choice
from fastnn.support.chinese import CHINESE, has_chinese
from fastnn.support.errors import InputValueError
from fastnn.text.folding import compose, straighten
from fastnn.text.tokens import Span

MODES = ("words", "whitespace", "characters")
PHRASE_JOINER = "_"
LONGEST_PIECE = 1 << 15  # characters that are split at once

_BLANK = r"\s\ufeff\u200b"  # with the byte-order mark and the zero-width space
# Where a long text is cut, the best first. A word ends at each.
_BREAKS = re.compile(r"\s"), re.compile(r"(?<=[,;!?。，、；！？])\w"), re.compile(r"(?<=\w)[!-&(-\-/:-@]")
_MOST_BREAKS = 100  # that are tried, in a text of nothing but overlapping phrases
_PHRASE_REACH = 200  # characters on each side of a cut that are searched for a phrase across it


@cache
def _pattern(mode: str) -> re.Pattern[str]:
    """Matches a word or a line end."""
    if mode == "whitespace":
        return re.compile(r"[^\s\ufeff]+|\n")
    # To `re`, accents and the vowel signs of Indic scripts are not parts of a word.
    candidates = map(chr, chain(range(0x300, 0x3100), range(0xA600, 0xAC00), range(0xFB00, 0xFE30)))
    marks = "".join(c for c in candidates if unicodedata.category(c)[0] == "M") + "\u00ad\u200c\u200d"
    character = rf"[^{_BLANK}][{marks}]*|\n"
    if mode == "characters":
        return re.compile(character)
    letter = rf"[^\W{CHINESE}]"
    joint = rf"[{marks}]+|['’](?={letter})|(?<=\d)\.(?=\d)"  # don't, 3.14
    return re.compile(rf"{letter}+(?:(?:{joint}){letter}*)*|[{CHINESE}]+|{character}")


@dataclass(frozen=True, slots=True)
class WordSplitter:
    """How a corpus became words, so that queries and later texts can go the same way.

    `straightens` is false for models of format version 1, which replace only the usual curly apostrophe.
    """

    mode: str = "words"
    lowercase: bool = True
    phrases: frozenset[tuple[str, str]] = frozenset()
    straightens: bool = True

    def __post_init__(self) -> None:
        check_choice("tokenize", self.mode, MODES)

    def settings(self) -> dict[str, Any]:
        """As JSON values."""
        return {
            "tokenize": self.mode,
            "lowercase": self.lowercase,
            "phrases": sorted(self.phrases),
            "straightens": self.straightens,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "WordSplitter":
        match settings:
            case {"tokenize": str(mode), "lowercase": bool(lowercase), "phrases": list(phrases)}:
                return cls(mode, lowercase, frozenset(map(tuple, phrases)), bool(settings.get("straightens")))
        raise InputValueError("the saved rules for splitting words are damaged; save the model again")

    def normalize(self, text: str) -> str:
        """The spelling that the vocabulary holds. Never adds or removes white space."""
        if self.mode != "whitespace":
            text = compose(straighten(text) if self.straightens else text.replace("’", "'"))
        return text.lower() if self.lowercase else text

    def separate(self, text: str) -> str:
        """The text's words with spaces between them, and its line ends. Phrases stay apart."""
        return self.normalize(" ".join(self._matches(self._straight(text))))

    def words(self, text: str) -> list[str]:
        """The text's words and phrases."""
        return [word for word, _, _ in self.split(text)] if self.phrases else self.separate(text).split()

    def as_written(self, text: str) -> list[str]:
        """The text's words and phrases, in its own spelling."""
        if self.phrases or self._straight(text) != text:
            return [text[start:end] for _, start, end in self.split(text)]
        matches = self._matches(text)
        return [match for match in matches if match != "\n"] if "\n" in text else matches

    def split(self, text: str) -> list[Span]:
        """The text's words and phrases, each with its span."""
        spans: list[Span] = []
        end = 0
        previous = ""  # the word that may start a phrase
        text = self._straight(text)
        matches = self._matches(text)
        for match, word in zip(matches, self.normalize(" ".join(matches)).split(" "), strict=False):
            start = text.index(match, end)
            end = start + len(match)
            if self.phrases and (previous, word) in self.phrases:
                spans[-1] = (previous + PHRASE_JOINER + word, spans[-1][1], end)
                word = ""
            elif match != "\n":
                spans.append((word, start, end))
            previous = word
        return spans

    def pieces(self, text: str) -> Iterator[tuple[int, str]]:
        """A text in parts of at most LONGEST_PIECE characters, each with its start.

        A word or a phrase is cut only where half a piece has no break.
        """
        start = 0
        while len(text) - start > LONGEST_PIECE:
            first, last = start + LONGEST_PIECE // 2, start + LONGEST_PIECE
            breaks = (found.start() for pattern in _BREAKS for found in pattern.finditer(text, first, last))
            end = next((at for at in islice(breaks, _MOST_BREAKS) if not self._in_phrase(text, at)), last)
            yield start, text[start:end]
            start = end
        yield start, text[start:]

    def _in_phrase(self, text: str, at: int) -> bool:
        if not self.phrases:
            return False
        before = self.separate(text[at - _PHRASE_REACH : at]).split()
        after = self.separate(text[at : at + _PHRASE_REACH]).split()
        return (*before[-1:], *after[:1]) in self.phrases

    def _straight(self, text: str) -> str:
        return straighten(text) if self.straightens and self.mode != "whitespace" else text

    def _matches(self, text: str) -> list[str]:
        """The words and line ends, in the text's own spelling."""
        if len(text) > LONGEST_PIECE:
            return [match for _, piece in self.pieces(text) for match in self._matches(piece)]
        matches: list[str] = _pattern(self.mode).findall(text)
        if self.mode != "words" or text.isascii() or not has_chinese(text):
            return matches
        from rjieba import cut

        return [word for m in matches for word in (cut(m) if m >= "\u3007" and has_chinese(m) else (m,))]
