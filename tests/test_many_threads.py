"""Kernels and models planned for far more threads than there are cores give the bits of one thread."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastnn
from fastnn.backend import available_threads, native_backends
from tests.numerics import normal, threads
from tests.tiny import WORDS, tiny_bert

COUNTS = (7, 64, 70)  # beyond 64, threads have shares of tasks in common
each_native = pytest.mark.parametrize("kernels", native_backends().values(), ids=native_backends())


def assert_same_on_any_count(compute):
    with threads(1):
        expected = compute()
    for count in COUNTS:
        with threads(count):
            assert available_threads() == count
            assert_array_equal(compute(), expected, f"on {count} threads")


def texts(count, longest):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS.split(), rng.integers(1, longest))) for _ in range(count)]


@each_native
@pytest.mark.parametrize("precision", ["float32", "int16"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 700, 3001), (15, 384, 1537), (130, 200, 500), (3001, 64, 33)]
)
def test_products(kernels, precision, rows, depth, columns):
    rng = np.random.default_rng(0)
    x, matrix = normal(rng, rows, depth), normal(rng, columns, depth)
    assert_same_on_any_count(lambda: kernels.linear(x, kernels.pack(matrix, precision))[0])


@each_native
@pytest.mark.parametrize("count", [3, 65])
def test_stacked_products(kernels, count):
    rng = np.random.default_rng(0)
    left, right = normal(rng, count, 70, 64), normal(rng, count, 90, 64)
    assert_same_on_any_count(lambda: kernels.stacked_products(left, right))


@each_native
@pytest.mark.parametrize("queries", [1, 40])
def test_search_with_ties(kernels, queries):
    rng = np.random.default_rng(0)
    asked, vectors = normal(rng, queries, 64), np.tile(normal(rng, 700, 64), (30, 1))
    assert_same_on_any_count(lambda: kernels.nearest(asked, vectors, 50, "cosine"))


@each_native
@pytest.mark.parametrize("targets", [5, 1000])
def test_sums_into_a_table(kernels, targets):
    rng = np.random.default_rng(0)
    rows, ids = normal(rng, 2000, 40), rng.integers(targets, size=2000, dtype=np.int32)
    assert_same_on_any_count(lambda: kernels.scatter_rows(rows, ids, targets))


@pytest.mark.parametrize("count", [1, 400])
def test_encoding(tmp_path, count):
    model, batch = fastnn.Embedder.load(tiny_bert(tmp_path, width=128)), texts(count, 50)
    assert_same_on_any_count(lambda: model.encode(batch))


def test_fine_tuning(tmp_path):
    base, rows = tiny_bert(tmp_path, width=64), [(text, "cat" in text) for text in texts(96, 50)]
    assert_same_on_any_count(
        lambda: fastnn.Classifier.train(rows, base=base, batch_size=96, max_steps=2).probabilities("a cat")
    )


@pytest.mark.parametrize("batch_size", [5, 300])
def test_training_elmo(batch_size):
    options = {"layers": 1, "cell_size": 128, "projection_size": 16, "filters": [(2, 8)], "max_steps": 2}
    corpus = texts(300, 12)
    assert_same_on_any_count(
        lambda: fastnn.Elmo.train(corpus, batch_size=batch_size, **options).hidden_states("a cat")
    )


def test_racing_word2vec_learns_on_64_threads():
    rng = np.random.default_rng(0)
    topics = [[f"{topic}{number}" for number in range(30)] for topic in "abcd"]
    corpus = [rng.choice(topics[line % 4], 20).tolist() for line in range(20_000)]
    with threads(64):
        vectors = fastnn.Word2Vec.train(corpus, vector_size=16, epochs=2).vectors
    for topic in topics:
        assert {word for word, _ in vectors.most_similar(topic[0])} <= set(topic)
