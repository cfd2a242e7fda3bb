"""The ways in which annotation tools count the offsets of entities, and which of them a file uses."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from fastnn.support.chinese import CHINESE

LETTER = rf"[^\W{CHINESE}\u3040-\u30ff]"  # or digit, of a script that puts spaces between its words
_IS_INSIDE_WORD = re.compile(rf"(?<={LETTER})(?<!\d)(?!\d)(?!(?<=[a-z])[A-Z]){LETTER}").match


class Span(NamedTuple):
    """An entity. `mention` is its own text, where the file gives that."""

    start: int
    end: int
    label: str
    mention: str | None


Counting = Callable[[str, Sequence[Span]], Sequence[Span]]  # makes text[start:end] the entity


def find_counting(rows: Iterable[tuple[str, Sequence[Span]]]) -> Counting:
    """The counting under which the entities best fit their texts. `rows` are gone through several times."""

    def misfits(counting: Counting) -> int:
        return sum(_misfit(text, span) for text, spans in rows for span in counting(text, spans))

    if not (usual := misfits(_characters)):
        return _characters
    found = {counting: misfits(counting) for counting in _OTHER_UNITS}
    # These move every entity of every text, so most entities must speak for them.
    enough = max(sum(len(spans) for _, spans in rows) / 2, 1)
    found |= {shift: count for shift in _SHIFTS if usual - (count := misfits(shift)) > enough}
    best = min(found, key=found.__getitem__)
    return best if 2 * found[best] < usual else _characters


def cuts_a_word(text: str, span: Span) -> bool:
    """Whether an entity starts or ends between two letters, and not as in 5km or TeamOslo."""
    return bool(_IS_INSIDE_WORD(text, span.start) or _IS_INSIDE_WORD(text, span.end))


def _misfit(text: str, span: Span) -> int:
    """2 for an entity that is wrong beyond doubt, 1 for one that looks wrong, and else 0."""
    covered = text[span.start : span.end]
    if span.start < 0 or span.end > len(text):
        return 2
    if span.mention is not None:
        return 0 if covered == span.mention else 1 + (covered.strip() != span.mention.strip())
    return not covered or covered != covered.strip() or cuts_a_word(text, span)


def _characters(text: str, spans: Sequence[Span]) -> Sequence[Span]:
    return spans


def _shifted(start: int, end: int, text: str, spans: Sequence[Span]) -> Sequence[Span]:
    return [span._replace(start=span.start + start, end=span.end + end) for span in spans]


def _in_units(width: Callable[[str, str], int], text: str, spans: Sequence[Span]) -> Sequence[Span]:
    """`width` gives the units of a character, from the character before it and itself."""
    starts = list(accumulate((width(*pair) for pair in pairwise(f" {text}")), initial=0))

    def position(offset: int) -> int:
        return bisect_right(starts, offset) - 1 + max(offset - starts[-1], 0)

    return [span._replace(start=position(span.start), end=position(span.end)) for span in spans]


_OTHER_UNITS: list[Counting] = [
    partial(_in_units, lambda _, char: 1 + (char > "\uffff")),  # UTF-16, as JavaScript counts
    partial(_in_units, lambda before, char: before + char != "\r\n"),  # a browser shows CRLF as LF
    partial(_in_units, lambda before, char: 1 + (char == "\n" and before != "\r")),  # the text had CRLF
    partial(_in_units, lambda _, char: len(char.encode(errors="surrogatepass"))),
]
# The end is the last character; and that, counted from 1; and only counted from 1.
_SHIFTS: list[Counting] = [partial(_shifted, 0, 1), partial(_shifted, -1, 0), partial(_shifted, -1, -1)]
