from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import reference
from fastnn.backend.reference.self_attention import FEWEST_INTEGER_KEYS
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


def problem(rng, lengths, heads, size, some_rows=False, biased=False, dropped=False):
    """The upstream gradient, then the arguments of `attention`."""
    offsets, tokens = np.cumsum([0, *lengths], dtype=np.int32), sum(lengths)
    rows = np.flatnonzero(rng.random(tokens) < 0.6).astype(np.int32) if some_rows else None
    queries = tokens if rows is None else len(rows)
    bias = normal(rng, heads, 2 * max(lengths, default=0) + 1) if biased else None
    qkv, dout = normal(rng, tokens, 3 * heads * size), normal(rng, queries, heads * size)
    return dout, qkv, offsets, heads, rows, bias, random_dropout(rng, queries, dropped / 4)


def both_directions(kernels, dout, *arguments):
    results = kernels.attention(*arguments)[0], *kernels.attention_backward(dout, *arguments)
    return [result for result in results if result is not None]


@given(
    lengths=st.lists(st.integers(0, 55), max_size=3),
    heads=st.integers(1, 3),
    size=st.integers(1, 35),
    options=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    layout=layouts,
    rng=generators,
)
@example([130, 1], 2, 64, (True, True, True), np.asarray, np.random.default_rng(0))
@example([3] * 20, 12, 4, (False, True, False), np.asarray, np.random.default_rng(0))
def test_both_directions_equal_the_reference(native, lengths, heads, size, options, layout, rng):
    dout, qkv, *rest = problem(rng, lengths, heads, size, *options)
    ours = both_directions(native, layout(dout), layout(qkv), *rest)
    for actual, exact in zip(ours, both_directions(reference, *doubled(dout, qkv, *rest)), strict=True):
        # Three chained float32 sums, and an exponential that magnifies the first one's error.
        assert_within(actual, exact, 64 * EPSILON * np.abs(exact).max(initial=1))


@pytest.mark.parametrize("options", [(False, False, False), (True, True, True)])
@pytest.mark.parametrize("length", [0, 1, 53])
def test_kept_weights_equal_the_reference(native, length, options):
    arguments = problem(np.random.default_rng(0), [length], 3, 5, *options)[1:]
    expected = reference.attention(*doubled(*arguments), keep=True)[1]
    assert_within(native.attention(*arguments, keep=True)[1], expected, 16 * EPSILON)


@given(st.integers(60, 140), st.integers(1, 35), st.tuples(*[st.booleans()] * 3), generators)
def test_integer_attention_equals_the_reference_and_stays_near_float32(native, length, size, options, rng):
    arguments = problem(rng, [length, 3], 2, size, *options)[1:]
    ours, exact = (native.attention(*arguments, integers=integers)[0] for integers in (True, False))
    rounded = reference.attention(*doubled(*arguments), integers=True)[0]
    # The coarser operand has 10,239 levels. A value between two of them may round either way.
    level = np.abs(arguments[0]).max() / 10239
    assert_within(ours, rounded, 2 * level)
    assert_within(ours, exact, 8 * level)
    assert np.array_equal(ours, exact) == (length < FEWEST_INTEGER_KEYS)


def test_integer_attention_depends_on_no_batch_or_choice_of_rows(native):
    _, qkv, offsets, heads, *_ = problem(np.random.default_rng(0), [5, 101, 70], 3, 9)
    qkv[:5] = np.nan
    whole, rows = native.attention(qkv, offsets, heads, integers=True)[0], np.array([0, 9], np.int32)
    alone = native.attention(qkv[5:106], np.array([0, 101], np.int32), heads, rows, integers=True)[0]
    assert np.isfinite(alone).all()
    assert_array_equal(alone, whole[5 + rows])


def test_huge_scores_pick_one_value_exactly(native):
    _, qkv, offsets, *_ = problem(np.random.default_rng(0), [21], 1, 8)
    qkv[:, :16] *= 1e15
    q, k, v = np.split(qkv, 3, axis=1)
    assert_array_equal(native.attention(qkv, offsets, 1)[0], v[(q @ k.T).argmax(axis=1)])


def test_nan_stays_in_its_own_sequence(native):
    dout, qkv, *rest = problem(np.random.default_rng(0), [5, 19, 3], 2, 6)
    clean = both_directions(native, dout, qkv, *rest)
    qkv[7] = np.nan
    for spoilt, expected in zip(both_directions(native, dout, qkv, *rest), clean, strict=True):
        expected[5:24] = np.nan
        assert_array_equal(spoilt, expected)


@pytest.mark.parametrize("options", [(False, True, False), (True, True, True)])
def test_the_reference_backward_equals_central_differences(options):
    dout, *arguments = doubled(*problem(np.random.default_rng(0), [3, 0, 1, 2], 2, 2, *options))
    gradients = reference.attention_backward(dout, *arguments)
    for array, gradient in zip((arguments[0], arguments[4]), gradients, strict=True):
        numeric = central_differences(lambda: (reference.attention(*arguments)[0] * dout).sum(), array)
        assert_allclose(gradient, numeric, atol=1e-7)


def test_results_depend_on_no_batch_choice_of_rows_or_thread_count(native):
    arguments = problem(np.random.default_rng(0), [70, 1, 17], 4, 9, biased=True, dropped=True)
    dout, qkv, offsets, heads, _, bias, (rate, keys) = arguments
    with threads(3):
        several = both_directions(native, *arguments)
    with threads(1):
        for actual, expected in zip(both_directions(native, *arguments), several, strict=True):
            assert_array_equal(actual, expected)
        for start, stop in pairwise(offsets):
            part, own = slice(start, stop), np.array([0, stop - start], np.int32)
            alone = both_directions(native, dout[part], qkv[part], own, heads, None, bias, (rate, keys[part]))
            assert_array_equal(alone[0], several[0][part])
            assert_array_equal(alone[1], several[1][part])
        firsts = offsets[:-1]
        chosen = native.attention(qkv, offsets, heads, firsts, bias, (rate, keys[firsts]))[0]
        assert_array_equal(chosen, several[0][firsts])
