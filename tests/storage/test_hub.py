import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios

import pytest
from huggingface_hub import constants, hf_hub_download

from fastnn.storage.hub import ModelFiles
from fastnn.storage.tensors import TensorFiles
from tests.mock_hub import COMMIT, LATER

FILES = {
    "config.json": b'{"width": 4}',
    "pool/config.json": b'{"mean": true}',
    "pytorch_model.bin": b"pickle",
}
FAULTS = ["drop", (401,), (403,), (429,), (500,), (503,)]


@pytest.fixture(autouse=True)
def published(hub):
    hub.publish("team/model", FILES)


@pytest.fixture(params=["switched off", "no network"])
def go_offline(request, hub, monkeypatch):
    if request.param == "no network":
        return hub.stop
    return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def run_without_the_client(script):
    start = "import sys\nfrom fastnn.storage.hub import ModelFiles\n"
    end = "\nassert 'huggingface_hub.file_download' not in sys.modules"
    subprocess.run([sys.executable, "-c", start + script + end], check=True)


@pytest.mark.parametrize("bare", [False, True])
def test_only_what_is_asked_for_is_fetched_and_only_once(hub, bare):
    hub.bare = bare
    files = ModelFiles("team/model")
    assert (files.json("pool/config.json"), files.json("modules.json")) == ({"mean": True}, {})
    assert hub.requests.count(("HEAD", "team/model", COMMIT, "modules.json")) == 1 + bare
    with pytest.raises(ValueError, match="only pickled weights"):
        TensorFiles(files)
    assert sum(request[0] == "GET" for request in hub.requests) == 2
    run_without_the_client("""
files = ModelFiles("team/model")
assert files.json("config.json") == {"width": 4} and files.find("modules.json") is None""")


def test_a_bare_404_stays_out_of_the_shared_cache(hub, tmp_path):
    hub.bare = True
    assert ModelFiles("team/model").find("modules.json") is None
    assert not list((tmp_path / "hub").rglob("modules.json"))


def test_absence_is_remembered_where_the_home_cannot_be_written(hub, tmp_path):
    hub.bare = True
    (tmp_path / "assets").touch()  # no folder can be made there, even by root
    assert ModelFiles("team/model").find("modules.json") is None
    run_without_the_client("assert ModelFiles('team/model').find('modules.json') is None")
    (tmp_path / "hub.fastnn").rename(tmp_path / "elsewhere")
    (tmp_path / "hub.fastnn").touch()
    assert ModelFiles("team/model").find("other.json") is None


@pytest.mark.parametrize("terminal", [True, False])
def test_a_download_draws_a_bar_on_a_terminal_alone(monkeypatch, terminal):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    screen, stderr = pty.openpty() if terminal else os.pipe()
    if terminal:
        fcntl.ioctl(stderr, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    script = "from fastnn.storage.hub import ModelFiles; ModelFiles('team/model')"
    assert subprocess.check_output([sys.executable, "-c", script], stderr=stderr) == b""
    os.write(stderr, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(stderr)
    assert b"config.json: 100%" in shown if terminal else shown == b"end"


@pytest.mark.parametrize("fault", [*FAULTS, (404,)], ids=str)
@pytest.mark.parametrize("filename", ["config.json", "pool/config.json"])
def test_a_passing_fault_is_retried(hub, fault, filename):
    hub.faults[filename] = [fault]
    assert ModelFiles("team/model").require(filename).read_bytes() == FILES[filename]


@pytest.mark.parametrize("fault", FAULTS, ids=str)
@pytest.mark.parametrize(
    "ask", [ModelFiles.find, ModelFiles.has, lambda files, name: files.lenient.find(name)]
)
def test_a_lasting_fault_is_an_error_and_is_not_remembered(hub, fault, ask):
    hub.faults["pool/config.json"] = [fault] * 100
    cause = "cannot download" if fault == "drop" else f"answered {fault[0]} for"
    with pytest.raises(OSError, match=f"{cause} pool/config.json of team/model") as caught:
        ask(ModelFiles("team/model"), "pool/config.json")
    assert "\n" not in str(caught.value)
    hub.faults.clear()
    assert ask(ModelFiles("team/model"), "pool/config.json")


@pytest.mark.parametrize("bare", [False, True])
def test_a_file_that_exists_and_does_not_arrive_is_not_absent(hub, bare):
    hub.bare, hub.lost = bare, {"pool/config.json"}
    with pytest.raises(OSError, match=r"answered 404 for pool/config\.json"):
        ModelFiles("team/model").find("pool/config.json")
    hub.lost.clear()
    assert ModelFiles("team/model").json("pool/config.json") == {"mean": True}


def test_a_refusal_names_its_remedy(hub):
    files = ModelFiles("team/model")
    hub.faults["model.safetensors"] = [(403, "GatedRepo")]
    with pytest.raises(PermissionError, match=r"is gated.*hf auth login"):
        TensorFiles(files)
    with pytest.raises(FileNotFoundError, match=r"team/other is not a folder.*no such model"):
        ModelFiles("team/other")
    with pytest.raises(FileNotFoundError, match="team/model has no revision 'v9'"):
        ModelFiles("team/model", "v9")


def test_offline_the_cache_serves_and_what_it_does_not_know_is_an_error(go_offline):
    assert ModelFiles("team/model").manifest is None
    go_offline()
    files = ModelFiles("team/model")
    assert (files.json("config.json"), files.manifest) == ({"width": 4}, None)
    for view in (files, files.lenient):
        with pytest.raises(OSError, match=r"pool/config\.json.*connection"):
            view.find("pool/config.json")
    with pytest.raises(OSError, match="team/other"):
        ModelFiles("team/other")


def fill_as_the_first_release(tmp_path):
    hf_hub_download("team/model", "config.json")
    absent = tmp_path / "hub" / "models--team--model" / ".no_exist" / COMMIT
    absent.mkdir(parents=True)
    (absent / "fastnn.json").touch()


def test_a_cache_of_the_first_release_needs_no_word_on_files_that_it_never_read(go_offline, tmp_path):
    fill_as_the_first_release(tmp_path)
    go_offline()
    files = ModelFiles("team/model")
    assert files.lenient.json("added_tokens.json") == {}
    with pytest.raises(OSError, match=r"modules\.json"):
        files.find("modules.json")


def test_online_such_a_cache_is_completed(tmp_path):
    fill_as_the_first_release(tmp_path)
    files = ModelFiles("team/model").lenient
    assert (files.json("added_tokens.json"), files.json("pool/config.json")) == ({}, {"mean": True})


def test_the_listing_that_hf_download_leaves_tells_what_is_absent(go_offline, tmp_path):
    hf_hub_download("team/model", "config.json")
    trees = tmp_path / "hub" / "models--team--model" / "trees"
    trees.mkdir()
    listing = {name: {"size": len(content), "blob_id": "0"} for name, content in FILES.items()}
    (trees / f"{COMMIT}.json").write_text(json.dumps({"format_version": 1, "files": listing}))
    go_offline()
    assert ModelFiles("team/model").find("modules.json") is None
    with pytest.raises(OSError, match=r"pool/config\.json"):
        ModelFiles("team/model").find("pool/config.json")


@pytest.mark.parametrize(("reference", "revision"), [("v2", "v2"), ("refs/pr/1", "refs/pr/1"), ("v2", LATER)])
def test_a_revision_is_a_branch_a_tag_or_a_commit(hub, reference, revision):
    hub.publish("team/model", {"config.json": b'{"width": 8}'}, LATER, reference)
    assert ModelFiles("team/model", revision).json("config.json") == {"width": 8}
    assert ModelFiles("team/model").json("config.json") == {"width": 4}
    run_without_the_client(f"assert ModelFiles('team/model', {revision!r}).commit == {LATER!r}")


@pytest.mark.parametrize("revision", ["", "../x", 3])
def test_a_revision_that_can_be_none_of_them_is_refused(revision):
    with pytest.raises(ValueError, match="not the name of a branch"):
        ModelFiles("team/model", revision)


def test_all_files_are_of_one_commit_though_the_branch_moves(hub):
    files = ModelFiles("team/model")
    hub.publish("team/model", FILES | {"pool/config.json": b"{}", "modules.json": b"[]"}, LATER)
    assert (files.json("pool/config.json"), files.find("modules.json")) == ({"mean": True}, None)
    hub.references["team/model", COMMIT] = LATER  # a mirror that ignores the revision
    with pytest.raises(OSError, match="from another commit"):
        files.find("pytorch_model.bin")


@pytest.mark.parametrize("bare", [False, True])
def test_a_bare_name_is_its_own_model_or_else_that_of_the_first_owner_who_has_one(hub, bare):
    hub.bare = bare
    for name in ("old", "sentence-transformers/old", "sentence-transformers/both", "cross-encoder/both"):
        hub.publish(name, FILES)
    hub.publish("cross-encoder/ranker", FILES)
    ModelFiles("cross-encoder/both")
    meant = {"old": "old", "both": "sentence-transformers/both", "ranker": "cross-encoder/ranker"}
    assert {name: ModelFiles(name).name for name in meant} == meant
    run_without_the_client(f"assert all(ModelFiles(name).name == full for name, full in {meant}.items())")
    with pytest.raises(FileNotFoundError, match="sentence-transformers/none or cross-encoder/none"):
        ModelFiles("none")


def test_paths_never_open_a_connection(hub, tmp_path):
    assert ModelFiles(tmp_path).json("config.json") == {}
    for path in ["./model", "a/b/c", "vectors.bin.gz", "", tmp_path / "model"]:
        with pytest.raises(FileNotFoundError, match="does not exist"):
            ModelFiles(path)
    assert hub.requests == []


@pytest.mark.parametrize("name", ["../config.json", "/config.json", "a/../../b", "..\\b"])
def test_names_that_leave_the_folder_are_refused(tmp_path, name):
    with pytest.raises(ValueError, match="outside its folder"):
        ModelFiles(tmp_path).find(name)
