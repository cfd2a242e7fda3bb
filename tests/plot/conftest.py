import pytest

import fastnn
from tests.tiny import tiny_bert


@pytest.fixture(autouse=True)
def needs_matplotlib():
    pytest.importorskip("matplotlib")


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return fastnn.Bert.load(tiny_bert(tmp_path_factory.mktemp("bert") / "model", positions=256))
