"""Weights in HDF5 files, as AllenNLP and bilm-tf publish ELMo's."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SUFFIXES = (".hdf5", ".h5")
MAX_EXPANSION = 100  # of a tensor over its whole file: compression barely shrinks real weights

_DAMAGE = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)  # h5py raises them all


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
        self._opened_as = self._status()

    def read(self, name: str, rows: slice = slice(None)) -> NDArray[np.float32]:
        """Some rows of a tensor, as float32."""
        if self._status().st_mtime_ns != self._opened_as.st_mtime_ns:
            raise OSError(f"{self.path} was rewritten after the model was loaded; load it again")
        # HDF5 fills in whatever was declared and never written.
        if 4 * math.prod(self.shapes[name]) > MAX_EXPANSION * self._opened_as.st_size:
            raise self._damaged(f"it is too small to hold {name} with shape {self.shapes[name]}")
        try:
            return np.asarray(self._file[name][rows], np.float32)
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def _damaged(self, sign: object) -> ValueError:
        return ValueError(f"{self.path} is cut off, damaged or not HDF5 ({str(sign)!r:.200}); get it again")

    def _status(self) -> os.stat_result:
        return os.fstat(self._file.id.get_vfd_handle())
