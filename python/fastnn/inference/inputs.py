"""What a caller may pass as texts, and its division into chunks."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import count, zip_longest
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from fastnn.inference.naming import Single, item_name
from fastnn.text.batch import in_groups

T = TypeVar("T")

_CHUNK_CHARACTERS = 50_000
_ITEM_CHARACTERS = 25  # what an item costs beside its text
_ENDED = object()


def as_batch(texts: Any) -> Iterable[Any]:
    """The items of a call: a string is one, and any other iterable is several."""
    if isinstance(texts, str):
        return Single([texts])
    if isinstance(texts, bytes | Mapping | PurePath) or not isinstance(texts, Iterable):
        raise TypeError(f"expected a string or an iterable of them, not a {type(texts).__name__}")
    if hasattr(type(texts), "columns"):  # looping over a data frame gives the names of its columns
        raise TypeError(f"expected texts, not a {type(texts).__name__}; pass one column, or a list of pairs")
    return texts


def as_pairs(first: Any, second: Any) -> Iterable[tuple[Any, Any]]:
    """Pairs from two batches of one length. A string goes with every item of the other side."""
    if isinstance(first, str) and isinstance(second, str):
        return Single([(first, second)])
    return _Pairs(first, second)


class _Pairs:
    def __init__(self, first: Any, second: Any) -> None:
        self._first, self._second = first, second
        self.total = item_count(as_batch(second if isinstance(first, str) else first))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        first, second = self._first, self._second
        if isinstance(first, str):
            yield from ((first, item) for item in second)
        elif isinstance(second, str):
            yield from ((item, second) for item in first)
        else:
            for number, pair in enumerate(zip_longest(first, as_batch(second), fillvalue=_ENDED)):
                if any(side is _ENDED for side in pair):
                    raise ValueError(
                        f"one of the two lists ends after {number} texts; they must be equally long"
                    )
                yield pair


def item_count(items: Iterable[Any]) -> int | None:
    """How many items there are, where that can be known without reading them."""
    if isinstance(items, _Pairs):
        return items.total
    return len(items) if isinstance(items, Sized) else None


def chunks(items: Iterable[T], compound: bool = True) -> Iterator[list[T]]:
    """The items in runs of bounded size, so that memory does not grow with the input.

    An item is a string or, with `compound`, also a pair or a list of strings.
    """
    indices = count()

    def characters(item: Any) -> int:
        index = next(indices)
        if isinstance(item, str):
            return _ITEM_CHARACTERS + len(item)
        parts = item if compound and isinstance(item, tuple | list | np.ndarray) else (item,)
        try:
            return _ITEM_CHARACTERS + len("".join(parts))
        except TypeError:
            wrong = next(part for part in parts if not isinstance(part, str))
            raise TypeError(
                f"{item_name([index])} holds a {type(wrong).__name__} where a string is needed"
            ) from None

    return in_groups(items, characters, _CHUNK_CHARACTERS)
