"""The commands, from the start of a process to its end, against a script that calls the peer."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.inputs import SENTIMENT_MODEL
from benchmarks.recipe import Recipe
from benchmarks.wide import texts
from benchmarks.wide.bert import E5, ON_PYTORCH, runtimes, short_name
from benchmarks.wide.job import OURS, Job
from benchmarks.wide.texts import sized
from benchmarks.worker import deferred

SCRIPT = """import pickle, sys
build, items, settings = pickle.load(sys.stdin.buffer)
print(build()(items, **settings))"""


def _command(*arguments):
    """The command runs in a new folder, where in.txt or in.jsonl holds the items."""

    def run(items):
        with tempfile.TemporaryDirectory() as folder:
            if "in.jsonl" in arguments:
                name, lines = "in.jsonl", (json.dumps({"text": text, "label": y}) for text, y in items)
            else:
                name, lines = "in.txt", items
            Path(folder, name).write_text("\n".join(lines), encoding="utf-8")
            command = [sys.executable, "-m", "fastnn", *arguments]
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)

    return run


def _script(build, settings):
    def run(items):
        job, offline = pickle.dumps((build, items, settings)), os.environ | {"HF_HUB_OFFLINE": "1"}
        subprocess.run(
            [sys.executable, "-c", SCRIPT], input=job, stdout=subprocess.DEVNULL, env=offline, check=True
        )

    return run


def _job(command, arguments, model, read, peers, **settings):
    builds = {OURS: partial(_command, *command.split(), *arguments)}
    builds |= {name: partial(_script, build, settings) for name, build in peers.items()}
    return Job(f"fastnn {command}", short_name(model), builds, sized(read, 100))


def jobs(options):
    yield _job("embed", [E5, "in.txt", "-o", "out.npy"], E5, texts.plain, runtimes(E5, options))
    peers = {ON_PYTORCH: deferred("peers.pipelines:classification", SENTIMENT_MODEL)}
    yield _job("classify", [SENTIMENT_MODEL, "in.txt"], SENTIMENT_MODEL, texts.plain, peers, batch_size=32)
    peers = {ON_PYTORCH: deferred("peers.torch_quality:training", "classify", Recipe(E5, 1, 1e-4))}
    arguments = ["in.jsonl", "--base", E5, "--epochs", "1", "-o", "out"]
    yield _job("train classifier", arguments, E5, texts.labelled, peers)
