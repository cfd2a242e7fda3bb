"""Makes whatever goes wrong while a model opens name that model, in one line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from fastnn.formats.textio import is_path

P = ParamSpec("P")
M = TypeVar("M")


@contextmanager
def naming_model(given: object) -> Iterator[None]:
    """Surrounds the opening of `given`, which is named if it is a string or a path.

    A saved setting is checked by the layer that uses it, which does not know where it came from.
    """
    try:
        yield
    except (ValueError, TypeError, OverflowError, FileNotFoundError) as error:
        name = str(given) if is_path(given) else ""
        message = " ".join(str(error).splitlines())
        if name.lstrip("~").strip("./") not in message:  # messages may have it as an absolute path
            message = f"cannot load {name}: {message}"
        if message == str(error):
            raise
        kind = next((kind for kind in (TypeError, FileNotFoundError) if isinstance(error, kind)), ValueError)
        raise kind(message) from error


def names_its_model(load: Callable[P, M]) -> Callable[P, M]:
    """Decorates a function whose first string or path is the model to open."""

    @wraps(load)
    def named(*arguments: P.args, **options: P.kwargs) -> M:
        given = [*arguments, *(options.get(key) for key in ("name_or_path", "path", "folder"))]
        with naming_model(next(filter(is_path, given), None)):
            return load(*arguments, **options)

    return named
