import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnn
from fastnn import Elmo, WordVectors
from fastnn.encoders.protocol import Encoder
from fastnn.text.batch import Batch
from fastnn.training import loop

PAIRS = [("Cats", "purr"), ("Dogs", "bark"), ("Birds", "sing"), ("Cows", "moo")]
CORPUS = [f"{animal} often {sound} ." for animal, sound in PAIRS] * 8
SMALL = {"cell_size": 32, "projection_size": 12, "batch_size": 8, "learning_rate": 0.02}
WORDS = sorted({word.lower() for line in CORPUS for word in line.split()})
INPUTS = {
    "characters": {"filters": [(1, 8), (3, 16)], "highways": 1},
    "words": {"embeddings": "words"},
    "vectors": {"embeddings": WordVectors(WORDS, np.random.default_rng(0).standard_normal((len(WORDS), 7)))},
}


def train(kind="characters", corpus=CORPUS, **options):
    return Elmo.train(corpus, **(SMALL | INPUTS[kind] | options))


def weights(elmo):
    return [
        p.data.tobytes() for part in (elmo.encoder.network, elmo.softmax) for p in part.parameters().values()
    ]


@pytest.fixture(scope="module", params=INPUTS)
def elmo(request):
    return train(request.param, epochs=30)


def test_it_learns_all_that_can_be_learnt_and_no_more(elmo):
    # Each direction has one free choice of four in five predictions.
    assert 4 ** (1 / 5) - 1e-3 < elmo.evaluate(CORPUS)["perplexity"] < 1.45
    assert len(elmo.history) == 30
    assert elmo.evaluate(["Cats often bark ."])["perplexity"] > 2


def test_perplexity_is_that_of_the_hidden_states(elmo):
    words, softmax = ["Dogs", "rarely", "bark", "."], elmo.softmax
    rows = [2 if (row := softmax.vocabulary.find(word)) is None else row + 3 for word in words]
    network = elmo.encoder.network
    boundaries = network.vectors(elmo.encoder.tokenizer.boundaries)
    first = [list(d(boundaries[i : i + 1], [1]))[-1].data for i, d in enumerate(network.directions)]
    forwards, backwards = np.hsplit(elmo.hidden_states([words])[0][-1], 2)
    perplexities = []
    for states, targets in (([first[0], forwards], [*rows, 1]), ([backwards, first[1]], [0, *rows])):
        scores = np.exp(np.vstack(states).astype(float) @ softmax.weight.data.T + softmax.bias.data)
        perplexities.append(np.prod(scores.sum(1) / scores[range(5), targets]) ** (1 / 5))
    expected = {"perplexity": np.mean(perplexities), "unknown_rate": 0.25}
    assert elmo.evaluate([words]) == pytest.approx(expected, rel=2e-3)


def test_a_sentence_never_depends_on_what_came_before_or_beside_it(elmo):
    first = elmo.hidden_states(CORPUS[0])
    elmo.hidden_states(CORPUS[1])
    assert_array_equal(elmo.hidden_states(CORPUS[0]), first)
    batch = elmo.hidden_states(["Cows moo " * 9, CORPUS[0].split(), *CORPUS * 20])
    assert_array_equal(batch[1], first)
    assert_array_equal(batch[-4], first)


@pytest.mark.filterwarnings("ignore::fastnn.UnreadableTextWarning")  # a table of words lacks the odd ones
def test_empty_input_keeps_its_place(elmo):
    assert elmo.hidden_states([]) == []
    assert elmo.hidden_states("").shape == (3, 0, 24)
    states = elmo.hidden_states(["", "Cats", [], ["", "often", "x" * 999, "\ud800\0"]])
    assert [item.shape[1] for item in states] == [0, 1, 0, 4]
    assert all(np.isfinite(item).all() for item in states)


def test_it_saves_copies_and_pickles(elmo, tmp_path):
    elmo.save(tmp_path)
    assert not (tmp_path / "config.json").exists()
    for twin in (Elmo.load(tmp_path), copy.deepcopy(elmo), pickle.loads(pickle.dumps(elmo))):
        assert_array_equal(twin.hidden_states("Cats never moo"), elmo.hidden_states("Cats never moo"))
        assert (twin.evaluate(CORPUS), twin.history) == (elmo.evaluate(CORPUS), elmo.history)


def test_tasks_read_the_mix_of_the_layers(elmo):
    assert isinstance(elmo.encoder, Encoder)
    texts = ["Cats  purr.", "", "Dogs"]
    tokens = elmo.encoder.tokenizer.tokenize(texts, spans=True)
    assert tokens[0].spans.tolist() == [[0, 4], [6, 10], [10, 11]]
    batch = Batch([elmo.windowing.single(row.ids)[0] for row in tokens])
    expected = np.concatenate(elmo.hidden_states(texts), axis=1).mean(axis=0)
    assert_allclose(elmo.encoder.states(batch), expected, atol=1e-6)
    assert_allclose(elmo.encoder.states(batch, np.array([1, 3], np.int32)), expected[[1, 3]], atol=1e-6)


def test_long_text_is_read_whole_in_windows(elmo):
    text = " ".join(CORPUS)
    whole, words = elmo.hidden_states(text), text.split()
    windows, cut, strict = (
        Elmo(elmo.encoder, max_length=16, long_text=rule) for rule in ("windows", "truncate", "error")
    )
    states = windows.hidden_states(text)
    assert_array_equal(states[0], whole[0])
    assert_array_equal(states[:, :8, :12], whole[:, :8, :12])
    assert_array_equal(states[:, -8:, 12:], whole[:, -8:, 12:])
    assert_array_equal(cut.hidden_states(text), elmo.hidden_states([words[:16]])[0])
    assert (windows.tokens(text), cut.tokens(text)) == (words, words[:16])
    with pytest.raises(ValueError, match="too long"):
        strict.hidden_states(text)


def test_given_vectors_stay_fixed():
    table = train("vectors", epochs=1).encoder.network.tokens.table
    assert_array_equal(table, INPUTS["vectors"]["embeddings"].matrix)


def test_a_seed_gives_the_same_bytes_on_any_thread_count():
    before, results = fastnn.get_threads(), []
    try:
        for threads, seed in ((1, 0), (2, 0), (1, 1)):
            fastnn.set_threads(threads)
            results.append(weights(train(max_steps=3, batch_size=32, cell_size=200, samples=4, seed=seed)))
    finally:
        fastnn.set_threads(before)
    assert results[0] == results[1] != results[2]


def test_an_interrupted_run_resumes_to_the_same_bytes(tmp_path, monkeypatch):
    options = {"epochs": 2, "validation": CORPUS[:4]}
    whole, step = train(**options), loop._Run._step

    def interrupted(run, indices):
        if run.position.step == 5:
            raise KeyboardInterrupt
        step(run, indices)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Run, "_step", interrupted)
        train(**options, checkpoints=tmp_path, checkpoint_steps=1)
    resumed = train(**options, checkpoints=tmp_path)
    assert (weights(resumed), resumed.history) == (weights(whole), whole.history)
    assert list(whole.history[0]) == ["loss", "validation_loss", "unknown_rate", "perplexity"]
    with pytest.raises(ValueError, match="other data"):
        train(corpus=CORPUS[::-1], **options, checkpoints=tmp_path)


def test_a_file_as_people_save_it_trains_the_same_model(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes("\r\n\r\n".join(CORPUS).encode("utf-8-sig"))
    expected = weights(train(max_steps=2))
    assert weights(train(corpus=path, max_steps=2)) == expected
    assert weights(train(corpus=(line.split() for line in CORPUS), max_steps=2)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": ["", " "]}, "is empty"),
        ({"min_count": 99}, "highest count is 32"),
        ({"embeddings": "chars"}, "embeddings must be"),
        ({"embeddings": "words"}, "filters= is for"),
        ({"filters": [(51, 4)]}, "from 1 to 50"),
        ({"layers": 0}, "layers must be from 1 to 64"),
        ({"cell_size": 2.5}, "whole number"),
        ({"precision": "int8"}, "for training"),
        ({"lowercase": True}, "keeps the case"),
        ({"hidden_size": 8}, "unexpected argument"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(**options)


def test_given_vectors_must_read_the_corpus_in_some_case():
    with pytest.raises(ValueError, match="embeddings= has no vector for 100%"):
        train(embeddings=WordVectors(["猫", "狗"], np.eye(2)), kind="words")
    cased = WordVectors(["UNKNOWN", *WORDS], np.eye(len(WORDS) + 1))
    assert_array_equal(*train("words", embeddings=cased, max_steps=1).hidden_states(["Cats", "cats"]))


def test_lists_of_words_are_spelt_as_strings_are(elmo):
    words = ["Cats", "don’t", "cafe\u0301"]
    assert_array_equal(elmo.hidden_states([words])[0], elmo.hidden_states(" ".join(words)))


def test_evaluation_follows_the_rule_for_long_text(elmo, tmp_path):
    elmo.save(tmp_path)
    strict, cutting = (Elmo.load(tmp_path, max_length=3, long_text=rule) for rule in ("error", "truncate"))
    with pytest.raises(ValueError, match="4 tokens is too long"):
        strict.evaluate(CORPUS)
    whole = strict.evaluate(["Cats often purr", "zebras moo"])
    assert cutting.evaluate(["Cats often purr or hiss", "zebras moo"]) == pytest.approx(whole)


@pytest.mark.parametrize("item", ["Cats pu\ud800rr", ["Cats", "pu\ud800rr"]])
def test_a_lone_surrogate_in_a_corpus_is_named(item):
    with pytest.raises(ValueError, match=r"lone surrogate '.ud800' in .*pu"):
        train(corpus=[*CORPUS, item])
