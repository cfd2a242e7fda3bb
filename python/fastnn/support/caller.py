"""Warnings that point at the line of the user's program that caused them."""

import sys
import warnings
from types import FrameType

_PLUMBING = ("fastnn", "contextlib", "functools")


def warn(message: str | Warning) -> None:
    """Issues a UserWarning, or the given warning, from the first frame outside fastnn."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _PLUMBING:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
