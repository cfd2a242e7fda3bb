"""Results of 32 MB and more are written past the cache, where their rows allow it."""

import numpy as np
import pytest

from fastnn.backend import reference
from tests.numerics import threads


@pytest.mark.parametrize("width", [96, 101])
def test_they_equal_the_reference_exactly(native, width):
    count = (8 << 20) // width + 1
    x = np.random.default_rng(0).random((count, width), np.float32) - 0.5
    calls = (
        lambda kernels: kernels.arithmetic("multiply", x, x),
        lambda kernels: kernels.epilogue(x, "relu"),
        lambda kernels: kernels.epilogue_backward(x, x, "relu", None)[0],
        lambda kernels: kernels.activation_backward(x, x, "relu"),
        lambda kernels: kernels.epilogue(x, "relu", residual=x),
        lambda kernels: kernels.gather_rows(x, np.arange(count, dtype=np.int32)[::-1]),
    )
    with threads(3):
        for call in calls:
            assert np.array_equal(call(native), call(reference))
