"""How some tagged data was split into words, so that running text can be split the same way.

Rules are written in shapes: "a" is any letter, "0" any digit, "中" any Chinese character and "あ" any kana.
A mark stands for itself, and a space for the edge of a word.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise
from typing import Any

from fastnn.support.caching import cached_property
from fastnn.support.chinese import CHINESE, has_chinese
from fastnn.support.errors import InputValueError
from fastnn.text.folding import straighten

LETTER, DIGIT, IDEOGRAPH, KANA = KINDS = "a", "0", "中", "あ"
ACCENT = "m"  # belongs to the character before it
ADDRESS = r"(?:https?://|www\.)[!-~]*[A-Za-z0-9/=]"
INITIALS = r"(?:[A-Za-z]\.){2,}"
LONGEST_CHINESE_WORD = 8

# What a word costs on the cheapest path through Chinese text. The data's own words beat the dictionary's.
_OWN_WORD, _OWN_CHARACTER, _DICTIONARY_WORD, _OTHER_CHARACTER = 1.0, 1.1, 2.15, 3.0


class _Shapes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = straighten(chr(code))
        category = unicodedata.category(character)
        if category[0] == "M" or character in "\u00ad\u200c\u200d":
            shape = ACCENT
        elif character.isspace() or category in ("Cc", "Cf"):
            shape = " "
        elif has_chinese(character):
            shape = IDEOGRAPH
        elif character.isdecimal():
            shape = DIGIT
        elif character.isalnum() or character == "_":
            shape = KANA if "\u3040" <= character <= "\u30ff" else LETTER
        else:
            shape = character
        self[code] = shape
        return shape


_SHAPES = _Shapes()


def shape_of(text: str) -> str:
    """The shape of each character."""
    return text.translate(_SHAPES)


@dataclass(frozen=True)
class Segmentation:
    """Rules for splitting text. Without any, a word is a run of letters and digits, or one mark."""

    apart: tuple[str, ...] = ()  # the shapes that are each a word of their own
    joins: tuple[str, ...] = ()  # marks that stay in a word: "a-a", "0,0", " @a", "0% " or ".."
    clitics: tuple[str, ...] = ()  # such as n't
    abbreviations: tuple[str, ...] = ()  # such as Mr.
    patterns: tuple[str, ...] = ()  # "addresses" on the web, and "initials" such as U.S.
    units: tuple[str, ...] = ()  # Chinese characters that stay with their number, as in 2015年
    chinese_words: tuple[str, ...] = ()

    def settings(self) -> dict[str, list[str]]:
        """As JSON values."""
        return {field.name: list(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_settings(cls, settings: Any) -> "Segmentation":
        if not (
            isinstance(settings, dict)
            and settings.keys() == {field.name for field in fields(cls)}
            and all(isinstance(rules, list) for rules in settings.values())
            and all(isinstance(rule, str) and rule for rules in settings.values() for rule in rules)
            and all(len(join) in (2, 3) for join in settings["joins"])
        ):
            raise InputValueError("the saved rules for splitting words are damaged; save the model again")
        return cls(**{name: tuple(rules) for name, rules in settings.items()})

    def split(self, text: str) -> list[tuple[int, int]]:
        """Where each word starts and ends."""
        shapes = shape_of(text)
        if self._fixed:
            shapes = _with_fixed_words(shapes, self._fixed.finditer(straighten(text)))
        spans = [found.span() for found in self._word.finditer(shapes)]
        if IDEOGRAPH in self.apart or IDEOGRAPH not in shapes:
            return spans
        return [
            span
            for start, end in spans
            for span in (self._chinese(text, start, end) if shapes[start] == IDEOGRAPH else [(start, end)])
        ]

    @cached_property
    def _word(self) -> re.Pattern[str]:
        """Matches a word in shapes."""
        alphanumeric = "".join(kind for kind in (LETTER, DIGIT) if kind not in self.apart)
        runs = [
            f"[{kinds}][{kinds}m]*" for kinds in (alphanumeric, KANA) if kinds and kinds not in self.apart
        ]
        part = "(?:{})".format("|".join([*runs, r"[^\sWw]m*"]))
        joined = "|".join(map(_join_pattern, self.joins)) or "(?!)"
        chinese = "" if IDEOGRAPH in self.apart else f"{IDEOGRAPH}+|"
        return re.compile(rf"Ww*|{chinese}{part}(?:(?=\S)(?:{joined}){part})*")

    @cached_property
    def _fixed(self) -> re.Pattern[str] | None:
        """Matches, in the text itself, the words that shapes cannot tell."""
        letter = rf"[^\W{CHINESE}]"
        dotted = [INITIALS] * ("initials" in self.patterns) + list(map(re.escape, self.abbreviations))
        options = [ADDRESS] * ("addresses" in self.patterns)
        if dotted:
            options.append(rf"(?<![\w.@-])(?:{'|'.join(dotted)})(?!\.|{letter})")
        if self.clitics:
            options.append(rf"(?i:{'|'.join(map(re.escape, self.clitics))})(?!{letter})")
        if self.units:
            options.append(rf"(?<![\d.])\d+(?:\.\d+)?(?:{'|'.join(map(re.escape, self.units))})")
        return re.compile("|".join(options)) if options else None

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.chinese_words)

    def _chinese(self, text: str, start: int, end: int) -> list[tuple[int, int]]:
        """The cheapest way to cover a run of Chinese with the data's words and the dictionary's."""
        from rjieba import cut

        bounds = accumulate(map(len, cut(text[start:end])), initial=start)
        suggested = {last: first for first, last in pairwise(bounds)}
        best = {start: (0.0, start)}  # for each place, the cost of getting there and the last word's start
        for last in range(start + 1, end + 1):
            options = [(_OTHER_CHARACTER, last - 1)]
            if last in suggested:
                options.append((_DICTIONARY_WORD, suggested[last]))
            for first in range(max(last - LONGEST_CHINESE_WORD, start), last):
                if text[first:last] in self._known:
                    options.append((_OWN_WORD if last - first > 1 else _OWN_CHARACTER, first))
            best[last] = min((best[first][0] + cost, first) for cost, first in options)
        spans = []
        while end > start:
            spans.append((best[end][1], end))
            end = best[end][1]
        return spans[::-1]


def _with_fixed_words(shapes: str, words: Iterator[re.Match[str]]) -> str:
    """Gives each of these words the shape Www."""
    parts, done = [], 0
    for word in words:
        parts += [shapes[done : word.start()], "W".ljust(len(word[0]), "w")]
        done = word.end()
    return "".join(parts) + shapes[done:]


def _join_pattern(join: str) -> str:
    """Matches, with no width, the places inside a word that one rule holds together."""
    if len(join) == 2:
        return f"(?<={re.escape(join[0])})(?={re.escape(join[1])})"
    left, mark, right = map(re.escape, join)
    left = "[am]" if left == LETTER else left
    if join[0] == " ":
        return f"(?<={mark})(?<![a0m]{mark})(?={right})"
    if join[2] == " ":
        return f"(?<={left})(?={mark}(?![a0]))"
    return f"(?<={left})(?={mark}{right})|(?<={left}{mark})(?={right})"
