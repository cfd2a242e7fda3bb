import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import reference
from fastnn.backend.kernels import METRICS
from tests.numerics import EPSILON, assert_within, doubled, generators, layouts, normal, threads

metrics = pytest.mark.parametrize("metric", METRICS)


@metrics
@given(
    shape=st.tuples(st.integers(0, 11), st.integers(1, 120), st.integers(0, 40)),
    layout=layouts,
    rng=generators,
)
def test_the_best_scores_equal_the_reference(native, metric, shape, layout, rng):
    asked, rows, width = shape
    queries, vectors, count = normal(rng, asked, width), normal(rng, rows, width), int(rng.integers(rows)) + 1
    indices, scores = native.nearest(layout(queries), layout(vectors), count, metric)
    order, exact = reference.nearest(*doubled(queries, vectors), rows, metric)
    # Near ties may swap, so each index is checked by its own exact score.
    by_index = np.take_along_axis(exact, order.argsort(), axis=1)
    for expected in (exact[:, :count], np.take_along_axis(by_index, indices, axis=1)):
        assert_within(scores, expected, 16 * EPSILON * max(width, 1))
    assert all(len(set(row)) == count for row in indices)
    every = native.similarities(layout(queries), layout(vectors), metric)
    assert_within(every, by_index, 16 * EPSILON * max(width, 1))


@given(
    st.lists(st.sampled_from([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan]), min_size=1, max_size=99), st.data()
)
def test_ties_keep_their_order_and_nan_comes_last(native, values, data):
    count = data.draw(st.integers(1, len(values)))
    arguments = np.ones((1, 1), np.float32), np.array(values, np.float32)[:, None], count, "dot"
    assert_array_equal(native.nearest(*arguments), reference.nearest(*arguments))


@metrics
def test_results_depend_on_no_batch_or_thread_count(native, metric):
    rng = np.random.default_rng(0)
    queries, vectors = normal(rng, 19, 70), normal(rng, 50, 70)[rng.integers(50, size=4000)]
    with threads(3):
        indices, scores = native.nearest(queries, vectors, 100, metric)
    with threads(1):
        assert_array_equal(native.nearest(queries[7:8], vectors, 100, metric), (indices[7:8], scores[7:8]))
        alone = native.similarities(queries[7:8], vectors, metric)
    with threads(3):
        assert_array_equal(native.similarities(queries, vectors, metric)[7:8], alone)


@pytest.mark.parametrize(
    ("width", "count", "metric"), [(3, 1, "dot"), (2, 0, "dot"), (2, 5, "dot"), (2, -1, "dot"), (2, 1, "l1")]
)
def test_wrong_arguments_raise(native, width, count, metric):
    with pytest.raises(ValueError, match=r"shape|count|metric"):
        native.nearest(np.ones((1, 2), np.float32), np.ones((4, width), np.float32), count, metric)
