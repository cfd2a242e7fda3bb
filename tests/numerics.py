"""Random inputs and numerical comparisons for the tests of kernels and operations."""

from contextlib import contextmanager

import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import get_threads, set_threads, use_backend
from fastnn.autograd.tape import Tape
from fastnn.autograd.tensor import in_float64
from fastnn.backend.kernels import Dropout
from fastnn.parameter import Parameter

EPSILON = float(np.finfo(np.float32).eps)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)

LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
}
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def random_dropout(rng, rows, rate=0.25):
    return Dropout(rate, rng.integers(2**32, size=rows, dtype=np.uint32)) if rate else None


def doubled(*arguments):
    """The same arguments with float64 in place of float32, for the reference to be all but exact."""
    return [a.astype(np.float64) if getattr(a, "dtype", None) == np.float32 else a for a in arguments]


def assert_within(actual, expected, tolerance):
    """A float32 result, with a tolerance for each element. NaN must meet NaN."""
    assert (actual.dtype, actual.shape) == (np.float32, expected.shape)
    assert_array_equal(np.isnan(actual), np.isnan(expected))
    with np.errstate(invalid="ignore"):
        wrong = np.abs(actual - expected) > tolerance
    assert not wrong.any(), f"{actual[wrong][:5]} should be {expected[wrong][:5]}"


@contextmanager
def threads(count):
    before = get_threads()
    set_threads(count)
    try:
        yield
    finally:
        set_threads(before)


def central_differences(function, x, step=1e-6):
    """The gradient of the number `function()` with respect to the float64 array x, which it reads."""
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        middle = x[index]
        x[index] = middle + step
        above = function()
        x[index] = middle - step
        gradient[index] = (above - function()) / (2 * step)
        x[index] = middle
    return gradient


def tape_gradients(function, arrays):
    """function(*parameters), and the gradients of a fixed weighted sum of it."""
    parameters = [Parameter(array) for array in arrays]
    with Tape(parameters) as tape:
        output = function(*parameters)
    weights = np.random.default_rng(1).standard_normal(output.shape)
    return output.data, weights, tape.gradients(output, weights.astype(output.data.dtype))


def assert_gradients(function, *shapes):
    """The tape's gradients equal central differences in float64, and the native ones follow them."""
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape) for shape in shapes]
    with use_backend("reference"), in_float64():
        output, weights, gradients = tape_gradients(function, arrays)
        for array, gradient in zip(arrays, gradients, strict=True):
            numeric = central_differences(
                lambda: (function(*map(Parameter, arrays)).data * weights).sum(), array
            )
            # Rounding of 1e-16, divided by the step, times the size of the sum.
            assert_allclose(gradient, numeric, rtol=1e-6, atol=1e-7)
    native_output, _, native_gradients = tape_gradients(function, arrays)
    for ours, exact in zip([native_output, *native_gradients], [output, *gradients], strict=True):
        assert_within(ours, exact, 100 * EPSILON * np.abs(exact).max(initial=1))
