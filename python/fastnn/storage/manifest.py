"""The manifest of a saved folder: what the model is, which files are its own, and where they lie."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from fastnn.storage import disk
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike, read_json

MANIFEST = "fastnn.json"
FORMAT_VERSION = 2
MAX_SETTINGS_BYTES = 256 << 20

# Models take these on trust, since no caller can pass them.
_SETTING_CHECKS: dict[str, Callable[[Any], bool]] = {
    "history": lambda value: isinstance(value, list) and all(isinstance(epoch, dict) for epoch in value),
    "labels": lambda value: isinstance(value, list) and all(isinstance(x, str | int | float) for x in value),
    "longest_answer": lambda value: type(value) is int and 0 < value <= 100_000,
    "pairs": lambda value: isinstance(value, bool | None),
    "passage": lambda value: value is None or (type(value) is int and value >= 8),
}


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a saved folder holds."""

    kind: str
    settings: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Version:
    """One version of the model in a folder."""

    folder: Path  # where its files lie: the folder itself, or that of a save which has not finished
    content: dict[str, Any] | None  # its manifest's, if it has one


# The versions that running loads keep to, by real path, whatever is saved meanwhile.
pinned: ContextVar[Mapping[Path, Version]] = ContextVar("pinned")


def stays_inside(name: object) -> bool:
    """Whether a file name from a checkpoint is relative and never climbs out of its folder."""
    if not isinstance(name, str) or any(mark in name for mark in "\\\0\n\r"):
        return False
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def check_settings_size(path: Path) -> None:
    """Refuses a file of settings or a vocabulary that is too large to be one."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputValueError(f"{path} is over the limit of {MAX_SETTINGS_BYTES >> 20} MB for settings")


def current_folder(folder: PathLike) -> Path:
    """Where to read the model in `folder`: there, or in the whole copy that a save is installing."""
    return current_version(folder).folder


def read_manifest(folder: PathLike) -> Manifest | None:
    """The manifest of a folder, or None where fastnn did not save it."""
    path = Path(folder, MANIFEST)
    match current_version(folder).content:
        case None:
            return None
        case {"version": int(), "kind": str(kind), "settings": dict(settings)}:
            for key in settings.keys() & _SETTING_CHECKS:
                if not _SETTING_CHECKS[key](settings[key]):
                    raise InputValueError(
                        f"{path} has a wrong {key}, {settings[key]!r:.60}; save the model again"
                    )
            return Manifest(kind, settings)
    raise InputValueError(
        f"{path} lacks the version, kind or settings of a fastnn model; save the model again"
    )


def current_version(folder: PathLike) -> Version:
    """The version of the folder's model that the running load keeps to, or else the latest."""
    if (held := pinned.get({}).get(disk.real(folder))) is not None:
        return held
    path = Path(folder).expanduser().absolute()
    while True:
        began_with = disk.identity(path / MANIFEST)
        try:
            return _latest(path)
        except OSError:
            if disk.identity(path / MANIFEST) == began_with:  # else the save has just finished
                raise


def _latest(path: Path) -> Version:
    content = _content(path)
    if not content or "unfinished" not in content:
        return Version(path, content)
    staging = staged_copy(path, content)
    if staging is None or (content := _content(staging)) is None:
        raise OSError(f"a save to {path} was interrupted, and its hidden copy is gone; save the model again")
    return Version(staging, content)


def _content(folder: Path) -> dict[str, Any] | None:
    path = folder / MANIFEST
    if not os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises on long names
        return None
    check_settings_size(path)
    content = read_json(path)
    match content:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise InputValueError(
                f"{folder} is in format version {version}, and this fastnn reads up to "
                f"{FORMAT_VERSION}; upgrade fastnn"
            )
    return content if isinstance(content, dict) else {}


def staged_copy(folder: Path, content: Mapping[str, Any]) -> Path | None:
    """The folder of the unfinished save that a manifest points to, inside `folder` or beside it."""
    name = content.get("unfinished")
    if not isinstance(name, str) or "\0" in name:
        return None
    folder = disk.real(folder)
    staging = disk.real(folder / name)
    return staging if disk.is_staging(staging) and staging.parent in (folder, folder.parent) else None


def last_save(folder: Path) -> dict[str, Any]:
    """The manifest as it is on the disk, unchecked. Empty where it lists no files, and so is not ours."""
    with suppress(FileNotFoundError, IsADirectoryError, ValueError):
        content = read_json(folder / MANIFEST)
        if isinstance(content, dict) and isinstance(content.get("files"), list):
            return content
    return {}


def listed_files(content: Mapping[str, Any] | None) -> list[str]:
    """The files that a manifest calls its own, without any outside its folder."""
    names = (content or {}).get("files")
    return list(filter(stays_inside, names)) if isinstance(names, list) else []
