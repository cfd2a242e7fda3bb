"""The files of a model, in a local folder or on the Hugging Face hub."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from fastnn.formats.store import MANIFEST, Manifest, check_settings_size, read_manifest, stays_inside
from fastnn.formats.textio import PathLike, format_suffix, is_path, read_json
from fastnn.progress import making_way

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_FILE_SUFFIXES = {".bin", ".txt", ".vec", ".json", ".safetensors", ".hdf5"}
_TIMEOUT_SECONDS = 10


class ModelFiles:
    """Finds a model's files by name. Only a hub file that is asked for and not cached is downloaded."""

    def __init__(self, name_or_path: PathLike) -> None:
        if not is_path(name_or_path):
            raise TypeError(f"a model is a hub name or a folder, not a {type(name_or_path).__name__}")
        self.name = os.fspath(name_or_path)
        self._hub: _HubModel | None = None
        folder = Path(self.name).expanduser()
        if self.name and folder.is_dir():
            self.folder = folder.absolute()
            read_manifest(folder)  # refuses an unfinished save before anything is read from it
        elif self.name and folder.exists():
            raise NotADirectoryError(f"{self.name} is a file; name the folder that holds the model")
        elif isinstance(name_or_path, str) and _is_hub_name(self.name):
            self._hub = _HubModel(self.name)
            self.folder = self._hub.snapshot
        else:
            raise FileNotFoundError(f"the model {self.name!r} does not exist; check the path")

    @cached_property
    def manifest(self) -> Manifest | None:
        """What fastnn noted when it saved the model, or None for another library's."""
        return read_manifest(self.folder) if self.find(MANIFEST) else None

    def find(self, filename: str) -> Path | None:
        """The local path of a file such as "1_Pooling/config.json", or None if the model has none."""
        path = self._path(filename)
        if not path.is_file() and self._hub:
            self._hub.fetch(Path(filename).as_posix())
        if not path.is_file():
            return None
        if path.suffix in (".json", ".txt"):
            check_settings_size(path)
        return path

    def has(self, filename: str) -> bool:
        """Whether the model has a file, without downloading it."""
        return self._path(filename).is_file() or bool(self._hub and self._hub.offers(filename))

    def require(self, filename: str) -> Path:
        """The local path of a file that the model must have."""
        path = self.find(filename)
        if path is None:
            raise self.missing(filename)
        return path

    def missing(self, what: str) -> FileNotFoundError:
        """The error to raise for a file that was not found."""
        if self._hub and self._hub.unreachable:
            return FileNotFoundError(f"{what} of {self.name} is not cached, and {self._hub.unreachable}")
        return FileNotFoundError(f"{self.name} has no {what}; check that it is a whole model")

    def json(self, filename: str) -> dict[str, Any]:
        """The settings in a JSON file; empty if there is no such file."""
        path = self.find(filename)
        if path is None:
            return {}
        value = read_json(path)
        if not isinstance(value, dict):
            raise ValueError(f"{path} should hold a JSON object, not a {type(value).__name__}")
        return value

    def _path(self, filename: str) -> Path:
        if not stays_inside(filename):
            raise ValueError(f"{self.name} names the file {filename!r}, which is outside its folder")
        return self.folder / filename


def _is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and "--" not in name and format_suffix(name) not in _FILE_SUFFIXES


class _HubModel:
    """One revision of a hub model in the shared cache. The hub client is imported only to go online."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cache = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))
        self.unreachable = "HF_HUB_OFFLINE forbids a download" if constants.HF_HUB_OFFLINE else ""
        self._revision = "main"
        reference = self._cache / "refs" / "main"
        if not reference.is_file():
            self.fetch("config.json")
        if not reference.is_file():
            cause = self.unreachable or "the hub has no such model, or it needs a login"
            raise FileNotFoundError(f"{name} is not a folder or a cached model, and {cause}; check the name")
        self._revision = reference.read_text().strip()
        self.snapshot = self._cache / "snapshots" / self._revision

    def offers(self, filename: str) -> bool:
        """Asks once, where a download would retry for half a minute without a network."""
        known_absent = self._cache / ".no_exist" / self._revision / filename
        if self.unreachable or known_absent.is_file():
            return False
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

        try:
            url = hf_hub_url(self._name, filename, revision=self._revision)
            get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            gone = isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError)
            if status == 404 and not gone and self._revision != "main":
                with suppress(OSError):  # the cache may be read-only
                    known_absent.parent.mkdir(parents=True, exist_ok=True)
                    known_absent.touch()
            elif status not in (401, 403, 404):
                # Guessing "absent" here could load the model without its pooling or its prompts.
                raise OSError(
                    f"the hub answered {status} for {filename} of {self._name}; "
                    "try again, or set HF_HUB_OFFLINE=1 to use the cached files alone"
                ) from None
            return False
        except Exception as error:  # the types of network errors vary with the client's version
            self.unreachable = f"the hub cannot be reached ({type(error).__name__})"
            return False
        return True

    def fetch(self, filename: str) -> None:
        """Downloads a file into the cache, if the hub has it."""
        if not self.offers(filename):
            return
        from huggingface_hub import hf_hub_download

        try:
            with making_way():
                hf_hub_download(self._name, filename, revision=self._revision, cache_dir=self._cache.parent)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise OSError(f"cannot download {filename} of {self._name}: {cause}") from error
