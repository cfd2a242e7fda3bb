from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.encoders.words import cosine_index
from fastnn.inference import search as ranking
from tests.numerics import generators, normal

counts = st.none() | st.integers(1, 15)


@given(st.sampled_from([0.0, 1e-4, 1.0]), st.integers(1, 3), st.integers(300, 500), generators)
def test_screening_in_int16_loses_no_row(spread, count, rows, rng):
    """With a small spread, all rows lie within the rounding error of one another."""
    matrix, terms = normal(rng, 1, 20) + spread * normal(rng, 500, 20), normal(rng, 2, 20)
    matrix[rng.integers(500, size=3)] = np.array([[0], [np.nan], [1e6]])

    def results(index):
        def score(cosines, slack):
            return cosines[0] - cosines[1] + 2 * slack

        return [*index.nearest(terms[:1], count, rows), index.best(terms, count, rows, score)]

    exact, screened = results(cosine_index.CosineIndex(matrix)), cosine_index.CosineIndex(matrix)
    with patch.object(cosine_index, "_CACHED_FLOATS", 0):
        results(screened)
        assert_array_equal(results(screened), exact)
    assert screened._rounded
    assert_array_equal(exact[:1], ranking.nearest(terms[:1], matrix[:rows], count))
