"""Passes on who may read a file to the file that replaces it."""

import operator
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

_ACL = "system.posix_acl_access"
_HAS_ACLS = hasattr(os, "getxattr")


@dataclass(frozen=True, slots=True)
class Permissions:
    """The mode, the owners and the access control list of a file or folder."""

    mode: int
    user: int
    group: int
    acl: bytes | None

    def apply(self, path: Path) -> None:
        """Where the group cannot be kept, the new one gets only what everybody had."""
        status = path.stat()
        if status.st_uid != self.user:
            with suppress(OSError):  # only root can give a file away
                os.chown(path, self.user, -1)
        if status.st_gid != self.group:
            with suppress(OSError):
                os.chown(path, -1, self.group)
        kept = self if path.stat().st_gid == self.group else self._for_any_group()
        if _HAS_ACLS:
            with suppress(OSError):  # one that came from the folder's default
                os.removexattr(path, _ACL)
            if kept.acl:
                os.setxattr(path, _ACL, kept.acl)
        if stat.S_IMODE(path.stat().st_mode) != kept.mode:
            with suppress(PermissionError):  # some file systems have one mode for all files
                path.chmod(kept.mode)

    def for_folder(self) -> "Permissions":
        """Lets in whoever may read such a file."""
        readers = self.mode & 0o044
        return replace(self, mode=0o700 | self.mode & 0o066 | readers >> 2, acl=_searchable(self.acl))

    def _for_any_group(self) -> "Permissions":
        everybody = 0 if self.acl else self.mode & self.mode >> 3 & 0o7
        return replace(self, mode=self.mode & 0o700 | everybody << 3 | everybody, acl=None)


def _searchable(acl: bytes | None) -> bytes | None:
    """Adds the right to enter to each entry that may read. After 4 bytes, each 8 have their rights third."""
    if acl is None:
        return None
    entries = bytearray(acl)
    entries[6::8] = bytes(rights | rights >> 2 for rights in entries[6::8])
    return bytes(entries)


def permissions_of(paths: Iterable[Path], folders: bool = False) -> list[Permissions]:
    """Those of the paths that are files, or that are folders."""
    found = []
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        acl = None
        if _HAS_ACLS:
            with suppress(OSError):
                acl = os.getxattr(path, _ACL)
        if stat.S_ISDIR(status.st_mode) == folders:
            mode = status.st_mode & 0o3777 | 0o700 if folders else status.st_mode & 0o777
            found.append(Permissions(mode, status.st_uid, status.st_gid, acl))
    return found


def narrowest(several: Sequence[Permissions]) -> Permissions:
    """What lets in only those whom all of these let in."""
    if len({(each.group, each.acl) for each in several}) > 1:
        several = [each._for_any_group() for each in several]
    return replace(several[0], mode=reduce(operator.and_, (each.mode for each in several)))


def copy_permissions(source: Path, destination: Path) -> None:
    """Gives `destination` the permissions of `source`, if that exists."""
    for permissions in permissions_of([source], destination.is_dir()):
        permissions.apply(destination)


def inherit_permissions(staging: Path, homes: Sequence[Path], earlier: Iterable[str]) -> None:
    """Gives all in `staging` the permissions of its namesake in `homes`, where the `earlier` files lie.

    What has no namesake is as private as the most private of the files that are being replaced.
    """
    staged = {path: [home / path.relative_to(staging) for home in homes] for path in staging.rglob("*")}
    names = {*earlier, *(str(path.relative_to(staging)) for path in staged if path.is_file())}
    files = permissions_of(home / name for name in sorted(names) for home in homes)
    subfolders = {home / parent for name in names for parent in Path(name).parents[:-1] for home in homes}
    # A file is also as private as its subfolder: the right to enter stands for reading and writing.
    gates = [
        replace(each, mode=(each.mode & 0o111) * 0o6)
        for each in permissions_of(subfolders, folders=True)
        if each.mode & 0o011 != 0o011 or each.acl
    ]
    for path, namesakes in staged.items():
        if same := permissions_of(namesakes, path.is_dir()):
            narrowest(same).apply(path)
        elif files:
            common = narrowest(files + gates)
            (common.for_folder() if path.is_dir() else common).apply(path)
