import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.autograd import ops
from fastnn.autograd.tape import Tape
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import ACTIVATIONS
from fastnn.parameter import Parameter
from tests.numerics import assert_gradients, normal, random_dropout, tape_gradients

IDS = np.array([2, 0, 2], np.int32)
OFFSETS, ROWS = np.array([0, 3, 3, 5], np.int32), np.array([0, 2, 4], np.int32)
DROPOUT = random_dropout(np.random.default_rng(0), 3)

OPERATIONS = {
    "linear": (ops.linear, (3, 4), (2, 4)),
    "linear with shared weights": (lambda x, w: ops.linear(ops.linear(x, w), w), (3, 2), (2, 2)),
    "layer_norm": (lambda *p: ops.layer_norm(*p, 1e-5), (3, 4), (4,), (4,)),
    "gather_rows": (lambda table, base: ops.gather_rows(table, IDS, base), (4, 2), (3, 2)),
    "gather_rows twice": (lambda t: ops.gather_rows(t, IDS) * ops.gather_rows(t, IDS[::-1] + 1), (4, 2)),
    "gather_rows of a result": (lambda table: ops.gather_rows(table * table, IDS), (4, 2)),
    "gather_rows in sums": (lambda table: ops.gather_rows(table, np.stack([IDS, IDS[::-1]], 1)), (4, 2)),
    "tied table": (lambda table: ops.linear(ops.gather_rows(table, IDS), table), (4, 2)),
    "scatter_rows": (lambda rows: ops.scatter_rows(rows, IDS, 4), (3, 2)),
    "attention": (lambda qkv: ops.attention(qkv, OFFSETS, 2), (5, 12)),
    "attention in full": (lambda qkv, b: ops.attention(qkv, OFFSETS, 2, ROWS, b, DROPOUT), (5, 12), (2, 5)),
    "cross_entropy": (lambda logits: ops.cross_entropy(logits, IDS), (3, 4)),
    "masked cross_entropy": (lambda x: ops.cross_entropy(x + np.array([0, -np.inf, 0]), IDS), (3, 3)),
    "vocabulary_loss": (lambda *p: ops.vocabulary_loss(*p, IDS, "float32"), (3, 2), (5, 2), (5,)),
    "normalize": (ops.normalize, (3, 4)),
    "segment_max": (lambda x: ops.segment_max(x, np.array([0, 0, 2, 2, 2], np.int32), 4), (5, 3)),
    "segment_max of ties": (lambda x: ops.segment_max(x[[0, 0]], np.zeros(2, np.int32), 1), (1, 3)),
    "concatenate": (lambda *parts: ops.concatenate(parts, 1), (2, 1), (2, 0), (2, 3)),
    "recompute": (lambda x, w: ops.recompute(lambda: ops.linear(x * x, w)) * x, (3, 2), (2, 2)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradients_equal_central_differences(name):
    assert_gradients(*OPERATIONS[name])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_through_each_epilogue(activation):
    def fused(x, weight, bias, residual):
        return ops.linear(x, weight, bias, "float32", activation, DROPOUT, residual)

    assert_gradients(fused, (3, 4), (2, 4), (2,), (3, 2))
    assert_gradients(lambda r: fused(Tensor(np.ones((3, 4))), Parameter(np.ones((2, 4))), None, r), (3, 2))
    assert_gradients(lambda x: ops.activate(x, activation, DROPOUT), (3, 4))


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_int16_gradients_are_near_those_of_float32():
    rng = np.random.default_rng(0)
    arrays = normal(rng, 70, 96), normal(rng, 50, 96) / 10, normal(rng, 50)
    exact, rounded = (
        tape_gradients(lambda *p, precision=precision: ops.linear(*p, precision, "gelu"), arrays)[2]
        for precision in ("float32", "int16")
    )
    for actual, expected in zip(rounded, exact, strict=True):
        assert 0 < relative_error(actual, expected) < 1e-3  # a level is about 2e-4 of a typical value


def test_the_tape_can_override_a_layers_precision():
    x, weight = Tensor(normal(np.random.default_rng(0), 3, 9)), Parameter(np.ones((2, 9)))
    with Tape(precision="float32"):
        overridden = ops.linear(x, weight, precision="int16").data
    assert_array_equal(overridden, ops.linear(x, weight))
    assert not np.array_equal(overridden, ops.linear(x, weight, precision="int16"))


def test_a_large_vocabulary_keeps_its_small_gradients_in_int16():
    rng = np.random.default_rng(0)
    # The vectors share a direction, so the many small probabilities add up.
    arrays = normal(rng, 3, 4) / 100, normal(rng, 60_000, 4) + 3, np.zeros(60_000)
    loss, _, gradients = tape_gradients(lambda *p: ops.vocabulary_loss(*p, IDS, "int16"), arrays)
    exact_loss, _, exact = tape_gradients(lambda *p: ops.cross_entropy(ops.linear(*p), IDS), arrays)
    assert_allclose(loss, exact_loss, rtol=1e-5)
    assert relative_error(gradients[0], exact[0]) < 5e-3
    for actual, expected in zip(gradients[1:], exact[1:], strict=True):
        assert relative_error(actual[3:], expected[3:]) < 1e-3


def test_values_of_the_small_operations():
    assert_allclose(ops.normalize(Tensor([[3, 4], [0, 0]])), [[0.6, 0.8], [0, 0]])
    maxima = ops.segment_max(Tensor([[-1, -5], [-2, -3], [7, 8]]), np.array([0, 0, 2], np.int32), 3)
    assert_array_equal(maxima, [[-1, -3], [0, 0], [7, 8]])
    assert_array_equal(ops.segment_max(Tensor(np.empty((0, 2))), IDS[:0], 1), [[0, 0]])
    logits = Tensor([[0, 0, -np.inf], [1000, 0, 0]])
    assert_allclose(ops.cross_entropy(logits, np.array([0, 1])), [np.log(2), 1000], rtol=1e-6)


def test_attention_hands_over_its_weights():
    kept = []
    ops.attention(Tensor(np.ones((4, 6))), np.array([0, 4], np.int32), 2, kept_weights=kept)
    assert_array_equal(kept, np.full((1, 2, 4, 4), 0.25))
