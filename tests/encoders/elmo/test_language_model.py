from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastnn
from fastnn import Elmo, nn
from fastnn.autograd.tape import Tape
from fastnn.autograd.tensor import in_float64
from fastnn.encoders.elmo.corpus import Text
from fastnn.encoders.elmo.pretraining import prepare
from fastnn.encoders.elmo.softmax import Sampler, Softmax
from fastnn.encoders.elmo.token_encoders import Filters
from fastnn.encoders.elmo.tokenizer import CharacterTokenizer
from fastnn.text.word_index import WordIndex
from fastnn.text.words import WordSplitter


def problem(words):
    rng = np.random.default_rng(0)
    softmax = Softmax(WordIndex(list(map(str, range(words))), None), 6, rng)
    return softmax, nn.Tensor(rng.standard_normal((40, 6))), rng.integers(words, size=40, dtype=np.int32), rng


def loss_and_gradients(loss, softmax, x, *arguments):
    with Tape([x, softmax.weight, softmax.bias]) as tape:
        losses = loss(x, *arguments)
    return [losses.data, *tape.gradients(losses)]


def test_a_small_vocabulary_is_scored_exactly():
    softmax, x, targets, rng = problem(30)
    sampled = loss_and_gradients(
        softmax.sampled_loss, softmax, x, targets, Sampler(33, 33).draw(targets, rng)
    )
    for found, wanted in zip(
        sampled, loss_and_gradients(softmax.exact_loss, softmax, x, targets), strict=True
    ):
        assert_allclose(found, wanted, atol=1e-5)


def test_a_sample_gives_the_right_total_on_average():
    softmax, x, targets, rng = problem(500)
    samples = [Sampler(503, 200).draw(targets, rng) for _ in range(300)]
    assert max(len(sample.rows) for sample in samples) < 200
    # exp(loss) is the total over the target's own term. One estimate is off by about a fifth.
    totals = np.mean([np.exp(softmax.sampled_loss(x, targets, sample).data) for sample in samples], axis=0)
    assert_allclose(totals, np.exp(softmax.exact_loss(x, targets).data), rtol=0.06)


@pytest.mark.parametrize("inputs", [{"filters": [(1, 2), (2, 2)], "highways": 1}, {"embeddings": "words"}])
def test_the_whole_loss_passes_the_gradient_check(inputs):
    corpus = ["the cat sat on the mat", "a dog", "cats and dogs and more"]
    sizes = {"cell_size": 3, "projection_size": 2, "min_count": 1, "samples": 4, "sequence_length": 4}
    elmo, job, _ = prepare(Elmo, corpus, {**sizes, **inputs, "precision": "float32"})
    pieces = job.draw([0, 1, 2], np.random.default_rng(0))
    model = nn.Module()
    network = elmo.encoder.network
    # Each of the table's 4,176 entries would cost two passes; the next test covers it.
    model.parts = [p for name, p in network.parameters().items() if name != "tokens.characters"]
    model.softmax = elmo.softmax
    with in_float64():  # the check widens only the parameters that it is given
        for parameter in network.parameters().values():
            if parameter not in model.parts:
                parameter.assign(parameter.data)
    rng = np.random.default_rng(0)
    for parameter in model.parts:  # a bias of zero can put a ReLU right on its kink
        parameter.assign(parameter.data + 0.1 * rng.standard_normal(parameter.shape))
    assert fastnn.check_gradients(lambda _: job.loss(pieces, pieces, None), model) < 1e-6


def test_the_table_of_characters_passes_the_gradient_check():
    model = nn.Module()
    model.filters, model.table = Filters(6, 5, rng=0), nn.Parameter(np.random.default_rng(0).random((4, 2)))
    characters = np.array([[0, 1, 0, 2, 3, 3], [2, 1, 3, 3, 3, 3]], np.int32)
    assert fastnn.check_gradients(lambda m: (m.filters(characters, m.table) ** 2).sum(), model) < 1e-6


@given(sizes=st.lists(st.integers(0, 30), max_size=8), length=st.integers(1, 12))
def test_pieces_predict_each_word_and_boundary_once(sizes, length):
    sentences = [["w"] * size for size in [*sizes, 1]]
    text = Text.read(sentences, WordSplitter(), "utf-8", progress=False)
    pieces = [text.ids[start : stop + 1] for start, stop in pairwise(text.cuts(length))]
    expected = [number for words in sentences if words for number in [1] * len(words) + [0]]
    assert np.concatenate([piece[1:] for piece in pieces]).tolist() == expected
    assert all(2 <= len(piece) <= length + 1 and piece[1:-1].all() for piece in pieces)


def test_words_are_their_first_bytes_between_two_marks():
    tokenizer = CharacterTokenizer("words", 6)
    assert tokenizer.ids(["Hi", "中文", "<S>"]).tolist() == [
        [258, 72, 105, 259, 260, 260],
        [258, 228, 184, 173, 230, 259],
        [258, 60, 83, 62, 259, 260],
    ]
    assert tokenizer.boundaries[:, :4].tolist() == [[258, 256, 259, 260], [258, 257, 259, 260]]
