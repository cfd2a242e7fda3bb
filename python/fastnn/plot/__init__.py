"""Pictures of training and of models, as matplotlib figures. They need no display, and never use pyplot."""

import importlib
from typing import TYPE_CHECKING, Any

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"plots need matplotlib ({error}); install fastnn with its plot extra, fastnn-cpu[plot]"
    ) from None

if TYPE_CHECKING:
    from fastnn.plot.attention_maps import attention
    from fastnn.plot.confusion_matrix import confusion
    from fastnn.plot.curves import history
    from fastnn.plot.word_map import words

__all__ = ["attention", "confusion", "history", "words"]
_HOMES = {
    "attention": "attention_maps",
    "confusion": "confusion_matrix",
    "history": "curves",
    "words": "word_map",
}


def __getattr__(name: str) -> Any:
    """A picture imports only the models that it draws."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
