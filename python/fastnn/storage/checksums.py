"""Checksums of weights that wait in their file, which may be touched or overwritten while a model lives."""

import os
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

_waiting: ContextVar[list["weakref.WeakMethod[Callable[[], None]]"]] = ContextVar("waiting")


class FileChangedError(OSError):
    """A model's files are no longer the ones that were opened."""


class Checksums:
    """Holds every read of a tensor to the bytes that its file had when it was opened."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self._opened_as = self._state()
        self._sums: dict[Hashable, int] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._sums

    def checked(self, key: Hashable, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """What `read` returns, a contiguous array. The first read of a key needs an untouched file."""
        try:
            values = read()
        except (OSError, ValueError):
            self._require_untouched()
            raise
        checksum = xxh3_64_intdigest(values.reshape(-1).view("u1").data)
        if key not in self._sums:
            self._require_untouched()
        if self._sums.setdefault(key, checksum) != checksum:
            raise self._changed()
        return values

    def _require_untouched(self) -> None:
        if self._state() != self._opened_as:
            raise self._changed() from None

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def _changed(self) -> FileChangedError:
        return FileChangedError(
            f"{self._path} was rewritten after the model was loaded; "
            "copy the earlier file over it, or load the model again"
        )


def before_load_ends(read_the_rest: Callable[[], None]) -> None:
    """Has a file's method called at the end of the running load, if the file is then still in use."""
    _waiting.get([]).append(weakref.WeakMethod(read_the_rest))


@contextmanager
def recording_checksums() -> Iterator[None]:
    """Surrounds a load. By its end most tensors have been read anyway, so few are read for this alone."""
    if _waiting.get(None) is not None:
        yield
        return
    token = _waiting.set([])
    try:
        yield
        for reference in _waiting.get():
            if read_the_rest := reference():
                read_the_rest()
    finally:
        _waiting.reset(token)
