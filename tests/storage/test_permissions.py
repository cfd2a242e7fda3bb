"""A save lets in nobody who could not read what it replaces, not even for a moment."""

import os
import stat
import struct

import pytest

import fastnn
from tests.storage.test_overlap import before_calls
from tests.storage.test_saves import SAVES, STORED
from tests.storage.test_store import NEW, OLD, save

pytestmark = pytest.mark.usefixtures("no_flushing")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can choose any owner")
ACL = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def exposed(folder):
    """The files below a folder that a stranger or the group can reach and read."""
    found = {path for path in folder.iterdir() if path.is_file() and mode(path) & 0o044}
    return found.union(*(exposed(path) for path in folder.iterdir() if path.is_dir() and mode(path) & 0o011))


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize(("name", "private"), [("model", "folder"), *((name, "files") for name in SAVES)])
def test_nothing_is_exposed_at_any_step(tmp_path, monkeypatch, name, private, hard_links):
    def refuse(*_):
        raise PermissionError

    path, seen = tmp_path / "out" / name, []
    for age in (0, 1):
        (tmp_path / f"{age}.txt").write_text("the cat\n")
    SAVES[name](path, 0)
    for each in [path] if private == "folder" else files_in(path.parent):
        each.chmod(mode(each) & 0o700)
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    steps = ["chmod", "fsync", "link", "mkdir", "replace", "unlink"]
    before_calls(monkeypatch, os, steps, lambda: seen.append(exposed(path.parent)))
    SAVES[name](path, 1)
    assert len(seen) > 2 and not any(seen) and not exposed(path.parent)


def test_each_file_and_subfolder_keeps_its_mode(tmp_path):
    model = fastnn.load(STORED / "embedder-bert")
    model.save(tmp_path)
    for name, bits in {"model.safetensors": 0o600, "config.json": 0o664, "1_Pooling": 0o750}.items():
        (tmp_path / name).chmod(bits)
    before = {path: mode(path) for path in tmp_path.rglob("*")}
    model.save(tmp_path)
    assert {path: mode(path) for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(("name", "bits"), [("weights", 0o640), ("stale", 0o750)])
def test_new_files_are_as_private_as_the_most_private_old_one(tmp_path, name, bits):
    save(tmp_path, OLD)
    (tmp_path / name).chmod(bits)
    save(tmp_path, NEW)
    assert (mode(tmp_path / "fresh"), mode(tmp_path / "fresh" / "part")) == (0o750, 0o640)


def test_modes_outlive_an_interrupted_save(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    save(tmp_path, OLD)
    (tmp_path / "weights").chmod(0o600)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "link", interrupt)
        save(tmp_path, NEW)
    save(tmp_path, NEW)
    assert mode(tmp_path / "weights") == 0o600


@needs_root
@pytest.mark.parametrize("allowed", [True, False])
def test_the_group_is_kept_or_gets_nothing(tmp_path, monkeypatch, allowed):
    def refuse(*_):
        raise PermissionError

    save(tmp_path, OLD)
    for path in files_in(tmp_path):
        os.chown(path, 1234, 5678)
        path.chmod(0o640)
    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)
    save(tmp_path, NEW)
    found = {(path.stat().st_uid, path.stat().st_gid, mode(path)) for path in files_in(tmp_path)}
    assert found == {(1234, 5678, 0o640) if allowed else (0, os.getegid(), 0o600)}


def test_an_access_control_list_is_kept(tmp_path):
    nobody = 2**32 - 1
    # The owner and one other user may read. The mode then shows 0640, though the group may not.
    entries = [(1, 6, nobody), (2, 4, 1234), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    save(tmp_path, OLD)
    try:
        for path in files_in(tmp_path):
            os.setxattr(path, ACL, acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no access control lists")
    save(tmp_path, NEW)
    assert {os.getxattr(path, ACL) for path in files_in(tmp_path)} == {acl}
    assert mode(tmp_path / "fresh") == 0o750
