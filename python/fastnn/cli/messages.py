"""Errors, warnings and remarks, each as one harmless line on standard error."""

import re
import sys
from collections.abc import Container

from fastnn.cli.options import flag

# Control codes, line separators, and the marks that reorder the text around them.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ARGUMENT = re.compile(r"(?<![^\s(])([a-z_]+)=(True\b|False\b|(?=[^\s,;]))?")


def printable(text: str) -> str:
    """Text that a terminal shows and does not act on."""
    return CONTROLS.sub(lambda code: " " if code[0] in "\t\n" else ascii(code[0])[1:-1], text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def remark(message: str) -> None:
    """Tells a person, and leaves logs alone."""
    if sys.stderr.isatty():
        tell(message)


def describe(problem: BaseException | str, options: Container[str] = ()) -> str:
    """The library's message, with the arguments that it names spelt as the command's options."""
    message = str(problem)
    if isinstance(problem, KeyError) and problem.args:
        message = str(problem.args[0])
    elif isinstance(problem, OSError) and problem.strerror:
        message = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    elif isinstance(problem, MemoryError):
        message = f"out of memory; {message or 'use a smaller model or batch'}"

    def as_option(argument: re.Match[str]) -> str:
        name, value = argument.groups()
        if name not in options:
            return argument[0]
        return flag(f"no_{name}" if value == "False" else name) + " " * (value == "")

    return _ARGUMENT.sub(as_option, message)
