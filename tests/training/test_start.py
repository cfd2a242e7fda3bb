"""What happens around a run: its options, its folder of checkpoints and its temporary files."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import fastnn
from fastnn.cli.options import GENERAL, LOOP
from fastnn.training.options import OPTIONS
from fastnn.training.recipe import Recipe

ROWS = [(f"{label} film {n}", label) for n in range(20) for label in ("good", "bad")]
# It says so and waits, once the first of its epochs has been kept as the best.
WAITING_RUN = f"""
import os, sys, fastnn
from fastnn.training.checkpoints import BestWeights
keep = BestWeights.keep
def wait(*arguments):
    keep(*arguments)
    if os.fork():  # the child outlives a kill, as the workers of a user's reader would
        print("waiting", flush=True)
    sys.stdin.read()
    os._exit(0)
BestWeights.keep = wait
rows = {ROWS} * 200
fastnn.Classifier.train(rows, validation=rows[:9], epochs=2, checkpoints=(sys.argv + [None])[1])
"""


def waiting_run(*folder, **environment):
    child = subprocess.Popen(
        [sys.executable, "-c", WAITING_RUN, *folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | environment,
    )
    assert child.stdout.readline() == b"waiting\n"
    return child


def unread():
    raise AssertionError("the data was read")
    yield


@pytest.mark.parametrize("kind", ["Classifier", "Tagger", "Answerer", "Embedder", "Reranker", "Bert", "Elmo"])
def test_a_second_thread_is_refused_before_it_reads(kind, tmp_path):
    reading, refused = threading.Event(), threading.Event()

    def rows():
        reading.set()
        refused.wait()
        yield from ROWS

    (tmp_path / "link").symlink_to(tmp_path / "run")
    options = {"max_steps": 1, "checkpoints": tmp_path / "run"}
    first = threading.Thread(target=fastnn.Classifier.train, args=[rows()], kwargs=options)
    first.start()
    try:
        assert reading.wait(30)
        with pytest.raises(ValueError, match="another run is using"):
            getattr(fastnn, kind).train(unread(), base="unopened", checkpoints=tmp_path / "link")
    finally:
        refused.set()
        first.join()
    fastnn.Classifier.train(ROWS, **options)
    assert [file.name for file in (tmp_path / "run").iterdir()] == ["fastnn-resume.safetensors"]


def test_a_second_process_is_refused_until_the_first_is_killed(tmp_path):
    with waiting_run(tmp_path) as child:
        with pytest.raises(ValueError, match="another run is using"):
            fastnn.Classifier.train(unread(), checkpoints=tmp_path)
        child.kill()
        child.wait()
        assert fastnn.Classifier.train(ROWS, max_steps=1, checkpoints=tmp_path).history


def test_a_kill_leaves_nothing_in_the_temporary_folder(tmp_path):
    with waiting_run(TMPDIR=str(tmp_path)) as child:
        child.kill()
    assert not list(tmp_path.iterdir())


def test_a_run_that_never_saved_leaves_no_folder(tmp_path):
    with pytest.raises(ValueError):
        fastnn.Classifier.train([], checkpoints=tmp_path / "new" / "run")
    assert not list(tmp_path.iterdir())


def test_a_subclass_does_not_lock_itself_out(tmp_path):
    class Short(fastnn.Classifier):
        @classmethod
        def train(cls, data, **options):
            return super().train(data, max_steps=1, **options)

    assert isinstance(Short.train(ROWS, checkpoints=tmp_path), Short)


def test_a_recipe_neither_joins_mpi_nor_touches_the_disk(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    (tmp_path / "file").touch()
    assert Recipe(distributed=True, checkpoints=tmp_path / "file" / "run").distributed


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_is_checked_and_shows_in_help_the_command_line_and_the_manual(name):
    with pytest.raises((TypeError, ValueError), match=name):
        fastnn.Classifier.train(unread(), **{name: []})
    assert OPTIONS[name].meaning in fastnn.Tagger.train.__doc__ and name in LOOP | GENERAL
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
    [default] = re.findall(rf"^\|[^|]*`{name}`[^|]*\|([^|]*)\|", manual, re.MULTILINE)
    if OPTIONS[name].default is not None:
        assert default.strip(' `"') == str(OPTIONS[name].default).removesuffix(".0")
