"""Weights in HDF5 files, as AllenNLP and bilm-tf publish ELMo's."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn.storage.checksums import Checksums, before_load_ends
from fastnn.support.errors import InputValueError

SUFFIXES = (".hdf5", ".h5")
MAX_EXPANSION = 100  # of a tensor over its whole file: compression barely shrinks real weights

_DAMAGE = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)  # h5py raises them all
_Part = tuple[str, int | None, int | None]  # a tensor's name, and a range of its rows


class Hdf5File:
    """One file, read a tensor at a time. It stays open, so it outlives being moved or replaced."""

    def __init__(self, path: Path) -> None:
        try:
            import h5py
        except ImportError:
            raise OSError(
                f"reading {path} needs h5py; install fastnn's elmo extra, or run: pip install h5py"
            ) from None
        self.path = path
        self.shapes: dict[str, tuple[int, ...]] = {}

        def note(name: str, item: Any) -> None:
            # A data set may also point into other files, which are no part of the model.
            if (
                isinstance(item, h5py.Dataset)
                and item.dtype.kind == "f"
                and not (item.external or item.is_virtual)
            ):
                self.shapes[name] = item.shape

        try:
            self._file = h5py.File(path, "r")
            self._file.visititems(note)
        except _DAMAGE as error:
            raise self._damaged(error) from None
        descriptor = self._file.id.get_vfd_handle()
        self._size, self._checksums = os.fstat(descriptor).st_size, Checksums(path, descriptor)
        self._parts: list[_Part] = []
        before_load_ends(self._read_the_rest)

    def reader(self, name: str, rows: slice = slice(None)) -> Callable[[], NDArray[np.float32]]:
        """A function that reads some rows of a tensor, as float32."""
        self._parts.append((name, rows.start, rows.stop))
        return partial(self._fetch, self._parts[-1])

    def _read_the_rest(self) -> None:
        for part in self._parts:
            if part not in self._checksums:
                self._fetch(part)

    def _fetch(self, part: _Part) -> NDArray[np.float32]:
        name, start, stop = part
        return self._checksums.checked(part, lambda: self._stored(name, slice(start, stop)))

    def _stored(self, name: str, rows: slice) -> NDArray[np.float32]:
        # HDF5 fills in whatever was declared and never written.
        if 4 * math.prod(self.shapes[name]) > MAX_EXPANSION * self._size:
            raise self._damaged(f"it is too small to hold {name} with shape {self.shapes[name]}")
        try:
            return np.asarray(self._file[name][rows], np.float32)
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def _damaged(self, sign: object) -> InputValueError:
        return InputValueError(
            f"{self.path} is cut off, damaged or not HDF5 ({str(sign)!r:.200}); get it again"
        )
