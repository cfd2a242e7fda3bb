"""The file-system steps that a safe save is made of: temporary folders, locks and flushes."""

import fcntl
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fastnn.formats.textio import PathLike

_STAGING = ".fastnn-saving-"
_PIECE = 8 << 20


def real(path: PathLike) -> Path:
    """The absolute path, with `~` and links resolved."""
    return Path(os.path.realpath(Path(path).expanduser()))


def is_stream(path: PathLike) -> bool:
    """Whether a path is a pipe or a device, which can be written to but not replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def staging_name() -> str:
    """A new name for a hidden temporary folder."""
    return _STAGING + os.urandom(6).hex()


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
def locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held: some network file systems have none."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        held = False
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held
    finally:
        with suppress(OSError):  # closing is not enough once a forked child shares the descriptor
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


@contextmanager
def staging_folder(home: Path, name: str) -> Iterator[Path]:
    """A new folder, locked while in use. Success clears away those that killed processes left."""
    stem = f".{name}" if len(os.fsencode(name)) < 200 else f".{name[:40]}{os.urandom(4).hex()}"
    staging = home / (stem + staging_name())
    staging.mkdir(parents=True)
    with locked(staging):
        yield staging
    for leftover in home.glob(glob.escape(stem + _STAGING) + "*"):
        with suppress(OSError), locked(leftover, wait=False) as abandoned:
            # An empty one may be another process's, which has yet to lock it.
            if abandoned and any(leftover.iterdir()):
                shutil.rmtree(leftover)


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
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, destination)
        sync(destination)
