"""Train and run word2vec and BERT on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastnn import nn as nn
    from fastnn import optim as optim
    from fastnn.backend import get_threads as get_threads
    from fastnn.backend import set_threads as set_threads
    from fastnn.backend import use_backend as use_backend
    from fastnn.encoders.bert.model import Bert as Bert
    from fastnn.encoders.runner import UnreadableTextWarning as UnreadableTextWarning
    from fastnn.encoders.word2vec import Word2Vec as Word2Vec
    from fastnn.encoders.word_vectors import WordVectors as WordVectors
    from fastnn.results import Answer as Answer
    from fastnn.results import Entity as Entity
    from fastnn.results import Hit as Hit
    from fastnn.results import Prediction as Prediction
    from fastnn.tasks.embedder import Embedder as Embedder

__version__ = "0.1.0"

# Names are imported on first use, so that a program pays only for what it calls.
_SUBMODULES = ("nn", "optim")
_EXPORTS = {
    "backend": ("get_threads", "set_threads", "use_backend"),
    "encoders.bert.model": ("Bert",),
    "encoders.runner": ("UnreadableTextWarning",),
    "encoders.word2vec": ("Word2Vec",),
    "encoders.word_vectors": ("WordVectors",),
    "results": ("Answer", "Entity", "Hit", "Prediction"),
    "tasks.embedder": ("Embedder",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted([*_SUBMODULES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"fastnn.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastnn' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"fastnn.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
