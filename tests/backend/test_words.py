from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import reference
from fastnn.backend.word_kernels import JOB_SIZE, NO_ROW, ROW_ALIGNMENT, WordTraining
from fastnn.encoders.words.tables import huffman_tree, keep_thresholds, noise_table
from tests.numerics import threads

seeds = st.integers(0, 2**32 - 1)


def random_model(rng, words=9, width=ROW_ALIGNMENT, negative=3, scale=0.3, sample=0.0, **options):
    counts = rng.integers(1, 100, words)
    inputs, outputs = scale * rng.standard_normal((2, words, width), np.float32) / np.float32(width**0.25)
    table = noise_table(counts, 0.75) if negative else huffman_tree(counts)
    settings = {"window": 3, "cbow": False, "group": 10, "frozen": 0} | options
    return WordTraining(inputs, outputs, keep_thresholds(counts, sample), table, negative, **settings)


def copy_of(model, dtype=np.float32):
    return replace(model, inputs=model.inputs.astype(dtype), outputs=model.outputs.astype(dtype))


def assert_trains_alike(native, model, rows, seed):
    expected = copy_of(model)
    loss, predictions = native.train_words(model, rows, 0.05, 0.01, seed, False)
    expected_loss, expected_predictions = reference.train_words(expected, rows, 0.05, 0.01, seed, False)
    assert predictions == expected_predictions
    # Rounding differs by an ulp a product, and every later update builds on it.
    assert loss == pytest.approx(expected_loss, rel=1e-3, abs=1e-4)
    for ours, theirs in ((model.inputs, expected.inputs), (model.outputs, expected.outputs)):
        assert_allclose(ours, theirs, atol=2e-4 * max(np.abs(theirs).max(), 1))


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("hierarchical", [False, True])
@given(
    words=st.integers(1, 40),
    lines=st.integers(1, 20),
    length=st.integers(0, 40),
    negative=st.integers(1, 20),
    window=st.integers(1, 30),
    group=st.integers(1, 12),
    frozen=st.sampled_from([0, 1]),
    scale=st.sampled_from([0.0, 0.3, 1.0]),
    sample=st.sampled_from([0.0, 0.02]),
    seed=seeds,
)
def test_training_matches_reference(
    native, cbow, hierarchical, words, lines, length, negative, window, group, frozen, scale, sample, seed
):
    rng = np.random.default_rng(seed)
    options = {"window": window, "cbow": cbow, "group": group, "frozen": frozen * (words // 2)}
    width, negative = lines * ROW_ALIGNMENT, 0 if hierarchical else negative
    model = random_model(rng, words, width, negative, scale, sample, **options)
    assert_trains_alike(native, model, rng.integers(NO_ROW, words, length, dtype=np.int32), seed)


def test_training_matches_reference_across_jobs(native):
    rng = np.random.default_rng(0)
    model = random_model(rng, words=500, sample=1e-6)
    assert_trains_alike(native, model, rng.integers(0, 500, 2 * JOB_SIZE + 99, dtype=np.int32), 7)


@pytest.mark.parametrize("negative", [0, 3])
def test_saturated_scores_match_reference(native, negative):
    model = random_model(np.random.default_rng(0), negative=negative, scale=1e3)
    assert_trains_alike(native, model, np.array([0, 1], np.int32), 0)


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("negative", [0, 3])
def test_reference_steps_down_the_gradient(cbow, negative):
    model = copy_of(random_model(np.random.default_rng(1), 5, negative=negative, cbow=cbow, window=1), float)
    rows = np.array([0, 3, NO_ROW, 2, 3], np.int32)  # one context word: CBOW's step is then exact too
    stepped, rate, epsilon = copy_of(model, float), 1e-7, 1e-6
    reference.train_words(stepped, rows, rate, rate, 5, False)
    for weights, after in ((model.inputs, stepped.inputs), (model.outputs, stepped.outputs)):
        step = (weights - after) / rate
        for index in np.ndindex(weights.shape):
            losses = []
            for change in (epsilon, -2 * epsilon):
                weights[index] += change
                losses.append(reference.train_words(model, rows, 0, 0, 5, False)[0])
            weights[index] += epsilon
            assert step[index] == pytest.approx((losses[0] - losses[1]) / (2 * epsilon), abs=1e-5)


@pytest.mark.parametrize("hogwild", [False, True])
def test_the_loss_keeps_growing_past_float32_precision(native, hogwild):
    model = random_model(np.random.default_rng(0), 2, negative=200, window=20, group=32)
    model.inputs[:], model.outputs[:] = 2, 2  # every noise word costs the most that a decision can
    rows = np.arange(4 * JOB_SIZE, dtype=np.int32) % 2
    model = replace(model, table=noise_table(np.array([1, 0]), 1))
    quarter, _ = native.train_words(model, rows[:JOB_SIZE], 0, 0, 0, hogwild)
    whole, _ = native.train_words(model, rows, 0, 0, 0, hogwild)
    assert quarter > 2**27
    assert whole == pytest.approx(4 * quarter, rel=0.02)


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("negative", [0, 3])
def test_racing_threads_make_the_same_predictions_as_one(native, cbow, negative):
    rng = np.random.default_rng(0)
    model = random_model(rng, words=600, negative=negative, cbow=cbow)
    rows = rng.integers(NO_ROW, 600, JOB_SIZE + 99, dtype=np.int32)
    with threads(2):
        # At a rate of 0 the order of the updates cannot matter.
        racing, alone = (native.train_words(model, rows, 0, 0, 0, hogwild) for hogwild in (True, False))
    assert racing == alone


def test_indices_out_of_range_are_refused(native):
    model = random_model(np.random.default_rng(0))
    rows = np.zeros(2, np.int32)
    looped_tree = np.zeros_like(model.table)
    for bad_model, bad_rows in [
        (model, rows + 9),
        (model, rows - 2),
        (replace(model, table=model.table + 9), rows),
        (replace(model, negative=0, table=looped_tree), rows),
        (replace(model, outputs=model.outputs[:3]), rows),
        (replace(model, outputs=model.inputs), rows),
        (model, model.inputs[0, :2].view(np.int32)),
        (model, rows[None]),
        *((replace(model, **{name: 2**70}), rows) for name in ("negative", "window", "group", "frozen")),
        *((replace(model, **{name: -1}), rows) for name in ("negative", "window", "group", "frozen")),
    ]:
        with pytest.raises(ValueError, match="train_words"):
            native.train_words(bad_model, bad_rows, 0.1, 0.1, 0, False)
    with pytest.raises(ValueError, match="finite"):
        native.train_words(model, rows, np.nan, 0.1, 0, False)
    with pytest.raises(TypeError):
        native.train_words(replace(model, window=2.5), rows, 0.1, 0.1, 0, False)


def test_a_tree_too_deep_to_count_its_decisions_is_refused(native):
    model = random_model(np.random.default_rng(0), words=70_000, negative=0)
    assert native.train_words(model, np.zeros(2, np.int32), 0.1, 0.1, 0, False)[1] == 2
    model.table[:, 1] = [*range(2, 2 * 70_000, 2), NO_ROW]
    with pytest.raises(ValueError, match="too deep"):
        native.train_words(model, np.zeros(2, np.int32), 0.1, 0.1, 0, False)


tokens = st.text("abé字\0\x1f\xa0", max_size=20)


@given(st.lists(st.text("ab字\0\x01 \t\r\n\v", max_size=60) | st.lists(st.lists(tokens)), max_size=6))
def test_token_table_matches_reference(native, calls):
    tables = native.token_table(), reference.token_table()
    for call in calls:
        known = len(tables[0])
        assert_array_equal(
            *(t.scan(call.encode()) if isinstance(call, str) else t.scan_sentences(call) for t in tables)
        )
        assert tables[0].tokens(known) == tables[1].tokens(known)
    assert tables[0].tokens(0) == tables[1].tokens(0)


def test_token_table_grows(native):
    text = " ".join(f"{n**3:x}" for n in np.random.default_rng(0).integers(0, 9000, 30_000)).encode()
    assert_array_equal(native.token_table().scan(text), reference.token_table().scan(text))


@given(st.lists(st.integers(0, 4), min_size=1), st.integers(0, 50), seeds)
def test_gather_runs_matches_reference(native, lengths, count, seed):
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    keys, values = (rng.integers(0, len(lengths), size, dtype=np.int32) for size in (count, starts[-1]))
    assert_array_equal(native.gather_runs(keys, starts, values), reference.gather_runs(keys, starts, values))


def assert_parses_alike(ours, theirs, data, rows, width):
    out, expected = np.zeros((2, rows, width), np.float32)
    result = ours(data, out)
    assert result == theirs(data, expected)
    assert out[: result[1]].tobytes() == expected[: result[1]].tobytes()


numbers = st.floats(-1e38, 1e38).map(repr) | st.sampled_from(["1", "+2", ".5", "5.", "-1E-3", "1e-60"])
fields = (
    numbers | numbers | st.sampled_from(["word", "字", "", "nan", "1e39", "1,5", "+-1", "1_0", "\t", "\r"])
)


@given(st.lists(st.lists(fields, max_size=5).map(" ".join), max_size=6), st.integers(0, 6), st.integers(1, 3))
def test_text_parsing_matches_reference(native, lines, rows, width):
    data = "\n".join(lines).encode()
    assert_parses_alike(native.parse_text_vectors, reference.parse_text_vectors, data, rows, width)


@given(
    st.lists(st.sampled_from(b"ab \n\0\xff"), max_size=80).map(bytes), st.integers(0, 6), st.integers(1, 3)
)
def test_binary_parsing_matches_reference(native, data, rows, width):
    assert_parses_alike(native.parse_binary_vectors, reference.parse_binary_vectors, data, rows, width)


@given(st.lists(st.floats(width=32, allow_nan=False), max_size=12), st.integers(1, 3))
def test_formatted_rows_read_back_exactly(native, values, width):
    matrix = np.array(values[: len(values) // width * width], np.float32).reshape(-1, width)
    for kernels in (native, reference):
        lines = kernels.format_rows(matrix).splitlines()
        assert np.array([line.split(b" ") for line in lines], float).astype("f").tobytes() == matrix.tobytes()
