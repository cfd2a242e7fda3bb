import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import reference
from tests.numerics import (
    EPSILON,
    assert_within,
    central_differences,
    doubled,
    generators,
    layouts,
    normal,
    threads,
)

shapes = st.tuples(st.integers(0, 70), st.integers(1, 70))
ACROSS_TASKS = {"shape": (301, 131), "layout": np.asarray, "rng": np.random.default_rng(0)}


@given(shape=shapes, scale=st.sampled_from([0, 1e-20, 1e-3, 1, 1e15]), layout=layouts, rng=generators)
@example(**ACROSS_TASKS, scale=1)
def test_layer_norm_equals_the_reference(native, shape, scale, layout, rng):
    x, dy = layout(scale * normal(rng, *shape)), layout(normal(rng, *shape))
    gain, bias = normal(rng, 2, shape[1])
    y, statistics = native.layer_norm(x, gain, bias, 1e-5)
    expected, expected_statistics = reference.layer_norm(*doubled(x, gain, bias), 1e-5)
    # The mean is rounded at the size of the row's values, and normalising magnifies that.
    size = np.abs(x).max(axis=1, keepdims=True)
    error = 8 * EPSILON * (1 + size * expected_statistics[:, 1:])
    assert_within(y, expected, error * (1 + np.abs(gain)))
    assert_within(statistics, expected_statistics, error * np.hstack([size, expected_statistics[:, 1:]]))

    gradients = native.layer_norm_backward(dy, x, gain, statistics)
    expected = reference.layer_norm_backward(*doubled(dy, x, gain, statistics))
    # Each is a sum of terms, which may cancel, of at most these sizes.
    row_terms = statistics[:, 1:] * np.abs(dy * gain).max(axis=1, keepdims=True)
    column_terms = np.abs(dy).sum(axis=0)
    for ours, exact, terms in zip(gradients, expected, (row_terms, column_terms, column_terms), strict=True):
        assert_within(ours, exact, 16 * EPSILON * terms)


def test_layer_norm_survives_a_large_mean_and_confines_nan(native):
    x = normal(np.random.default_rng(0), 1, 50) + np.array([[0], [1000], [np.nan]], np.float32)
    y = native.layer_norm(x, np.ones(50, np.float32), np.zeros(50, np.float32), 1e-12)[0]
    assert_allclose(y[1], y[0], atol=4 * 1000 * EPSILON)
    assert np.isnan(y[2]).all()


def test_the_reference_layer_norm_backward_equals_central_differences():
    rng = np.random.default_rng(0)
    (x, dy), (gain, bias) = rng.standard_normal((2, 3, 5)), rng.standard_normal((2, 5))
    gradients = reference.layer_norm_backward(dy, x, gain, reference.layer_norm(x, gain, bias, 0.1)[1])
    for array, gradient in zip((x, gain, bias), gradients, strict=True):
        numeric = central_differences(lambda: (reference.layer_norm(x, gain, bias, 0.1)[0] * dy).sum(), array)
        assert_allclose(gradient, numeric, atol=1e-7)


@given(shape=shapes, count=st.integers(1, 40), layout=layouts, rng=generators)
@example(**ACROSS_TASKS, count=37)
@pytest.mark.parametrize("each", [(), (1,), (9,)])
def test_gathering_and_scattering_equal_the_reference_exactly(native, each, shape, count, layout, rng):
    rows, table = layout(normal(rng, *shape)), layout(normal(rng, count, shape[1]))
    ids = layout(rng.integers(count, size=(len(rows), *each), dtype=np.int32))
    for base in (None, rows):
        assert_within(native.gather_rows(table, ids, base), reference.gather_rows(table, ids, base), 0)
    assert_within(native.scatter_rows(rows, ids, count), reference.scatter_rows(rows, ids, count), 0)


@given(shape=shapes, count=st.integers(1, 40), layout=layouts, rng=generators)
@example(**ACROSS_TASKS, count=37)
def test_the_maxima_of_runs_and_their_gradients_equal_the_reference(native, shape, count, layout, rng):
    values, chances = np.array([-np.inf, -2, -1, 3, np.nan], np.float32), [0.1, 0.4, 0.4, 0.09, 0.01]
    rows, dy = layout(rng.choice(values, shape, p=chances)), layout(normal(rng, count, shape[1]))
    offsets = np.array([0, *sorted(rng.integers(len(rows) + 1, size=count - 1)), len(rows)], np.int32)
    maxima = native.segment_max(rows, offsets)
    assert_array_equal(maxima, reference.segment_max(rows, offsets))
    arguments = dy, rows, offsets, maxima
    assert_array_equal(native.segment_max_backward(*arguments), reference.segment_max_backward(*arguments))


def test_an_empty_table_takes_no_ids(native):
    nothing, ids = np.empty((0, 3), np.float32), np.empty(0, np.int32)
    assert native.gather_rows(nothing, ids).shape == native.scatter_rows(nothing, ids, 0).shape == (0, 3)


@given(shape=shapes, scale=st.sampled_from([0, 1e-3, 1, 30, 1e15]), layout=layouts, rng=generators)
@example(**ACROSS_TASKS, scale=1)
def test_softmax_and_norms_equal_the_reference(native, shape, scale, layout, rng):
    x = layout(scale * normal(rng, *shape))
    probabilities, log_totals = native.softmax(x)
    expected, expected_logs = reference.softmax(*doubled(x))
    # The distance from the peak is rounded, and beyond 80 the weight is zero.
    assert_within(probabilities, expected, 80 * EPSILON * expected + np.exp(-80))
    assert_within(log_totals, expected_logs, 8 * EPSILON * (1 + np.abs(expected_logs)))
    norms = reference.squared_norms(*doubled(x))
    assert_within(native.squared_norms(x), norms, 8 * EPSILON * norms)


@pytest.mark.parametrize("place", [0, 5, 20])
def test_softmax_gives_minus_infinity_no_weight_and_keeps_nan(native, place):
    x = np.zeros((3, 21), np.float32)
    x[:, place] = -np.inf, np.nan, 3e38
    probabilities, log_totals = native.softmax(x)
    assert probabilities[0, place] == 0
    assert log_totals[0] == pytest.approx(np.log(20))
    assert np.isnan(probabilities[1]).all() and np.isnan(log_totals[1])
    assert_array_equal(probabilities[2], np.arange(21) == place)


def test_results_depend_on_no_batch_or_thread_count(native):
    rng = np.random.default_rng(0)
    x, gain, ids = normal(rng, 301, 131), normal(rng, 131), rng.integers(37, size=301, dtype=np.int32)

    def by_row(rows):
        y, statistics = native.layer_norm(rows, gain, gain, 1e-5)
        dx, *sums = native.layer_norm_backward(y, rows, gain, statistics)
        return [y, dx, *native.softmax(rows), native.squared_norms(rows)], sums

    def everything(count):
        with threads(count):
            rows, sums = by_row(x)
            return [*rows, *sums, native.scatter_rows(x, ids, 37)]

    for one, several in zip(everything(1), everything(3), strict=True):
        assert_array_equal(one, several)
    for alone, together in zip(by_row(x[-1:])[0], by_row(x)[0], strict=True):
        assert_array_equal(alone, together[-1:])
