"""From a hub name and a revision to the one commit that a load reads."""

import re
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import constants

from fastnn.storage import hub_client
from fastnn.storage.hub_cache import FIRST_FILES, Notes, Snapshot
from fastnn.storage.manifest import stays_inside
from fastnn.support.textio import format_suffix

# Whose models a bare name may mean, in order.
OWNERS = ("sentence-transformers", "cross-encoder")

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_FILE_SUFFIXES = {".bin", ".txt", ".vec", ".json", ".safetensors", ".hdf5"}


def is_hub_name(name: object) -> bool:
    """Whether this is a string that could name a hub model, and names nothing on the disk."""
    if not isinstance(name, str) or not _HUB_NAME.fullmatch(name) or "--" in name:
        return False
    return format_suffix(name) not in _FILE_SUFFIXES and not Path(name).exists()


def refuse_revision(revision: object) -> None:
    """For a model that is not on the hub. "main" passes, so that one program can open both kinds."""
    if revision not in (None, "main"):
        raise ValueError(f"revision={revision!r} applies only to a model from the hub; leave it out")


def resolve(name: str, revision: str | None, owners: Sequence[str]) -> Snapshot:
    """The cached commit, or else the hub's. A bare name is tried as it is, and then under each owner."""
    revision = "main" if revision is None else revision
    if not isinstance(revision, str) or not stays_inside(revision):
        raise ValueError(f"revision={revision!r} is not the name of a branch, a tag or a commit")
    names = [name] if "/" in name else [name, *(f"{owner}/{name}" for owner in owners)]
    notes = Notes(name, "passed-over")
    for place, full_name in enumerate(names):
        # Two owners can have models of one name, and what happens to be cached must not choose.
        first = constants.HF_HUB_OFFLINE or all(earlier in notes for earlier in names[1:place])
        if first and (snapshot := Snapshot.cached(full_name, revision)):
            return snapshot
    label = name if revision == "main" else f"{name} at revision {revision!r}"
    unknown = f"{label} is not a folder or a cached model"
    if constants.HF_HUB_OFFLINE:
        raise FileNotFoundError(f"{unknown}, and HF_HUB_OFFLINE forbids a download; check the name")
    for place, full_name in enumerate(names):
        if snapshot := Snapshot.cached(full_name, revision) or _download_first(full_name, revision):
            for earlier in names[1:place]:
                notes.add(earlier)
            return snapshot
    tried = f" (nor {' or '.join(names[1:])})" if names[1:] else ""
    raise FileNotFoundError(
        f"{unknown}, and the hub has no such model{tried} or refuses access to it; "
        "check the name, and log in with `hf auth login` if the model is private"
    )


def _download_first(name: str, revision: str) -> Snapshot | None:
    """Learns the commit from one file. None if the hub shows no such model."""
    for filename in FIRST_FILES:
        try:
            path = hub_client.download(name, revision, filename)
        except hub_client.RefusedError:
            return None
        if path:
            snapshot = Snapshot(name, path.parent.name)
            snapshot.note_filling()
            return snapshot
    return None
