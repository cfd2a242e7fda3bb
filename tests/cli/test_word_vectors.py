from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import fastnn

SMALL = ["--vector-size", 8, "--epochs", 2, "--seed", 1]


@pytest.mark.parametrize("output", ["vectors.bin", "model"])
def test_train_and_similar_equal_the_library(run, corpus, output):
    history = run("train", "word2vec", corpus, "-o", output, "--architecture", "cbow", *SMALL).records
    model = fastnn.Word2Vec.train(corpus, architecture="cbow", vector_size=8, epochs=2, seed=1)
    assert history == [{"epoch": number, **epoch} for number, epoch in enumerate(model.history, 1)]
    assert Path(output).is_dir() == (output == "model")
    assert_array_equal(fastnn.WordVectors.load(output).matrix, model.vectors.matrix)
    found = run("similar", output, "cat", "--negative", "mat", "dog", "--topn", 3).records
    assert [tuple(r.values()) for r in found] == model.vectors.most_similar(["cat", "dog"], ["mat"], 3)


def test_an_unknown_word_is_one_plain_line(run, corpus):
    run("train", "word2vec", corpus, "-o", "vectors.bin", *SMALL)
    error = run("similar", "vectors.bin", "amazng").error()
    assert "amazng" in error and "amazing" in error and "\\" not in error


def test_a_missing_or_empty_corpus_saves_nothing(run):
    Path("empty.txt").touch()
    assert "absent.txt" in run("train", "word2vec", "absent.txt", "-o", "out").error()
    assert "empty.txt" in run("train", "word2vec", "empty.txt", "-o", "out").error()
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("data", "output", "cause"),
    [
        ("corpus.txt", "./corpus.txt", "overwrite"),
        (".", "corpus.txt", "overwrite"),
        (".", ".", "overwrite"),
        ("corpus.txt", "corpus.txt/model", "cannot save"),
    ],
)
def test_a_bad_output_is_refused_before_training(run, corpus, monkeypatch, data, output, cause):
    monkeypatch.delattr(fastnn.Word2Vec, "train")
    before = corpus.read_bytes()
    assert cause in run("train", "word2vec", data, "-o", output).error()
    assert corpus.read_bytes() == before
