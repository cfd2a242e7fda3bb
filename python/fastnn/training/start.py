"""What every `train` does before it reads its data: join the other ranks, and claim its checkpoints."""

import errno
import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from fastnn.storage.store import check_writable
from fastnn.support.textio import PathLike
from fastnn.training.process_group import join_group
from fastnn.training.recipe import Recipe

T = TypeVar("T")

_LOCK = ".fastnn-lock"
_claimed: set[Path] = set()  # by the threads of this process, which a POSIX lock does not tell apart
_claiming = threading.Lock()
os.register_at_fork(after_in_child=_claimed.clear)


def starts_run(train: Callable[..., T]) -> Callable[..., T]:
    """Wraps a `train`, so that bad options and a folder in use are refused before any long work."""

    @wraps(train)
    def run(*arguments: Any, **options: Any) -> T:
        group = join_group(bool(options.get("distributed")))  # first, so that one rank's error stops them all
        folder = Recipe.choose(options).checkpoints
        if group.rank:  # only rank 0 draws progress and needs the folder
            return train(*arguments, **options | {"progress": False})
        if folder is None:
            return train(*arguments, **options)
        with _claim(folder):
            return train(*arguments, **options)

    return run


@contextmanager
def _claim(path: PathLike) -> Iterator[None]:
    """Keeps other runs out of a folder. The system ends the lock with the process, however that ends."""
    check_writable(path, folder=True)
    folder = Path(path).expanduser().resolve()
    with ExitStack() as undo:
        with _claiming:
            if folder in _claimed:
                raise _in_use(path)
            _claimed.add(folder)
        undo.callback(_claimed.discard, folder)
        undo.callback(_remove_if_empty, list(takewhile(lambda p: not p.exists(), [folder, *folder.parents])))
        try:
            undo.callback(os.close, _locked_file(folder / _LOCK))
        except BlockingIOError:
            raise _in_use(path) from None
        undo.callback((folder / _LOCK).unlink, missing_ok=True)
        yield


def _locked_file(path: Path) -> int:
    """A descriptor with a POSIX lock, which works on NFS and which a forked child does not keep alive."""
    while True:  # a run that is ending may remove the file, or its folder, under us
        with suppress(FileNotFoundError), ExitStack() as undo:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            undo.callback(os.close, descriptor)
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # any other error is from a file system that has no locks
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    raise BlockingIOError from None
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                undo.pop_all()
                return descriptor


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _in_use(path: PathLike) -> ValueError:
    return ValueError(f"another run is using checkpoints={os.fspath(path)!r}; give each run its own folder")
