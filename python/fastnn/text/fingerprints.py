"""Telling equal texts by a number each, so that the texts need not be held."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Fingerprints = NDArray[np.uint64]


def fingerprints(texts: Iterable[str]) -> Fingerprints:
    """A 64-bit hash of each text, which is the same in every process."""
    hashes = (blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in texts)
    return np.fromiter(hashes, "S8").view(np.uint64)


def number_texts(texts: Iterable[str]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Numbers the different texts in order of appearance: each text's number, and whether it is new."""
    _, firsts, which = np.unique(fingerprints(texts), return_index=True, return_inverse=True)
    is_new = np.zeros(len(which), np.bool_)
    is_new[firsts] = True
    return is_new.cumsum()[firsts[which]] - 1, is_new


def rows_by_number(numbers: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """The positions that hold 0, then those that hold 1, and so on."""
    order, ends = numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()
    return (order[start:end] for start, end in pairwise(np.append(0, ends)))
