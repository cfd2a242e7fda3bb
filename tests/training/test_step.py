"""How a step is divided among threads, and that its result does not depend on them."""

import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn import nn
from fastnn.autograd.tape import Tape
from fastnn.backend import available_threads
from fastnn.backend.streams import side_by_side, stream_count
from fastnn.training import step
from fastnn.training.step import PART_TOKENS, concatenate_parts, even_parts, parts_at_once
from tests.numerics import threads
from tests.training.test_loop import SMALL, TEXTS

BERT_BASE, SMALL_BERT = 110_000_000, 5_000_000  # weights


@given(st.lists(st.integers(0, 512), max_size=60))
def test_parts_hold_each_example_once_and_are_even(sizes):
    parts = [sizes[part] for part in even_parts(sizes)]
    assert [size for part in parts for size in part] == sizes and all(parts)
    assert all(sum(part) <= min(PART_TOKENS, sum(sizes) / len(parts) + max(sizes)) for part in parts)


def test_an_example_larger_than_a_part_stands_alone():
    assert even_parts([5, 3 * PART_TOKENS, 5]) == [slice(0, 1), slice(1, 2), slice(2, 3)]


@pytest.mark.parametrize(
    ("parts", "count", "weights", "at_once"),
    [
        (100, 1, SMALL_BERT, 1),
        (2, 2, SMALL_BERT, 2),
        (2, 3, SMALL_BERT, 1),  # two streams would leave a third of the threads idle
        (2, 2, BERT_BASE, 1),
        (2, 64, SMALL_BERT, 2),
        (100, 64, SMALL_BERT, 64),
        (100, 64, BERT_BASE, 12),
    ],
)
def test_the_parts_in_flight_grow_with_the_threads(parts, count, weights, at_once):
    assert parts_at_once(parts, count, weights) == at_once


@given(st.integers(1, 200), st.integers(1, 64))
def test_streams_leave_few_threads_idle(calls, count):
    streams = stream_count(calls, count)
    assert streams <= calls and streams * (count // streams) >= count * 7 / 8


def test_streams_run_at_once_and_share_the_threads():
    meeting = threading.Barrier(4, timeout=30)

    def share(number):
        meeting.wait()
        found = available_threads()
        meeting.wait()
        return number, found

    with threads(64):
        assert side_by_side([partial(share, number) for number in range(4)]) == [(n, 16) for n in range(4)]


def test_streams_nest_and_pass_errors_on():
    with threads(4):
        inner = partial(side_by_side, [lambda: 1, lambda: 2, lambda: 3])
        assert side_by_side([inner] * 5) == [[1, 2, 3]] * 5
        with pytest.raises(ZeroDivisionError):
            side_by_side([inner, lambda: 1 / 0])
        assert available_threads() == 4


ROWS = [(text, number % 2) for number, text in enumerate(TEXTS)]
RUNS = {
    "Bert": (TEXTS, SMALL),
    "Elmo": (TEXTS, {"cell_size": 16, "projection_size": 8, "embeddings": "words", "min_count": 1}),
    "Classifier": (ROWS, {}),
}


@pytest.mark.parametrize("kind", RUNS)
def test_parts_side_by_side_give_the_same_bytes_on_any_thread_count(kind, monkeypatch):
    monkeypatch.setattr(step, "PART_TOKENS", 40)
    data, options = RUNS[kind]

    def train(count):
        with threads(count):
            model = getattr(fastnn, kind).train(data, **options | {"batch_size": 14, "max_steps": 3})
        parameters = model.encoder.network.parameters().values()
        return np.concatenate([value.data.ravel() for value in parameters]).tobytes(), model.history

    assert train(1) == train(2) == train(5) == train(64)


def test_recomputed_parts_have_the_same_gradients_on_any_thread_count():
    table, layer = nn.Embedding(50_000, 8, rng=0), nn.Linear(8, 8, rng=0)
    ids = np.random.default_rng(0).integers(50, size=(9, 20))

    def gradients(count):
        with threads(count), Tape([table.weight, layer.weight]) as tape:
            loss = (concatenate_parts([lambda row=row: layer(table(row)) for row in ids]) ** 3).sum()
        with threads(count):
            return np.concatenate(tape.gradients(loss))

    with Tape([table.weight, layer.weight]) as tape:
        loss = (layer(table(ids)) ** 3).sum()
    np.testing.assert_allclose(gradients(1), np.concatenate(tape.gradients(loss)), rtol=1e-4, atol=1e-4)
    assert gradients(1).tobytes() == gradients(3).tobytes() == gradients(64).tobytes()
