"""The state of a run on disk: the point to resume from, and the best epoch's weights."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.formats.scratch import ScratchFile
from fastnn.optim import Optimizer
from fastnn.parameter import Parameter
from fastnn.storage.store import staged_file
from fastnn.storage.tensors import TensorFile, write_tensors

STATE = "fastnn-resume.safetensors"
BEST = "fastnn-best.safetensors"
_VERSION = 2
_SECONDS_BETWEEN_SAVES = 60
_REMEDY = "empty its folder to start the run afresh"


@dataclass(slots=True)
class Position:
    """How far a run has come."""

    step: int = 0
    losses: list[float] = field(default_factory=list)  # of this epoch's steps
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None  # an index into `history`


def digest(value: Any) -> str:
    """A hash of nested containers, dataclasses, arrays and plain values."""
    hasher = hashlib.sha256()

    def feed(item: Any) -> None:
        if isinstance(item, Parameter):
            item = item.read()
        if is_dataclass(item):
            item = [getattr(item, member.name) for member in fields(item)]
        if isinstance(item, Mapping):
            item = list(item.items())
        if isinstance(item, np.ndarray):
            hasher.update(f"{item.dtype}{item.shape}".encode())
            hasher.update(np.ascontiguousarray(item).data)
        elif isinstance(item, list | tuple):
            hasher.update(b"[%d" % len(item))
            for member in item:
                feed(member)
        else:
            hasher.update(ascii(item).encode() + b",")

    feed(value)
    return hasher.hexdigest()


def differences(run: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    """The names of what is not the same in the descriptions of two runs."""
    return ", ".join(key for key, value in run.items() if other.get(key) != value)


class BestWeights:
    """The best epoch's weights: beside the checkpoint, or else in a file with no name to leave behind."""

    def __init__(self, folder: Path | None) -> None:
        self._path, self._scratch = folder and folder / BEST, ScratchFile()

    def keep(self, parameters: Mapping[str, Parameter]) -> None:
        if self._path:
            with staged_file(self._path) as staged:
                write_tensors(staged, _values(parameters))
            return
        self._scratch.close()
        self._scratch = ScratchFile()
        for parameter in parameters.values():
            self._scratch.append(np.ascontiguousarray(parameter.read()).reshape(-1).data)

    def restore(self, parameters: Mapping[str, Parameter]) -> None:
        if self._path:
            _assign(TensorFile(self._path, _REMEDY), parameters)
            return
        stop = 0
        for parameter in parameters.values():
            start, stop = stop, stop + 4 * math.prod(parameter.shape)
            parameter.assign(np.ndarray(parameter.shape, np.float32, self._scratch.read(start, stop)))

    def close(self) -> None:
        """Frees the temporary file's room, even if a traceback keeps this object."""
        self._scratch.close()


def _values(parameters: Mapping[str, Parameter]) -> dict[str, Array]:
    return {name: parameter.read() for name, parameter in parameters.items()}


def _assign(stored: TensorFile, parameters: Mapping[str, Parameter]) -> None:
    for name, parameter in parameters.items():
        if stored.shapes.get(name) != parameter.shape:
            raise stored.damaged(f"it has no {name} of shape {parameter.shape}")
        parameter.assign(stored.read(name))


class Checkpoint:
    """One file that is replaced whole, so that a kill at any moment leaves a state to resume from."""

    def __init__(self, folder: Path, run: Mapping[str, Any], interval: int | None) -> None:
        """`run` holds all that decides the result, as JSON values. `interval` is in steps."""
        self._path, self._run, self._interval = folder / STATE, dict(run), interval
        self._saved_at, self._save_seconds = time.monotonic(), 0.0

    def is_due(self, step: int, ends_epoch: bool) -> bool:
        """Without an interval, saving takes at most a tenth of the time."""
        if self._interval:
            return step % self._interval == 0
        pause = max(10 * self._save_seconds, 0 if ends_epoch else _SECONDS_BETWEEN_SAVES)
        return time.monotonic() - self._saved_at >= pause

    def save(self, optimizer: Optimizer, position: Position) -> None:
        started = time.monotonic()
        notes = {"version": _VERSION, "run": self._run, "position": asdict(position)}
        with staged_file(self._path) as staged:
            write_tensors(
                staged, _values(optimizer.parameters) | optimizer.state, {"fastnn": json.dumps(notes)}
            )
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started

    def resume(self, optimizer: Optimizer) -> Position:
        """Restores the weights and the optimiser, if there is a saved state."""
        if not self._path.exists():
            return Position()
        stored = TensorFile(self._path, _REMEDY)
        try:
            return self._restore(stored, optimizer)
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise stored.damaged(error) from None

    def _restore(self, stored: TensorFile, optimizer: Optimizer) -> Position:
        notes = json.loads(stored.metadata.get("fastnn", "{}"))
        if notes.get("version") != _VERSION:
            raise ValueError(f"{self._path} is not a checkpoint that this fastnn reads; use another folder")
        if changed := differences(self._run, notes["run"]):
            raise ValueError(
                f"the checkpoint in {self._path.parent} is of a run with other {changed}; "
                "repeat that call to resume it, or name an empty folder"
            )
        _assign(stored, optimizer.parameters)
        position = Position(**notes["position"])
        optimizer.state = {
            name: np.array(stored.read(name)) for name in stored.shapes.keys() - optimizer.parameters.keys()
        }
        return position
