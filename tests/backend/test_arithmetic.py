import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import arithmetic, reference
from tests.numerics import generators, layouts, normal

shapes = st.tuples(st.integers(0, 9), st.integers(1, 40))
ACROSS_TASKS = {"shape": (301, 131), "layout": np.asarray, "rng": np.random.default_rng(0)}


def with_extremes(rng, shape):
    x = normal(rng, *shape)
    extreme = rng.choice(np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e-40], np.float32), shape)
    return np.where(rng.random(shape) < 0.2, extreme, x)


@pytest.mark.parametrize("operation", ["add", "subtract", "multiply", "divide"])
@given(shape=shapes, layout=layouts, rng=generators)
@example(**ACROSS_TASKS)
def test_arithmetic_equals_the_reference_exactly(native, operation, shape, layout, rng):
    a, b, number = layout(with_extremes(rng, shape)), with_extremes(rng, shape), np.array(-3, np.float32)
    for pair in ((a, b), (a, number), (number, b), (number, number)):
        with np.errstate(all="ignore"):
            expected = reference.arithmetic(operation, *pair)
        assert_array_equal(native.arithmetic(operation, *pair), expected, strict=True)


@given(shape=shapes, layout=layouts, rng=generators)
@example(**ACROSS_TASKS)
def test_leaking_equals_the_reference_exactly(native, shape, layout, rng):
    x, gate = layout(with_extremes(rng, shape)), layout(with_extremes(rng, shape))
    assert_array_equal(native.leak(x, gate, 0.3), reference.leak(x, gate, 0.3), strict=True)


def test_large_arrays_of_any_shape_and_type_get_numpys_result():
    x = normal(np.random.default_rng(0), 300, 300)
    for other in (x, x.T, x[0], x[:1, :1], x[0, 0], x.astype(np.float64)):
        assert_array_equal(arithmetic.minus(x, other), x - other, strict=True)
        assert_array_equal(arithmetic.over(other, x), other / x, strict=True)
