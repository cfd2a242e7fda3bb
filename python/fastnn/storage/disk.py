"""The file-system steps that a safe save is made of: temporary folders, locks and flushes."""

import fcntl
import glob
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fastnn.storage.permissions import copy_permissions
from fastnn.support.textio import PathLike

_STAGING = ".fastnn-saving-"
_PIECE = 8 << 20
_PATIENCE_SECONDS = 10  # with a load that is stopped or slow, which then has to start again


def real(path: PathLike) -> Path:
    """The absolute path, with `~` and links resolved."""
    return Path(os.path.realpath(Path(path).expanduser()))


def is_stream(path: PathLike) -> bool:
    """Whether a path is a pipe or a device, which can be written to but not replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def staging_name() -> str:
    """A new name for a hidden temporary folder."""
    return _STAGING + os.urandom(6).hex()


def is_staging(path: Path) -> bool:
    """Whether a path is named as the temporary folders of saves are."""
    return path.name.startswith(".") and _STAGING in path.name


def identity(path: Path) -> tuple[int, int, int] | None:
    """What tells a file from one that takes its place, which may get the same inode. None for no file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def naming(target: PathLike) -> Iterator[None]:
    """Makes a full disk or a refusal name the target, and not a temporary file or nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None or (error.filename and _STAGING not in str(error.filename)):
            raise
        raise OSError(error.errno, f"cannot save to {target}: {error.strerror}") from None


@contextmanager
def locked(path: Path, wait: bool = True, shared: bool = False) -> Iterator[bool]:
    """Yields whether the lock is held: some network file systems have none."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        held = False
        with suppress(OSError):
            fcntl.flock(
                descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
            )
            held = True
        yield held
    finally:
        with suppress(OSError):  # closing is not enough once a forked child shares the descriptor
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


@contextmanager
def outwaiting_readers(path: Path) -> Iterator[None]:
    """Surrounds the replacing of a file, and then waits for the shared locks on the old one to end."""
    if not path.is_file():
        yield
        return
    with path.open("rb") as old:
        yield
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with suppress(OSError):  # a file system without locks
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                time.sleep(0.002)


@contextmanager
def staging_folder(home: Path, name: str, mode: int = 0o700) -> Iterator[Path]:
    """A new hidden folder for what will be called `name`, locked while in use."""
    home.mkdir(parents=True, exist_ok=True)
    while True:  # until it is locked, another process may take it for a leftover
        staging = home / (_stem(name) + staging_name())
        staging.mkdir(mode)
        with ExitStack() as stack:
            with suppress(FileNotFoundError):
                stack.enter_context(locked(staging))
            if staging.exists():
                yield staging
                return


def clear_leftovers(home: Path, name: str, is_needed: Callable[[Path], bool] = lambda _: False) -> None:
    """Removes the staging folders for `name` that killed processes left."""
    with suppress(OSError):
        for leftover in list(home.glob(glob.escape(_stem(name) + _STAGING) + "*")):
            with suppress(OSError), locked(leftover, wait=False) as abandoned:
                if abandoned and not is_needed(leftover):
                    shutil.rmtree(leftover)


def _stem(name: str) -> str:
    """Leaves room in a file name for the rest."""
    return name and "." + (name if len(os.fsencode(name)) < 200 else name[:40])


def sync(path: Path) -> None:
    """Flushes a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError:
        if not path.is_dir():  # not every file system can flush a folder
            raise
    finally:
        os.close(descriptor)


def write_behind(file: BinaryIO, data: memoryview) -> None:
    """Writes bytes, and lets the disk start on each large piece, so that `sync` finds little left."""
    for start in range(0, len(data), _PIECE):
        at = file.tell()
        size = file.write(data[start : start + _PIECE])
        if size >= _PIECE // 8 and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), at, size, os.POSIX_FADV_DONTNEED)  # Linux starts writing them


def link(source: Path, destination: Path) -> None:
    """Gives a file a second name, or else copies it."""
    try:
        os.link(source, destination)
    except OSError:  # a file system without hard links
        destination.touch(0o600)
        shutil.copyfile(source, destination)
        copy_permissions(source, destination)
        sync(destination)
