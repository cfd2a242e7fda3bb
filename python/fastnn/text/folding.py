"""One spelling for what keyboards type in several ways: quotes, apostrophes and accents."""

import re
import unicodedata

_APOSTROPHES = "\u2018\u2019\u201b\u02bc\u2032\u00b4\u1ffd\uff07"
_QUOTES = "\u201c\u201d\u201e\u201f"
_CURLY = re.compile(f"[{_APOSTROPHES}{_QUOTES}]")
_RUN_OF_MARKS = re.compile(r"([^\w\s]{64})")


def straighten(text: str) -> str:
    """The text with ASCII quotes and apostrophes. Every character keeps its place."""
    if text.isascii():
        return text
    return _CURLY.sub(lambda found: '"' if found[0] in _QUOTES else "'", text)


def compose(text: str) -> str:
    """The text with its accents joined to their letters (NFC)."""
    if unicodedata.is_normalized("NFC", text):
        return text
    # Python sorts a run of accents in quadratic time, so a run that no language has goes in parts.
    return "".join(unicodedata.normalize("NFC", part) for part in _RUN_OF_MARKS.split(text))


def fold(text: str) -> str:
    """The text with straight quotes and composed accents."""
    return text if text.isascii() else compose(straighten(text))
