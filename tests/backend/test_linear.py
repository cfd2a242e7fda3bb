import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnn.backend import native_backends, reference
from fastnn.backend.kernels import ACTIVATIONS, PRECISIONS
from fastnn.backend.reference.products import _ROTATION, _SPREAD, MAX_INTEGER_DEPTH
from tests.numerics import (
    EPSILON,
    assert_within,
    doubled,
    generators,
    layouts,
    normal,
    random_dropout,
    threads,
)

precisions = pytest.mark.parametrize("precision", PRECISIONS)
# Rows, depth and columns that cross the splits into blocks of rows, groups of lines and threads' parts.
LARGE = [(1, 300, 530), (13, 257, 401), (150, 1100, 50), (270, 33, 130), (7, 4100, 9)]


def product(kernels, x, weight, precision):
    return kernels.linear(x, kernels.pack(weight, precision))[0]


def lengths(matrix):
    return np.linalg.norm(matrix.astype(np.float64), axis=1, keepdims=True)


def rounding(x, weight, precision):
    """How far a native product may lie from the reference's."""
    # Errors of a float32 sum add like a random walk; the lengths bound the sum of the terms' sizes.
    bound = (4 + np.sqrt(x.shape[1])) * EPSILON * lengths(x) * lengths(weight).T
    if precision == "float32":
        return bound
    # A value at the midpoint of two levels may round either way. Allow that for a few values of each line.
    left, right = reference.pack(x, precision), reference.pack(weight, precision)
    left_peak, right_peak = (np.abs(m.values).max(axis=1, keepdims=True, initial=0) for m in (left, right))
    copies = 128 >> max(x.shape[1] - 1, 0).bit_length()  # int8's rotation repeats each value of a short line
    flips = max(2, copies) if precision == "int8" else 4 + np.sqrt(x.shape[1]) / 4
    return bound + flips * left.scales * right.scales.T * (left_peak + right_peak.T)


def assert_product(native, x, weight, precision):
    expected = product(reference, *doubled(x, weight), precision)
    assert_within(product(native, x, weight, precision), expected, rounding(x, weight, precision))


@precisions
@given(
    shape=st.tuples(st.integers(0, 35), st.integers(0, 140), st.integers(0, 100)),
    scale=st.sampled_from([1e-20, 1.0, 1e20]),
    left=layouts,
    right=layouts,
    rng=generators,
)
def test_products_equal_the_reference(native, precision, shape, scale, left, right, rng):
    rows, depth, columns = shape
    x, weight = scale * normal(rng, rows, depth), normal(rng, columns, depth)
    assert_product(native, left(x), right(weight), precision)


@precisions
@pytest.mark.parametrize(("rows", "depth", "columns"), LARGE)
def test_large_products_depend_on_no_batch_layout_or_thread_count(native, precision, rows, depth, columns):
    rng = np.random.default_rng(0)
    x, weight = normal(rng, rows, depth), normal(rng, columns, depth)
    with threads(1):
        assert_product(native, x, weight, precision)
        whole = product(native, x, weight, precision)
        assert_array_equal(product(native, np.asfortranarray(x), np.asfortranarray(weight), precision), whole)
        for part in (slice(1), slice(-1, None), slice(rows // 3, None)):
            assert_array_equal(product(native, x[part], weight, precision), whole[part])
        assert_array_equal(product(native, x, weight[-1:], precision), whole[:, -1:])
    for count in (2, 3, 7):
        with threads(count):
            assert_array_equal(product(native, x, weight, precision), whole)


@given(
    shape=st.tuples(st.integers(0, 20), st.integers(1, 100)),
    precision=st.sampled_from(PRECISIONS),
    activation=st.sampled_from(ACTIVATIONS),
    parts=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    rng=generators,
)
def test_the_fused_epilogue_equals_its_steps(native, shape, precision, activation, parts, rng):
    x, weight = normal(rng, shape[0], 5), normal(rng, shape[1], 5)
    bias = normal(rng, shape[1]) if parts[0] else None
    epilogue = (
        activation,
        random_dropout(rng, shape[0], parts[1] / 4),
        normal(rng, *shape) if parts[2] else None,
    )
    for kernels in (native, reference):
        packed = kernels.pack(weight, precision)
        y, z = kernels.linear(x, packed, bias, *epilogue, keep=True)
        assert_array_equal(z, kernels.linear(x, packed)[0] + (0 if bias is None else bias))
        assert_array_equal(y, kernels.epilogue(z, *epilogue))
        unkept = kernels.linear(x, packed, bias, *epilogue)
        assert_array_equal(unkept[0], y)
        assert unkept[1] is None


@pytest.mark.parametrize(("precision", "error"), [("int16", 2e-4), ("int8", 4e-3)])
def test_integer_products_are_near_the_true_ones(native, precision, error):
    rng = np.random.default_rng(0)
    x, weight = normal(rng, 20, 384), normal(rng, 30, 384)
    x[:, 7] *= 30  # an outlying feature, as BERT has
    exact = x.astype(np.float64) @ weight.T
    assert_within(product(native, x, weight, precision), exact, error * lengths(x) * lengths(weight).T)


@pytest.mark.parametrize("depth", [1, 2, 3, 127, 768, 4097, 64_890, MAX_INTEGER_DEPTH, MAX_INTEGER_DEPTH + 1])
def test_adversarial_rows_cannot_overflow_int16_sums(native, depth):
    # A line times itself reaches the Cauchy-Schwarz bound, and equal values all round the same way:
    # at a depth of 64,890, from 180.58 up to 181.
    places = np.arange(depth)
    lines = [np.ones(depth), -np.ones(depth), (-1) ** places, places == 0, -1.0 * (places < 2), places + 1]
    # Beside one large value, the others can be set just past the midpoint of two levels.
    lines += [np.where(places == 0, 1, small) for small in np.geomspace(1e-3, 1, 12)]
    x = np.array(lines, np.float32)
    exact = x.astype(np.float64) @ x.T
    # Rounding moves a line of length 46,000 by at most sqrt(depth) / 2. An overflow would flip the sign.
    tolerance = (2 + np.sqrt(depth)) / 32767 * lengths(x) * lengths(x).T
    assert_within(product(native, x, x, "int16"), exact, tolerance)

    # Lines that the kernel's rotation turns into those. One that a cap limits is only as long as that cap.
    x = np.pad(x, ((0, 0), (0, -depth % 4)))
    x = (x.reshape(-1, 4) @ _SPREAD.T).reshape(x.shape).astype(np.float32)
    tolerance = (1 + np.sqrt(depth) / 2) * (1 / 22527 + 1 / 10239) * lengths(x) * lengths(x).T
    assert_within(product(native, x, x, "int16"), exact, tolerance)


@pytest.mark.parametrize("precision", ["int16", "int8"])
def test_lines_past_the_depth_limit_stay_float32(native, precision):
    x = normal(np.random.default_rng(0), 2, MAX_INTEGER_DEPTH + 1)
    for kernels in (native, reference):
        assert_array_equal(product(kernels, x, x, precision), product(kernels, x, x, "float32"))


@pytest.mark.parametrize("depth", [128, 1024, MAX_INTEGER_DEPTH])
def test_extreme_int8_products_equal_integer_arithmetic(native, depth):
    levels = 127 * np.random.default_rng(0).choice([-1, 1], (6, depth))
    levels[0], levels[1], levels[2] = 127, -127, 127 * (-1) ** (np.arange(depth) // 2)
    x = (levels.reshape(-1, 128) @ _ROTATION.T).reshape(levels.shape).astype(np.float32)
    assert_array_equal(reference.pack(x, "int8").values, levels)
    exact = levels @ levels.T
    # Only the two scales are rounded. One saturated pair of products would be off by 32,000.
    assert_within(product(native, x, x, "int8"), exact, 16 * EPSILON * np.abs(exact))


@precisions
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_zero_tiny_huge_and_nan_rows(native, precision, activation):
    rng = np.random.default_rng(0)
    scales = np.array([0, 1e-42, 1e-35, 1e-25, 1, 1e25, 1e36, 1, 1], np.float32)
    x, weight = normal(rng, 1, 37) * scales[:, None], normal(rng, 21, 37)
    x[-2:, 36] = np.nan, -np.inf
    packed = native.pack(weight, precision)
    y, z = native.linear(x, packed, activation=activation, keep=True)

    assert_array_equal(z[0], 0)
    assert np.abs(z[1:3]).max() < 1e-33
    for row in (3, 5, 6):
        assert_within(z[row] / scales[row], z[4], 2 * rounding(x[4:5], weight, precision)[0])
    expected = reference.epilogue(*doubled(z[:7]), activation)
    assert_within(y[:7], expected, 8 * EPSILON * np.maximum(np.abs(expected), 4))
    assert np.isnan(y[7]).all()
    assert np.isinf(z[8]).all() if precision == "float32" else np.isnan(y[8]).all()
    assert_array_equal(y[4], native.linear(x[4:5], packed, activation=activation)[0][0])


@precisions
def test_a_nan_weight_spoils_only_its_own_column(native, precision):
    weight = np.ones((20, 9), np.float32)
    weight[3, 8] = np.nan
    for kernels in (native, reference):
        spoilt = np.isnan(product(kernels, np.ones((2, 9), np.float32), weight, precision))
        assert_array_equal(spoilt, np.tile(np.arange(20) == 3, (2, 1)))


def test_weights_packed_for_another_instruction_set_are_refused(native):
    x = np.ones((2, 2), np.float32)
    for other in [reference, *native_backends().values()]:
        if other is not native:
            with pytest.raises(TypeError):
                native.linear(x, other.pack(x, "float32"))


@given(shape=st.tuples(st.integers(1, 35), st.integers(0, 140), st.integers(1, 100)), rng=generators)
def test_every_variant_can_be_forced_and_gives_the_same_bits(native, shape, rng):
    rows, depth, columns = shape
    x, weight = normal(rng, rows, depth), normal(rng, columns, depth)
    earlier = native.pack(weight, "int16")
    expected = native.linear(x, earlier)[0]
    for variant in native.gemm_variants():
        native.use_gemm_variant(variant)
        packed = native.pack(weight, "int16")
        assert packed.variant == variant
        assert_array_equal(native.linear(x, packed)[0], expected)
        assert_array_equal(native.linear(x, earlier)[0], expected)
    native.use_gemm_variant(earlier.variant)


def test_an_unknown_variant_is_refused(native):
    with pytest.raises(ValueError, match="no such variant"):
        native.use_gemm_variant("strassen")
