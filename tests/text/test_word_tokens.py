"""Long and unreadable texts, in every tokenizer of whole words."""

import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import WordVectors
from fastnn.encoders.elmo.tokenizer import CharacterTokenizer, WordTokenizer
from fastnn.encoders.words.encoder import KnownWords
from fastnn.encoders.words.features import WordFeatures
from fastnn.text.folding import compose
from fastnn.text.words import LONGEST_PIECE, WordSplitter

ENGLISH, CHINESE = "New York isn’t 3.5 cafe\u0301s, ", "我们在北京学习。"
WORDS = ["new_york", "new", "york", "isn't", "3.5", "cafés", ",", "我们", "在", "北京", "学习", "。"]


def vectors(phrases=()):
    return WordVectors(WORDS, np.eye(len(WORDS)), WordSplitter(phrases=frozenset(phrases)))


def features(given_vectors=None):
    tokenizer = WordFeatures(given_vectors)
    tokenizer.extend([ENGLISH, CHINESE], with_words=True)
    return tokenizer


TOKENIZERS = {
    "features": features,
    "features of phrases": lambda: features(vectors([("new", "york")])),
    "known words": lambda: KnownWords(vectors([("new", "york")])),
    "elmo on words": lambda: WordTokenizer("words", vectors().index),
    "elmo on characters": lambda: CharacterTokenizer("words", 8),
}


@pytest.mark.parametrize("unit", [ENGLISH, CHINESE, "New York "])
@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_long_text_has_the_tokens_of_its_parts(name, unit):
    tokenizer, times = TOKENIZERS[name](), 2 * LONGEST_PIECE // len(unit)
    for spans in (False,) if name == "known words" else (False, True):
        short, long = tokenizer.tokenize([unit, unit * times], spans)
        assert_array_equal(long.ids, np.concatenate([short.ids] * times))
        if spans:
            assert_array_equal(
                long.spans, np.concatenate([short.spans + n * len(unit) for n in range(times)])
            )


@pytest.mark.parametrize("unit", [ENGLISH, CHINESE])
def test_a_long_text_takes_little_more_memory_than_its_tokens(unit):
    tokenizer, text = features(), unit * (12 * LONGEST_PIECE // len(unit))
    tracemalloc.start()
    [tokens] = tokenizer.tokenize([text], spans=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * (tokens.ids.nbytes + tokens.spans.nbytes) + 200 * LONGEST_PIECE


@pytest.mark.parametrize("unit", ["a", "\u0301\u0316", "a’", "中"])
def test_a_text_without_breaks_is_cut_and_covered(unit):
    text = unit * (2 * LONGEST_PIECE)
    [tokens] = features().tokenize([text], spans=True)
    assert np.diff(tokens.spans).sum() == len(text) and np.diff(tokens.spans).max() <= LONGEST_PIECE


@given(st.text("ae =\u0301\u0316\u0338\u0f73\u1112\u1161", max_size=60))
def test_composing_is_nfc(text):
    assert compose(text) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize("name", [name for name in TOKENIZERS if name != "elmo on characters"])
def test_each_text_has_its_own_unreadable_share(name):
    texts = [ENGLISH, "привет мир, 3.5", "", "☺ 12", CHINESE]
    tokenizer = TOKENIZERS[name]()
    assert_allclose(tokenizer.unreadable_shares(texts, tokenizer.tokenize(texts)), [0, 1, 0, 0, 0])
    assert len(tokenizer.unreadable_shares([], [])) == 0
