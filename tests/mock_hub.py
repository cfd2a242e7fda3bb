"""A hub on loopback, which cannot list a repository and can be made to fail."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from huggingface_hub import constants

COMMIT, LATER = "a" * 40, "b" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commits, self.references, self.requests = {}, {}, []
        self.faults = {}  # by file name, what its next requests meet: "drop", or a status and a code
        self.lost = set()  # files that are said to exist, and whose download gets a 404
        self.bare = False  # as some mirrors, answers 404 with no code and no commit
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name, files, commit=COMMIT, reference="main"):
        """`files` is a folder, or the contents by name."""
        if not isinstance(files, dict):
            paths = [path for path in files.rglob("*") if path.is_file()]
            files = {path.relative_to(files).as_posix(): path.read_bytes() for path in paths}
        self.commits.setdefault(name, {})[commit] = files
        self.references[name, reference] = commit
        return files

    def stop(self):
        self.shutdown()
        self.server_close()

    def use(self, home, monkeypatch):
        """Points this process and its children here, with a cache in `home`."""
        template = self.endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_ENDPOINT", self.endpoint)
        for name, value in {
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_ASSETS_CACHE": str(home / "assets"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setenv(name, str(value))


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, filename = map(unquote, rest.partition("/"))
        hub.requests.append((self.command, name, revision, filename))
        commit = hub.references.get((name, revision), revision)
        content = hub.commits.get(name, {}).get(commit, {}).get(filename)
        if hub.faults.get(filename):
            if (fault := hub.faults[filename].pop(0)) != "drop":
                self._answer(*fault)
        elif self.command == "GET" and filename in hub.lost:
            self._answer(404, None if hub.bare else "EntryNotFound")
        elif content is not None:
            return self._answer(200, None, commit, content)
        elif hub.bare:
            self._answer(404)
        elif name not in hub.commits:
            self._answer(401, "RepoNotFound")
        elif commit not in hub.commits[name]:
            self._answer(404, "RevisionNotFound")
        else:
            self._answer(404, "EntryNotFound", commit)
        return b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def _answer(self, status, code=None, commit=None, content=b""):
        self.send_response(status)
        for header, value in {"X-Error-Code": code, "X-Repo-Commit": commit}.items():
            if value:
                self.send_header(header, value)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def log_message(self, *arguments):
        pass
