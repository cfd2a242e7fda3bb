"""Saving and loading a model that is fastnn's or a plain PyTorch module."""

import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.wide.job import OURS, into_scratch


def _save(library, model, path):
    if library == OURS:
        model.save(path)
    else:
        import torch

        torch.save(model, path)
        os.sync()  # fastnn returns only once the model is on the disk


def saving(library, model):
    return into_scratch(partial(_save, library, model), "model")


def loading(library, model):
    """A function that opens the model. PyTorch maps the weights, so time it up to a first result."""
    folder = tempfile.TemporaryDirectory()
    _save(library, model, Path(folder.name, "model"))
    if library == OURS:
        load = type(model).load
    else:
        import torch

        load = partial(torch.load, mmap=True, weights_only=False)
    return lambda: load(Path(folder.name, "model"))
