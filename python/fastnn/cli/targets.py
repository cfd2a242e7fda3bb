"""The checks on the path after -o, which come before any work."""

import os
from collections.abc import Sequence
from pathlib import Path

from fastnn.storage.store import check_writable
from fastnn.support.textio import PathLike


def check_target(
    path: str, sources: Sequence[PathLike | int], suffixes: Sequence[str] = (), folder: bool = False
) -> None:
    """`sources` are the command's inputs: paths, file descriptors, or hub names that match nothing."""
    check_writable(path, folder=folder)
    target = Path(path).expanduser()
    for source in sources if target.exists() else ():
        place = source if isinstance(source, int) else Path(source).expanduser()
        if os.path.exists(place) and os.path.samestat(target.stat(), os.stat(place)):  # noqa: PTH110, PTH116
            name = "standard input" if isinstance(source, int) else f"the input {source}"
            raise ValueError(f"the output {path} would overwrite {name}; choose another name")
    if suffixes and target.suffix.lower() not in suffixes:
        raise ValueError(f"the output's name must end in {' or '.join(suffixes)}, unlike {path}")
