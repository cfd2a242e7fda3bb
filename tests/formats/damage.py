"""Ways to damage a file, and what any reader owes in return."""

import copy
import warnings
from contextlib import contextmanager

from hypothesis import strategies as st

WRONG_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    2**31 - 1,
    10**400,
    0.5,
    float("nan"),
    "",
    "a\nb",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
]
_PIECES = [
    *map(str.encode, '\0\t\n\r ",;:#-.09[]{}\ufeff\u2028²'),
    b"\xff",
    b"",
    b"9" * 400,
    b"[" * 600,
    b"nan",
    b"null",
]

edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(_PIECES) | st.binary(max_size=4)),
    min_size=1,
    max_size=4,
)


def edited(content, changes):
    """Each change replaces some bytes, at a share of the length, by a piece."""
    for share, length, piece in changes:
        at = int(share * len(content))
        content = content[:at] + piece + content[at + length :]
    return content


def places(value, path=()):
    """The paths to a JSON value and to its parts. Of a long list or table, only the first few."""
    yield path
    if isinstance(value, dict | list):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys[: 30 if isinstance(value, dict) and len(keys) <= 30 else 2]:
            yield from places(value[key], (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    value = copy.copy(value)
    value[path[0]] = replaced(value[path[0]], path[1:], new)
    return value


@contextmanager
def read_or_refused(path):
    """The block succeeds, or raises one line that names `path`, which no stray error does."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (ValueError, OSError, TypeError) as error:
        assert str(path) in str(error) and "\n" not in str(error), repr(error)
