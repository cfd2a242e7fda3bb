"""Heads and their settings, for encoders whose ecosystem has no place for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.storage.tensors import WEIGHTS, TensorFiles, write_tensors

_FOLDER = "heads"
_CONFIG = f"{_FOLDER}/config.json"


def write_heads(folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any]) -> None:
    if heads or config:
        write_tensors(folder / _FOLDER / WEIGHTS, {name: value.read() for name, value in heads.items()})
        write_json(folder / _CONFIG, dict(config))


def read_heads(files: ModelFiles) -> tuple[dict[str, Parameter], dict[str, Any]]:
    if not files.find(_CONFIG):
        return {}, {}
    tensors = TensorFiles(files, _FOLDER)
    heads = {name: Parameter(tensors.read(name)) for name in tensors.shapes}
    return heads, files.json(_CONFIG)
