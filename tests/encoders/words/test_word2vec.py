import copy
import gzip
import os
import pickle
import signal
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.backend import get_threads, set_threads, use_backend
from fastnn.encoders.words.vectors import WordVectors
from fastnn.encoders.words.word2vec import Word2Vec


@pytest.fixture(params=product(["skipgram", "cbow"], ["negative", "hierarchical"]), ids="-".join)
def trainer(request):
    return dict(zip(["architecture", "objective"], request.param, strict=True))


@pytest.fixture
def threads():
    before = get_threads()
    yield set_threads
    set_threads(before)


def topic_lines(topics="abcd", lines=2000, seed=0):
    """Each line draws its words from one topic: a0 to a19, b0 to b19 and so on."""
    rng = np.random.default_rng(seed)
    return [" ".join(f"{t}{n}" for n in rng.integers(0, 20, 10)) for t in rng.choice(list(topics), lines)]


LINES = topic_lines()


def train(corpus=LINES, **options):
    return Word2Vec.train(corpus, **{"vector_size": 20, "sample": 0, "seed": 1} | options)


def purity(vectors):
    """The share of near neighbours that come from a word's own topic."""
    found = vectors.most_similar_batch(vectors.words, topn=5)
    return np.mean(
        [[near[0] == word[0] for near, _ in row] for word, row in zip(vectors, found, strict=True)]
    )


def assert_same(first, second):
    assert first.vectors.words == second.vectors.words
    assert first.vectors.matrix.tobytes() == second.vectors.matrix.tobytes()
    assert first.history == second.history


def test_every_trainer_learns_topics(trainer):
    model = train(**trainer)
    assert purity(model.vectors) == 1
    assert len(model.history) == 5
    assert model.history[-1]["loss"] < model.history[0]["loss"]


def test_racing_threads_keep_the_quality_and_the_loss(trainer, threads):
    corpus, losses = LINES * 8, []
    for count in (1, 2, 16):
        threads(count)
        model = train(corpus, seed=None, epochs=2, **trainer)
        assert purity(model.vectors) == 1
        losses.append(model.history[-1]["loss"])
    assert_allclose(losses, losses[0], rtol=0.05)


def test_the_reference_backend_trains_the_same_model(trainer):
    with use_backend("reference"):
        expected = train(LINES[:40], epochs=2, min_count=1, **trainer)
    model = train(LINES[:40], epochs=2, min_count=1, **trainer)
    assert model.vectors.words == expected.vectors.words
    assert_allclose(model.vectors.matrix, expected.vectors.matrix, atol=1e-5)


def test_a_seed_gives_the_same_bytes_in_any_process(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(LINES))
    script = (
        "import sys; from fastnn.encoders.words.word2vec import Word2Vec;"
        "Word2Vec.train(sys.argv[1], seed=3, epochs=1, phrases=True).vectors.save(sys.argv[2])"
    )
    for count in "13":
        command = [sys.executable, "-c", script, tmp_path / "corpus.txt", tmp_path / f"{count}.bin"]
        subprocess.run(
            command, env=os.environ | {"PYTHONHASHSEED": count, "OMP_NUM_THREADS": count}, check=True
        )
    assert (tmp_path / "1.bin").read_bytes() == (tmp_path / "3.bin").read_bytes()
    assert not np.array_equal(train(seed=1).vectors.matrix, train(seed=2).vectors.matrix)


def test_every_kind_of_corpus_trains_alike(tmp_path):
    text = "\n".join(LINES).encode()
    (tmp_path / "corpus.txt").write_bytes(text)
    (tmp_path / "corpus.txt.gz").write_bytes(gzip.compress(text))
    expected = train()
    one_pass = [(line for line in LINES), iter(LINES), map(str.split, LINES)]
    for corpus in [*one_pass, tmp_path / "corpus.txt", str(tmp_path / "corpus.txt.gz")]:
        assert_same(train(corpus), expected)


def test_the_end_of_a_long_sentence_is_trained(trainer):
    ending = [f"last{n % 10}" for n in range(100)]
    sentence = [f"w{n % 50}" for n in range(29_900)] + ending
    start = train([sentence], learning_rate=1e-12, **trainer).vectors
    moved = train([sentence], **trainer).vectors[ending] - start[ending]
    assert (np.abs(moved).max(axis=1) > 1e-3).all()


def test_strings_are_split_into_words():
    model = Word2Vec.train(["the cat sat", "the dog ran"], min_count=1)
    assert model.counts == {"the": 2, "cat": 1, "sat": 1, "dog": 1, "ran": 1}
    assert all(epoch["loss"] > 0 for epoch in model.history)
    row = {"id": 1, "title": "cats", "text": "the cat sat"}
    assert Word2Vec.train([row], min_count=1).counts == {"the": 1, "cat": 1, "sat": 1}
    with pytest.raises(TypeError, match="item 1 of the corpus is a dict"):
        Word2Vec.train(["the dog ran", row])


def test_queries_are_normalised_as_the_corpus_was():
    corpus = ["In Paris, 我们学习。"] * 5
    vectors = train(corpus).vectors
    assert vectors.most_similar("Paris") == vectors.most_similar("paris")
    assert vectors.split("PARIS学习") == [("paris", 0, 5), ("学习", 5, 7)]
    assert train(corpus, tokenize="whitespace").vectors.words == ["In", "Paris,", "我们学习。"]
    assert "paris" not in train(corpus, lowercase=False).vectors
    assert "学" in train(corpus, tokenize="characters").vectors


def test_phrases_outlast_saving_and_updating(tmp_path):
    train(LINES + [f"a{n} New York b{n}" for n in range(20)], phrases=True).save(tmp_path / "model")
    model = Word2Vec.load(tmp_path / "model").update(["c1 new york c2"] * 5)
    assert model.counts["new_york"] == 25
    assert model.vectors.words[model.vectors.find("New York")] == "new_york"
    assert model.vectors.split("New York") == [("new_york", 0, 8)]


def test_a_huge_rate_is_named(trainer):
    with pytest.raises(ValueError, match=r"learning_rate=1e\+06"):
        train(learning_rate=1e6, **trainer)


@pytest.mark.parametrize("words", [2, 10])
@pytest.mark.parametrize("sample", [0, 1e-3])
def test_few_words_in_a_wide_window_stay_finite(trainer, words, sample):
    corpus = np.random.default_rng(0).choice(list("abcdefghij")[:words], (100, 200)).tolist()
    model = train(corpus, window=50, sample=sample, vector_size=100, **trainer)
    assert np.abs(model.vectors.matrix).max() < 100


def test_hierarchical_softmax_trains_nothing_else():
    assert_same(train(objective="hierarchical", negative=0), train(objective="hierarchical", negative=15))


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (LINES, {"negative": 0}, "negative=0"),
        (LINES, {"architecture": "glove"}, "architecture must be one of skipgram, cbow, not 'glove'"),
        (LINES, {"epochs": 0}, "epochs"),
        (LINES, {"window": 0}, "window"),
        (LINES, {"vector_size": 10**9}, "vector_size"),
        (LINES, {"learning_rate": float("nan")}, "learning_rate"),
        (LINES, {"freeze": True}, "base"),
        (LINES, {"base": WordVectors(["a0"], [[1, 2]])}, "vector_size=20"),
        (["a b c d e f g h i j j j"], {"min_count": 50}, "min_count=50.*highest count is 3"),
        ([], {}, "empty"),
        (["", " \n"], {}, "empty"),
        (["one", "word", "each"] * 5, {}, "two words"),
    ],
)
def test_mistakes(corpus, options, message):
    with pytest.raises(ValueError, match=message):
        train(corpus, **options)


def test_update_adds_words_and_keeps_the_old(trainer):
    model = train(**trainer)
    before, matrix = model.vectors, model.vectors.matrix.copy()
    model.update(topic_lines("aef", seed=1), epochs=3)
    assert model.vectors.words[:80] == before.words
    assert (len(model.vectors), len(model.history)) == (120, 8)
    assert purity(model.vectors) == 1
    assert_array_equal(model.vectors["b0"], before["b0"])
    assert_array_equal(before.matrix, matrix)


def test_a_failed_update_changes_nothing():
    model = train()
    with pytest.raises(ValueError, match="learning_rate"):
        model.update(topic_lines("e"), learning_rate=1e6)
    assert_same(model.update(LINES), train().update(LINES))


def test_saved_and_copied_models_train_on_alike(tmp_path, trainer):
    model = train(window=np.int64(4), **trainer)
    model.save(tmp_path / "model")
    assert WordVectors.load(tmp_path / "model").words == model.vectors.words
    copies = [Word2Vec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    more = topic_lines("ae", 200)
    model.update(more)
    for again in copies:
        assert_same(again.update(more), model)


def test_load_says_what_else_it_was_given(tmp_path):
    vectors = train().vectors
    for name in ("vectors.bin", "folder"):
        vectors.save(tmp_path / name)
        with pytest.raises(ValueError, match=r"WordVectors\.load"):
            Word2Vec.load(tmp_path / name)


@pytest.mark.parametrize("freeze", [False, True])
def test_starting_from_published_vectors(tmp_path, trainer, freeze):
    base = train(topic_lines("abz")).vectors
    base.save(tmp_path / "base.vec")
    vectors = train(base=tmp_path / "base.vec", freeze=freeze, **trainer).vectors
    assert vectors.words[:60] == base.words
    assert_array_equal(vectors["z0"], base["z0"])
    assert np.array_equal(vectors["a0"], base["a0"]) == freeze
    assert purity(vectors) == 1


def test_a_word_starts_from_its_variant_in_a_cased_base():
    base = WordVectors(["A0"], np.ones((1, 20)))
    assert_allclose(train(base=base, learning_rate=1e-12).vectors["a0"], base["A0"])


def test_evaluate_tells_the_kinds_of_data_apart(tmp_path):
    model = train()
    assert model.evaluate(iter([("a1", "a2", 9), ("a1", "b2", 1)]))["spearman"] == pytest.approx(1)
    (tmp_path / "analogies.txt").write_text(": topics\na1 a2 b1 b2\n")
    assert model.evaluate(tmp_path / "analogies.txt")["coverage"] == 1
    loss = model.evaluate(topic_lines(seed=1))["loss"]
    assert loss == pytest.approx(model.history[-1]["loss"], rel=0.05)
    assert model.evaluate(["a1 b1 c1 d1 unknown a2 b2"] * 9)["loss"] > 1.5 * loss


INTERRUPTED = """
import sys
from fastnn.encoders.words.word2vec import Word2Vec

def lines():
    yield from ["one two three four five " * 2000] * 200
    print("reading", flush=True)
    while sys.argv[1] == "counting":
        yield "one two three " * 100

Word2Vec.train(["one two"] * 5)
try:
    Word2Vec.train(lines(), epochs=100_000, sample=0, window=20, vector_size=300)
except KeyboardInterrupt:
    print("stopped", flush=True)
    print(len(Word2Vec.train(["one two"] * 5).vectors))
"""


@pytest.mark.parametrize("stage", ["counting", "training"])
def test_ctrl_c_stops_the_work_and_the_next_call_runs(stage):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + INTERRUPTED
    with subprocess.Popen([sys.executable, "-c", script, stage], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "reading\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.7)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0].split() == ["stopped", "2"]
        finally:
            child.kill()


def test_the_case_rule_holds_between_text_and_token_lists():
    text = LINES + [f"a{n} New York b{n}" for n in range(20)]
    lists = [line.split() for line in text]
    assert "A0" in train(text, phrases=True).update(lists[:9]).vectors
    assert "New York" in train([line.lower().split() for line in text], phrases=True).vectors
    counts = train(lists).update(text).counts
    assert counts["York"] == 40
    assert "york" not in counts


def test_a_model_serves_as_a_base():
    model = train(epochs=1)
    assert_array_equal(train(base=model, freeze=True, epochs=1).vectors.matrix, model.vectors.matrix)


def test_a_short_text_is_scored_whole():
    assert train(sample=1e-5, epochs=1).evaluate(["a0 b0"])["loss"] > 1


def test_a_full_vocabulary_is_not_blamed_on_min_count():
    with pytest.raises(ValueError, match="among the model's 5, and none can join"):
        train(max_vocab_size=5, epochs=1).update(["x y z"] * 50)


def test_vectors_do_not_replace_a_saved_model(tmp_path):
    model = train(epochs=1)
    model.save(tmp_path)
    with pytest.raises(FileExistsError, match="whole model"):
        model.vectors.save(tmp_path)
    assert Word2Vec.load(tmp_path).counts == model.counts


def test_a_tiny_corpus_has_a_real_loss_in_every_epoch(trainer):
    model = train(["a b"] * 5, sample=1e-3, epochs=40, **trainer)
    assert all(epoch["loss"] > 0.1 for epoch in model.history)
