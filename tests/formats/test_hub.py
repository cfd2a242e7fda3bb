import fcntl
import hashlib
import os
import pty
import struct
import subprocess
import sys
import termios
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from fastnn.formats.hub import ModelFiles
from fastnn.formats.tensors import TensorFiles

COMMIT = "a" * 40
FILES = {
    "config.json": b'{"width": 4}',
    "pool/config.json": b'{"mean": true}',
    "pytorch_model.bin": b"pickle",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        model, _, rest = self.path.partition("/resolve/")
        name = rest.partition("/")[2]
        content = FILES.get(name, b"") if model == "/team/model" else b""
        self.send_response(503 if name == "busy.json" else 200 if content else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.shutdown()
    server.server_close()


def test_only_what_is_asked_for_is_fetched_and_only_once(hub, tmp_path, monkeypatch):
    files = ModelFiles("team/model")
    assert (files.json("pool/config.json"), files.json("modules.json")) == ({"mean": True}, {})
    assert ("HEAD", f"/team/model/resolve/{COMMIT}/modules.json") in hub.requests
    with pytest.raises(ValueError, match="only pickled weights"):
        TensorFiles(files)
    assert sum(verb == "GET" for verb, _ in hub.requests) == 2

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    script = """
import sys
from fastnn.formats.hub import ModelFiles
files = ModelFiles("team/model")
assert files.json("config.json") == {"width": 4} and files.find("modules.json") is None
assert "huggingface_hub.file_download" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_download_draws_a_bar_on_a_terminal_alone(hub, tmp_path, monkeypatch, terminal):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    for switch in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_PROGRESS_BARS"):
        monkeypatch.delenv(switch, raising=False)
    screen, stderr = pty.openpty() if terminal else os.pipe()
    if terminal:
        fcntl.ioctl(stderr, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    script = "from fastnn.formats.hub import ModelFiles; ModelFiles('team/model')"
    assert subprocess.check_output([sys.executable, "-c", script], stderr=stderr) == b""
    os.write(stderr, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(stderr)
    assert b"config.json: 100%" in shown if terminal else shown == b"end"


@pytest.mark.parametrize("switched_off", [True, False])
def test_without_a_network_the_cache_serves_and_the_rest_fails_at_once(hub, monkeypatch, switched_off):
    ModelFiles("team/model")
    hub.shutdown()
    hub.server_close()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", switched_off)
    files = ModelFiles("team/model")
    assert (files.json("config.json"), files.manifest) == ({"width": 4}, None)
    with pytest.raises(FileNotFoundError, match="weights of team/model is not cached"):
        files.require("weights")
    with pytest.raises(FileNotFoundError, match="team/other is not a folder or a cached model"):
        ModelFiles("team/other")


def test_a_failing_hub_is_not_taken_for_a_missing_file(hub):
    with pytest.raises(OSError, match="answered 503"):
        ModelFiles("team/model").find("busy.json")
    with pytest.raises(FileNotFoundError, match="no such model"):
        ModelFiles("team/other")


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
