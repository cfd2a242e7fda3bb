"""Makes whatever goes wrong while a model opens name that model, in one line."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from fastnn.formats.textio import is_path

P = ParamSpec("P")
M = TypeVar("M")


def names_its_model(load: Callable[P, M]) -> Callable[P, M]:
    """Decorates a function whose first string or path is the model to open.

    A saved setting is checked by the layer that uses it, which does not know where it came from.
    """

    @wraps(load)
    def named(*arguments: P.args, **options: P.kwargs) -> M:
        try:
            return load(*arguments, **options)
        except (ValueError, TypeError, OverflowError, FileNotFoundError) as error:
            given = [*arguments, *(options.get(key) for key in ("name_or_path", "path", "folder"))]
            name = str(next(filter(is_path, given), ""))
            message = " ".join(str(error).splitlines())
            if name.lstrip("~").strip("./") not in message:  # messages may have it as an absolute path
                message = f"cannot load {name}: {message}"
            if message == str(error):
                raise
            kind = next(
                (kind for kind in (TypeError, FileNotFoundError) if isinstance(error, kind)), ValueError
            )
            raise kind(message) from error

    return named
