"""How errors and warnings name the items of a batch."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

_NAMED_ITEMS = 5
_INDICES = range(1 << 62)
_numbering: ContextVar[tuple[str, Sequence[int]]] = ContextVar("numbering", default=("item", _INDICES))


class Single(list[Any]):
    """The batch of a call that was given one text or pair, which needs no index."""


@contextmanager
def numbered(noun: str, numbers: Sequence[int] = _INDICES) -> Iterator[None]:
    """Within the block, messages call item i of a batch `noun numbers[i]`, such as "line 1201"."""
    token = _numbering.set((noun, numbers))
    try:
        yield
    finally:
        _numbering.reset(token)


def among(places: Sequence[int]) -> AbstractContextManager[None]:
    """Within the block, item i of a batch is item `places[i]` of the caller's."""
    noun, numbers = _numbering.get()
    return numbered(noun, places if numbers is _INDICES else [numbers[at] for at in places])


@contextmanager
def blaming(index: int) -> Iterator[None]:
    """Puts the name of an item in front of an error in the block."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{item_name([index])}: {error}").with_traceback(error.__traceback__) from None


def item_name(indices: Sequence[int]) -> str:
    """Such as "item 3" or "items 3, 7". Beyond the first few, it says how many more there are."""
    noun, numbers = _numbering.get()
    named = ", ".join(dict.fromkeys(str(numbers[index]) for index in indices[:_NAMED_ITEMS]))
    more = f" and {len(indices) - _NAMED_ITEMS:,} more" if len(indices) > _NAMED_ITEMS else ""
    return f"{noun}{'s' * (',' in named)} {named}{more}"
