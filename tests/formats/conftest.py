import os

import pytest


@pytest.fixture
def no_flushing(monkeypatch):
    """Flushes matter only when the power fails, and thousands of them take minutes."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
