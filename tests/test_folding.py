"""Curly quotes and decomposed accents change nothing on a base of whole words."""

import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastnn
from fastnn import Classifier, Elmo, Embedder, Tagger, Word2Vec, WordVectors

STORED = Path(__file__).parent / "stored" / "1"
PLAIN = "i didn't like the dogs' \"café\" in O'Hare"
WORDS = ["i", "didn't", "like", "the", "dogs", "'", '"', "café", "in", "O'Hare"]
OTHER = "i like the park"
SMALL_ELMO = {"layers": 1, "cell_size": 8, "projection_size": 4, "max_steps": 1}


def typed(text, apostrophe="’"):
    return unicodedata.normalize("NFD", text.replace("'", apostrophe).replace('"', "“", 1).replace('"', "”"))


def foreign(words):
    words = list(dict.fromkeys([*words, "park"]))
    return WordVectors(words, np.random.default_rng(0).standard_normal((len(words), 8)))


def word2vec(text, **options):
    return Word2Vec.train([text, OTHER] * 5, vector_size=8, seed=0, **options).vectors


VECTORS = {
    "word2vec": lambda: word2vec(PLAIN),
    "whitespace": lambda: word2vec(typed(PLAIN), tokenize="whitespace"),
    "plain file": lambda: foreign(WORDS),
    "curly file": lambda: foreign(map(typed, WORDS)),
    "mixed file": lambda: foreign([*map(typed, WORDS), *WORDS]),
}
BASES = VECTORS | {
    "none": lambda: None,
    "elmo": lambda: Elmo.train([PLAIN] * 5, **SMALL_ELMO),
    "elmo on whitespace": lambda: Elmo.train([PLAIN] * 5, tokenize="whitespace", **SMALL_ELMO),
    "elmo on words": lambda: Elmo.train([PLAIN] * 5, embeddings="words", **SMALL_ELMO),
}
VARIANTS = [typed(PLAIN, apostrophe) for apostrophe in "’‘ʼ´′＇"]


@pytest.mark.parametrize("name", BASES)
def test_the_classifier_learns_and_reads_them_alike(name, tmp_path):
    base = BASES[name]()
    plain = Classifier.train([(PLAIN, 0), (OTHER, 1)] * 3, base=base, max_steps=2)
    Classifier.train([(typed(PLAIN), 0), (OTHER, 1)] * 3, base=base, max_steps=2).save(tmp_path)
    assert_array_equal(fastnn.load(tmp_path).logits(VARIANTS), plain.logits([PLAIN] * len(VARIANTS)))


@pytest.mark.parametrize("name", BASES)
def test_the_tagger_reads_them_alike_and_points_into_the_given_text(name):
    base, tags = BASES[name](), list("ABCABCABCA")
    model = Tagger.train([(list(map(typed, WORDS)), tags)] * 3, base=base, max_steps=2)
    expected = Tagger.train([(WORDS, tags)] * 3, base=base, max_steps=2).predict(PLAIN)
    found = model.predict(typed(PLAIN))
    assert [(e.label, e.score) for e in found] == [(e.label, e.score) for e in expected]
    assert "".join(typed(PLAIN)[e.start : e.end] for e in found) == typed(PLAIN).replace(" ", "")
    [(given, _), (curly, _)] = model.encoder.tokenizer.tokenize_words([WORDS, list(map(typed, WORDS))])
    assert_array_equal(given.ids, curly.ids)


@pytest.mark.parametrize("name", VECTORS)
def test_the_embedder_reads_them_alike(name, tmp_path):
    Embedder.load(VECTORS[name]()).save(tmp_path)
    model = Embedder.load(tmp_path)
    assert_array_equal(model.encode(VARIANTS), model.encode([PLAIN] * len(VARIANTS)))
    assert model.encode("didn't").any()


def test_pre_training_reads_them_alike():
    assert word2vec(typed(PLAIN, "‘")).words == word2vec(PLAIN).words
    mixed, plain = ([first] * 3 + [WORDS] * 2 for first in (list(map(typed, WORDS)), WORDS))
    assert_array_equal(*(Elmo.train(lists, **SMALL_ELMO).hidden_states(PLAIN) for lists in (mixed, plain)))


def test_a_look_up_still_finds_the_exact_word():
    vectors = VECTORS["mixed file"]()
    assert vectors.words[vectors.find("didn’t")] == "didn’t"


def respelt(name, file, folder):
    """A model of format version 1, whose vocabulary has a curly word where it had "cat"."""
    shutil.copytree(STORED / name, folder)
    (folder / file).write_text((folder / file).read_text().replace('"cat"', json.dumps("c’t")))
    return fastnn.load(folder)


def word_ids(model, text):
    return model.encoder.tokenizer.tokenize([text])[0].ids.tolist()


@pytest.mark.parametrize(
    ("name", "file"), [("tagger-words", "learnt_words.json"), ("embedder-words", "words.json")]
)
def test_version_1_with_curly_words_reads_as_written_even_when_saved_again(name, file, tmp_path):
    respelt(name, file, tmp_path / "old").save(tmp_path / "again")
    for folder in ("old", "again"):
        assert not fastnn.load(tmp_path / folder).encoder.tokenizer.folds
    assert fastnn.load(STORED / name).encoder.tokenizer.folds


def test_version_1_is_folded_by_further_training_and_keeps_its_rows(tmp_path):
    old = respelt("tagger-words", "learnt_words.json", tmp_path / "old")
    [[_, row, *_]], [[_, unknown, *_]] = word_ids(old, "c’t"), word_ids(old, "c't")
    assert row and not unknown
    new = Tagger.train([(["the", "dog"], ["O", "B-LOC"])], base=old, max_steps=1)
    assert word_ids(new, "c't") == word_ids(new, "c’t") and word_ids(new, "c't")[0][1] == row


def test_an_elmo_of_version_1_tells_curly_quotes_apart_as_it_did():
    elmo = fastnn.load(STORED / "elmo-characters")
    assert word_ids(elmo, "“")[0][1:4] == list("“".encode())
    assert word_ids(elmo, "don’t") == word_ids(elmo, "don't")
