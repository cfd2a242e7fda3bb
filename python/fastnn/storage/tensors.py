"""Weights in safetensors files, read one tensor at a time."""

import json
import math
import os
import posixpath
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fastnn.storage.checksums import Checksums, FileChangedError, before_load_ends
from fastnn.storage.disk import write_behind
from fastnn.storage.hub import ModelFiles
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike

WEIGHTS = "model.safetensors"
_FLOATS = {"float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16"}
_TYPES = _FLOATS | {"int64": "I64", "int32": "I32"}
_NUMPY_NAMES = {stored_as: name for name, stored_as in _TYPES.items()}
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")


class TensorFiles:
    """A model's tensors. The files stay open, so they outlive a later save to the same folder."""

    def __init__(self, files: ModelFiles, subfolder: str = "") -> None:
        self._shards: dict[str, TensorFile] = {}
        self._model = files.name
        self.shapes: dict[str, tuple[int, ...]] = {}
        for shard in map(TensorFile, _weight_files(files, subfolder)):
            self.shapes.update(shard.shapes)
            self._shards.update(dict.fromkeys(shard.shapes, shard))

    def read(self, name: str) -> NDArray[np.float32]:
        """A fresh float32 copy of one tensor. Safe to call from several threads."""
        if name not in self._shards:
            raise KeyError(f"{self._model} has no tensor {name}")
        return self._shards[name].read(name)


class Unread(NamedTuple):
    """A tensor that is fetched only when its turn comes to be written."""

    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    dtype: np.dtype[Any] = np.dtype(np.float32)


def write_tensors(
    path: PathLike, tensors: Mapping[str, NDArray[Any] | Unread], notes: Mapping[str, str] | None = None
) -> None:
    """Writes a safetensors file that transformers opens, and makes the folders on the way.

    The library's writer needs every tensor in memory at once, and leaves the disk idle until it is done.
    """
    ordered = sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize)  # keeps each one aligned
    header: dict[str, Any] = {"__metadata__": {"format": "pt", **(notes or {})}}
    end = 0
    for name, tensor in ordered:
        start, end = end, end + math.prod(tensor.shape) * tensor.dtype.itemsize
        kind = _TYPES[tensor.dtype.name]
        header[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": (start, end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in ordered:
            values = tensor.read() if isinstance(tensor, Unread) else tensor
            write_behind(file, np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)


def _weight_files(files: ModelFiles, subfolder: str) -> list[Path]:
    whole = posixpath.join(subfolder, WEIGHTS)
    if path := files.find(whole):
        return [path]
    match files.json(f"{whole}.index.json"):
        case {"weight_map": dict(places)}:
            shards = sorted(set(map(str, places.values())))
            return [files.require(posixpath.join(subfolder, shard)) for shard in shards]
    for name in _PICKLES:
        if files.has(posixpath.join(subfolder, name)):
            raise InputValueError(
                f"{files.name} has only pickled weights ({name}), which can run code and are never loaded; "
                f"use a copy with {WEIGHTS}, as transformers' save_pretrained writes"
            )
    raise files.missing(whole)


class TensorFile:
    """One safetensors file."""

    def __init__(self, path: Path, remedy: str = "copy or download it again") -> None:
        """`remedy` ends the message about a damaged file."""
        self._path, self._remedy = path, remedy
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False  # an exit handler may still save
        self._checksums = Checksums(path, self._descriptor)
        try:
            safe_open(path, framework="np", backend="pread")  # checks the header against the file
        except SafetensorError as error:
            raise self._likely_fault(error) from None
        if not os.path.samestat(os.fstat(self._descriptor), path.stat()):
            raise FileChangedError(f"{path} was replaced while it was being opened; try again")
        header_size = int.from_bytes(os.pread(self._descriptor, 8, 0), "little")
        header = json.loads(os.pread(self._descriptor, header_size, 8))
        self.metadata: dict[str, str] = header.pop("__metadata__", None) or {}
        self.shapes = {name: tuple(entry["shape"]) for name, entry in header.items()}
        self._types = {name: entry["dtype"] for name, entry in header.items()}
        self._starts = {name: 8 + header_size + entry["data_offsets"][0] for name, entry in header.items()}
        before_load_ends(self._read_the_rest)

    def holds_floats(self, name: str) -> bool:
        """Whether `read` can return this tensor."""
        return self._type(name) in _FLOATS.values()

    def read(self, name: str) -> NDArray[np.float32]:
        """A tensor of any floating-point type, as float32."""
        if not self.holds_floats(name):
            raise InputValueError(
                f"{self._path} stores {name} as {self._type(name)}; use a copy that is not quantised"
            )
        return np.asarray(self._fetch(name), dtype=np.float32)

    def read_integers(self, name: str) -> NDArray[Any]:
        """A tensor of 32-bit or 64-bit integers, in its own type."""
        if self._type(name) not in ("I32", "I64"):
            raise self.damaged(f"{name} does not hold integers")
        return self._fetch(name)

    def damaged(self, sign: object) -> InputValueError:
        """The error to raise for content that cannot be right."""
        return InputValueError(f"{self._path} is cut off or damaged ({str(sign)!r:.200}); {self._remedy}")

    def _type(self, name: str) -> str:
        if name not in self._types:
            raise self.damaged(f"it lacks {name}")
        return str(self._types[name])

    def _read_the_rest(self) -> None:
        for name in self.shapes:
            if name not in self._checksums and self.holds_floats(name):
                self._fetch(name)

    def _fetch(self, name: str) -> NDArray[Any]:
        return self._checksums.checked(name, lambda: self._stored(name))

    def _stored(self, name: str) -> NDArray[Any]:
        """Read into NumPy's memory, whose huge pages fill four times as fast as the library's."""
        if self._types[name] == "BF16":
            import ml_dtypes  # noqa: F401  # teaches NumPy the type, and is slow to import
        values, at = np.empty(self.shapes[name], _NUMPY_NAMES[self._types[name]]), self._starts[name]
        rest = values.reshape(-1).view(np.uint8).data
        while rest:
            if not (size := os.preadv(self._descriptor, [rest], at)):
                raise self.damaged(f"it ends inside {name}")
            rest, at = rest[size:], at + size
        return values

    def _likely_fault(self, error: Exception) -> InputValueError:
        start = os.pread(self._descriptor, 64, 0)
        if start.startswith(b"version https://git-lfs"):
            return InputValueError(
                f"{self._path} is a Git LFS pointer and not the weights; run `git lfs pull` in its folder"
            )
        if start[8:9] == b"{":
            return self.damaged(error)
        return InputValueError(
            f"{self._path} is {'not a safetensors file' if start else 'empty'}; {self._remedy}"
        )
