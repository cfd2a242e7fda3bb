"""Splitting text into words, for the models that have one vector a word."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

from fastnn.text.tokens import Span

MODES = ("words", "whitespace", "characters")
PHRASE_JOINER = "_"

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_BLANK = r"\s\ufeff\u200b"  # with the byte-order mark and the zero-width space

has_chinese = re.compile(f"[{_HAN}]").search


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
    letter = rf"[^\W{_HAN}]"
    joint = rf"[{marks}]+|['’](?={letter})|(?<=\d)\.(?=\d)"  # don't, 3.14
    return re.compile(rf"{letter}+(?:(?:{joint}){letter}*)*|[{_HAN}]+|{character}")


@dataclass(frozen=True, slots=True)
class WordSplitter:
    """How a corpus became words, so that queries and later texts can go the same way."""

    mode: str = "words"
    lowercase: bool = True
    phrases: frozenset[tuple[str, str]] = frozenset()

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise ValueError(f"unknown tokenize={self.mode!r}; choose from {', '.join(MODES)}")

    def settings(self) -> dict[str, Any]:
        """As JSON values."""
        return {"tokenize": self.mode, "lowercase": self.lowercase, "phrases": sorted(self.phrases)}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "WordSplitter":
        match settings:
            case {"tokenize": str(mode), "lowercase": bool(lowercase), "phrases": list(phrases)}:
                return cls(mode, lowercase, frozenset(map(tuple, phrases)))
        raise ValueError("the saved rules for splitting words are damaged; save the model again")

    def normalize(self, text: str) -> str:
        """The spelling that the vocabulary holds. Never adds or removes white space."""
        if self.mode != "whitespace":
            text = unicodedata.normalize("NFC", text).replace("’", "'")
        return text.lower() if self.lowercase else text

    def separate(self, text: str) -> str:
        """The text's words with spaces between them, and its line ends. Phrases stay apart."""
        return self.normalize(" ".join(self._pieces(text)))

    def words(self, text: str) -> list[str]:
        """The text's words and phrases."""
        return [word for word, _, _ in self.split(text)] if self.phrases else self.separate(text).split()

    def as_written(self, text: str) -> list[str]:
        """The text's words and phrases, in its own spelling."""
        if self.phrases:
            return [text[start:end] for _, start, end in self.split(text)]
        pieces = self._pieces(text)
        return [piece for piece in pieces if piece != "\n"] if "\n" in text else pieces

    def split(self, text: str) -> list[Span]:
        """The text's words and phrases, each with its span."""
        spans: list[Span] = []
        end = 0
        previous = ""  # the word that may start a phrase
        pieces = self._pieces(text)
        for piece, word in zip(pieces, self.normalize(" ".join(pieces)).split(" "), strict=False):
            start = text.index(piece, end)
            end = start + len(piece)
            if self.phrases and (previous, word) in self.phrases:
                spans[-1] = (previous + PHRASE_JOINER + word, spans[-1][1], end)
                word = ""
            elif piece != "\n":
                spans.append((word, start, end))
            previous = word
        return spans

    def _pieces(self, text: str) -> list[str]:
        pieces: list[str] = _pattern(self.mode).findall(text)
        if self.mode != "words" or text.isascii() or not has_chinese(text):
            return pieces
        from rjieba import cut

        return [word for p in pieces for word in (cut(p) if p >= "\u3007" and has_chinese(p) else (p,))]
