"""Users' text, made harmless for a terminal or a picture."""

import re

# Control codes, line separators, the marks that reorder the text around them, and non-characters.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text on one line, with its control codes spelt out."""
    return CONTROLS.sub(lambda code: " " if code[0] in "\t\n" else ascii(code[0])[1:-1], text)
