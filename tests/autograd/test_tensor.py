import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnn.autograd.tape import Tape
from fastnn.autograd.tensor import Tensor, in_float64
from tests.numerics import assert_gradients, normal

UNARY = {
    "negate": lambda x: -x,
    "power": lambda x: x**3,
    "zeroth power of zero": lambda x: (x * 0) ** 0,
    "numbers on the left": lambda x: 1 + 2 * (3 - x) + 4 / (x * x + 1),
    "array on the left": lambda x: np.ones((5, 3)) @ (np.arange(4) - x),
    "slice": lambda x: x[1, ::2, None],
    "repeated index": lambda x: x[[0, 0, 1], [2, 2, 0]],
    "mask": lambda x: x[np.array([True, False])],
    "reshape": lambda x: x.reshape(-1, 6),
    "reshape by a tuple": lambda x: x.reshape((4, 6)),
    "transpose": lambda x: x.T,
    "swapaxes": lambda x: x.swapaxes(0, -1),
    "sum": lambda x: x.sum(),
    "sum of an axis": lambda x: x.sum(-2),
    "mean": lambda x: x.mean(),
    "mean of axes": lambda x: x.mean((0, 2), keepdims=True),
}
BROADCAST = [((), ()), ((3,), ()), ((2, 3), (3,)), ((2, 1), (1, 3)), ((1,), (2, 1, 3)), ((0, 3), (3,))]
PRODUCTS = [
    ((3,), (3,)),
    ((2, 3), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3, 4)),
    ((2, 2, 3), (3, 4)),
    ((3,), (2, 3, 4)),
    ((2, 1, 2, 3), (3, 3, 1)),
    ((0, 3), (3, 2)),
]


def assert_like_numpy(function, *shapes):
    arrays = [normal(np.random.default_rng(seed), *shape) for seed, shape in enumerate(shapes)]
    result, expected = function(*map(Tensor, arrays)), function(*arrays)
    assert result.shape == np.shape(expected)
    assert_allclose(result, expected, rtol=1e-5, atol=1e-5)
    assert_gradients(function, *shapes)


@pytest.mark.parametrize("name", UNARY)
def test_operations_on_one_tensor(name):
    assert_like_numpy(UNARY[name], (2, 3, 4))


@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("shapes", BROADCAST)
def test_arithmetic_broadcasts(function, shapes):
    assert_like_numpy(function, *shapes)


@pytest.mark.parametrize("shapes", PRODUCTS)
def test_matrix_products(shapes):
    assert_like_numpy(operator.matmul, *shapes)


@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((), (2, 3)), ((2, 3), ())])
def test_a_product_of_unfit_shapes_names_them(shapes):
    with pytest.raises(ValueError, match=r"shapes.*\(2, 3\)"):
        Tensor(np.ones(shapes[0])) @ np.ones(shapes[1])


def test_numpy_reads_a_tensor_unless_that_would_drop_its_gradient():
    x = Tensor([2])
    with Tape([x]):
        y = x * 3
        for read in (np.asarray, float, Tensor):
            with pytest.raises(TypeError, match="being differentiated"):
                read(y)
        assert np.asarray(Tensor([1]) + 1) == 2
    assert float(y) == 6
    assert not np.shares_memory(np.array(y), y.data)


def test_tensors_are_float32_outside_in_float64():
    with in_float64():
        assert (Tensor([1]) / 3).data == 1 / 3
    assert Tensor(np.ones(2, np.float64)).data.dtype == np.float32
