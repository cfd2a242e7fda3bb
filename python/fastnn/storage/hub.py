"""The files of a model, in a local folder or on the Hugging Face hub."""

import copy
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fastnn.storage import hub_client
from fastnn.storage.hub_cache import Snapshot
from fastnn.storage.hub_names import OWNERS, is_hub_name, refuse_revision, resolve
from fastnn.storage.manifest import (
    MANIFEST,
    Manifest,
    check_settings_size,
    current_folder,
    current_version,
    listed_files,
    read_manifest,
    stays_inside,
)
from fastnn.support.caching import cached_property
from fastnn.support.errors import InputTypeError, InputValueError
from fastnn.support.textio import PathLike, is_path, read_json


class ModelFiles:
    """Finds a model's files by name. Only a hub file that is asked for and not cached is downloaded.

    All hub files are of one commit. Where nobody can tell whether one exists, asking for it raises.
    """

    def __init__(
        self, name_or_path: PathLike, revision: str | None = None, owners: Sequence[str] = OWNERS
    ) -> None:
        """A bare hub name is also tried under each of `owners`."""
        if not is_path(name_or_path):
            raise InputTypeError(f"a model is a hub name or a folder, not a {type(name_or_path).__name__}")
        self.name = os.fspath(name_or_path)
        self._hub: _HubModel | None = None
        self._lenient = False
        folder = Path(self.name).expanduser()
        if self.name and folder.is_dir():
            refuse_revision(revision)
            self.folder = current_folder(folder)
            read_manifest(folder)  # refuses a damaged one before anything else is read
        elif self.name and folder.exists():
            raise NotADirectoryError(f"{self.name} is a file; name the folder that holds the model")
        elif is_hub_name(name_or_path):
            snapshot = resolve(self.name, revision, owners)
            self.name, self.folder, self._hub = snapshot.name, snapshot.folder, _HubModel(snapshot)
        else:
            raise FileNotFoundError(f"the model {self.name!r} does not exist; check the path")

    @property
    def commit(self) -> str | None:
        """The commit of a hub model, and None for a folder."""
        return self._hub.snapshot.commit if self._hub else None

    @property
    def lenient(self) -> "ModelFiles":
        """The same files, for optional ones that the first release of fastnn did not download.

        A cache that it filled says nothing of them. There alone, without a network, they count as absent.
        """
        files = copy.copy(self)
        files._lenient = True
        return files

    @cached_property
    def manifest(self) -> Manifest | None:
        """What fastnn noted when it saved the model, or None for another library's."""
        return read_manifest(self.folder) if self.find(MANIFEST) else None

    def find(self, filename: str) -> Path | None:
        """The local path of a file such as "1_Pooling/config.json", or None if the model has none."""
        path = self._path(filename)
        if not path.is_file() and self._hub:
            self._hub.fetch(Path(filename).as_posix(), self._lenient)
        if not path.is_file():
            self._refuse_lost_settings(filename)
            return None
        if path.suffix in (".json", ".txt"):
            check_settings_size(path)
        return path

    def has(self, filename: str) -> bool:
        """Whether the model has a file, without downloading it."""
        return self._path(filename).is_file() or bool(self._hub and self._hub.offers(filename, self._lenient))

    def is_unknown(self, filename: str) -> bool:
        """Whether neither the cache nor any answer of the hub so far tells if the model has a file."""
        return bool(self._hub and not (self._path(filename).is_file() or self._hub.snapshot.lacks(filename)))

    def require(self, filename: str) -> Path:
        """The local path of a file that the model must have."""
        path = self.find(filename)
        if path is None:
            raise self.missing(filename)
        return path

    def missing(self, what: str) -> FileNotFoundError:
        """The error to raise for a file that was not found."""
        return FileNotFoundError(f"{self.name} has no {what}; check that it is a whole model")

    def json(self, filename: str) -> dict[str, Any]:
        """The settings in a JSON file; empty if there is no such file."""
        path = self.find(filename)
        if path is None:
            return {}
        value = read_json(path)
        if not isinstance(value, dict):
            raise InputValueError(f"{path} should hold a JSON object, not a {type(value).__name__}")
        return value

    def _refuse_lost_settings(self, filename: str) -> None:
        """Defaults would silently take their place. A tokenizer has none, and may come in other files."""
        is_settings = filename.endswith(".json") and filename != "tokenizer.json"
        if is_settings and filename in listed_files(current_version(self.folder).content):
            raise FileNotFoundError(
                f"{self.name} was saved with {filename} and has lost it; copy the whole model again"
            )

    def _path(self, filename: str) -> Path:
        if not stays_inside(filename):
            raise InputValueError(f"{self.name} names the file {filename!r}, which is outside its folder")
        return self.folder / filename


class _HubModel:
    """Asks the hub about the files of a commit that the cache knows nothing of, once for each."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._out_of_reach: bool | None = None

    def offers(self, filename: str, lenient: bool) -> bool:
        return self._ask(hub_client.offers, filename, lenient)

    def fetch(self, filename: str, lenient: bool) -> None:
        """Downloads a file into the cache, if the model has it."""
        if (
            self._ask(hub_client.download, filename, lenient)
            and not (self.snapshot.folder / filename).is_file()
        ):
            raise OSError(
                f"the hub sent {filename} of {self.snapshot.name} from another commit than the cached "
                f"{self.snapshot.commit}; update the cache with `hf download {self.snapshot.name}`"
            )

    def _ask(self, question: Callable[[str, str, str], object], filename: str, lenient: bool) -> bool:
        snapshot = self.snapshot
        if snapshot.lacks(filename):
            return False
        if lenient and snapshot.filled_earlier:
            if self._out_of_reach is None:
                self._out_of_reach = hub_client.is_out_of_reach(snapshot.name, snapshot.commit, filename)
            if self._out_of_reach:
                return False
        found = bool(question(snapshot.name, snapshot.commit, filename))
        if not found:
            snapshot.note_absence(filename)
        if not lenient:
            snapshot.note_filling()
        return found
