import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import reference
from fastnn.backend.optimiser_kernels import Update
from tests.backend.test_bindings import ids, ones, read_only, unaligned
from tests.numerics import EPSILON, assert_within, doubled, generators, normal, threads

BETAS = float(np.float32(0.9)), float(np.float32(0.999))
ADAM = {"scale": 0.5, "rate": 0.01, "beta1": BETAS[0], "beta2": BETAS[1], "epsilon": 1e-8, "decay": 0.1}
# The kernel, its settings, and which of the two arrays of state it has.
RULES = {
    "adamw": ("adamw", ADAM | {"step": 1}, slice(0, 2)),
    "sgd": ("sgd", {"scale": 0.5, "rate": 0.01, "momentum": 0.0}, slice(0)),
    "momentum": ("sgd", {"scale": 0.5, "rate": 0.01, "momentum": 0.9}, slice(0, 1)),
    "adagrad": ("adagrad", {"scale": 0.5, "rate": 0.01, "epsilon": 1e-10}, slice(1, 2)),
}
shapes = st.lists(st.lists(st.integers(0, 19), max_size=2), max_size=4)


def apply(kernels, rule, updates, number=1, **changes):
    name, arguments, slots = RULES[rule]
    updates = [update._replace(state=update.state[slots]) for update in updates]
    getattr(kernels, name)(updates, **arguments | ({"step": number} if name == "adamw" else {}) | changes)


def start(rng, shape):
    return [normal(rng, *shape), np.zeros(shape, np.float32), np.zeros(shape, np.float32)]


def updates_of(model, gradients):
    return [Update(arrays[0], arrays[1:], g) for arrays, g in zip(model, gradients, strict=True)]


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=25)
@given(shapes=shapes, scale=st.sampled_from([0, 1e-12, 1, 1e12]), rng=generators)
@example([[3, 50_001], [7], [2, 40_000]], 1, np.random.default_rng(0))
def test_updates_equal_the_reference_on_any_thread_count(native, rule, shapes, scale, rng):
    model = [start(rng, shape) for shape in shapes]
    exact, threaded = [doubled(*a) for a in model], [[array.copy() for array in a] for a in model]
    for step in (1, 2, 3):
        gradients = [np.asarray(scale * normal(rng, *shape), order="F") for shape in shapes]
        with threads(1):
            apply(native, rule, updates_of(model, gradients), step)
        with threads(64):
            apply(native, rule, updates_of(threaded, gradients), step)
        apply(reference, rule, updates_of(exact, doubled(*gradients)), step)
    # A few roundings a step, at the size of the terms that make up each array.
    sizes = (1 + scale * (rule in ("sgd", "momentum")), scale, scale**2)
    for arrays in zip(model, threaded, exact, strict=True):
        for ours, twin, expected, size in zip(*arrays, sizes, strict=True):
            assert_within(ours, expected, 8 * EPSILON * (size + np.abs(expected)))
            assert_array_equal(ours, twin)


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=25)
@given(count=st.integers(0, 30), width=st.integers(0, 40), share=st.floats(0, 1), rng=generators)
@example(5000, 21, 0.1, np.random.default_rng(0))
def test_a_sparse_gradient_does_what_its_zeros_would(native, rule, count, width, share, rng):
    for kernels in (native, reference):
        dense = start(rng, (count, width))
        sparse = [array.copy() for array in dense]
        for step in (1, 2, 3):
            used = rng.random(count) < share
            gradient, rows = normal(rng, count, width) * used[:, None], np.flatnonzero(used).astype(np.int32)
            apply(kernels, rule, updates_of([dense], [gradient]), step)
            apply(kernels, rule, [Update(sparse[0], sparse[1:], gradient[rows], rows)], step)
        assert_array_equal(sparse, dense)


@given(shapes=shapes, rng=generators)
@example([[3, 50_001], [7]], np.random.default_rng(0))
def test_the_sum_of_squares_equals_the_reference_on_any_thread_count(native, shapes, rng):
    arrays = [normal(rng, *shape).T for shape in shapes]
    with threads(1):
        total = native.sum_of_squares(arrays)
    with threads(64):
        assert native.sum_of_squares(arrays) == total
    assert total == pytest.approx(reference.sum_of_squares(arrays), rel=8 * EPSILON)


@pytest.mark.parametrize("rule", RULES)
def test_a_nan_gradient_shows_in_its_own_value(native, rule):
    values, first, second, gradient = ones(4, 21)
    gradient[19] = np.nan
    apply(native, rule, [Update(values, [first, second], gradient)])
    assert_array_equal(np.isnan(values), np.isnan(gradient))


def valid():
    return Update(ones(4, 6), [ones(4, 6), ones(4, 6)], ones(4, 6))


MEMORY = ones(25)
FIRST, SHIFTED = MEMORY[:24].reshape(4, 6), MEMORY[1:].reshape(4, 6)


@pytest.mark.parametrize("rule", ["adamw", "momentum", "adagrad"])
@pytest.mark.parametrize(
    ("error", "change"),
    [
        *((ValueError, {"values": a}) for a in (ones(4), read_only(ones(4, 6)), unaligned(ones(4, 6)))),
        (ValueError, {"state": [ones(6, 4), ones(4)]}),
        (ValueError, {"state": [unaligned(ones(4, 6)), read_only(ones(4, 6))]}),
        (ValueError, {"state": []}),
        (ValueError, {"gradient": ones(4, 7)}),
        *(
            (ValueError, {"gradient": ones(2, 6), "rows": rows})
            for rows in (ids(1), ids(1, 4), ids(-1, 0), ids(2, 1), ids(1, 1), ids(0, 1)[None])
        ),
        (ValueError, {"values": ones(4), "gradient": ones(1), "rows": ids(0)}),
        (ValueError, {"values": FIRST, "state": [SHIFTED, SHIFTED]}),
        (ValueError, {"values": FIRST, "gradient": SHIFTED}),
        (ValueError, {"values": FIRST, "gradient": FIRST[:1], "rows": ids(2)}),
        *((TypeError, {"values": a}) for a in (ones(6, 4).T, ones(4, 6).astype(np.float16))),
        (TypeError, {"state": [ones(6, 4).T, ones(4, 6).astype(np.float16)]}),
        (TypeError, {"gradient": np.ones((4, 6))}),
    ],
)
def test_a_wrong_array_is_refused_before_any_parameter_moves(native, rule, error, change):
    good = valid()
    with pytest.raises(error):
        apply(native, rule, [good, valid()._replace(**change)])
    assert_array_equal(good.values, 1)


def test_two_arrays_of_state_may_not_overlap(native):
    with pytest.raises(ValueError, match="shares memory"):
        apply(native, "adamw", [valid()._replace(state=[FIRST, SHIFTED])])


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        *(
            (rule, {name: np.nan})
            for rule in RULES
            for name in RULES[rule][1]
            if name not in ("scale", "step")
        ),
        *(("adamw", change) for change in ({"step": 0}, {"beta1": 1}, {"beta1": -1}, {"rate": np.inf})),
    ],
)
def test_impossible_settings_are_refused(native, rule, change):
    with pytest.raises(ValueError):
        apply(native, rule, [valid()], **change)


def test_a_parameter_may_be_its_own_gradient(native):
    values = ones(40)
    native.sgd([Update(values, [], values)], 1, 0.25, 0)
    assert (values == 0.75).all()
