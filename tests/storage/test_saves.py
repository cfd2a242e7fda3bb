"""Every kind of save, stopped by kill -9 or a full disk: the old result or the new one stays whole."""

import itertools
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import fastnn
from fastnn.cli import main
from fastnn.nn import Linear
from fastnn.optim import AdamW
from fastnn.storage.manifest import current_folder
from fastnn.support.textio import open_binary
from fastnn.training.checkpoints import STATE, Checkpoint, Position
from tests.formats.damage import edited, edits, read_or_refused

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
STORED = Path(__file__).parents[1] / "stored" / "1"


def save_model(path, age):
    fastnn.load(STORED / ["bert", "embedder-bert"][age]).save(path)


def save_vectors(path, age):
    fastnn.WordVectors(list("abc"), np.full((3, 50), age + 0.5)).save(path)


def save_array(path, age):
    lines = path.parents[1] / f"{age}.txt"
    return main(["embed", str(STORED / "embedder-words"), str(lines), "-o", str(path)])


def new_optimizer():
    return AdamW(Linear(8, 8, rng=0))


def save_state(path, age):
    Checkpoint(path.parent, {}, None).save(new_optimizer(), Position(step=age))


SAVES = {
    "model": save_model,
    "vectors": save_vectors,
    "vectors.bin": save_vectors,
    "vectors.txt.gz": save_vectors,
    "array.npy": save_array,
    STATE: save_state,
}


def content(path):
    """What a reader gets: a file, or a folder's model and its files."""
    if path.is_file():
        if path.name == STATE:
            return Checkpoint(path.parent, {}, None).resume(new_optimizer())
        with open_binary(path) as file:
            return file.read()
    kind, path = type(fastnn.load(path)), current_folder(path)
    files = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return kind, {file: (path / file).read_bytes() for file in files if not str(file).startswith(".")}


def kill_at(step):
    steps = itertools.count()

    def watch(event, arguments):
        changes = event in ("os.rename", "os.link", "os.mkdir", "os.remove", "os.chmod")
        if (changes or (event == "open" and arguments[2] & os.O_CREAT)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def fill_disk_at(step):
    """The kernel refuses to grow a file, also to native code."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (3**step, 3**step))


def succeeds(save, path, fault, step):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 1, -signal.SIGKILL)
        return status == 0
    status = 2
    try:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
        fault(step)
        status = save(path, 1) or 0
    except OSError as error:
        status = 1 if f"cannot save to {path}" in str(error) else 2
    finally:
        os._exit(status)


@pytest.mark.usefixtures("no_flushing")
@pytest.mark.parametrize("fault", [kill_at, fill_disk_at])
@pytest.mark.parametrize("name", SAVES)
def test_a_fault_at_any_step_loses_nothing(tmp_path, name, fault):
    save, path = SAVES[name], tmp_path / "out" / name
    for age in (1, 0):
        (tmp_path / f"{age}.txt").write_text("the cat\n" * (5 + age))
    save(path, 1)
    new = content(path)
    (path.parent / "notes").write_text("mine")
    for step in itertools.count():
        save(path, 0)
        old = content(path)
        if succeeds(save, path, fault, step):
            break
        assert content(path) in (old, new)
    assert step > 2 and content(path) == new != old
    assert {file.name for file in path.parent.rglob("*") if file.is_file() and path not in file.parents} <= {
        name,
        "notes",
    }
    assert (path.parent / "notes").read_text() == "mine"


@pytest.mark.parametrize("theirs", ["bert", "elmo-words"])
@pytest.mark.parametrize("ours", ["classifier-words", "tagger-elmo"])
@pytest.mark.filterwarnings("ignore:files that were in the way")
def test_saving_over_a_checkpoint_of_another_family(tmp_path, ours, theirs):
    folder = shutil.copytree(STORED / theirs, tmp_path / "model", ignore=lambda *_: ["fastnn.json"])
    model = fastnn.load(STORED / ours)
    model.save(folder)
    assert type(fastnn.load(folder).encoder) is type(model.encoder)


@pytest.mark.parametrize("kind", ["word2vec", "elmo", "bert", "classifier", "tagger"])
def test_an_unwritable_output_is_reported_before_the_data_is_read(tmp_path, capsys, kind):
    (tmp_path / "file").touch()
    assert main(["train", kind, str(tmp_path / "no data"), "-o", str(tmp_path / "file" / "model")]) == 1
    assert "cannot save to" in capsys.readouterr().err


def test_an_unwritable_folder_for_checkpoints_is_reported_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="cannot save to"):
        fastnn.Classifier.train([("a", 0), ("b", 1)], base=STORED / "bert", checkpoints=tmp_path / "file")


@pytest.mark.usefixtures("no_flushing")
@given(changes=edits)
def test_a_damaged_resume_file_is_named(tmp_path, changes):
    path = tmp_path / STATE
    save_state(path, 1)
    path.write_bytes(edited(path.read_bytes(), changes))
    with read_or_refused(tmp_path):
        Checkpoint(tmp_path, {}, None).resume(new_optimizer())


def test_a_cut_resume_file_is_not_blamed_on_a_download(tmp_path):
    save_state(tmp_path / STATE, 1)
    os.truncate(tmp_path / STATE, 300)
    with pytest.raises(ValueError, match=r"cut off or damaged.*start the run afresh") as caught:
        Checkpoint(tmp_path, {}, None).resume(new_optimizer())
    assert "download" not in str(caught.value).replace(str(tmp_path), "")
