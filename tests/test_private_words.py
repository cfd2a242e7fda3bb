"""No default vocabulary holds in clear a token that only one or two examples have."""

import json
import pickle

import numpy as np
import pytest

import fastnn
from fastnn import Bert, Classifier, Elmo, Tagger, Word2Vec, WordVectors

SHARED = ["my card is late again", "i forgot my login today"]
# Two words share an ending, and two a beginning, so that spelling features would show them.
SECRETS = "plumzqj pearzqj xqvone xqvtwo"
PRIVATE = f"my {SECRETS} login " * 6
TEXTS = [*SHARED * 15, PRIVATE, PRIVATE]
SMALL_ELMO = {"layers": 1, "cell_size": 8, "projection_size": 4, "max_steps": 1}
SMALL_BERT = {"layers": 1, "hidden_size": 8, "heads": 2, "max_steps": 1}


def labelled(texts):
    return [(text, at % 2) for at, text in enumerate(texts)]


def tagged(texts):
    return [(text.split(), ["A" if word == "my" else "B" for word in text.split()]) for text in texts]


def vectors():
    words = sorted(set(" ".join(SHARED).split()))
    return WordVectors(words, np.eye(len(words)))


TRAINERS = {
    "classifier": lambda texts: Classifier.train(labelled(texts), max_steps=1),
    "classifier on vectors": lambda texts: Classifier.train(labelled(texts), base=vectors(), max_steps=1),
    "tagger": lambda texts: Tagger.train(tagged(texts), max_steps=1),
    "word2vec": lambda texts: Word2Vec.train(texts, vector_size=4),
    "word2vec on lists": lambda texts: Word2Vec.train(map(str.split, texts), vector_size=4),
    "phrases": lambda texts: Word2Vec.train(texts, vector_size=4, phrases=True),
    "update": lambda texts: Word2Vec.train(SHARED * 5, vector_size=4).update(texts),
    "elmo": lambda texts: Elmo.train(texts, embeddings="words", **SMALL_ELMO),
    "bert": lambda texts: Bert.train(texts, **SMALL_BERT),
}


def stored_bytes(model, folder):
    model.save(folder)
    return b"".join(path.read_bytes() for path in folder.rglob("*.json")) + pickle.dumps(model)


def shows_a_secret(data):
    return any(part in data for part in (b'zqj"', b"<xqv", b'"xqv', *SECRETS.encode().split()))


@pytest.mark.parametrize("name", TRAINERS)
def test_two_examples_leave_no_token_and_three_do(name, tmp_path):
    hidden = stored_bytes(TRAINERS[name](TEXTS), tmp_path / "two")
    assert b"card" in hidden and not shows_a_secret(hidden)
    assert b"plumzqj" in stored_bytes(TRAINERS[name]([*TEXTS, PRIVATE]), tmp_path / "three")


@pytest.mark.parametrize("name", ["classifier", "word2vec", "phrases", "elmo", "bert"])
@pytest.mark.parametrize("end", ["\r\n", "\n\n"])
def test_the_lines_of_an_item_are_one_example(name, end, tmp_path):
    letter = f"my {SECRETS} login.{end}" * 6
    assert not shows_a_secret(stored_bytes(TRAINERS[name]([letter, *SHARED * 15, letter]), tmp_path))


@pytest.mark.parametrize("validation", [None, 0.1])
def test_the_lines_of_a_file_with_no_blank_ones_are_its_examples(tmp_path, validation):
    paragraph = f"My {SECRETS} login. " * 30
    (tmp_path / "lines.txt").write_text("\n".join([paragraph, *SHARED * 15, paragraph]))
    bert = Bert.train(tmp_path / "lines.txt", next_sentence=False, validation=validation, **SMALL_BERT)
    hidden = stored_bytes(bert, tmp_path / "model")
    assert b"card" in hidden and not shows_a_secret(hidden)


@pytest.mark.parametrize("name", ["word2vec", "phrases", "update", "elmo", "bert"])
def test_one_of_a_few_long_examples_leaves_no_token(name, tmp_path):
    shared = " ".join(SHARED * 100)
    texts = [shared, shared, shared, f"{shared} {SECRETS} " * 6]
    hidden = stored_bytes(TRAINERS[name](texts), tmp_path)
    assert b"card" in hidden and not shows_a_secret(hidden)


def test_a_share_for_validation_leaves_a_long_example_one(tmp_path):
    shared = " ".join(SHARED * 100)
    texts = [*[shared] * 11, f"{shared} {SECRETS} " * 20]
    hidden = stored_bytes(Elmo.train(texts, validation=0.1, **SMALL_ELMO), tmp_path)
    assert b"card" in hidden and not shows_a_secret(hidden)


def test_an_update_takes_new_words_from_a_whole_corpus_on_one_line_and_not_from_one_record():
    model = Word2Vec.train(SHARED * 5, vector_size=4)
    assert "plumzqj" not in model.update([" ".join([*SHARED * 100, SECRETS] * 6)]).vectors
    assert "w17" in model.update([" ".join(f"w{n % 1100}" for n in range(5500))]).vectors


def test_a_pair_is_one_example(tmp_path):
    pairs = [(text, text) for text in TEXTS]
    assert not shows_a_secret(stored_bytes(Classifier.train(labelled(pairs), max_steps=1), tmp_path))


def test_a_checkpoint_holds_no_rare_token(tmp_path):
    Classifier.train(labelled(TEXTS), epochs=1, checkpoints=tmp_path)
    held = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert held and not shows_a_secret(held)


def test_a_private_phrase_of_common_words_is_not_saved():
    filler = [f"a{n % 7} red b{n % 11} fox c{n % 13}" for n in range(200)]
    lines = [*filler[:6], *(line.replace("red", "x").replace("fox", "y") for line in filler)]
    secret = "red fox and " * 20
    assert ("red", "fox") not in Word2Vec.train([*lines, secret], phrases=True).vectors.splitter.phrases
    assert ("red", "fox") in Word2Vec.train([*lines, *[secret] * 3], phrases=True).vectors.splitter.phrases


def test_a_given_min_count_is_followed():
    assert "plumzqj" in Word2Vec.train(TEXTS, min_count=5, vector_size=4).vectors
    assert "plumzqj" in Word2Vec.train(SHARED * 5, vector_size=4).update(TEXTS, min_count=5).vectors
    assert "plumzqj" in Elmo.train(TEXTS, min_count=5, **SMALL_ELMO).softmax.vocabulary.words


def test_a_saved_word2vec_goes_on_hiding(tmp_path):
    Word2Vec.train(SHARED * 5, vector_size=4).save(tmp_path)
    assert "plumzqj" not in Word2Vec.load(tmp_path).update([PRIVATE]).vectors


def test_rare_words_are_still_learnt(tmp_path):
    rng = np.random.default_rng(0)
    words = sorted({"zzz" + "".join(rng.choice(list("abcdefgh"), 6)) + "zzzz" for _ in range(100)})
    rows = labelled(words) * 2
    Classifier.train(rows, epochs=30).save(tmp_path)
    assert fastnn.load(tmp_path).evaluate(rows)["accuracy"] > 0.9
    assert not set(words) & json.loads((tmp_path / "learnt_words.json").read_text())["words"].keys()


def test_a_word_that_leaves_its_bucket_keeps_what_it_learnt():
    rows = labelled([*SHARED * 15, "my cardi"])
    first = Classifier.train(rows, epochs=2)
    second = Classifier.train([*rows, *[rows[-1]] * 2], base=first, max_steps=1, learning_rate=0)
    assert "cardi" in second.encoder.tokenizer.words.entries.keys() - first.encoder.tokenizer.words.entries
    [before], [after] = (model.encoder.tokenizer.tokenize(["cardi"]) for model in (first, second))
    np.testing.assert_array_equal(
        first.encoder.network.words.data[before.ids[0, 1]], second.encoder.network.words.data[after.ids[0, 1]]
    )


@pytest.mark.parametrize("lines", [1, 2, 4])
def test_a_corpus_of_few_long_lines_is_judged_by_stretches(lines):
    texts = [" ".join(f"w{line}x{n % 50}" for n in range(5000)) for line in range(lines)]
    texts[0] += " " + PRIVATE.replace("my", "").replace("login", "")
    expected = {f"w{line}x{n}" for line in range(lines) for n in range(50)}
    assert set(Word2Vec.train(texts, vector_size=4, epochs=1).vectors) == expected
    assert set(Elmo.train(texts, **SMALL_ELMO).softmax.vocabulary.words) == expected
    tokenizer = Bert.train(texts, next_sentence=False, **SMALL_BERT).encoder.tokenizer
    whole, apart = tokenizer.tokenize(["w0x17", "plumzqj"])
    assert len(whole) == 1 and (len(apart) == 7 or apart.ids[0] == tokenizer.unknown_id)


def test_a_tiny_corpus_of_one_line_trains():
    assert set(Word2Vec.train(["the cat sat " * 5], vector_size=4).vectors) == {"the", "cat", "sat"}


@pytest.mark.parametrize("train", [Word2Vec.train, Elmo.train])
def test_a_corpus_of_only_private_words_names_the_remedy(train):
    with pytest.raises(ValueError, match="pass min_count=5"):
        train([f"a{n} b{n} " * 5 for n in range(12)])
