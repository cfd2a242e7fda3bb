import errno
import itertools
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fastnn.storage.manifest import MANIFEST, current_folder, read_manifest
from fastnn.storage.store import check_writable, staged_file, staged_folder, write_json

OLD = {"config.json": "old", "weights": "old", "stale/part": "old"}
NEW = {"config.json": "new", "weights": "new", "fresh/part": "new"}


def save(target, files):
    with staged_folder(target, "test", {"age": files["weights"]}) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_save_drops_its_own_stale_files_and_keeps_all_others(tmp_path):
    target = tmp_path / "models" / "one"
    save(target, OLD)
    (target / "notes").write_text("mine")
    save(target, NEW)
    assert contents(target) == {**NEW, "notes": "mine"}
    assert read_manifest(target).settings == {"age": "new"}
    assert list(target.parent.iterdir()) == [target]
    assert (target / "weights").stat().st_mode == (target / "notes").stat().st_mode


def test_the_working_directory_and_links_stay_what_they_are(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path / "real")
    save(".", OLD)
    save(tmp_path / "link", NEW)
    assert contents(Path()) == NEW
    assert (tmp_path / "link").is_symlink()


def test_another_checkpoint_is_moved_aside_and_not_mixed_in(tmp_path):
    for name in ["config.json", "modules.json", "README"]:
        (tmp_path / name).write_text("theirs")
    with pytest.warns(UserWarning, match="replaced-1"):
        save(tmp_path, NEW)
    theirs = dict.fromkeys(["README", "replaced-1/config.json", "replaced-1/modules.json"], "theirs")
    assert contents(tmp_path) == {**NEW, **theirs}


def test_a_foreign_file_with_the_name_of_the_manifest_is_kept(tmp_path):
    (tmp_path / MANIFEST).write_text('{"my": "settings"}')
    with pytest.warns(UserWarning, match="replaced-1"):
        save(tmp_path, NEW)
    assert (tmp_path / "replaced-1" / MANIFEST).read_text() == '{"my": "settings"}'


def test_a_manifest_cannot_have_outside_files_removed(tmp_path):
    (tmp_path / "precious").write_text("mine")
    write_json(
        tmp_path / "model" / MANIFEST, {"files": ["../precious", str(tmp_path / "precious"), "up/precious"]}
    )
    (tmp_path / "model" / "up").symlink_to("..")
    save(tmp_path / "model", NEW)
    assert (tmp_path / "precious").read_text() == "mine"


def test_a_newer_format_is_refused(tmp_path):
    assert read_manifest(tmp_path) is None
    write_json(tmp_path / MANIFEST, {"version": 99})
    with pytest.raises(ValueError, match="upgrade fastnn"):
        read_manifest(tmp_path)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def save_with_fault(target, fault, step):
    """Saves in a child, with a fault before its `step`th change to the disk. True if that was reached."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = itertools.count()

    def watch(event, arguments):
        changes = event in ("os.rename", "os.link", "os.mkdir", "os.remove")
        if (changes or (event == "open" and arguments[2] & os.O_CREAT)) and next(steps) == step:
            fault()

    sys.addaudithook(watch)
    try:
        save(target, NEW)
    finally:
        os._exit(next(steps) > step)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.usefixtures("no_flushing")
@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_a_fault_at_any_step_leaves_a_whole_model(tmp_path, fault):
    target = tmp_path / "model"
    outcomes = set()
    for step in itertools.count():
        save(target, OLD)
        assert contents(target) == OLD and not list(tmp_path.rglob(".*"))
        if not save_with_fault(target, fault, step):
            break
        age, whole = read_manifest(target).settings["age"], current_folder(target)
        found = {name: text for name, text in contents(whole).items() if not name.startswith(".")}
        assert found == {"old": OLD, "new": NEW}[age]
        outcomes.add(age if whole == target else "staged")
    assert outcomes == {"old", "staged", "new"}
    assert not list(tmp_path.rglob(".*"))


def test_simultaneous_saves_do_not_mix(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, [tmp_path / "model"] * 12, [OLD, NEW] * 6))
    assert contents(tmp_path / "model") in (OLD, NEW)


def test_a_failed_file_leaves_the_old_one(tmp_path):
    path = tmp_path / "vectors.txt.gz"
    with staged_file(path) as temporary:
        assert temporary.name == path.name
        temporary.write_text("old")
    with pytest.raises(OSError, match=r"cannot save to .*vectors.*No space"), staged_file(path) as temporary:
        temporary.write_text("half")
        fill_disk()
    assert contents(tmp_path) == {path.name: "old"}


def test_unwritable_paths_are_reported_early(tmp_path):
    (tmp_path / "file").touch()
    for path, folder in [(tmp_path / "file", True), (tmp_path / "file" / "below", False), (tmp_path, False)]:
        with pytest.raises(OSError, match="cannot save to"):
            check_writable(path, folder)
    check_writable(tmp_path / "new" / "deep", True)
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
