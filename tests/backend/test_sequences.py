import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import native_backends, reference
from fastnn.nn.lstm import Steps
from tests.numerics import threads

each_backend = pytest.mark.parametrize("native", native_backends().values(), ids=list(native_backends()))
seeds = st.integers(0, 2**32 - 1)
# A value on the edge between two integer levels may round either way, which moves a sum by 1e-4 or so.
TOLERANCES = {"float32": 2e-5, "int16": 1e-3}
precisions = st.sampled_from(list(TOLERANCES))


def draw(rng, *shape):
    return rng.standard_normal(shape, np.float32)


@each_backend
@given(
    lengths=st.lists(st.integers(0, 6), max_size=5),
    copies=st.sampled_from([1, 17]),  # many sequences are shared out among the threads in groups
    width=st.integers(1, 40),
    projected=st.none() | st.integers(1, 35),
    clip=st.sampled_from([0.5, math.inf]),
    precision=precisions,
    seed=seeds,
)
def test_lstm_matches_reference(native, lengths, copies, width, projected, clip, precision, seed):
    rng, sizes = np.random.default_rng(seed), Steps(lengths * copies).sizes
    outputs = projected or width
    sums, dy = 2 * draw(rng, sizes.sum(), 4 * width), draw(rng, sizes.sum(), outputs)
    recurrent = draw(rng, 4 * width, outputs) / outputs**0.5
    projection = draw(rng, outputs, width) / width**0.5

    def weights(kernels, turn):
        projecting = projected and kernels.pack(turn(projection), precision)
        return sizes, kernels.pack(turn(recurrent), precision), projecting, clip, clip

    def forward(kernels, keep=True):
        gates = sums.copy()
        return gates, *kernels.lstm(gates, *weights(kernels, np.asarray), keep)

    gates, out, cells, _ = expected = forward(reference)

    def backward(kernels):
        dsums = gates.copy()
        return dsums, kernels.lstm_backward(dy, dsums, cells, out, *weights(kernels, np.transpose))

    for found, wanted in zip(forward(native) + backward(native), expected + backward(reference), strict=True):
        assert_allclose(found, wanted, atol=TOLERANCES[precision] * np.abs(wanted).max(initial=1))
    assert_array_equal(forward(native, keep=False)[1], forward(native)[1])


@each_backend
@given(
    words=st.integers(0, 40),
    width=st.integers(1, 7),
    spare=st.integers(0, 9),
    depth=st.integers(1, 20),
    filters=st.integers(1, 70),
    precision=precisions,
    seed=seeds,
)
def test_convolution_matches_reference(native, words, width, spare, depth, filters, precision, seed):
    rng, length = np.random.default_rng(seed), width + spare
    characters = rng.integers(9, size=(words, length), dtype=np.int32)
    characters[np.arange(length) >= rng.integers(length + 1, size=(words, 1))] = 8
    table, bias, dy = draw(rng, 9, depth), draw(rng, filters), draw(rng, words, filters)
    weights = draw(rng, filters, width * depth) / (width * depth) ** 0.5

    found, winners = native.convolve(characters, table, native.pack(weights, precision), bias)
    wanted, _ = reference.convolve(characters, table, reference.pack(weights, precision), bias)
    assert_allclose(found, wanted, atol=TOLERANCES[precision])
    # Near ties may go either way, so winners are judged by their responses.
    windows = characters[np.arange(words)[:, None, None], winners[:, :, None] + np.arange(width)]
    assert_allclose(
        (table[windows].reshape(words, *weights.shape) * weights).sum(2) + bias, wanted, atol=2e-3
    )

    arguments = (dy, characters, table, weights, winners)
    for ours, theirs in zip(
        native.convolve_backward(*arguments), reference.convolve_backward(*arguments), strict=True
    ):
        assert_allclose(ours, theirs, atol=2e-5 * np.abs(theirs).max(initial=1))


@each_backend
def test_arguments_that_do_not_fit_are_refused(native):
    gates, weights = np.zeros((3, 8), np.float32), native.pack(np.zeros((8, 2), np.float32), "float32")
    for sizes, projection, message in [
        ([1, 2], None, "fall"),
        ([2, 2], None, "shape"),
        ([3], weights, "fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            native.lstm(gates, np.array(sizes, np.int32), weights, projection, 1, 1, True)
    table, bias = np.zeros((4, 1), np.float32), np.zeros(8, np.float32)
    for characters, message in [([[0, 4]], "outside"), ([[0]], "cover")]:
        with pytest.raises(ValueError, match=message):
            native.convolve(np.array(characters, np.int32), table, weights, bias)


@each_backend
@given(count=st.integers(1, 150), precision=precisions, seed=seeds)
def test_lstm_gives_the_same_bits_however_its_sequences_are_grouped(native, count, precision, seed):
    rng = np.random.default_rng(seed)
    sizes = Steps(rng.integers(1, 4, count) ** 3).sizes
    sums, dy, weights = draw(rng, sizes.sum(), 20), draw(rng, sizes.sum(), 5), draw(rng, 20, 5)

    def both_passes(thread_count):
        gates, limits = sums.copy(), (None, 3, math.inf)
        with threads(thread_count):
            out, cells, _ = native.lstm(gates, sizes, native.pack(weights, precision), *limits, True)
            native.lstm_backward(dy, gates, cells, out, sizes, native.pack(weights.T, precision), *limits)
        return out.tobytes(), gates.tobytes()

    assert both_passes(1) == both_passes(3) == both_passes(64)
