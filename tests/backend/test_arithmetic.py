import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import arithmetic, reference
from tests.numerics import EPSILON, doubled, generators, layouts, normal, threads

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


@given(shape=shapes, layout=layouts, rng=generators)
@example(**ACROSS_TASKS)
def test_a_sum_of_products_equals_the_reference_on_any_thread_count(native, shape, layout, rng):
    a, b, number = layout(normal(rng, *shape)), normal(rng, *shape), np.array(-3, np.float32)
    for pair in ((a, b), (a, number), (number, b), (number, number)):
        with threads(3):
            found = native.dot(*pair)
        assert abs(found - reference.dot(*doubled(*pair))) <= 8 * EPSILON * np.abs(pair[0] * pair[1]).sum()
        with threads(1):
            assert native.dot(*pair) == found


def test_a_long_sum_keeps_its_precision():
    x = np.full(3_000_000, 0.1, np.float32)
    assert arithmetic.total(x) == pytest.approx(300_000, rel=1e-6)
    assert arithmetic.total(x, x) == pytest.approx(30_000, rel=1e-6)


@pytest.mark.parametrize("values", [(), (1, 1), (1, 300), (300,), (400, 1), (400, 300)])
def test_filling_a_large_array_is_broadcasting(values):
    given = np.asarray(np.random.default_rng(0).random(values), np.float32)
    assert_array_equal(arithmetic.filled((400, 300), given), np.broadcast_to(given, (400, 300)), strict=True)


@pytest.mark.parametrize("axis", [0, (0,), 1, -2, (0, 1), ()])
def test_sums_along_a_large_array_are_numpys(axis):
    x = np.random.default_rng(0).integers(-9, 9, (400, 301)).astype(np.float32)
    for array in (x, x.T, x.astype(np.float64)):
        assert_array_equal(arithmetic.totals_along(array, axis), array.sum(axis, keepdims=True), strict=True)


def test_large_arrays_of_any_shape_and_type_get_numpys_result():
    x = normal(np.random.default_rng(0), 300, 300)
    for other in (x, x.T, x[0], x[:1, :1], x[0, 0], x.astype(np.float64)):
        assert_array_equal(arithmetic.minus(x, other), x - other, strict=True)
        assert_array_equal(arithmetic.over(other, x), other / x, strict=True)
