"""A load that overlaps a save, or follows a killed one, gives the old model or the new one."""

import errno
import fcntl
import itertools
import os
import pathlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastnn
from fastnn.storage import disk
from fastnn.storage.manifest import MANIFEST, current_folder
from fastnn.storage.opening import opening
from fastnn.storage.store import write_json
from fastnn.support import textio
from tests.test_stored_models import PROBES, STORED

pytestmark = pytest.mark.usefixtures("no_flushing")
MODELS = sorted(path.name for path in (STORED / "1").iterdir())


def answer(model):
    kind = type(model).__name__.lower()
    return np.ravel(PROBES[kind](model)).tolist(), len(model.history)


def versions(name):
    """Two models of one shape, which differ in their weights and in their manifest."""
    old, new = (fastnn.load(STORED / "1" / name) for _ in range(2))
    new.history.append({"loss": 1.0})
    if name == "word2vec":
        new.vectors = fastnn.WordVectors(new.vectors.words, -new.vectors.matrix, new.vectors.splitter)
    else:
        for parameter in new.encoder.network.parameters().values():
            parameter.assign(parameter.read() + 0.1)
    return old, new


def before_calls(monkeypatch, owner, names, action):
    """Runs `action` before each call of these functions, but not within itself."""
    busy = threading.Lock()

    def watched(function):
        def call(*arguments, **options):
            if busy.acquire(blocking=False):
                try:
                    action()
                finally:
                    busy.release()
            return function(*arguments, **options)

        return call

    for name in names:
        monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
        # Python 3.10's pathlib keeps references of its own to the functions of os.
        if (
            owner is os
            and name != "open"
            and hasattr(accessor := getattr(pathlib, "_NormalAccessor", None), name)
        ):
            monkeypatch.setattr(accessor, name, staticmethod(getattr(os, name)))


@pytest.mark.parametrize(("name", "file"), [*((name, "") for name in MODELS), ("elmo-words", "options.json")])
def test_a_load_at_any_step_of_a_save(tmp_path, monkeypatch, name, file):
    old, new = versions(name)
    old.save(tmp_path)
    seen = []
    steps = ["link", "unlink", "replace"]
    before_calls(monkeypatch, os, steps, lambda: seen.append(answer(fastnn.load(tmp_path / file))))
    new.save(tmp_path)
    assert [found for found, _ in itertools.groupby(seen)] == [answer(old), answer(new)]


def with_a_save_at_each_step(monkeypatch, folder, old, new, read):
    """What `read` gives when a whole save, which does not wait, comes before each file that it opens."""
    monkeypatch.setattr(disk, "_PATIENCE_SECONDS", 0)
    for step in itertools.count():
        old.save(folder)
        calls = itertools.count()

        def interrupt(calls=calls, step=step):
            if next(calls) == step:
                new.save(folder)

        with monkeypatch.context() as patch:
            before_calls(patch, os, ["open"], interrupt)
            before_calls(patch, textio, ["open_binary"], lambda: os.close(os.open(os.devnull, os.O_RDONLY)))
            yield read()
        if next(calls) <= step:
            return


@pytest.mark.parametrize("name", ["word2vec", "elmo-characters", "embedder-bert", "tagger-words"])
def test_a_save_at_any_step_of_a_load(tmp_path, monkeypatch, name):
    old, new = versions(name)
    seen = list(with_a_save_at_each_step(monkeypatch, tmp_path, old, new, lambda: type(old).load(tmp_path)))
    assert [found for found, _ in itertools.groupby(map(answer, seen))] == [answer(new), answer(old)]


@pytest.mark.parametrize(
    ("name", "examples"),
    [
        ("classifier-bert", [("a cat", 0), ("a dog", 1)]),
        ("tagger-bert", [(["a", "cat"], ["O", "B-X"])]),
        ("answerer", [("a", "a cat", "cat")]),
        ("embedder-bert", [("a", "cat"), ("the", "dog")]),
        ("reranker", [("a", "cat", 1), ("a", "dog", 0)]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_training_from_a_base_that_is_being_saved(tmp_path, name, examples):
    models, done = versions(name), threading.Event()

    def trained():
        return answer(type(models[0]).train(examples, base=tmp_path, max_steps=1))

    def keep_saving():
        while not done.is_set():
            for model in models:
                model.save(tmp_path)

    expected = [model.save(tmp_path) or trained() for model in models]
    with ThreadPoolExecutor(1) as pool:
        saver = pool.submit(keep_saving)
        try:
            assert all(trained() in expected for _ in range(10))
        finally:
            done.set()
        saver.result()


def test_a_save_waits_for_earlier_loads_and_later_ones_pass_it(tmp_path):
    old, new = versions("classifier-bert")
    old.save(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        with opening(tmp_path):
            saver = pool.submit(new.save, tmp_path)
            while pool.submit(current_folder, tmp_path).result() == tmp_path:
                assert not saver.done()
            assert answer(pool.submit(fastnn.load, tmp_path).result()) == answer(new)
            assert answer(fastnn.load(tmp_path)) == answer(old)
            assert not saver.done()
        saver.result()


def test_a_file_system_without_locks(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    old, new = versions("classifier-bert")
    seen = list(with_a_save_at_each_step(monkeypatch, tmp_path, old, new, lambda: fastnn.load(tmp_path)))
    assert [found for found, _ in itertools.groupby(map(answer, seen))] == [answer(new), answer(old)]


def everything_in(folder):
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("name", ["word2vec", "elmo-characters", "embedder-bert"])
@pytest.mark.parametrize("place", ["..", "."])
def test_a_folder_that_version_1_left_half_saved(tmp_path, name, place):
    folder, staging = tmp_path / "model", f"{place}/.model.fastnn-saving-0123456789ab"
    write_json(folder / MANIFEST, {"version": 1, "unfinished": staging, "files": []})
    shutil.copytree(STORED / "1" / name, folder / staging)
    old, new = versions(name)
    before = everything_in(tmp_path)
    assert answer(fastnn.load(folder)) == answer(type(old).load(folder)) == answer(old)
    assert everything_in(tmp_path) == before  # so it loads from a read-only disk too
    new.save(folder)
    assert answer(fastnn.load(folder)) == answer(new)
    assert not list(tmp_path.rglob(".*"))


def test_a_half_saved_folder_can_be_moved(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    old, new = versions("embedder-bert")
    old.save(tmp_path / "here")
    monkeypatch.setattr(os, "link", interrupt)
    with pytest.raises(KeyboardInterrupt):
        new.save(tmp_path / "here")
    assert answer(fastnn.load((tmp_path / "here").rename(tmp_path / "there"))) == answer(new)


@pytest.mark.parametrize("staging", [".fastnn-saving-0123456789ab", str(STORED / "1" / "bert"), 5])
def test_a_manifest_that_points_to_no_staged_copy(tmp_path, staging):
    write_json(tmp_path / MANIFEST, {"version": 2, "unfinished": staging, "files": []})
    with pytest.raises(OSError, match="was interrupted"):
        fastnn.load(tmp_path)
