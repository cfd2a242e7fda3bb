"""Surrounds the opening of a model: it reads one version of the files, and its errors name the model.

A load holds a shared lock on the manifest that it began with. A save first replaces the manifest, which
sends later loads to its staged copy, and waits for that lock before it changes a file. So a load never
waits and never writes. Where there are no locks, or the save gave up waiting, the load notices that its
files changed, and starts again.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from fastnn.storage import disk
from fastnn.storage.checksums import FileChangedError, recording_checksums
from fastnn.storage.manifest import MANIFEST, Version, current_version, listed_files, pinned
from fastnn.support.errors import InputError
from fastnn.support.textio import PathLike, is_path

P = ParamSpec("P")
M = TypeVar("M")

_ATTEMPTS = 20


@contextmanager
def opening(given: object) -> Iterator[None]:
    """Surrounds all reading of the files of `given`. Does nothing unless that is a name or a path."""
    if not is_path(given):
        yield
        return
    with _naming(str(given)), _one_version(given), recording_checksums():
        yield


def opens_model(load: Callable[P, M]) -> Callable[P, M]:
    """Puts `opening` around a function whose first argument is the model, and retries after a save."""
    names = list(inspect.signature(load).parameters)
    place = int(names[0] == "cls")

    @wraps(load)
    def opened(*arguments: P.args, **options: P.kwargs) -> M:
        given = arguments[place] if len(arguments) > place else options.get(names[place])

        def attempt() -> M:
            with opening(given):
                return load(*arguments, **options)

        for _ in range(0 if pinned.get(None) else _ATTEMPTS - 1):  # only the outermost can start afresh
            with suppress(FileChangedError):
                return attempt()
        return attempt()

    return opened


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """A saved setting is checked by the layer that uses it, which does not know where it came from.

    Any other error keeps its words, so that a bug is never put down to the model.
    """
    try:
        yield
    except (InputError, ValueError) as error:
        message = " ".join(str(error).splitlines())  # a quoted setting may have several lines
        # Messages may have the name as an absolute path.
        if isinstance(error, InputError) and name.lstrip("~").strip("./") not in message:
            message = f"cannot load {name}: {message}"
        if message != str(error):
            error.args = (message,)
        raise


@contextmanager
def _one_version(given: PathLike) -> Iterator[None]:
    folder = Path(given).expanduser()
    if folder.name.endswith("options.json") and not folder.is_dir():  # ELMo also goes by this file
        folder = folder.parent
    held = pinned.get({})
    if disk.real(folder) in held:
        yield
        return
    with _holding(folder) as (version, is_intact):
        token = pinned.set({**held, disk.real(folder): version, disk.real(version.folder): version})
        changed = FileChangedError(f"{given} was saved again while it was being read; try again")
        try:
            yield
        except Exception:
            if is_intact():
                raise
            raise changed from None  # a mix of two models can fail in any way
        finally:
            pinned.reset(token)
        if not is_intact():
            raise changed


@contextmanager
def _holding(folder: Path) -> Iterator[tuple[Version, Callable[[], bool]]]:
    """Yields the latest version, and a test of whether its files are still all in place."""
    manifest = folder / MANIFEST
    while True:
        with ExitStack() as stack:
            began_with = disk.identity(manifest)
            if os.path.isfile(manifest):  # noqa: PTH113  # Path.is_file raises on long names
                with suppress(OSError):  # reading it tells what is wrong
                    stack.enter_context(disk.locked(manifest, wait=False, shared=True))
            version = current_version(folder)
            files = [version.folder / name for name in listed_files(version.content)]
            identities = list(map(disk.identity, files))
            if disk.identity(manifest) == began_with:
                lock = stack.pop_all()
                break

    def is_intact() -> bool:
        if disk.identity(manifest) == began_with:
            return True
        return bool(files) and list(map(disk.identity, files)) == identities

    with lock:
        yield version, is_intact
