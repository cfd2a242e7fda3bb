"""Every kernel in the plainest NumPy that states it, in float32 or float64."""

from fastnn.backend.reference.words import *  # noqa: F403
