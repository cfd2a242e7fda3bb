"""From a caller's items to windows, a chunk at a time, with messages that name the item at fault."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fastnn.inference.inputs import chunks
from fastnn.inference.naming import Single, blaming, item_name
from fastnn.support.caller import warn
from fastnn.support.progress import counted
from fastnn.text.tokens import UNREADABLE_ROWS, UNREADABLE_THRESHOLD, Tokenizer, Tokens
from fastnn.text.windows import Window


class UnreadableTextWarning(UserWarning):
    """Most of a text is outside the model's vocabulary, so its result means little."""


@dataclass(slots=True)
class Prepared:
    """Some items, ready for the encoder. Each sequence has an entry for each item."""

    items: Sequence[Any]
    windows: Sequence[Sequence[Window]]
    unreadable: Sequence[bool]
    tokens: Sequence[Any] = ()  # whatever decoding needs to know of them


Prepare = Callable[[Sequence[Any]], Prepared]


def tokenize(
    tokenizer: Tokenizer, texts: Sequence[str], spans: bool = False
) -> tuple[list[Tokens], list[bool]]:
    """Each text's tokens, and whether it is unreadable. A repeated text, such as a query, is read once."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    tokens = tokenizer.tokenize(list(places), spans)
    unreadable = find_unreadable(tokenizer, list(places), tokens)
    return [tokens[places[text]] for text in texts], [unreadable[places[text]] for text in texts]


def find_unreadable(tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]) -> list[bool]:
    """For each text, whether it is in a language or a script that the vocabulary lacks."""
    flags: list[bool] = (tokenizer.unreadable_shares(texts, tokens) > UNREADABLE_THRESHOLD).tolist()
    return flags


def for_inference(prepare: Prepare, items: Iterable[Any], compound: bool) -> Iterator[Prepared]:
    """Warns of the first unreadable items at once, and of all later ones together at the end."""
    later, warned = array("q"), False
    for prepared, unreadable in _prepared_chunks(prepare, items, compound):
        if warned:
            later.extend(unreadable)
        elif unreadable:
            _warn_of("the text" if isinstance(items, Single) else item_name(unreadable))
            warned = True
        yield prepared
    if later:
        _warn_of(item_name(later))


def for_training(prepare: Prepare, items: Iterable[Any], total: int) -> Iterator[Prepared]:
    """Stops once a tenth of the `total` items have proved unreadable, and warns of fewer."""
    found, progress = array("q"), counted(total)
    for prepared, unreadable in _prepared_chunks(prepare, items, compound=True):
        found.extend(unreadable)
        if found and len(found) >= UNREADABLE_ROWS * total:
            raise ValueError(
                f"the base's vocabulary cannot read {len(found) / total:.0%} of the examples or more "
                f"({item_name(found)}); choose a base for their language, or leave them out"
            )
        yield prepared
        progress.advance(len(prepared.items))
    if found:
        _warn_of(item_name(found))


def _prepared_chunks(
    prepare: Prepare, items: Iterable[Any], compound: bool
) -> Iterator[tuple[Prepared, list[int]]]:
    """Each chunk, with the indices in the whole call of its unreadable items."""
    first = 0
    for chunk in chunks(items, compound):
        try:
            prepared = prepare(chunk)
        except (TypeError, ValueError):
            if not isinstance(items, Single):
                _blame_item(prepare, chunk, first)
            raise
        yield prepared, [index for index, flag in enumerate(prepared.unreadable, first) if flag]
        first += len(chunk)


def _blame_item(prepare: Prepare, chunk: Sequence[Any], first: int) -> None:
    """Raises the error of the first item that fails alone, with its index in front."""
    for index, item in enumerate(chunk, first):
        with blaming(index):
            prepare([item])


def _warn_of(items: str) -> None:
    warn(
        UnreadableTextWarning(
            f"the model's vocabulary cannot read much of {items}, so the result means little; "
            "use a model for that language"
        )
    )
