import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import check_gradients, nn, optim, value_and_grad
from fastnn.backend import current_backend
from tests.numerics import normal

TRUE, CORRUPT = normal(np.random.default_rng(0), 2, 6, 20)


def window_network():
    return nn.Sequential(nn.Linear(20, 8, rng=0), nn.Tanh(), nn.Linear(8, 1, bias=False, rng=1))


def margin_loss(net, true, corrupt):
    return nn.max_margin(net(true), net(corrupt))


class Softplus(nn.Module):
    """A user's own layer and operation, whose backward pass is off by `factor`."""

    def __init__(self, factor=1.0):
        self.sharpness, self.factor = nn.Parameter(np.linspace(0.5, 2, 20)), factor

    def __call__(self, x):
        z = x * self.sharpness
        return nn.record(
            np.logaddexp(0, z.data), (z,), lambda dy: (self.factor * dy / (1 + np.exp(-z.data)),)
        )


@pytest.mark.parametrize("precision", ["float32", "int16", "auto"])
def test_descent_separates_the_windows(precision):
    net, run = window_network(), value_and_grad(margin_loss, precision)
    first, gradients = run(net, TRUE, corrupt=CORRUPT)
    assert first == pytest.approx(float(margin_loss(net, TRUE, CORRUPT)), abs=1e-3)
    assert list(gradients) == list(net.parameters())
    optimizer = optim.SGD(net, learning_rate=0.1)
    for _ in range(100):
        value, gradients = run(net, TRUE, CORRUPT)
        optimizer.step(gradients)
    assert value == 0 < first


def test_each_gradient_is_an_array_of_its_own_and_an_unused_one_is_zero():
    net = nn.Module()
    net.a, net.b, net.unused = (nn.Parameter([1, 2]) for _ in range(3))
    gradients = value_and_grad(lambda net: (net.a + net.b).sum())(net)[1]
    gradients["a"] *= 2
    assert_array_equal(list(gradients.values()), [[2, 2], [1, 1], [0, 0]])


@pytest.mark.parametrize(("factor", "expected"), [(1, 0), (1.001, 1e-3), (0, 1), (-1, 2), (np.nan, np.nan)])
def test_the_check_measures_how_wrong_a_backward_pass_is(factor, expected):
    error = check_gradients(lambda layer: layer(TRUE).mean(), Softplus(factor))
    assert_allclose(error, expected, rtol=1e-2, atol=1e-8)


def test_the_check_widens_tensors_ignores_int16_and_replays_dropout():
    net, rng = nn.Sequential(window_network(), nn.Dropout(0.3)), np.random.default_rng(0)
    net.set_precision("int16")
    assert check_gradients(lambda net, x, rng: net(x, rng=rng).sum(), net, nn.Tensor(TRUE), rng=rng) < 1e-7
    assert rng.random() == np.random.default_rng(0).random()


def test_the_check_sees_parameters_that_a_closure_reads():
    net, broken = window_network(), Softplus(factor=0)
    net.extra = broken
    assert check_gradients(lambda net: net(TRUE).mean() + broken(TRUE).sum(), net) > 0.1


@pytest.mark.parametrize("calls", [1, 30, None])
def test_the_check_leaves_the_model_untouched_even_when_interrupted(calls):
    net, kernels, seen = window_network(), current_backend(), []
    net[0].bias.assign(np.linspace(0, 1, 8))
    before = {name: np.array(parameter) for name, parameter in net.parameters().items()}
    output = net(TRUE)

    def loss(net):
        seen.append(None)
        if len(seen) == calls:
            raise KeyboardInterrupt
        return margin_loss(net, TRUE, CORRUPT)

    if calls is None:
        assert check_gradients(loss, net) < 1e-7
    else:
        with pytest.raises(KeyboardInterrupt):
            check_gradients(loss, net)
    assert current_backend() is kernels
    assert_array_equal(net(TRUE), output, strict=True)
    for name, parameter in net.parameters().items():
        assert_array_equal(parameter.data, before[name], strict=True)


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda net: net(TRUE), ValueError, "one number"),
        (lambda net: net(TRUE).data.sum(), TypeError, "must return a tensor"),
        (lambda net: np.asarray(net(TRUE)).sum(), TypeError, "drop its gradient"),
        (lambda net: window_network()(TRUE).sum(), ValueError, "depends on no parameter"),
    ],
)
def test_a_loss_without_a_gradient_is_refused(loss, error, message):
    with pytest.raises(error, match=message):
        value_and_grad(loss)(window_network())


def test_other_mistakes_are_named():
    with pytest.raises(TypeError, match="Module"):
        check_gradients(margin_loss, TRUE, CORRUPT, window_network())
    with pytest.raises(ValueError, match="int8"):
        value_and_grad(margin_loss, "int8")


def test_habits_from_other_libraries_are_named():
    net = window_network()
    with pytest.raises(TypeError, match="list of inputs"):
        nn.record(net[0].bias.data, net[0].bias, lambda dy: dy)
    with pytest.raises(TypeError, match="Module itself"):
        optim.SGD(net.parameters())


def test_a_gradient_is_never_the_array_that_a_users_backward_keeps():
    layer, kept = nn.Linear(1, 3), np.ones(3, np.float32)
    gradients = value_and_grad(lambda net: nn.record(0, [net.bias], lambda dy: [kept]))(layer)[1]
    kept *= 5
    assert_array_equal(gradients["bias"], [1, 1, 1])
