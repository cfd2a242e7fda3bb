import numpy as np
import pytest

from fastnn import nn
from tests.numerics import assert_gradients


def test_cross_entropy_is_a_mean_over_any_leading_axes():
    logits = np.log([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]) + 7
    expected = -np.log([0.25, 0.8]).mean()
    assert float(nn.cross_entropy(logits, [1, 2])) == pytest.approx(expected, rel=1e-5)
    assert float(nn.cross_entropy(logits[None], [[1, 2]])) == pytest.approx(expected, rel=1e-5)
    assert float(nn.cross_entropy([1e4, 0], 1)) == 1e4


def test_max_margin_counts_only_what_falls_inside_the_margin():
    assert float(nn.max_margin([3, 0.5], [1, 1])) == 0.75
    assert float(nn.max_margin([3, 0.5], [1, 1], margin=3)) == 2.25
    assert float(nn.max_margin([[3], [0.5]], [[1, 3], [1, -9]])) == 0.625


def test_a_column_pairs_with_a_vector_element_by_element():
    assert float(nn.mean_squared_error([[1], [5]], [1, 3])) == 2
    assert float(nn.mean_squared_error([1, 5], 1)) == 8
    assert float(nn.max_margin([3, 0.5], [[1], [1]])) == float(nn.max_margin([[3], [0.5]], [1, 1])) == 0.75


def test_gradients():
    assert_gradients(lambda logits: nn.cross_entropy(logits, [[0, 3, 1], [2, 2, 0]]), (2, 3, 4))
    assert_gradients(nn.max_margin, (5, 1), (5, 3))
    assert_gradients(nn.mean_squared_error, (5, 1), (5,))


@pytest.mark.parametrize(
    ("loss", "first", "second", "message"),
    [
        (nn.cross_entropy, np.ones((2, 3)), [0, -1], "labels must be from 0 to 2"),
        (nn.cross_entropy, np.ones((2, 3)), [0.0, 1.0], "labels must be integers"),
        (nn.cross_entropy, np.ones((2, 2)), np.eye(2), "one label a row"),
        (nn.cross_entropy, np.ones((0, 3)), [], "at least one example"),
        (nn.mean_squared_error, np.ones((2, 2)), np.ones(2), "cannot pair"),
        (nn.max_margin, np.ones(3), np.ones(2), "cannot pair"),
    ],
)
def test_mistakes_are_named(loss, first, second, message):
    with pytest.raises((ValueError, TypeError), match=message):
        loss(first, second)
