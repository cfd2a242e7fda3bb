"""Questions to the hub, through its own client. Each ends in the file, its confirmed absence or an error."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import constants

from fastnn.support.progress import making_way

T = TypeVar("T")

# The client retries only some faults, and which ones depends on its version.
_PAUSES = (0.2, 1.0)
_PATIENCE_SECONDS = 15  # after this long, the client has done the retrying
_GONE = ("RepoNotFound", "RevisionNotFound")
_LOGIN = "check the name, and log in with `hf auth login` if the model is gated or private"


class RefusedError(OSError):
    """The hub has no such model, or will not show it. It often does not say which."""


def download(name: str, revision: str, filename: str) -> Path | None:
    """The path of a file in the cache, or None if the model has no such file."""

    def request() -> Path:
        from huggingface_hub import hf_hub_download

        with making_way():
            return Path(hf_hub_download(name, filename, revision=revision, cache_dir=constants.HF_HUB_CACHE))

    return _answer(request, name, revision, filename)


def offers(name: str, revision: str, filename: str) -> bool:
    """Whether the model has a file, which is not downloaded."""
    return _answer(lambda: _metadata(name, revision, filename), name, revision, filename) is not None


def is_out_of_reach(name: str, revision: str, filename: str) -> bool:
    """Whether there is no network, or the revision is gone. A download takes half a minute to tell."""
    if constants.HF_HUB_OFFLINE:
        return True
    for pause in (0, *_PAUSES[:1]):
        time.sleep(pause)
        try:
            _metadata(name, revision, filename)
        except Exception as error:
            status, code = _status(error)
            if status is None or code in _GONE:
                continue
        return False
    return True


def _metadata(name: str, revision: str, filename: str) -> Any:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(name, filename, revision=revision)
    return get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)


def _answer(request: Callable[[], T], name: str, revision: str, filename: str) -> T | None:
    if constants.HF_HUB_OFFLINE:
        raise FileNotFoundError(
            f"the cache does not tell whether {name} has {filename}, and HF_HUB_OFFLINE forbids asking; "
            "load the model once in the same way with a connection"
        )
    start, pauses, not_found = time.monotonic(), list(_PAUSES), 0
    while True:
        try:
            return request()
        except Exception as error:  # the types of network errors vary with the client's version
            status, code = _status(error)
            # Mirrors answer a bare 404 for an absent file, but so does a gateway with a passing fault.
            # A GET follows a HEAD that found the file, so its 404 is always a fault.
            absent = status == 404 and _response(error).request.method == "HEAD"
            bare = absent and not code
            not_found += bare
            if (absent and code == "EntryNotFound") or not_found == 2:
                return None
            tired = not pauses or time.monotonic() - start > _PATIENCE_SECONDS
            if code in (*_GONE, "GatedRepo") or (tired and not bare):
                raise _explained(error, name, revision, filename) from error
        time.sleep(pauses.pop(0) if pauses else 0)


def _response(error: BaseException | None) -> Any:
    """The server's answer behind an error, or None."""
    while error is not None and getattr(error, "response", None) is None:
        error = error.__cause__
    return getattr(error, "response", None)


def _status(error: Exception) -> tuple[int | None, str | None]:
    """The HTTP status behind an error and the hub's own code for it, if the server answered."""
    if (response := _response(error)) is None:
        return None, None
    return response.status_code, response.headers.get("X-Error-Code")


def _explained(error: Exception, name: str, revision: str, filename: str) -> OSError:
    status, code = _status(error)
    if code == "RevisionNotFound":
        return FileNotFoundError(f"{name} has no revision {revision!r}; name a branch, a tag or a commit")
    if code == "GatedRepo":
        return PermissionError(
            f"{name} is gated; ask for access on its page on the hub, and log in with `hf auth login`"
        )
    if code == "RepoNotFound" or status in (401, 403):
        return RefusedError(f"the hub answered {status} for {filename} of {name}; {_LOGIN}")
    if status:
        return OSError(f"the hub answered {status} for {filename} of {name}; try again later")
    cause = error.__cause__ or error
    detail = str(cause).strip().partition("\n")[0] or type(cause).__name__
    return OSError(f"cannot download {filename} of {name} ({detail}); check the connection and the disk")
