"""The classifier and the tagger on word vectors, and on no base."""

import pickle
import shutil

import numpy as np
import pytest

import fastnn
from fastnn import Classifier, Tagger, WordVectors
from tests.tasks.samples import CLASSIFIER, TAGGER, reviews, sentences, tagged, weights
from tests.tiny import WORDS

both = pytest.mark.parametrize("sample", [CLASSIFIER, TAGGER], ids=lambda sample: sample.name)
TEXTS = ["A good film in Paris!", "", "unseen words", *sentences(5)]


@pytest.fixture
def vectors():
    words = WORDS.split()
    return WordVectors(words, np.random.default_rng(0).standard_normal((len(words), 16)))


@both
@pytest.mark.parametrize("kind", ["none", "vectors", "frozen", "file"])
def test_it_learns_and_the_folder_stands_alone(sample, kind, vectors, tmp_path):
    vectors.save(tmp_path / "base" / "vectors.bin")
    base = {"none": None, "file": tmp_path / "base" / "vectors.bin"}.get(kind, vectors)
    before = vectors.matrix.copy()
    model = sample.train(
        base, sample.data(96), freeze=kind == "frozen", epochs=8, validation=sample.data(seed=2)
    )
    assert list(model.evaluate(sample.data(seed=1)).values())[-1] > 0.95
    np.testing.assert_array_equal(vectors.matrix, before)
    model.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "base")
    for twin in (fastnn.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        assert [sample.run(twin, [text])[0] for text in TEXTS] == sample.run(model, TEXTS)
    assert sample.run(model, []) == []


def test_a_word_outside_the_training_data_is_read_by_its_vector():
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abcd"), 8)) for _ in range(400)})
    signs = rng.choice([-1, 1], len(words))
    vectors = WordVectors(words, 100 * (signs[:, None] + rng.standard_normal((len(words), 16))))
    data = [([word], [str(sign)]) for word, sign in zip(words, signs, strict=True)]
    assert TAGGER.train(vectors, data[::2], epochs=5).evaluate(data[1::2])["accuracy"] > 0.95


def test_case_and_suffix_tag_unknown_words():
    stems = [a + b + c for a in "bdfg" for b in "aeiou" for c in "lmn"]
    data = [
        ([stem.title(), stem + "ing", stem + "ly"][::step], ["N", "V", "A"][::step])
        for stem in stems
        for step in (1, -1)
    ]
    model = TAGGER.train(None, data, epochs=10, window_size=1)
    assert model.tag(["blogging", "Doom", "dimly"]) == ["V", "N", "A"]


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "maxout"])
@pytest.mark.parametrize("loss", ["cross-entropy", "max-margin"])
def test_the_window_reaches_as_far_as_asked(activation, loss, tmp_path):
    data = [(["cat", "a", "the"], ["X", "X", "CAT"]), (["dog", "a", "the"], ["X", "X", "DOG"])] * 16
    options = {"activation": activation, "loss": loss, "hidden_size": 32, "epochs": 25}
    TAGGER.train(None, data, window_size=5, **options).save(tmp_path)
    assert Tagger.load(tmp_path).evaluate(data)["accuracy"] == 1
    assert TAGGER.train(None, data, window_size=3, **options).evaluate(data)["accuracy"] <= 5 / 6


@pytest.mark.parametrize(
    "option",
    [
        {"window_size": 4},
        {"window_size": 203},
        {"hidden_size": 0},
        {"activation": "cubic"},
        {"loss": "hinge"},
        {"freeze": True},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Tagger.train(tagged(), **option)


@pytest.mark.parametrize("by_character", [False, True])
def test_chinese_is_split_as_the_training_data_was(by_character):
    words, tags = ["我", "住", "在", "北京"], ["O", "O", "O", "B-LOC"]
    row = (list("".join(words)), [*tags, "I-LOC"]) if by_character else (words, tags)
    assert [e[:4] for e in TAGGER.train(None, [row] * 32, epochs=5).predict("我在北京")] == [
        ("LOC", 2, 4, "北京")
    ]


def test_the_two_texts_of_a_pair_stay_apart():
    data = [(("cat", "dog"), "first"), (("dog", "cat"), "second")] * 16
    assert CLASSIFIER.train(None, data, epochs=8).evaluate(data)["accuracy"] == 1


@both
def test_training_goes_on_with_new_words_and_repeats_by_seed(sample):
    first = sample.train(None, epochs=2)
    assert (
        weights(first)
        == weights(sample.train(None, epochs=2))
        != weights(sample.train(None, epochs=2, seed=1))
    )
    row = ("splendid", "pos") if sample is CLASSIFIER else (["splendid"], ["O"])
    second = sample.train(first, [*sample.data(), *[row] * 3], max_steps=1, learning_rate=0)
    assert sample.run(second, sentences(5)) == sample.run(first, sentences(5))
    assert "splendid" in second.encoder.tokenizer.words.entries.keys() - first.encoder.tokenizer.words.entries


def test_text_in_another_script_is_not_passed_over(vectors):
    with pytest.raises(ValueError, match="no vector for 100%"):
        Classifier.train([("好的电影", 1), ("坏的电影", 0)], base=vectors)
    with pytest.warns(fastnn.UnreadableTextWarning):
        Classifier.train(reviews(), max_steps=1).predict("好的电影")


@pytest.mark.filterwarnings("error")
def test_one_foreign_text_among_many_is_noticed():
    model, texts = Classifier.train(reviews(), max_steps=1), [*sentences(50), "", "a good film ☺"]
    model.predict(texts)
    with pytest.warns(fastnn.UnreadableTextWarning):
        model.predict([*texts, "привет мир", "the café is good"])


def test_a_capitalised_word_without_a_vector_is_read_in_lower_case():
    # Lower-case text that was split at white space gives such vectors.
    vectors = fastnn.Word2Vec.train(["we love paris"] * 9, tokenize="whitespace", vector_size=8).vectors
    tagger = Tagger.train([(["We", "Love", "Paris"], ["O", "O", "B-LOC"])], base=vectors, max_steps=1)
    [tokens] = tagger.encoder.tokenizer.tokenize(["Paris paris"])
    assert tokens.ids[0, 0] == tokens.ids[1, 0] > 0
    np.testing.assert_array_equal(*fastnn.Embedder.load(vectors).encode(["Paris", "paris"]))


def test_the_classifier_reads_the_vectors_of_phrases_and_of_characters():
    lines = [f"a{n % 5} new york b{n % 7}" for n in range(70)]
    phrases = fastnn.Word2Vec.train(lines, phrases=True, vector_size=8).vectors
    characters = WordVectors(list("我喜欢电影"), np.eye(5))
    for base, text, count in ((phrases, "a1 New York", 2), (characters, "我喜欢电影", 5)):
        model = Classifier.train([(text, 0), (f"{text} .", 1)], base=base, max_steps=1)
        [tokens] = model.encoder.tokenizer.tokenize([text])
        assert np.count_nonzero(tokens.ids[:, 0]) == len(tokens) == count


def test_a_checkpoint_refuses_other_vectors_for_the_same_words(tmp_path):
    rows, matrix = [("good", 1), ("bad", 0)], np.eye(2, dtype=np.float32)
    options = {"epochs": 1, "checkpoints": tmp_path}
    fastnn.Classifier.train(rows, base=fastnn.WordVectors(["good", "bad"], matrix), **options)
    with pytest.raises(ValueError, match="checkpoint"):
        fastnn.Classifier.train(rows, base=fastnn.WordVectors(["good", "bad"], matrix[::-1]), **options)


def test_reading_text_leaves_no_trace_in_a_pickle():
    model = Classifier.train(reviews(20), epochs=1)
    before = model.predict("a good film")
    model.predict("a good confidential film")
    assert b"confidential" not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).predict("a good film") == before


def test_known_numbers_do_not_hide_another_script():
    model = Classifier.train([("good film 1 , 2", "a"), ("bad film 2 , 1", "b")], epochs=1)
    with pytest.warns(fastnn.UnreadableTextWarning):
        model.predict("1 , " * 20 + "привет")


def topics(count):
    """Short texts, each with one word that earns a label."""
    marks = [("refund", ["billing"]), ("parcel", ["delivery"]), ("hello", ["greeting"])]
    texts = enumerate(sentences(count, words=(4, 8)))
    return [(f"{text} {marks[at % 3][0]}", marks[at % 3][1]) for at, text in texts]


def test_a_label_is_kept_however_long_the_text_around_it(tmp_path):
    Classifier.train(topics(150)).save(tmp_path)
    before, after = sentences(2, seed=5, words=(1500, 1501))
    texts = [f"{before} parcel {after}", f"refund {before} parcel", f"{before} {after}"]
    for model in (fastnn.load(tmp_path), Classifier.load(fastnn.load(tmp_path))):
        found = [sorted(hit.label for hit in hits) for hits in model.predict(texts)]
        assert found == [["delivery"], ["billing", "delivery"], []]
    cut = Classifier.load(tmp_path, max_length=8, long_text="truncate")
    assert [hit.label for hit in cut.predict(texts[1])] == ["billing"]


def test_a_few_examples_of_many_labels_are_learnt():
    names = [letter * 4 for letter in "bcdfghjklm"]
    data = [
        (f"{text} {names[at % 10]}", [names[at % 10]]) for at, text in enumerate(sentences(80, words=(3, 6)))
    ]
    assert Classifier.train(data[:40]).evaluate(data[40:])["macro_f1"] > 0.8


def test_a_thousand_labels_are_learnt_from_five_examples_each():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstu"), (1100, 7))]
    data = [(" ".join([*rng.choice(words[1000:], 5), word]), [word]) for word in words[:1000] * 6]
    assert Classifier.train(data[:5000]).evaluate(data[5000:])["macro_f1"] > 0.9
