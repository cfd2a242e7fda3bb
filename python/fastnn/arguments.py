"""Checks of arguments that several models take."""

import numpy as np


def check_count(name: str, value: object, least: int = 1) -> int:
    """An argument that must be a whole number, as an int."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)
