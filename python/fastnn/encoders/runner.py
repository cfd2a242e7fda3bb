"""The one way from texts to results: tokenise, cut into windows, pack, compute and regroup."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice, zip_longest
from pathlib import PurePath
from typing import Any, TypeVar

from fastnn.backend import get_threads
from fastnn.encoders.protocol import Encoder
from fastnn.errors import InputValueError
from fastnn.inference.preparing import UnreadableTextWarning
from fastnn.progress import counted
from fastnn.text.batch import Batch, in_groups
from fastnn.text.tokens import UNREADABLE_THRESHOLD, Tokenizer, Tokens
from fastnn.text.windows import Window, Windowing

T = TypeVar("T")
R = TypeVar("R")

# Enough to spread the reading of the weights over, few enough to keep the activations in the cache.
_TOKENS_PER_THREAD = 512
_CHUNK_CHARACTERS = 200_000
_ITEM_CHARACTERS = 50  # what an item costs beside its text
_ENDED = object()


def windowing_for(encoder: Encoder, max_length: int | None, long_text: str) -> Windowing:
    windowing = Windowing(
        encoder.tokenizer.template, encoder.max_length if max_length is None else max_length, long_text
    )
    if max_length is not None and encoder.length_limit is not None and max_length > encoder.length_limit:
        raise InputValueError(
            f"max_length is {max_length}, but this model has positions for {encoder.length_limit} tokens; "
            "longer text is read in windows"
        )
    return windowing


def as_batch(texts: Any) -> Iterable[Any]:
    """The items of a call: a string is one, and any other iterable is several."""
    if isinstance(texts, str):
        return [texts]
    if isinstance(texts, bytes | Mapping | PurePath) or not isinstance(texts, Iterable):
        raise TypeError(f"expected a string or an iterable of them, not a {type(texts).__name__}")
    if hasattr(type(texts), "columns"):  # looping over a data frame gives the names of its columns
        raise TypeError(f"expected texts, not a {type(texts).__name__}; pass one column, or a list of pairs")
    return texts


def as_pairs(first: Any, second: Any) -> Iterator[tuple[Any, Any]]:
    """Pairs from two batches of one length. A string goes with every item of the other side."""
    if isinstance(first, str):
        yield from ((first, item) for item in as_batch(second))
    elif isinstance(second, str):
        yield from ((item, second) for item in as_batch(first))
    else:
        for number, pair in enumerate(zip_longest(as_batch(first), as_batch(second), fillvalue=_ENDED)):
            if any(side is _ENDED for side in pair):
                raise ValueError(f"one of the two lists ends after {number} texts; they must be equally long")
            yield pair


def chunks(items: Iterable[T], texts_only: bool = False, limit: int = _CHUNK_CHARACTERS) -> Iterator[list[T]]:
    """Texts, or tuples of texts, in runs of bounded size, so that memory does not grow with the input."""
    numbers = count()

    def characters(item: Any) -> int:
        number = next(numbers)
        if isinstance(item, str):
            return _ITEM_CHARACTERS + len(item)
        parts = item if isinstance(item, tuple | list) and not texts_only else (item,)
        try:
            return _ITEM_CHARACTERS + len("".join(parts))
        except TypeError:
            wrong = next(part for part in parts if not isinstance(part, str))
            raise TypeError(
                f"item {number} holds a {type(wrong).__name__} where a string is needed"
            ) from None

    return in_groups(items, characters, limit)


def counted_chunks(items: Iterable[T], total: int) -> Iterator[list[T]]:
    """`chunks` that a progress bar counts. If there is one they are smaller, so that it moves often."""
    bar = counted(total)
    for chunk in chunks(items):
        yield chunk
        bar.advance(len(chunk))


def text_chunks(texts: Any) -> Iterator[list[str]]:
    """`chunks` of a call that takes strings, and neither pairs nor lists of words."""
    return chunks(as_batch(texts), texts_only=True)


def tokenize(tokenizer: Tokenizer, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
    """Tokenises for inference, and warns of text that the vocabulary cannot read."""
    tokens = tokenizer.tokenize(texts, spans)
    warn_if_unreadable(tokenizer, texts, tokens)
    return tokens


def warn_if_unreadable(tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]) -> None:
    if tokenizer.unreadable_share(texts, tokens) > UNREADABLE_THRESHOLD or any(
        tokenizer.unreadable_share([texts[at]], [tokens[at]]) > UNREADABLE_THRESHOLD
        for at in _suspects(tokenizer, texts, tokens)
    ):
        warnings.warn(
            "the model's vocabulary cannot read much of a text, so its result means little; "
            "use a model for that language",
            UnreadableTextWarning,
            stacklevel=2,
        )


def _suspects(tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]) -> list[int]:
    """The texts to judge alone, since the share of the whole would hide one foreign text among many."""
    if len(texts) < 2:
        return []
    places = [at for at, text in enumerate(texts) if not (text.isascii() and len(tokens[at].ids))]
    if places and (narrow := getattr(tokenizer, "suspects", None)):
        return [places[at] for at in narrow([tokens[at] for at in places])]
    return places


def batches(windows: Iterable[Iterable[Window]]) -> Iterator[Batch]:
    """The windows of all the items, in order. With no padding, sorting by length would gain nothing."""
    limit = _TOKENS_PER_THREAD * min(max(get_threads(), 2), 16)
    return map(Batch, in_groups(chain.from_iterable(windows), len, limit))


def run(windows: Sequence[Sequence[Window]], forward: Callable[[Batch], Iterable[R]]) -> Iterator[list[R]]:
    """For each item, the results of its windows. `forward` gives one for each window of a batch."""
    results = chain.from_iterable(map(forward, batches(windows)))
    for item in windows:
        yield list(islice(results, len(item)))
