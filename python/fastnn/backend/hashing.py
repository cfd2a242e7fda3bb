"""The hash behind counter-based random numbers, as in cpp/runtime/random.h."""

import numpy as np
from numpy.typing import NDArray

GOLDEN = np.uint32(0x9E3779B9)


def mix32(x: NDArray[np.uint32]) -> NDArray[np.uint32]:
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return np.asarray(x ^ (x >> 16), np.uint32)
