"""What is known of a hub model without a connection.

The shared cache is only read here, since importing the client that writes it would double start-up time.
"""

import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from fastnn.storage.manifest import MANIFEST
from fastnn.support.caching import cached_property
from fastnn.support.textio import read_json

FIRST_FILES = ("config.json", MANIFEST)  # every model has one of them

_COMMIT = re.compile("[0-9a-f]{40}")
_noted: set[Path] = set()  # serves where nothing can be written


class Notes:
    """What fastnn has learnt of a model and the hub's client does not keep. Each note is an empty file."""

    def __init__(self, name: str, topic: str) -> None:
        # The second place serves where the home is read-only and the cache lies elsewhere.
        places = Path(constants.HF_ASSETS_CACHE, "fastnn"), Path(f"{Path(constants.HF_HUB_CACHE)}.fastnn")
        self._folders = [place / _folder_name(name) / topic for place in places]

    def __contains__(self, note: str) -> bool:
        for folder in self._folders:
            with suppress(OSError):
                if folder / note in _noted or (folder / note).is_file():
                    return True
        return False

    def add(self, note: str) -> None:
        _noted.add(self._folders[0] / note)
        for folder in self._folders:
            with suppress(OSError):
                (folder / note).parent.mkdir(parents=True, exist_ok=True)
                (folder / note).touch()
                return


class Snapshot:
    """The cached files of one commit, and those that the commit is known to lack."""

    def __init__(self, name: str, commit: str) -> None:
        self.name, self.commit = name, commit
        self._cache = _model_cache(name)
        self.folder = self._cache / "snapshots" / commit
        self._notes = Notes(name, commit)

    @classmethod
    def cached(cls, name: str, revision: str) -> "Snapshot | None":
        """The commit that `revision` stood for when it was last downloaded, if it ever was."""
        if not _COMMIT.fullmatch(revision):
            reference = _model_cache(name) / "refs" / revision
            if not reference.is_file():
                return None
            revision = reference.read_text().strip()
        snapshot = cls(name, revision)
        return snapshot if any((snapshot.folder / file).is_file() for file in FIRST_FILES) else None

    def lacks(self, filename: str) -> bool:
        """Whether a file is known to be absent. False also where nobody has asked."""
        if self._client_lacks(filename) or f"absent/{filename}" in self._notes:
            return True
        return self._listing is not None and filename not in self._listing

    def note_absence(self, filename: str) -> None:
        self._notes.add(f"absent/{filename}")

    def note_filling(self) -> None:
        """Ends `filled_earlier`: what is unknown from now on is what a broken download left out."""
        self._notes.add("filled")

    @property
    def filled_earlier(self) -> bool:
        """Whether a fastnn that kept no notes downloaded the model. It always asked for the manifest."""
        asked = (self.folder / MANIFEST).is_file() or self._client_lacks(MANIFEST)
        return asked and "filled" not in self._notes

    def _client_lacks(self, filename: str) -> bool:
        return (self._cache / ".no_exist" / self.commit / filename).is_file()

    @cached_property
    def _listing(self) -> set[str] | None:
        """All files of the model, as `hf download` records them or, offline, as its manifest does."""
        tree, manifest = self._cache / "trees" / f"{self.commit}.json", self.folder / MANIFEST
        with suppress(OSError, ValueError):
            match read_json(tree) if tree.is_file() else None:
                case {"format_version": 1, "files": dict(files)}:
                    return set(files)
            match read_json(manifest) if constants.HF_HUB_OFFLINE and manifest.is_file() else None:
                case {"files": list(names) | dict(names)}:
                    return set(map(str, names))
        return None


def _model_cache(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE, _folder_name(name)).absolute()


def _folder_name(name: str) -> str:
    return "models--" + name.replace("/", "--")
