"""Validation data: the caller's own, or a share of the training data that the seed chooses."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastnn.formats.conll import Tagged
from fastnn.formats.spool import Spool
from fastnn.formats.squad import Question
from fastnn.formats.tables import Labelled, Pairs

Examples = TypeVar("Examples")

_FEWEST_GROUPS = 5


def split_validation(
    examples: Examples, validation: Any, seed: int, read: Callable[[Any], Examples]
) -> tuple[Examples, Examples | None]:
    """The examples to train on, and those to validate on, or None if `validation` is None.

    A number between 0 and 1 is the share of `examples` to hold out. Anything else is data for `read`.
    """
    if validation is None:
        return examples, None
    if not isinstance(validation, Real):
        return examples, read(validation)
    if not 0 < float(validation) < 1:
        raise ValueError(f"validation={validation} must be data, or a share above 0 and below 1, such as 0.1")
    held = _held_rows(examples, float(validation), np.random.default_rng(seed))
    if not held.any():
        raise ValueError(
            f"validation={validation} leaves nothing to hold out among {len(held)} examples, since "
            "training needs one of each kind; add examples, or leave it out"
        )
    return _part(examples, (~held).tolist()), _part(examples, held.tolist())


def _held_rows(examples: Any, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Classes keep their proportions. Rows with one query, or with one context, stay on one side."""
    if isinstance(examples, Labelled) and examples.problem == "single":
        return _of_each_class(_numbered(examples.labels), share, rng)
    groups = np.arange(len(examples))
    if not len(groups):
        return np.zeros(0, np.bool_)
    if isinstance(examples, Pairs):
        groups = _numbered(_digest(query) for query, _ in examples.texts)
    elif isinstance(examples, Sequence) and isinstance(examples[0], Question):
        groups = _numbered(_digest(question.context) for question in examples)
    if groups.max() + 1 < _FEWEST_GROUPS:
        groups = np.arange(len(examples))
    held = _of_each_class(np.zeros(groups.max() + 1, np.intp), share, rng)[groups]
    if isinstance(examples, Labelled) and examples.problem == "multi":
        return _with_taught_labels(held, lambda: examples.labels)
    if isinstance(examples, Sequence) and isinstance(examples[0], Tagged):
        return _with_taught_labels(held, lambda: (tags for _, tags in examples))
    return held


def _with_taught_labels(held: NDArray[np.bool_], rows: Callable[[], Iterable[Any]]) -> NDArray[np.bool_]:
    """Gives back to training the rows with a label, or a tag, that it would otherwise lack."""
    taught = {label for labels in compress(rows(), ~held) for label in labels}
    return held & np.fromiter(map(taught.issuperset, rows()), np.bool_)


def _of_each_class(classes: NDArray[np.intp], share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Picks the share of all rows, evenly over the classes, and leaves each class at least one."""
    order = np.lexsort((rng.permutation(len(classes)), classes))
    sizes = np.bincount(classes)[classes[order]]
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    turns = (ranks + rng.random(classes.max() + 1)[classes[order]]) / sizes
    spare = ranks < sizes - 1
    held = np.zeros(len(classes), np.bool_)
    held[order[spare][np.argsort(turns[spare], kind="stable")][: max(round(share * len(held)), 1)]] = True
    return held


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()


def _numbered(keys: Iterable[Any]) -> NDArray[np.intp]:
    numbers: dict[Any, int] = {}
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.intp)


def _part(whole: Any, keep: list[bool]) -> Any:
    if isinstance(whole, Labelled):
        return Labelled(_part(whole.texts, keep), _part(whole.labels, keep), whole.problem)
    if isinstance(whole, Pairs):
        return Pairs(_part(whole.texts, keep), _part(whole.scores, keep), _part(whole.negatives, keep))
    if isinstance(whole, Spool):
        return whole.select(keep)
    return None if whole is None else list(compress(whole, keep))
