"""The one writer of models and output files, and the manifest of a saved folder.

A model is written whole into a staging folder. A new target is that folder, renamed. An existing
target stays the same folder, since it may be a mount point, a working directory or home to other
files: its manifest first points to the staged model, then the files change, then the manifest does.
"""

import itertools
import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from fastnn.formats import disk
from fastnn.formats.textio import PathLike, read_json

MANIFEST = "fastnn.json"
FORMAT_VERSION = 2
MAX_SETTINGS_BYTES = 256 << 20

# Loaders read these wherever they lie beside a config.json, so another checkpoint's must not stay.
_CHECKPOINT_SETTINGS = (
    "adapter_config.json",
    "added_tokens.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "special_tokens_map.json",
)
# Models take these on trust, since no caller can pass them.
_SETTING_CHECKS: dict[str, Callable[[Any], bool]] = {
    "history": lambda value: isinstance(value, list) and all(isinstance(epoch, dict) for epoch in value),
    "labels": lambda value: isinstance(value, list) and all(isinstance(x, str | int | float) for x in value),
    "longest_answer": lambda value: type(value) is int and 0 < value <= 100_000,
    "pairs": lambda value: isinstance(value, bool | None),
}


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a saved folder holds."""

    kind: str
    settings: dict[str, Any]


def stays_inside(name: object) -> bool:
    """Whether a file name from a checkpoint is relative and never climbs out of its folder."""
    if not isinstance(name, str) or "\\" in name or "\0" in name:
        return False
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def check_settings_size(path: Path) -> None:
    """Refuses a file of settings or a vocabulary that is too large to be one."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_SETTINGS_BYTES >> 20} MB for settings")


def read_manifest(folder: PathLike) -> Manifest | None:
    """The manifest of a folder, or None where fastnn did not save it."""
    path = Path(folder).expanduser() / MANIFEST
    if not path.is_file():
        return None
    check_settings_size(path)
    match read_json(path):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise ValueError(
                f"{folder} is in format version {version}, and this fastnn reads up to "
                f"{FORMAT_VERSION}; upgrade fastnn"
            )
        case {"unfinished": str(staging)}:
            whole = os.path.normpath(path.parent.resolve() / staging)
            raise OSError(f"saving to {folder} has not finished; the new model is whole in {whole}")
        case {"version": int(), "kind": str(kind), "settings": dict(settings)}:
            for key in settings.keys() & _SETTING_CHECKS:
                if not _SETTING_CHECKS[key](settings[key]):
                    raise ValueError(f"{path} has a wrong {key}, {settings[key]!r:.60}; save the model again")
            return Manifest(kind, settings)
    raise ValueError(f"{path} lacks the version, kind or settings of a fastnn model; save the model again")


def write_json(path: PathLike, value: object, indent: int | None = 2) -> None:
    """Writes readable UTF-8 JSON, NumPy values included, and makes the folders on the way."""

    def plain(item: Any) -> Any:
        if not hasattr(item, "tolist"):
            raise TypeError(f"cannot save a {type(item).__name__} in {path}")
        return item.tolist()

    text = json.dumps(value, indent=indent, ensure_ascii=False, default=plain)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def check_writable(path: PathLike, folder: bool) -> None:
    """Raises now if a folder, or a file, could not be saved at `path` later. Leaves nothing behind."""
    if folder or not disk.is_stream(path):
        _probe(path, _target(path, folder), folder)


def _target(path: PathLike, folder: bool) -> Path:
    if not os.fspath(path):
        raise ValueError("the output path is empty; name a file or folder")
    target = disk.real(path)
    if target.exists() and target.is_dir() != folder:
        error, found, wanted = (
            (NotADirectoryError, "file", "folder") if folder else (IsADirectoryError, "folder", "file")
        )
        raise error(f"cannot save to {path}: it is a {found}; name a {wanted}")
    return target


def _probe(path: PathLike, target: Path, folder: bool) -> None:
    home = next(place for place in [target] * folder + list(target.parents) if place.exists())
    probe = home / disk.staging_name()
    with disk.naming(path):
        probe.mkdir()
        probe.rmdir()


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path with the same suffixes, which replaces `path` when the block succeeds."""
    if disk.is_stream(path):
        yield Path(path)
        return
    target = _target(path, folder=False)
    if not target.parent.is_dir():  # else making the staging folder is the same test
        _probe(path, target, folder=False)
    with disk.naming(path), disk.staging_folder(target.parent, target.name) as staging:
        temporary = staging / Path(path).name
        try:
            yield temporary
            if target.exists():
                shutil.copymode(target, temporary)
            disk.sync(temporary)
            temporary.replace(target)
            with suppress(OSError):  # before the flush, which then leaves the disk nothing to do later
                staging.rmdir()
            disk.sync(target.parent)
        finally:
            if staging.exists():
                shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def staged_folder(target: PathLike, kind: str, settings: dict[str, Any]) -> Iterator[Path]:
    """Yields an empty folder, whose files become the model at `target` when the block succeeds.

    Files of an earlier save are dropped and all others are kept. Those that are in the new model's
    way move to a subfolder, with a warning.
    """
    check_writable(target, folder=True)
    folder = disk.real(target)
    beside = not folder.exists() or (os.access(folder.parent, os.W_OK) and not os.path.ismount(folder))
    with (
        disk.naming(target),
        disk.staging_folder(folder.parent if beside else folder, folder.name) as staging,
    ):
        try:
            yield staging
            files = _seal(staging, kind, settings)
            if not folder.exists():
                with suppress(OSError):  # another process may have made it just now
                    staging.rename(folder)
            if staging.exists():
                with disk.locked(folder):
                    _install(staging, folder, files)
            disk.sync(staging.parent)
        finally:
            if _last_save(folder).get("unfinished") != os.path.relpath(staging, folder):
                shutil.rmtree(staging, ignore_errors=True)


def _seal(staging: Path, kind: str, settings: dict[str, Any]) -> list[str]:
    """Adds the manifest, flushes everything to disk and returns the model's files."""
    files = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    manifest = {"version": FORMAT_VERSION, "kind": kind, "settings": settings, "files": files}
    write_json(staging / MANIFEST, manifest)
    for path in [*staging.rglob("*"), staging]:
        disk.sync(path)
    return files


def _last_save(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        manifest = read_json(folder / MANIFEST)
        if isinstance(manifest, dict) and isinstance(manifest.get("files"), list):
            return manifest
    return {}


def _install(staging: Path, folder: Path, files: list[str]) -> None:
    """Replaces the model in an existing folder. The staged copy stays whole throughout."""
    ours = [
        name
        for name in _last_save(folder).get("files", [])
        if stays_inside(name) and disk.real((folder / name).parent) == (folder / name).parent
    ]

    def point_to_staging(owned: list[str]) -> None:
        pointer = {"version": FORMAT_VERSION, "unfinished": os.path.relpath(staging, folder), "files": owned}
        with staged_file(folder / MANIFEST) as path:
            write_json(path, pointer)

    def config_last(name: str) -> bool:
        return name == "config.json"  # without it, other libraries refuse the half-changed folder too

    # A file of the manifest's name may be somebody's own.
    moved = [None if _last_save(folder) else _set_aside(folder, [MANIFEST])]
    point_to_staging(ours)
    for name in sorted(ours, key=config_last, reverse=True):
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            (folder / name).unlink()
        for parent in list(Path(name).parents)[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()
    moved.append(_set_aside(folder, files))
    point_to_staging(files)
    for name in sorted(files, key=config_last):
        disk.link(staging / name, folder / name)
    for parent in {(folder / name).parent for name in files}:
        disk.sync(parent)
    with staged_file(folder / MANIFEST) as path:
        shutil.copyfile(staging / MANIFEST, path)
    for aside in filter(None, moved):
        warnings.warn(f"files that were in the way of the saved model are now in {aside}", stacklevel=4)


def _set_aside(folder: Path, files: list[str]) -> Path | None:
    """Moves away what the new files would overwrite or be mixed up with, and returns where to."""
    names = {*files, *(_CHECKPOINT_SETTINGS if "config.json" in files else ())}
    parents = {folder / parent for name in files for parent in Path(name).parents}
    blocking = {path for path in parents if path.is_symlink() or path.is_file()}
    in_the_way = [path for path in sorted(blocking | {folder / n for n in names}) if os.path.lexists(path)]
    if not in_the_way:
        return None
    aside = next(p for n in itertools.count(1) if not os.path.lexists(p := folder / f"replaced-{n}"))
    for path in filter(os.path.lexists, in_the_way):
        destination = aside / path.relative_to(folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.rename(destination)
    return aside
