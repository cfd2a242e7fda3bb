import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import check_gradients, nn, use_backend, value_and_grad
from tests.numerics import normal

X = normal(np.random.default_rng(0), 2, 3, 4)
LAYERS = {
    "Dropout": nn.Dropout,
    "GELU": nn.GELU,
    "LSTM": lambda: nn.LSTM(4, 3, 2, rng=0),
    "LayerNorm": lambda: nn.LayerNorm(4),
    "LeakyReLU": lambda: nn.LeakyReLU(0.2),
    "Linear": lambda: nn.Linear(4, 2, bias=False, rng=0),
    "Maxout": lambda: nn.Maxout(4, 2, pieces=3, rng=0),
    "MultiHeadAttention": lambda: nn.MultiHeadAttention(4, 2, dropout=0.2, rng=0),
    "ReLU": nn.ReLU,
    "ScalarMix": lambda: nn.ScalarMix(2),
    "Sequential": lambda: nn.Sequential(nn.Tanh(), lambda x: x * x, nn.Dropout()),
    "Sigmoid": nn.Sigmoid,
    "Tanh": nn.Tanh,
    "TransformerLayer": lambda: nn.TransformerLayer(4, 2, 5, dropout=0.2, attention_dropout=0.2, rng=0),
}


def test_every_public_layer_is_covered():
    classes = {name for name in nn.__all__ if isinstance(getattr(nn, name), type)}
    assert classes == {*LAYERS, "Embedding", "Module", "Parameter", "Tensor"}


@pytest.mark.parametrize("name", LAYERS)
def test_gradients_pass_the_check_and_agree_between_backends(name):
    net = nn.Sequential(nn.Embedding(5, 4, rng=1), LAYERS[name]())
    ids = [[0, 1, 4], [2, 1, 3]]
    target = normal(np.random.default_rng(2), *net(ids).shape)

    def loss(net):
        return nn.mean_squared_error(net(ids, rng=3), target)

    assert check_gradients(loss, net) < 1e-7
    value, gradients = value_and_grad(loss)(net)
    with use_backend("reference"):
        expected_value, expected = value_and_grad(loss)(net)
    assert value == pytest.approx(expected_value, rel=1e-5)
    for key, gradient in expected.items():
        assert_allclose(gradients[key], gradient, atol=1e-5)


@pytest.mark.parametrize("name", sorted(LAYERS.keys() - {"Sequential"}))
def test_a_copied_or_pickled_layer_gives_the_same_output(name):
    layer = LAYERS[name]()
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_array_equal(twin(X), layer(X))


@pytest.mark.parametrize("name", sorted(LAYERS.keys() - {"ScalarMix"}))
def test_an_example_does_not_depend_on_its_batch(name):
    layer = LAYERS[name]()
    assert_array_equal(layer(X[1:]), layer(X)[1:])
    assert layer(X[:0]).shape == (0, *layer(X).shape[1:])


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.Sigmoid(), [0.119203, 0.5, 0.731059]),
        (nn.Tanh(), [-0.964028, 0, 0.761594]),
        (nn.ReLU(), [0, 0, 1]),
        (nn.LeakyReLU(), [-0.02, 0, 1]),
        (nn.GELU(), [-0.0455, 0, 0.841345]),
    ],
)
def test_activations_on_vectors_numbers_and_nan(layer, expected):
    assert_allclose(layer([-2, 0, 1, np.nan]), [*expected, np.nan], atol=1e-6)
    assert float(layer(1)) == pytest.approx(expected[2], abs=1e-6)


def test_maxout_is_the_largest_of_its_linear_maps():
    layer = nn.Maxout(1, 2)
    layer.linear.weight.assign([[1], [2], [-1], [0]])
    assert_array_equal(layer([[-3], [4]]), [[3, 0], [4, 8]])
    assert check_gradients(lambda layer: layer([0]).sum(), layer) < 1e-7  # every piece ties


def test_dropout_applies_only_with_rng_and_differs_between_layers():
    net, ones = nn.Sequential(nn.Dropout(0.5), nn.Sequential(nn.Dropout(0.5))), np.ones((4, 50, 50))
    assert_array_equal(net(ones), ones)
    dropped = np.asarray(net(ones, rng=0))
    assert set(dropped.ravel()) == {0, 4}
    assert (dropped > 0).mean() == pytest.approx(0.25, abs=0.02)
    assert_array_equal(net(ones, rng=np.random.default_rng(0)), dropped)
    assert not np.array_equal(net(ones, rng=1), dropped)


def test_sequential_names_its_layers_by_position():
    net = nn.Sequential(nn.Linear(20, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))
    shapes = {name: parameter.shape for name, parameter in net.parameters().items()}
    assert shapes == {"0.weight": (8, 20), "0.bias": (8,), "2.weight": (1, 8)}
    assert (len(net), net[-1].weight) == (3, net.parameters()["2.weight"])


def test_a_seed_fixes_the_starting_values():
    assert_array_equal(nn.Linear(3, 3, rng=5).weight, nn.Linear(3, 3, rng=np.random.default_rng(5)).weight)
    assert not np.array_equal(nn.Linear(3, 3).weight, nn.Linear(3, 3).weight)


def test_parameters_are_found_in_lists_and_dicts_and_a_shared_one_once():
    class Own(nn.Module):
        def __init__(self):
            self.scale = nn.Parameter(1.0)
            self.blocks = [nn.LayerNorm(2), {"head": nn.Linear(2, 1, bias=False)}]
            self.tied, self.parent = self.blocks[0].weight, self

    assert list(Own().parameters()) == ["scale", "blocks.0.weight", "blocks.0.bias", "blocks.1.head.weight"]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.Linear(3, 2)(X), ValueError, r"\(any, 3\)"),
        (lambda: nn.Linear(0, 2), ValueError, "at least 1"),
        (lambda: nn.Maxout(2, -2, pieces=-1), ValueError, "pieces"),
        (lambda: nn.Dropout(1), ValueError, "below 1"),
        (lambda: nn.Embedding(3, 2)([-1]), ValueError, "0 to 2"),
        (lambda: nn.Embedding(3, 2)([2**32]), ValueError, "0 to 2"),
        (lambda: nn.Embedding(3, 2)([1.0]), TypeError, "integers"),
        (lambda: nn.Sequential([nn.Tanh()]), TypeError, "one by one"),
        (lambda: nn.Sequential(nn.Tanh), TypeError, r"nn.Tanh\(\)"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
