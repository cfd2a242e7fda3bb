"""Every kernel in the plainest NumPy that states it, in float32 or float64."""

from fastnn.backend.reference.elementwise import *  # noqa: F403
from fastnn.backend.reference.optimisers import *  # noqa: F403
from fastnn.backend.reference.products import *  # noqa: F403
from fastnn.backend.reference.rows import *  # noqa: F403
from fastnn.backend.reference.self_attention import *  # noqa: F403
from fastnn.backend.reference.sequences import *  # noqa: F403
from fastnn.backend.reference.words import *  # noqa: F403
