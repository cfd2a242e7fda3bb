"""The texts of a command's FILE, in blocks of bounded size."""

import io
import os
import select
import stat
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from fastnn.cli.messages import remark
from fastnn.cli.parser import Request
from fastnn.inference.naming import numbered
from fastnn.support.progress import ProgressBar, is_wanted, progress_bar
from fastnn.support.textio import read_lines, stream_lines

if TYPE_CHECKING:
    from fastnn.formats.containers.table import Table

_BLOCK_CHARACTERS = 100_000
_LINE_OVERHEAD = 50  # so that empty lines fill a block too


class _StandardInput(io.RawIOBase):
    """Gives its reader a line at a time, so that it knows of every line that has come and is unread."""

    def __init__(self) -> None:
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


class Input(ExitStack):
    """FILE, or standard input where that is missing or "-". The progress bar ends with the `with` block."""

    unit = "line"  # what `numbers` count
    table: "Table | None" = None
    columns: Sequence[str] = ("text",)
    numbers: Sequence[int] = ()  # of the latest block's lines or rows
    cells: Sequence[Sequence[Any]] = ()  # theirs, by `columns`

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request
        path = request.given.get("file", "-")
        self.is_stdin = path == "-"
        if self.is_stdin and sys.stdin is None:
            raise OSError("standard input is closed; name a FILE")
        self.name = "standard input" if self.is_stdin else path
        self.source: int | Path = sys.stdin.fileno() if self.is_stdin else Path(path).expanduser()
        output = os.fstat(sys.stdout.fileno())
        self._prints_to_file = stat.S_ISREG(output.st_mode)
        exists = os.path.exists(self.source)  # noqa: PTH110  # else reading it names the cause
        if self._prints_to_file and exists and os.path.samestat(os.stat(self.source), output):  # noqa: PTH116
            raise ValueError(f"{self.name} is also the output; send the results to another file")

    def choose_texts(self, pairs: bool | None) -> None:
        """Says whether the model reads pairs of texts. None means that it takes either."""
        raise NotImplementedError

    def blocks(self, printing: bool) -> Iterator[list[Any]]:
        """`printing` says that each block's results go to standard output, which a bar must not garble."""
        typed = self.is_stdin and sys.stdin.isatty()
        if typed:
            remark("Type one text a line; Ctrl-D ends.")
        hidden = typed or (printing and not self._prints_to_file)
        enabled = is_wanted(self._request.given.get("progress", False if hidden else None))
        total, unit = self._total() if enabled else None, "rows" if self.table else "lines"
        return self._counted(
            self.enter_context(progress_bar(self._request.command.name, total, enabled, unit))
        )

    def naming(self, places: Iterable[int] | None = None) -> AbstractContextManager[None]:
        """Makes the library's messages name lines of the latest block: all, or those at these places."""
        return numbered(self.unit, self.numbers if places is None else [self.numbers[at] for at in places])

    def _total(self) -> int | None:
        """How many texts there are, if they can be read twice. Opening /dev/stdin may share its position."""
        if isinstance(self.source, int) or not self.source.is_file() or self.source.is_relative_to("/dev"):
            return None
        with self._request.waiting():
            return self._count()

    def _counted(self, bar: ProgressBar) -> Iterator[list[Any]]:
        for block in self._read():
            yield block
            bar.advance(len(block))

    def _count(self) -> int:
        raise NotImplementedError

    def _read(self) -> Iterator[list[Any]]:
        """Each block's texts. It sets `numbers` and `cells` to theirs."""
        raise NotImplementedError


class Lines(Input):
    """One text a line, or a pair with a tab between its texts."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._stdin = _StandardInput() if self.is_stdin else None
        self._pairs = False
        if self._stdin:
            self._lines = stream_lines(cast(IO[bytes], self._stdin), **request.pick("encoding"))
        else:
            lines = read_lines(self.name, **request.pick("encoding"))
            first = list(islice(lines, 1))  # finds a wrong path or encoding before a model is loaded
            self._lines = chain(first, lines)

    def choose_texts(self, pairs: bool | None) -> None:
        self._pairs = bool(pairs)
        self.columns = ("text1", "text2") if pairs else ("text",)

    def _count(self) -> int:
        return sum(1 for _ in read_lines(self.name, **self._request.pick("encoding")))

    def _read(self) -> Iterator[list[Any]]:
        first = 1
        while block := self._next_block():
            self.numbers = range(first, first := first + len(block))
            self.cells = list(map(self._pair, block, self.numbers) if self._pairs else zip(block))
            yield list(self.cells) if self._pairs else block

    def _pair(self, line: str, number: int) -> tuple[str, str]:
        if line.strip() and line.count("\t") != 1:
            raise ValueError(f"{self.name}, line {number}: a pair is two texts with one tab between them")
        first, _, second = line.partition("\t")
        return first, second

    def _next_block(self) -> list[str]:
        block, size = [], 0
        for line in self._lines:
            block.append(line)
            size += len(line) + _LINE_OVERHEAD
            if size >= _BLOCK_CHARACTERS or (self._stdin and self._stdin.would_wait()):
                break
        return block
