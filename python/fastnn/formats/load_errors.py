"""Earlier names of what `opening.py` holds."""

from fastnn.formats.opening import opening as naming_model
from fastnn.formats.opening import opens_model as names_its_model

__all__ = ["names_its_model", "naming_model"]
