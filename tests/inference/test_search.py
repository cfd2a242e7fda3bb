import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.inference import search as ranking
from tests.numerics import generators, normal

counts = st.none() | st.integers(1, 15)
SCORES = {
    "dot": lambda query, vectors: vectors @ query,
    "cosine": lambda query, v: v @ query / np.linalg.norm(v, axis=1) / np.linalg.norm(query),
    "euclidean": lambda query, vectors: -np.linalg.norm(vectors - query, axis=1),
    "manhattan": lambda query, vectors: -np.abs(vectors - query).sum(axis=1),
}


@given(st.lists(st.sampled_from([-math.inf, -1.0, 0.0, 2.0, math.inf, math.nan]), max_size=12), counts)
def test_best_first_keeps_ties_in_order_and_nan_last(scores, count):
    expected = sorted(range(len(scores)), key=lambda i: (1, 0) if math.isnan(scores[i]) else (0, -scores[i]))
    assert ranking.best_first(np.array(scores), count).tolist() == expected[:count]


@given(st.sampled_from(ranking.METRICS), st.integers(0, 40), counts, generators)
def test_nearest_equals_a_full_sort_however_the_vectors_are_cut(metric, size, count, rng):
    queries, vectors = normal(rng, 3, 5), normal(rng, 12, 5)[rng.integers(12, size=size)]
    whole = ranking.nearest(queries, vectors, count, metric)
    with patch.object(ranking, "_FLOATS_IN_PLACE", 35):
        assert_array_equal(ranking.nearest(queries, vectors, count, metric), whole)
    for query, (indices, scores) in zip(queries, whole, strict=True):
        exact = SCORES[metric](query.astype(np.float64), vectors)
        assert_array_equal(indices, np.argsort(-exact.round(9), kind="stable")[:count])
        assert_allclose(scores, exact[indices], atol=1e-5)


@pytest.mark.parametrize("metric", ranking.METRICS)
@pytest.mark.parametrize("sizes", [(3, 70), (70, 3), (0, 2), (2, 0)])
def test_similarities_follow_their_definition_whichever_side_is_longer(metric, sizes):
    first, second = (np.random.default_rng(size).standard_normal((size, 9)) for size in sizes)
    expected = np.reshape([SCORES[metric](row, second) for row in first], sizes)
    found = ranking.similarities(first, second, metric)
    assert (found.dtype, found.shape) == (np.float32, sizes)
    assert_allclose(found, expected, atol=1e-5)
    assert_array_equal(ranking.similarities(first[:2], second, metric), found[:2])


def test_a_half_precision_memory_map_with_zero_and_nan_rows(tmp_path):
    np.save(tmp_path / "v.npy", np.array([[np.nan, 0], [0, 0], [-3, 0], [5, 0]], np.float16))
    vectors = np.load(tmp_path / "v.npy", mmap_mode="r")
    [(indices, scores)] = ranking.nearest(np.array([[2, 0]], np.float32), vectors, None)
    assert indices.tolist() == [3, 1, 2, 0]
    assert_array_equal(scores, [1, 0, -1, np.nan])


def test_a_vector_far_from_the_origin_is_at_distance_zero_from_itself():
    vectors = 1000 + normal(np.random.default_rng(0), 5, 8)
    assert_array_equal(ranking.nearest(vectors[3:4], vectors, 1, "euclidean"), [([3], [0])])


@pytest.mark.parametrize(
    ("shape", "count", "metric", "message"),
    [
        ((4, 3), 1, "dot", "same model"),
        ((2,), 1, "dot", "shape"),
        ((4, 2), 0, "dot", "top_k"),
        ((4, 2), 1, "l1", "l1"),
    ],
)
def test_mistakes_are_named(shape, count, metric, message):
    with pytest.raises(ValueError, match=message):
        ranking.nearest(np.ones((1, 2), np.float32), np.ones(shape), count, metric)


@pytest.mark.parametrize("metric", ranking.METRICS)
def test_no_queries_give_no_results(metric):
    assert ranking.nearest(np.empty((0, 5), np.float32), np.ones((3, 5), np.float32), 2, metric) == []
