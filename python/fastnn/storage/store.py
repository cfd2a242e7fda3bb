"""The one writer of models and output files.

A model is written whole into a staging folder. A new target is that folder, renamed. An existing
target stays the same folder, since it may be a mount point, a working directory or home to other
files: its manifest first points to the staged model, then the files change, then the manifest does.
Loads follow that pointer, so the folder holds a whole model at every moment.
"""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fastnn.storage import disk
from fastnn.storage.half import halve_weights
from fastnn.storage.manifest import FORMAT_VERSION, MANIFEST, last_save, listed_files, staged_copy
from fastnn.storage.permissions import copy_permissions, inherit_permissions, permissions_of
from fastnn.support.caller import warn
from fastnn.support.errors import InputValueError
from fastnn.support.textio import PathLike, read_json

# Loaders read these wherever they lie beside a config.json, so another checkpoint's must not stay.
_CHECKPOINT_SETTINGS = (
    "adapter_config.json",
    "added_tokens.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "special_tokens_map.json",
)
# These make loaders take a folder for a BERT or an ELMo, whatever else it holds.
_FAMILY_SETTINGS = ("config.json", "options.json")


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
        raise InputValueError("the output path is empty; name a file or folder")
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
        with suppress(FileNotFoundError):  # another save may have cleared it away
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
            copy_permissions(target, temporary)
            disk.sync(temporary)
            temporary.replace(target)
            with suppress(OSError):  # before the flush, which then leaves the disk nothing to do later
                staging.rmdir()
            disk.sync(target.parent)
        finally:
            if staging.exists():
                shutil.rmtree(staging, ignore_errors=True)
    disk.clear_leftovers(target.parent, target.name)


@contextmanager
def staged_folder(
    target: PathLike, kind: str, settings: dict[str, Any], dtype: str = "float32"
) -> Iterator[Path]:
    """Yields an empty folder, whose files become the model at `target` when the block succeeds.

    Files of an earlier save are dropped and all others are kept. Those that are in the new model's
    way move to a subfolder, with a warning. The weights are stored as `dtype`.
    """
    if dtype not in ("float32", "float16"):
        raise InputValueError(f'dtype must be "float32" or "float16", not {dtype!r}')
    check_writable(target, folder=True)
    folder = disk.real(target)
    _clear_leftovers(folder)  # first too, since they may be what fills the disk
    # Inside an existing folder, the staged copy is as private as that folder, and moves with it.
    place = (folder, "", 0o700) if folder.exists() else (folder.parent, folder.name, 0o777)
    with disk.naming(target), disk.staging_folder(*place) as staging:
        try:
            yield staging
            if dtype == "float16":
                halve_weights(staging)
                if (config := staging / "config.json").is_file():
                    write_json(config, read_json(config) | {"dtype": dtype})
            files = sorted(p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file())
            manifest = {"version": FORMAT_VERSION, "kind": kind, "settings": settings, "files": files}
            write_json(staging / MANIFEST, manifest)
            if not folder.exists():
                _flush(staging)
                with suppress(OSError):  # another process may have made it just now
                    staging.rename(folder)
            if staging.exists():
                with disk.locked(folder):
                    _install(staging, folder, files)
            disk.sync(staging.parent)
        finally:
            if staged_copy(folder, last_save(folder)) != staging:
                shutil.rmtree(staging, ignore_errors=True)
    _clear_leftovers(folder)


def _flush(staging: Path) -> None:
    for path in [*staging.rglob("*"), staging]:
        disk.sync(path)


def _clear_leftovers(folder: Path) -> None:
    """Keeps the one that the manifest points to. Format version 1 also staged under the last two names."""
    for home, name in ((folder, ""), (folder.parent, folder.name), (folder, folder.name), (folder, MANIFEST)):
        disk.clear_leftovers(home, name, lambda leftover: leftover == staged_copy(folder, last_save(folder)))


def _install(staging: Path, folder: Path, files: list[str]) -> None:
    """Replaces the model in an existing folder. The staged copy stays whole throughout."""
    earlier = last_save(folder)
    ours = [n for n in listed_files(earlier) if disk.real((folder / n).parent) == (folder / n).parent]
    _share(staging, folder, earlier)
    _flush(staging)

    def pointer(owned: list[str]) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, "unfinished": os.path.relpath(staging, folder), "files": owned}

    def publish(manifest: dict[str, Any]) -> None:
        """Returns once the loads that began with the previous manifest have ended."""
        with disk.outwaiting_readers(folder / MANIFEST), staged_file(folder / MANIFEST) as path:
            write_json(path, manifest)
            copy_permissions(staging / MANIFEST, path)

    def config_last(name: str) -> bool:
        return name == "config.json"  # without it, other libraries refuse the half-changed folder too

    # A file of the manifest's name may be somebody's own.
    moved = [None if earlier else _set_aside(folder, [MANIFEST])]
    publish(pointer(ours))
    for name in sorted(ours, key=config_last, reverse=True):
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            (folder / name).unlink()
    for subfolder in sorted(_subfolders(ours) - _subfolders(files), reverse=True):
        with suppress(OSError):
            (folder / subfolder).rmdir()
    misleading = _CHECKPOINT_SETTINGS if "config.json" in files else _FAMILY_SETTINGS
    moved.append(_set_aside(folder, files, misleading))
    publish(pointer(files))
    for subfolder in sorted(_subfolders(files)):
        (folder / subfolder).mkdir(exist_ok=True)
        copy_permissions(staging / subfolder, folder / subfolder)
    for name in sorted(files, key=config_last):
        disk.link(staging / name, folder / name)
    for subfolder in {Path(), *_subfolders(files)}:
        disk.sync(folder / subfolder)
    publish(last_save(staging))
    for aside in filter(None, moved):
        warn(f"files that were in the way of the saved model are now in {aside}")


def _subfolders(files: list[str]) -> set[Path]:
    return {parent for name in files for parent in Path(name).parents[:-1]}


def _share(staging: Path, folder: Path, earlier: dict[str, Any]) -> None:
    """Opens the staged model to those who could read the one that it replaces."""
    homes, names = [folder], listed_files(earlier)
    if unfinished := staged_copy(folder, earlier):
        homes.append(unfinished)
        names += listed_files(last_save(unfinished))
    inherit_permissions(staging, homes, names)
    [outer] = permissions_of([folder], folders=True)
    outer.apply(staging)


def _set_aside(folder: Path, files: list[str], misleading: Iterable[str] = ()) -> Path | None:
    """Moves away what the new files would overwrite or be mixed up with, and returns where to."""
    names = {*files, *misleading}
    parents = {folder / parent for name in files for parent in Path(name).parents}
    blocking = {path for path in parents if path.is_symlink() or path.is_file()}
    in_the_way = [path for path in sorted(blocking | {folder / n for n in names}) if os.path.lexists(path)]
    if not in_the_way:
        return None
    aside = next(p for n in itertools.count(1) if not os.path.lexists(p := folder / f"replaced-{n}"))
    aside.mkdir(0o700)  # they may come from a private subfolder
    for path in filter(os.path.lexists, in_the_way):
        destination = aside / path.relative_to(folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.rename(destination)
    return aside
