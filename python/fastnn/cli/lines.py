"""The lines of a command's FILE, in blocks of bounded size."""

import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from fastnn.cli.messages import remark
from fastnn.cli.parser import Request
from fastnn.formats.textio import read_lines, stream_lines
from fastnn.progress import ProgressBar, progress_bar

_BLOCK_CHARACTERS = 100_000
_LINE_OVERHEAD = 50  # so that empty lines fill a block too


class Lines(ExitStack):
    """FILE, or standard input where that is missing or "-". The progress bar ends with the `with` block."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request
        path, options = request.given.get("file", "-"), request.pick("encoding")
        self._is_stdin = path == "-"
        self.name = "standard input" if self._is_stdin else path
        if self._is_stdin:
            if sys.stdin is None:
                raise OSError("standard input is closed; name a FILE")
            self._lines = stream_lines(sys.stdin.buffer, **options)
            self.status = os.fstat(sys.stdin.fileno())
        else:
            lines = read_lines(path, **options)
            first = list(islice(lines, 1))  # finds a wrong path or encoding before a model is loaded
            self._lines = chain(first, lines)
            self.status = Path(path).expanduser().stat()
        output = os.fstat(sys.stdout.fileno())
        self._prints_to_file = stat.S_ISREG(output.st_mode)
        if self._prints_to_file and os.path.samestat(self.status, output):
            raise ValueError(f"{self.name} is also the output; send the results to another file")

    def blocks(self, printing: bool) -> Iterator[list[str]]:
        """`printing` says that each block's results go to standard output, which a bar must not garble."""
        typed = self._is_stdin and sys.stdin.isatty()
        if typed:
            remark("Type one text a line; Ctrl-D ends.")
        hidden = typed or (printing and not self._prints_to_file)
        enabled = self._request.given.get("progress", False if hidden else None)
        return self._blocks(
            self.enter_context(progress_bar(self._request.command.name, None, enabled, "lines"))
        )

    def _blocks(self, bar: ProgressBar) -> Iterator[list[str]]:
        while block := self._next_block():
            yield block
            bar.advance(len(block))

    def _next_block(self) -> list[str]:
        block, size = [], 0
        for line in self._lines:
            block.append(line)
            size += len(line) + _LINE_OVERHEAD
            if size >= _BLOCK_CHARACTERS or self._would_wait():
                break
        return block

    def _would_wait(self) -> bool:
        """A person, or a program at the other end of a pipe, may want a reply before sending more."""
        return self._is_stdin and not select.select([sys.stdin], [], [], 0)[0]
