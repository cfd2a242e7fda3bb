"""Checks that an argument has the right type and lies in its range."""

import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from fastnn.support.errors import InputTypeError, InputValueError


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Returns the argument as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r:.60}")
    _check_range(name, int(value), least, most)
    return int(value)


def check_number(name: str, value: Any, least: float = 0, most: float = math.inf) -> float:
    """Returns the argument as a float, if it is a finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must be a number, not {value!r:.60}")
    if (isinstance(value, int) and abs(value) > sys.float_info.max) or not math.isfinite(value):
        raise InputValueError(f"{name} must be a finite number, not {value!s:.60}")
    _check_range(name, float(value), least, most)
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Returns the argument, if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputValueError(f"{name} must be one of {', '.join(choices)}, not {value!r:.60}")
    return value


def _check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        allowed = f"at least {least:,.10g}" if most == math.inf else f"from {least:,.10g} to {most:,.10g}"
        raise InputValueError(f"{name} must be {allowed}, not {value}")
