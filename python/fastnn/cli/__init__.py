"""The `fastnn` command. The library is imported only once the arguments are known to be good."""

import importlib
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import fastnn
from fastnn.cli.messages import describe, tell
from fastnn.cli.parser import Request, UsageError, parse

_LINE_NUMBERS = re.compile(r"(?<=much of )(line|row|item)s? [\d, ]*\d( and [\d,]+ more)?")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    try:
        return _parse_and_run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _drop_pending_output(sys.stdout, sys.stderr)
        return 128 + signal.SIGPIPE


def _parse_and_run(words: Sequence[str]) -> int:
    try:
        request = parse(words)
    except UsageError as error:
        tell(f"fastnn: error: {error}")
        return 2
    finally:
        sys.stdout.flush()  # the help, too, may meet a closed pipe
    return _run(request)


def _run(request: Request) -> int:
    told: set[str] = set()

    def warn_once(warning: Warning | str, *_: object) -> None:
        # Some libraries' deprecations are UserWarnings too, but a command's user can do nothing about them.
        kind = _LINE_NUMBERS.sub("", str(warning))  # each block of input may bring the same one
        if kind not in told and not isinstance(warning, DeprecationWarning):
            told.add(kind)
            tell(f"fastnn: warning: {describe(warning, request.command.options)}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = warn_once  # type: ignore[assignment]
            if "threads" in request.given:
                fastnn.set_threads(request.given["threads"])
            module, function = request.command.handler.split(".")
            getattr(importlib.import_module(f"fastnn.cli.{module}"), function)(request)
    except BrokenPipeError:
        raise
    except (ValueError, TypeError, KeyError, OSError, ImportError, MemoryError) as error:
        tell(f"fastnn: error: {describe(error, request.command.options)}")
        try:
            sys.stdout.flush()
        except OSError:
            _drop_pending_output(sys.stdout)
        return 1
    return 0


def _drop_pending_output(*streams: TextIO) -> None:
    """Python flushes them as it exits, and would report the same failure again."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
