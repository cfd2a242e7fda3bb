import os
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.mock_hub import MockHub

# A test that asks for 64 threads gets them, however few or busy the cores are.
os.environ["OMP_DYNAMIC"] = "false"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty hub and an empty cache, with no pauses between retries."""
    server = MockHub()
    server.use(tmp_path, monkeypatch)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    yield server
    server.stop()


@pytest.fixture
def no_flushing(monkeypatch):
    """Flushes matter only when the power fails, and thousands of them take minutes."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
