"""A list in a temporary file, for data that is gone through several times and may be larger than memory."""

import io
import pickle
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, TypeVar, overload

from fastnn.formats.scratch import RaggedFile

T_co = TypeVar("T_co", covariant=True)


class Spool(Sequence[T_co]):
    """Holds whatever pickle can, in blocks that are read whole. Memory keeps two numbers for each block."""

    def __init__(self, items: Iterable[T_co], block_bytes: int = 1 << 14) -> None:
        self._file = RaggedFile()
        self._firsts = array("q", [0])  # the first item of each block
        rest, count = iter(items), 1
        while block := list(islice(rest, count)):
            _Pickler(row := io.BytesIO(), protocol=5).dump(block)
            self._file.append(row.getvalue())
            self._firsts.append(self._firsts[-1] + len(block))
            count = min(2 * count, count * block_bytes // row.tell() + 1)

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[T_co]:
        return chain.from_iterable(map(self._items, range(len(self._file))))

    @overload
    def __getitem__(self, index: int) -> T_co: ...

    @overload
    def __getitem__(self, index: slice) -> list[T_co]: ...

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        index = range(self._firsts[-1])[index]
        number = bisect_right(self._firsts, index) - 1
        return self._items(number)[index - self._firsts[number]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Spool) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def select(self, keep: Iterable[bool]) -> "Spool[T_co]":
        """A spool of the items for which `keep` is true."""
        return Spool(compress(self, keep))

    def _items(self, number: int) -> list[T_co]:
        return list(pickle.loads(self._file.read(number)))  # only ever from this process's own unnamed file


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """Keeps only the text of another library's string, which may hold on to a whole web page."""
        is_foreign = isinstance(item, str) and not type(item).__module__.startswith("fastnn.")
        return (str, (str.__str__(item),)) if is_foreign else NotImplemented
