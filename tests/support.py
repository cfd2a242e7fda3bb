"""Public data sets and checkpoints for the tests that need them."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("FASTNN_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"needs the data set {name}; set FASTNN_DATA to the folder that holds it")
    return path
