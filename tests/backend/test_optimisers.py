import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import reference
from tests.numerics import EPSILON, assert_within, doubled, generators, normal, threads

BETAS = float(np.float32(0.9)), float(np.float32(0.999))
# Each takes (kernels, values, two slots of state, gradient, step).
UPDATES = {
    "adamw": lambda k, v, a, b, g, step: k.adamw(v, a, b, g, 0.5, 0.01, *BETAS, 1e-8, 0.1, step),
    "sgd": lambda k, v, a, b, g, step: k.sgd(v, None, g, 0.5, 0.01, 0.0),
    "momentum": lambda k, v, a, b, g, step: k.sgd(v, a, g, 0.5, 0.01, 0.9),
    "adagrad": lambda k, v, a, b, g, step: k.adagrad(v, b, g, 0.5, 0.01, 1e-10),
}


@pytest.mark.parametrize("update", UPDATES)
@settings(max_examples=25)
@given(
    shape=st.lists(st.integers(0, 19), max_size=2),
    scale=st.sampled_from([0, 1e-12, 1, 1e12]),
    rng=generators,
)
@example([3, 50_001], 1, np.random.default_rng(0))
def test_updates_equal_the_reference_on_any_thread_count(native, update, shape, scale, rng):
    state = [normal(rng, *shape), np.zeros(shape, np.float32), np.zeros(shape, np.float32)]
    exact, threaded = doubled(*state), [array.copy() for array in state]
    for step in (1, 2, 3):
        gradient = np.asarray(scale * normal(rng, *shape), order="F")
        with threads(1):
            UPDATES[update](native, *state, gradient, step)
        with threads(2):
            UPDATES[update](native, *threaded, gradient, step)
        UPDATES[update](reference, *exact, *doubled(gradient), step)
    # A few roundings a step, at the size of the terms that make up each array.
    sizes = (1 + scale * (update in ("sgd", "momentum")), scale, scale**2)
    for ours, twin, expected, size in zip(state, threaded, exact, sizes, strict=True):
        assert_within(ours, expected, 8 * EPSILON * (size + np.abs(expected)))
        assert_array_equal(ours, twin)


@pytest.mark.parametrize("update", UPDATES)
def test_a_nan_gradient_shows_in_its_own_value(native, update):
    values, first, second, gradient = np.ones((4, 21), np.float32)
    gradient[19] = np.nan
    UPDATES[update](native, values, first, second, gradient, 1)
    assert_array_equal(np.isnan(values), np.isnan(gradient))
