"""The lines of a command's FILE, in blocks of bounded size."""

import io
import os
import select
import stat
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from fastnn.cli.messages import remark
from fastnn.cli.parser import Request
from fastnn.formats.textio import read_lines, stream_lines
from fastnn.inference.naming import numbered
from fastnn.progress import ProgressBar, is_wanted, progress_bar

_BLOCK_CHARACTERS = 100_000
_LINE_OVERHEAD = 50  # so that empty lines fill a block too


class _StandardInput(io.RawIOBase):
    """Gives its reader a line at a time, so that it knows of every line that has come and is unread."""

    def __init__(self) -> None:
        if sys.stdin is None:
            raise OSError("standard input is closed; name a FILE")
        self.descriptor = sys.stdin.fileno()
        self._unread: deque[bytes] = deque()

    def readable(self) -> bool:
        return True

    def peek(self, size: int = -1) -> bytes:
        if not self._unread:
            self._unread += os.read(self.descriptor, _BLOCK_CHARACTERS).splitlines(keepends=True) or [b""]
        return self._unread[0]

    def read(self, size: int = -1) -> bytes:
        self.peek()
        return self._unread.popleft()

    def would_wait(self) -> bool:
        """A person, or a program at the other end of a pipe, may want a reply before sending more."""
        has_line = self._unread and self._unread[0].endswith(b"\n")
        return not (has_line or select.select([self.descriptor], [], [], 0)[0])


class Lines(ExitStack):
    """FILE, or standard input where that is missing or "-". The progress bar ends with the `with` block."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request
        path, options = request.given.get("file", "-"), request.pick("encoding")
        self._stdin = _StandardInput() if path == "-" else None
        self._block = range(1, 1)  # the line numbers of the latest block
        self.name = "standard input" if self._stdin else path
        self.source: int | Path = self._stdin.descriptor if self._stdin else Path(path).expanduser()
        if self._stdin:
            self._lines = stream_lines(cast(IO[bytes], self._stdin), **options)
        else:
            lines = read_lines(path, **options)
            first = list(islice(lines, 1))  # finds a wrong path or encoding before a model is loaded
            self._lines = chain(first, lines)
        output = os.fstat(sys.stdout.fileno())
        self._prints_to_file = stat.S_ISREG(output.st_mode)
        if self._prints_to_file and os.path.samestat(os.stat(self.source), output):  # noqa: PTH116
            raise ValueError(f"{self.name} is also the output; send the results to another file")

    def blocks(self, printing: bool) -> Iterator[list[str]]:
        """`printing` says that each block's results go to standard output, which a bar must not garble."""
        typed = self._stdin and sys.stdin.isatty()
        if typed:
            remark("Type one text a line; Ctrl-D ends.")
        hidden = typed or (printing and not self._prints_to_file)
        enabled = is_wanted(self._request.given.get("progress", False if hidden else None))
        bar = progress_bar(self._request.command.name, self._count() if enabled else None, enabled, "lines")
        return self._blocks(self.enter_context(bar))

    def naming(self, places: Iterable[int] | None = None) -> AbstractContextManager[None]:
        """Makes the library's messages name lines of the latest block: all, or those at these places."""
        return numbered("line", self._block if places is None else [self._block[at] for at in places])

    def _count(self) -> int | None:
        """How many lines there are, if they can be read twice. Opening /dev/stdin may share its position."""
        if isinstance(self.source, int) or not self.source.is_file() or self.source.is_relative_to("/dev"):
            return None
        with self._request.waiting():
            return sum(1 for _ in read_lines(self.name, **self._request.pick("encoding")))

    def _blocks(self, bar: ProgressBar) -> Iterator[list[str]]:
        while block := self._next_block():
            self._block = range(self._block.stop, self._block.stop + len(block))
            yield block
            bar.advance(len(block))

    def _next_block(self) -> list[str]:
        block, size = [], 0
        for line in self._lines:
            block.append(line)
            size += len(line) + _LINE_OVERHEAD
            if size >= _BLOCK_CHARACTERS or (self._stdin and self._stdin.would_wait()):
                break
        return block
