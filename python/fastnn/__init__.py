"""Train and run word2vec, ELMo and BERT on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from fastnn import exports
from fastnn.training import launcher as _launcher

if TYPE_CHECKING:
    from fastnn import nn as nn
    from fastnn import optim as optim
    from fastnn import plot as plot
    from fastnn import ray as ray
    from fastnn.autograd.diagnosis import diagnose as diagnose
    from fastnn.autograd.gradients import check_gradients as check_gradients
    from fastnn.autograd.gradients import value_and_grad as value_and_grad
    from fastnn.backend import get_threads as get_threads
    from fastnn.backend import set_threads as set_threads
    from fastnn.backend import use_backend as use_backend
    from fastnn.encoders.elmo.model import Elmo as Elmo
    from fastnn.encoders.transformer.model import Bert as Bert
    from fastnn.encoders.words.vectors import WordVectors as WordVectors
    from fastnn.encoders.words.word2vec import Word2Vec as Word2Vec
    from fastnn.inference.preparing import UnreadableTextWarning as UnreadableTextWarning
    from fastnn.loading import load as load
    from fastnn.results import Answer as Answer
    from fastnn.results import Entity as Entity
    from fastnn.results import Hit as Hit
    from fastnn.results import Mistake as Mistake
    from fastnn.results import Prediction as Prediction
    from fastnn.sklearn import MLPClassifier as MLPClassifier
    from fastnn.tasks.answerer import Answerer as Answerer
    from fastnn.tasks.classifier import Classifier as Classifier
    from fastnn.tasks.embedder import Embedder as Embedder
    from fastnn.tasks.reranker import Reranker as Reranker
    from fastnn.tasks.tagger import Tagger as Tagger

__version__ = "0.1.0"

# Names are imported on first use, so that a program pays only for what it calls.
_SUBMODULES = ("nn", "optim", "plot", "ray")
__all__ = sorted([*_SUBMODULES, *exports.HOMES])

_launcher.watch_for_failure()  # a rank may fail before it reaches `train`


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"fastnn.{name}")
    if name not in exports.HOMES:
        raise AttributeError(f"module 'fastnn' has no attribute {name!r}")
    value = globals()[name] = exports.exported(name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
