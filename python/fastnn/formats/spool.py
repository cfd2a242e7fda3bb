"""A list in a temporary file, for data that is gone through several times and may be larger than memory."""

import binascii
import json
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from fastnn.formats.scratch import RaggedFile

T_co = TypeVar("T_co", covariant=True)


class Spool(Sequence[T_co]):
    """Holds whatever JSON can, NumPy's numbers and arrays. Memory keeps two numbers for each block of items.

    `restore` remakes an item from its JSON value, in which tuples are lists and arrays need `restore_array`.
    `store` makes that value, where JSON would lose part of an item.
    Blocks are read whole, which suits loops.
    """

    def __init__(
        self,
        items: Iterable[Any],
        restore: Callable[[Any], T_co] | None = None,
        block_bytes: int = 1 << 14,
        store: Callable[[Any], Any] | None = None,
    ) -> None:
        self._file = RaggedFile()
        self._restore, self._store = restore, store
        self._firsts = array("q", [0])  # the first item of each block
        rest, count = map(store, items) if store else iter(items), 1
        while block := list(islice(rest, count)):
            row = _encode(block).encode(errors="surrogatepass")
            self._file.append(row)
            self._firsts.append(self._firsts[-1] + len(block))
            count = min(2 * count, count * block_bytes // len(row) + 1)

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
        return Spool(compress(self, keep), self._restore, store=self._store)

    def _items(self, number: int) -> list[T_co]:
        values, _ = _decode(self._file.read(number).decode(errors="surrogatepass"))
        return list(map(self._restore, values) if self._restore else values)


def _stored_numpy(values: NDArray[Any] | np.generic) -> Any:
    if isinstance(values, np.generic):
        return values.item()
    return [values.dtype.str, values.shape, binascii.b2a_base64(values.tobytes(), newline=False).decode()]


def restore_array(stored: list[Any]) -> NDArray[Any]:
    """An array inside a spooled item. It is read-only."""
    dtype, shape, data = stored
    return np.ndarray(shape, dtype, binascii.a2b_base64(data))


_decode = json.JSONDecoder().raw_decode
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=_stored_numpy
).encode
