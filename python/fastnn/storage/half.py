"""Saving weights as float16."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn.storage.tensors import TensorFile, Unread, write_tensors
from fastnn.support.errors import InputValueError


def halve_weights(folder: Path) -> None:
    """Turns the floats of a model that is being saved into float16, one tensor at a time."""
    for path in sorted(folder.rglob("*.safetensors")):
        file = TensorFile(path)
        path.unlink()  # it stays open
        tensors: dict[str, NDArray[Any] | Unread] = {
            name: Unread(shape, partial(_halved, file, name), np.dtype(np.float16))
            if file.holds_floats(name)
            else file.read_integers(name)
            for name, shape in file.shapes.items()
        }
        write_tensors(path, tensors, file.metadata)


def _halved(file: TensorFile, name: str) -> NDArray[np.float16]:
    values = file.read(name)
    try:
        with np.errstate(over="raise", under="ignore"):
            return values.astype(np.float16)
    except FloatingPointError:
        raise InputValueError(
            f"{name} holds {np.abs(values[np.isfinite(values)]).max():.6g}, and float16 ends at 65,504; "
            'save with dtype="float32"'
        ) from None
