import json

import numpy as np
import pytest

from fastnn import Embedder, WordVectors
from tests.tasks.samples import EMBEDDER, sentences
from tests.tiny import tiny_bert

STILL = {"max_steps": 1, "learning_rate": 0, "dropout": False, "precision": "float32"}


@pytest.fixture
def model(tmp_path):
    return Embedder.load(tiny_bert(tmp_path / "model"), precision="float32")


def cosines(model, first, second):
    return model.encode(first, normalize=True).astype(float) @ model.encode(second, normalize=True).T


def test_shapes(model):
    assert (model.encode([]).shape, model.encode("a").shape, model.encode(["a"]).shape) == (
        (0, 32),
        (32,),
        (1, 32),
    )
    assert model.encode("a").dtype == np.float32
    assert np.linalg.norm(model.encode("a cat", normalize=True)) == pytest.approx(1)


def test_the_prompt_is_in_every_window_and_is_saved(model, tmp_path):
    Embedder.load(model, query_prompt="query : ", max_length=9).save(tmp_path / "saved")
    prompted = Embedder.load(Embedder.load(tmp_path / "saved", precision="float32"), precision="float32")
    halves = ["good " * 4, "bad " * 5]
    expected = np.average(model.encode(halves, prompt="query : "), axis=0, weights=[4, 5])
    np.testing.assert_allclose(prompted.encode_query("".join(halves)), expected, atol=1e-6)
    np.testing.assert_array_equal(prompted.encode_document("a cat"), model.encode("a cat"))


def test_search_finds_the_text_itself(model):
    texts = sentences(20, words=(5, 9))
    assert model.search(texts[7], model.encode(texts), top_k=1) == [(7, pytest.approx(1))]
    assert model.search(texts[7], []) == [] and model.search(texts[:2], []) == [[], []]


def test_the_loss_of_scored_pairs_is_cosent(model):
    first, second, scores = sentences(6), sentences(6, 1), np.array([0, 1, 1, 2, 5, 3])
    scaled = 20 * np.diag(cosines(model, first, second))
    expected = np.log1p(np.exp((scaled[:, None] - scaled)[scores[:, None] < scores]).sum())
    trained = Embedder.train(zip(first, second, scores, strict=True), base=model, **STILL)
    assert trained.history[0]["loss"] == pytest.approx(expected, rel=1e-4)


def test_duplicates_in_a_batch_are_no_negatives(model):
    pairs = [("cat", "mat"), ("cat", "park"), ("dog", "park"), ("film", "good")]
    counted = np.array([[1, 0, 0, 1], [0, 1, 0, 1], [1, 0, 1, 1], [1, 1, 1, 1]])
    odds = np.exp(20 * cosines(model, *zip(*pairs, strict=True))) * counted
    expected = -np.log(np.diag(odds) / odds.sum(axis=1)).mean()
    assert Embedder.train(pairs, base=model, **STILL).history[0]["loss"] == pytest.approx(expected, rel=1e-4)


def test_pairs_teach_retrieval(model):
    pairs = list(zip(sentences(24, 1, (4, 9)), sentences(24, 2, (4, 9)), strict=True))
    trained = EMBEDDER.train(model, pairs, epochs=30, dropout=False, validation=pairs, query_prompt="query ")
    assert model.evaluate(pairs)["mrr"] < 0.5 < 0.9 < trained.evaluate(pairs)["mrr"]
    with pytest.raises(ValueError, match="batch_size must be at least 2"):
        EMBEDDER.train(model, pairs, batch_size=1)


def test_word_vectors_are_averaged(tmp_path):
    vectors = WordVectors(["cat", "dog"], [[1, 0], [0, 3]])
    vectors.save(tmp_path / "vectors.txt")
    Embedder.load(tmp_path / "vectors.txt").save(tmp_path / "saved")
    for source in (vectors, tmp_path / "saved"):
        assert Embedder.load(source).encode(["A cat, a dog", ""]).tolist() == [[0.5, 1.5], [0, 0]]
    with pytest.raises(ValueError, match="trains on a BERT base"):
        EMBEDDER.train(vectors)


def test_a_prompt_in_the_place_of_normalize_is_not_dropped(model):
    with pytest.raises(TypeError, match="use prompt="):
        model.encode("a cat", "query: ")


def with_settings(model, folder, **settings):
    model.save(folder)
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    return Embedder.load(folder, precision="float32")


def test_negatives_join_the_batch_unless_they_suit_the_query(model):
    rows = [("cat", "mat", ["park", "bad " * 70]), ("dog", "park", []), ("film", "good", ["mat"])]
    documents = ["mat", "park", "good", "park", "bad " * 70, "mat"]
    counted = np.array([[1, 1, 1, 1, 1, 0], [1, 1, 1, 0, 1, 1], [1, 1, 1, 1, 1, 1]])
    odds = np.exp(20 * cosines(model, ["cat", "dog", "film"], documents)) * counted
    expected = -np.log(np.diag(odds) / odds.sum(axis=1)).mean()
    [epoch] = Embedder.train(rows, base=model, validation=rows, **STILL).history
    assert [epoch["loss"], epoch["validation_loss"]] == pytest.approx([expected] * 2, rel=1e-4)


def test_triplets_teach_what_their_pairs_cannot(model):
    rows = list(zip(*(sentences(16, seed, (4, 9)) for seed in (1, 2, 3)), strict=True))
    named = [dict(zip(("anchor", "positive", "negative"), row, strict=True)) for row in rows]
    before = model.evaluate(named)
    assert list(before) == ["accuracy", "recall", "mrr", "ndcg"]
    assert before["mrr"] < model.evaluate([row[:2] for row in rows])["mrr"]
    after = EMBEDDER.train(model, named, epochs=30, dropout=False).evaluate(rows)
    assert before["accuracy"] < 0.8 < 0.9 < after["accuracy"]


def test_truncate_dim_and_the_similarity_are_followed_and_kept(model, tmp_path):
    short = with_settings(model, tmp_path / "short", truncate_dim=8, similarity_fn_name="dot")
    Embedder.train([("cat", "mat"), ("dog", "park")], base=short, **STILL).save(tmp_path / "again")
    again, texts = Embedder.load(tmp_path / "again", precision="float32"), sentences(5)
    vectors = again.encode(texts)
    assert (again.width, again.similarity_fn_name, model.similarity_fn_name) == (8, "dot", "cosine")
    np.testing.assert_array_equal(vectors, model.encode(texts)[:, :8])
    np.testing.assert_allclose(np.linalg.norm(again.encode(texts, normalize=True), axis=1), 1, rtol=1e-6)
    [hit] = again.search(texts[0], vectors, 1, again.similarity_fn_name)
    assert hit.score == pytest.approx(again.similarity(vectors[0], vectors).max(), rel=1e-5)
    assert with_settings(model, tmp_path / "long", truncate_dim=99).width == 32
    with pytest.raises(ValueError, match="has truncate_dim 0"):
        with_settings(model, tmp_path / "none", truncate_dim=0)
    with pytest.raises(TypeError, match="vectors, not texts"):
        again.similarity(texts, texts)


def test_the_default_prompt_is_not_for_queries_and_documents(model, tmp_path):
    prompted = with_settings(model, tmp_path / "prompted", prompts={"x": "the "}, default_prompt_name="x")
    np.testing.assert_array_equal(prompted.encode("cat"), model.encode("the cat"))
    for encode in (prompted.encode_query, prompted.encode_document):
        np.testing.assert_array_equal(encode("cat"), model.encode("cat"))
    pairs = [("cat", "mat"), ("dog", "park")]
    first, second = (Embedder.train(pairs, base=base, **STILL).history[0] for base in (prompted, model))
    assert first["loss"] == second["loss"]
