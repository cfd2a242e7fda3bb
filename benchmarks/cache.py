"""What is slow to make and never timed: exported models, peers' settings and quality scores."""

import hashlib
import json
import os
import tempfile
from pathlib import Path

from benchmarks.machine import version
from benchmarks.worker import Worker, deferred

CACHE = Path(os.environ.get("FASTNN_BENCHMARK_CACHE", Path.home() / ".cache" / "fastnn-benchmarks"))
EXPORTERS = ("torch", "transformers", "onnxruntime", "openvino", "nncf", "ctranslate2")


def _location(kind, key):
    return CACHE / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def _write(target, make):
    """Stages the work, so that an interrupted run leaves nothing half-made."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as staging:
        made = Path(staging, target.name)
        make(made)
        made.replace(target)


def made(kind, key, make):
    """The file or folder that `make(path)` writes, the first time only."""
    target = _location(kind, key)
    if not target.exists():
        _write(target, make)
    return target


def exported(kind, *arguments):
    """What `peers.exports` makes of a model. A process apart does it, to keep PyTorch out of this one."""

    def make(path):
        Worker(deferred(f"peers.exports:{kind}", *arguments, path)).close()

    return made("exports", (kind, *arguments, *map(version, EXPORTERS)), make)


def recall(kind, key):
    """The value remembered under a key, or None."""
    path = _location(kind, key)
    return json.loads(path.read_text())["value"] if path.exists() else None


def remember(kind, key, value):
    _write(_location(kind, key), lambda path: path.write_text(json.dumps({"key": repr(key), "value": value})))
