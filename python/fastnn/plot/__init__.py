"""Pictures of training and of models, as matplotlib figures. They need no display, and never use pyplot."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"plots need matplotlib ({error}); install fastnn with its plot extra, fastnn-cpu[plot]"
    ) from None

from fastnn.plot.attention_maps import attention
from fastnn.plot.confusion_matrix import confusion
from fastnn.plot.curves import history
from fastnn.plot.word_map import words

__all__ = ["attention", "confusion", "history", "words"]
