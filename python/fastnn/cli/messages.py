"""Errors, warnings and remarks, each as one harmless line on standard error."""

import re
import sys
from collections.abc import Container

from fastnn.cli.options import flag
from fastnn.support.printable import printable

_ARGUMENT = re.compile(r"(?<![^\s(])([a-z_]+)=(True\b|False\b|(?=[^\s,;]))?")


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
