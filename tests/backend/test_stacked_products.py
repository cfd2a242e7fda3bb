import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import reference
from tests.numerics import EPSILON, assert_within, doubled, generators, normal, threads

stack_layouts = st.sampled_from(
    [np.asarray, np.asfortranarray, lambda x: x.mT.copy().mT, lambda x: x[::-1].copy()[::-1]]
)


@given(st.tuples(st.integers(0, 4), *[st.integers(0, 55)] * 3), stack_layouts, stack_layouts, generators)
def test_stacks_equal_the_reference_and_single_products(native, shape, left, right, rng):
    count, rows, depth, columns = shape
    a, b = normal(rng, count, rows, depth), normal(rng, count, columns, depth)
    products = native.stacked_products(left(a), right(b))
    assert_within(products, reference.stacked_products(*doubled(a, b)), 16 * EPSILON * depth)
    for product, x, y in zip(products, a, b, strict=True):
        assert_array_equal(product, native.linear(x, native.pack(y, "float32"))[0])


def test_few_large_products_are_the_same_on_any_thread_count(native):
    a, b = normal(np.random.default_rng(0), 2, 2, 90, 70)
    with threads(1):
        alone = native.stacked_products(a, b)
    with threads(3):
        assert_array_equal(native.stacked_products(a, b), alone)


@pytest.mark.parametrize("shape", [(2, 3), (1, 3, 4), (2, 3, 5)])
def test_stacks_that_do_not_match_raise(native, shape):
    with pytest.raises(ValueError, match="shape"):
        native.stacked_products(np.ones((2, 3, 4), np.float32), np.ones(shape, np.float32))
