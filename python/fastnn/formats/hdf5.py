"""Weights in HDF5 files, as AllenNLP and bilm-tf publish ELMo's."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SUFFIXES = (".hdf5", ".h5")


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
        except (OSError, RuntimeError, KeyError) as error:
            raise ValueError(f"{path} is cut off, damaged or not HDF5 ({error}); get it again") from None
        self._written_at = self._last_write()

    def read(self, name: str, rows: slice = slice(None)) -> NDArray[np.float32]:
        if self._last_write() != self._written_at:
            raise OSError(f"{self.path} was rewritten after the model was loaded; load it again")
        try:
            return np.asarray(self._file[name][rows], np.float32)
        except OSError as error:
            raise OSError(f"cannot read {name} from {self.path}: {error}") from None

    def _last_write(self) -> int:
        return os.fstat(self._file.id.get_vfd_handle()).st_mtime_ns
