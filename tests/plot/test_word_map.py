from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnn

WORDS = [a + b + "word" for a in "abcdefghijklmnop" for b in "abcdefghijklmnop"]


@pytest.fixture
def vectors():
    return fastnn.WordVectors(WORDS, np.random.default_rng(0).standard_normal((len(WORDS), 8)))


def shown(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_three_words_keep_the_distances_of_their_unit_vectors(vectors):
    [axes] = fastnn.plot.words(vectors, iter(WORDS[:3])).axes
    points = {text.get_text(): np.array(text.xy) for text in axes.texts}
    assert_allclose(axes.collections[0].get_offsets(), list(points.values()))
    for a, b in combinations(WORDS[:3], 2):
        assert_allclose(((points[a] - points[b]) ** 2).sum(), 2 - 2 * vectors.similarity(a, b), rtol=1e-5)


def test_labels_of_a_crowd_do_not_overlap(vectors):
    crowded = fastnn.WordVectors(WORDS[:60], np.repeat(vectors.matrix[:4], 15, axis=0))
    figure = fastnn.plot.words(crowded, WORDS[:60])
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 60 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_default_skips_marks_and_the_commonest_words(vectors):
    assert shown(fastnn.plot.words(vectors)) == WORDS[100:160]
    assert shown(fastnn.plot.words(fastnn.WordVectors([",", "cat", "dog"], np.eye(3)))) == ["cat", "dog"]


def test_one_word_of_one_number_is_drawn():
    assert shown(fastnn.plot.words(fastnn.WordVectors(["a"], [[0.0]]))) == ["a"]


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        (["aaword", "gnu", "yak"], KeyError, "'gnu', 'yak'"),
        (["aaword", "abwort"], KeyError, "'abwort'.*did you mean"),
        ([], ValueError, "from 1 to 500"),
        (map(str, range(501)), ValueError, "not 501"),
        ("aaword", TypeError, "list of words"),
    ],
)
def test_wrong_words_are_named(vectors, words, error, message):
    with pytest.raises(error, match=message):
        fastnn.plot.words(vectors, words)
