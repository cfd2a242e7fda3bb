"""Where each public name is defined."""

import importlib
from typing import Any

_EXPORTS = {
    "backend": ("get_threads", "set_threads", "use_backend"),
    "encoders.transformer.model": ("Bert",),
    "inference.preparing": ("UnreadableTextWarning",),
    "encoders.words.word2vec": ("Word2Vec",),
    "encoders.words.vectors": ("WordVectors",),
    "results": ("Answer", "Entity", "Hit", "Mistake", "Prediction"),
    "tasks.embedder": ("Embedder",),
    "tasks.answerer": ("Answerer",),
    "tasks.classifier": ("Classifier",),
    "tasks.reranker": ("Reranker",),
    "tasks.tagger": ("Tagger",),
    "loading": ("load",),
    "encoders.elmo.model": ("Elmo",),
    "autograd.gradients": ("check_gradients", "value_and_grad"),
    "autograd.diagnosis": ("diagnose",),
    "sklearn": ("MLPClassifier",),
}
HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def exported(name: str) -> Any:
    """A public name's object. Its module is imported only now."""
    return getattr(importlib.import_module(f"fastnn.{HOMES[name]}"), name)
