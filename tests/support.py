"""Public data sets and checkpoints for the tests that need them."""

import os
from pathlib import Path

import pytest

from fastnn.storage.hub import ModelFiles

DATA = Path(os.environ.get("FASTNN_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"needs the data set {name}; set FASTNN_DATA to the folder that holds it")
    return path


def hub_model(name):
    """The name of a published model, once it is known to be cached or within reach."""
    try:
        ModelFiles(name)
    except OSError as error:
        pytest.skip(str(error))
    return name
