import copy

import numpy as np
import pytest

from fastnn import diagnose, nn, value_and_grad
from tests.numerics import normal

X = normal(np.random.default_rng(0), 40, 8)


def total(net, x=X):
    return net(x).sum()


def biased(*biases):
    layer = nn.Linear(8, len(biases), rng=0, deviation=0.01)
    layer.bias.assign(biases)
    return layer


def test_delta_is_the_gradient_before_the_activation():
    net = nn.Sequential(nn.Linear(8, 5, rng=0), nn.Tanh(), nn.Linear(5, 1, rng=1))
    delta = (1 - np.tanh(net[0](X).data) ** 2) * net[2].weight.data
    first, last = diagnose(total, net)
    norm = np.linalg.norm(np.append(delta.T @ X, delta.sum(axis=0)))
    assert (first["layer"], last["layer"]) == ("0", "2")
    assert (first["delta"], last["delta"]) == pytest.approx((np.sqrt((delta**2).mean()), 1), rel=1e-5)
    assert first["gradient_norm"] == pytest.approx(norm, rel=1e-5)


def test_deltas_vanish_under_sigmoid():
    net = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8, rng=seed), nn.Sigmoid()) for seed in range(8)))
    deltas = [layer["delta"] for layer in diagnose(total, net)]
    assert deltas == sorted(deltas)
    assert deltas[0] < deltas[-1] / 1000


@pytest.mark.parametrize(
    ("kind", "dead", "saturated"),
    [(nn.ReLU, 0.25, 0), (nn.LeakyReLU, 0, 0), (nn.Sigmoid, 0, 0.5), (nn.Tanh, 0, 0.75)],
)
def test_dead_and_saturated_units_are_counted(kind, dead, saturated):
    first, last = diagnose(total, nn.Sequential(biased(-9, 0, 3, 9), kind(), nn.Linear(4, 1)))
    assert (first["dead"], first["saturated"]) == (dead, saturated)
    assert (last["dead"], last["saturated"]) == (0, 0)


def test_a_unit_that_fires_in_any_call_is_alive():
    net = nn.Sequential(biased(0, 0, 0, -9), nn.ReLU())
    assert diagnose(lambda net, x: total(net, x) + total(net, -x), net, X[0])[0]["dead"] == 0.25


def test_fused_layers_and_a_users_own_are_seen_and_left_as_they_were():
    class Scale(nn.Module):
        def __init__(self):
            self.factors = [nn.Parameter(2.0)]

        def __call__(self, x, rng=None):
            assert rng is not None
            return x * self.factors[0]

    def loss(net):
        return (net(X.reshape(4, 10, 8), rng=0) * X.reshape(4, 10, 8)).sum()

    net = nn.Sequential(nn.TransformerLayer(8, 2, 4, activation="relu", dropout=0.2, rng=0), Scale())
    net[0].up.bias.assign([-99, 0, 0, 0])
    report = {layer["layer"]: layer for layer in diagnose(loss, net)}
    gradients = value_and_grad(loss)(net)[1]
    assert report["0.up"]["dead"] == 0.25
    assert report["1"]["delta"] == pytest.approx(np.sqrt((X**2).mean()))
    for name, layer in report.items():
        own = np.concatenate([g.ravel() for key, g in gradients.items() if key.startswith(f"{name}.")])
        assert layer["gradient_norm"] == pytest.approx(np.linalg.norm(own), rel=1e-5)
    assert (type(net[1]), type(net[0].up)) == (Scale, nn.Linear)


def test_a_lone_layer_is_named_by_its_class_and_restored_after_an_error():
    layer = nn.Linear(8, 1)
    assert diagnose(total, layer)[0]["layer"] == "Linear"
    with pytest.raises(ValueError, match="shape"):
        diagnose(total, layer, X.T)
    assert type(layer) is nn.Linear


def test_a_loss_may_copy_the_model():
    net = nn.Sequential(nn.Linear(8, 5, rng=0), nn.Tanh())
    assert diagnose(lambda net: total(net) - total(copy.deepcopy(net)), net) == diagnose(total, net)
