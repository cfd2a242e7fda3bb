import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import reference
from fastnn.backend.kernels import ACTIVATIONS
from tests.numerics import (
    EPSILON,
    assert_within,
    central_differences,
    doubled,
    generators,
    layouts,
    normal,
    random_dropout,
    threads,
)

activations = pytest.mark.parametrize("activation", ACTIVATIONS)
# The vector erf, tanh and exp are off by up to 4 ulp of 1. A gate's error is multiplied by its input, or
# in a slope by the gate's steepness too, up to where the gate is flat.
ERROR = 32 * EPSILON


@given(
    shape=st.tuples(st.integers(0, 70), st.integers(0, 70)),
    activation=st.sampled_from(ACTIVATIONS),
    scale=st.sampled_from([1e-3, 1.0, 30.0]),
    rate=st.sampled_from([0, 0.1, 0.5]),
    layout=layouts,
    rng=generators,
)
def test_both_directions_equal_the_reference(native, shape, activation, scale, rate, layout, rng):
    x, residual, dy = (layout(factor * normal(rng, *shape)) for factor in (scale, 1, 1))
    dropout = random_dropout(rng, len(x), rate)
    expected = reference.epilogue(*doubled(x, activation, dropout, residual))
    assert_within(native.epilogue(x, activation, dropout, residual), expected, ERROR * (1 + np.abs(expected)))

    dz, dbias = native.epilogue_backward(dy, x, activation, dropout)
    expected_dz, expected_dbias = reference.epilogue_backward(*doubled(dy, x, activation, dropout))
    assert_within(dz, expected_dz, 2 * ERROR * np.abs(dy))
    assert_within(dbias, expected_dbias, 2 * ERROR * np.abs(dy).sum(axis=0))


@activations
def test_every_magnitude_comes_out_right(native, activation):
    sizes = np.concatenate([[0], np.geomspace(1e-44, 3e38, 300), np.linspace(0, 12, 500)])
    x = np.array([sizes, -sizes], np.float32)
    expected = reference.epilogue(*doubled(x), activation)
    assert_within(native.epilogue(x, activation), expected, ERROR * (1 + np.abs(expected)))
    slopes = reference.epilogue_backward(*doubled(np.ones_like(x), x), activation, None)[0]
    assert_within(native.epilogue_backward(np.ones_like(x), x, activation, None)[0], slopes, ERROR)


@activations
def test_nan_is_kept(native, activation):
    x = np.full((2, 19), np.nan, np.float32)
    for kernels in (native, reference):
        assert np.isnan(kernels.epilogue(x, activation)).all()
        assert np.isnan(kernels.epilogue_backward(x, np.ones_like(x), activation, None)[0]).all()


@activations
def test_the_reference_backward_equals_central_differences(activation):
    rng = np.random.default_rng(0)
    (x, dy), bias, dropout = 2 * rng.standard_normal((2, 3, 5)), np.zeros(5), random_dropout(rng, 3)

    def loss():
        return (reference.epilogue(x + bias, activation, dropout) * dy).sum()

    for array, gradient in zip(
        (x, bias), reference.epilogue_backward(dy, x, activation, dropout), strict=True
    ):
        assert_allclose(gradient, central_differences(loss, array), atol=1e-7)


@pytest.mark.peer
def test_the_reference_activations_equal_pytorch():
    torch = pytest.importorskip("torch")
    x = torch.linspace(-9, 9, 101, dtype=torch.float64)[None]
    theirs = {
        "identity": x,
        "relu": x.relu(),
        "gelu": torch.nn.functional.gelu(x),
        "gelu_tanh": torch.nn.functional.gelu(x, approximate="tanh"),
        "quick_gelu": x * (1.702 * x).sigmoid(),
        "silu": torch.nn.functional.silu(x),
        "tanh": x.tanh(),
        "sigmoid": x.sigmoid(),
    }
    for activation in ACTIVATIONS:
        assert_allclose(reference.epilogue(x.numpy(), activation), theirs[activation], atol=1e-14)


def test_dropout_keeps_the_mean_and_draws_independently(native):
    dropout = random_dropout(np.random.default_rng(0), 300, 0.2)
    y = native.epilogue(np.ones((300, 300), np.float32), dropout=dropout)
    assert_allclose(np.unique(y), [0, 1.25])
    # Five standard errors of 90,000 draws.
    assert y.mean() == pytest.approx(1, abs=0.009)
    for a, b in ((y[1:], y[:-1]), (y[:, 1:], y[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.017


def test_results_depend_on_no_batch_or_thread_count(native):
    rng = np.random.default_rng(0)
    x, dy, dropout = normal(rng, 333, 131), normal(rng, 333, 131), random_dropout(rng, 333)

    def run(count):
        with threads(count):
            return native.epilogue(x, "gelu", dropout), *native.epilogue_backward(dy, x, "gelu", dropout)

    for one, several in zip(run(1), run(3), strict=True):
        assert_array_equal(one, several)
    assert_array_equal(native.epilogue(x[-1:], "gelu", (dropout.rate, dropout.keys[-1:])), run(1)[0][-1:])
