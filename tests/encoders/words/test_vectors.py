import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn.encoders.words.vectors import WordVectors
from fastnn.text.words import WordSplitter
from tests.support import data_path

ROYAL = {
    "king": [2, 0, 2, 0],
    "queen": [0, 1, 1, 0],
    "man": [1, 0, 0, 0],
    "woman": [0, 3, 0, 0],
    "apple": [0, 0, 0.1, 1],
    "nothing": [0, 0, 0, 0],
}


@pytest.fixture
def vectors():
    return WordVectors(ROYAL, list(ROYAL.values()))


def with_words(*words):
    return WordVectors(words, np.eye(len(words)))


def test_look_up(vectors):
    assert list(vectors) == vectors.words == list(ROYAL)
    assert vectors["king"].tolist() == ROYAL["king"]
    assert vectors[["man", "King"]].tolist() == [ROYAL["man"], ROYAL["king"]]
    assert ("king" in vectors, "prince" in vectors, 3 in vectors) == (True, False, False)
    vectors["king"][:] = 0
    assert vectors.similarity("king", "man") == pytest.approx(0.5**0.5)
    assert vectors.similarity("king", "nothing") == 0


def test_a_cased_vocabulary_is_matched_exactly():
    cased = with_words("Paris", "apple")
    assert [cased.find(word) for word in ("Paris", "paris", "Apple")] == [0, None, None]
    assert with_words("<UNK>", "new_york").find("New York") == 1


@pytest.mark.parametrize(
    ("typed", "meant"), [("quene", "queen"), ("aple", "apple"), ("nothinnng", "nothing")]
)
def test_an_unknown_word_suggests_near_spellings(vectors, typed, meant):
    with pytest.raises(KeyError, match=f"{typed}.*did you mean '{meant}'"):
        vectors.most_similar(typed)


def test_neighbours(vectors):
    assert vectors.most_similar(["king", "woman"], negative=["man"], topn=1)[0][0] == "queen"
    assert vectors.most_similar_cosmul(["king", "woman"], "man")[0][0] == "queen"
    assert vectors.most_similar("king", topn=2) == [
        ("man", pytest.approx(0.5**0.5)),
        ("queen", pytest.approx(0.5)),
    ]
    assert len(vectors.most_similar("king", topn=100)) == len(vectors) - 1
    assert [word for word, _ in vectors.most_similar("king", restrict_vocab=2)] == ["queen"]
    assert vectors.most_similar(vectors["king"], topn=1) == [("king", pytest.approx(1))]
    assert vectors.doesnt_match(["king", "apple", "queen", "man"]) == "apple"


def test_a_batch_equals_its_queries(vectors):
    positives, negatives = ["king", ["king", "woman"], vectors["apple"]], [[], "man", []]
    singly = [vectors.most_similar(*query, topn=3) for query in zip(positives, negatives, strict=True)]
    assert vectors.most_similar_batch(positives, negatives, topn=3) == singly
    assert vectors.most_similar_batch([]) == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda v: v.most_similar([]), "empty"),
        (lambda v: v.most_similar(np.ones(3)), "4 finite numbers"),
        (lambda v: v.most_similar("king", topn=-1), "topn"),
        (lambda v: v.doesnt_match("king"), "two words"),
        (lambda v: v.save("vectors.npy"), r"\.bin"),
        (lambda v: v.evaluate_pairs([("no", "such", 1)]), "none of the 1 pairs"),
        (lambda v: WordVectors(["a", "a"], np.eye(2)), "'a' is given twice"),
        (lambda v: WordVectors(["a"], np.eye(2)), "shape"),
    ],
)
def test_mistakes(vectors, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(vectors)


def test_foreign_vectors_split_text_into_their_own_words():
    text = "The U.S. e-mail, 我们学习"
    spans = with_words("the", "U.S.", "mail", "我们", "学", "习").split(text)
    assert [word for word, _, _ in spans] == ["the", "U.S.", "e", "-", "mail", ",", "我们", "学", "习"]
    assert all(text[start:end].lower() == word.lower() for word, start, end in spans)


def test_a_folder_and_a_pickle_keep_every_word(tmp_path):
    vectors = with_words("new york", " ", "a\nb", "\u2028")
    vectors.save(tmp_path / "saved")
    for again in (
        WordVectors.load(tmp_path / "saved"),
        pickle.loads(pickle.dumps(vectors)),
        copy.deepcopy(vectors),
    ):
        assert again.words == vectors.words
        assert_array_equal(again.matrix, vectors.matrix)
    assert WordVectors.load(tmp_path / "saved", limit=1).words == ["new york"]
    with pytest.raises(OSError, match="no word vectors"):
        WordVectors.load(tmp_path)


def test_evaluation(vectors):
    questions = [("Man", "KING", "woman", "queen"), ("man", "king", "woman", "apple"), ("a", "b", "c", "d")]
    assert vectors.evaluate_analogies(questions) == {"accuracy": 0.5, "coverage": 2 / 3}
    assert vectors.evaluate_analogies(questions, restrict_vocab=2) == {"accuracy": 0, "coverage": 0}
    assert vectors.evaluate_analogies(questions, case_insensitive=False)["coverage"] == 1 / 3
    scores = vectors.evaluate_pairs(
        [("king", "man", 9), ("king", "queen", 8), ("man", "apple", 0), ("a", "b", 1)]
    )
    assert (scores["spearman"], scores["coverage"]) == (pytest.approx(1), 0.75)


@pytest.fixture
def both():
    """Vectors with case variants, in fastnn and in gensim."""
    path = data_path("vectors/gensim/lee_fasttext.vec")
    return WordVectors.load(path), pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(
        path
    )


@pytest.mark.peer
@pytest.mark.parametrize("method", ["most_similar", "most_similar_cosmul"])
def test_queries_agree_with_gensim(both, method):
    ours, theirs = (dict(getattr(v, method)(["police", "said"], negative=["fire"])) for v in both)
    assert list(ours) == list(theirs)
    assert_allclose(list(ours.values()), list(theirs.values()), atol=1e-5)
    assert len({v.doesnt_match(["police", "said", "fire", "the"]) for v in both}) == 1


@pytest.mark.peer
@pytest.mark.parametrize("options", [{}, {"restrict_vocab": 1000}, {"case_insensitive": False}])
def test_evaluations_agree_with_gensim(both, tmp_path, options):
    ours, theirs = both
    triples = np.random.default_rng(0).choice(ours.words[:1200], (300, 3)).tolist()
    answers = [ours.most_similar([b, c], a)[i % 2][0] for i, (a, b, c) in enumerate(triples)]
    lines = [" ".join([*triple, answer]) for triple, answer in zip(triples, answers, strict=True)]
    path = tmp_path / "analogies.txt"
    path.write_text("\n".join([": made-up", *(line for line in lines if line[0] not in "#:")]))
    assert (
        ours.evaluate_analogies(path, **options)["accuracy"]
        == theirs.evaluate_word_analogies(path, **options)[0]
    )
    path = data_path("word-eval-en/wordsim353.tsv")
    pearson, spearman, unknown = theirs.evaluate_word_pairs(path, **options)
    expected = {"pearson": pearson[0], "spearman": spearman[0], "coverage": 1 - unknown / 100}
    assert ours.evaluate_pairs(path, **options) == pytest.approx(expected, abs=1e-4)


def test_key_to_index_gives_each_row_and_cannot_be_changed(vectors):
    assert vectors.key_to_index == {word: row for row, word in enumerate(ROYAL)}
    with pytest.raises(TypeError):
        vectors.key_to_index["prince"] = 0


@pytest.mark.parametrize(
    "splitter",
    [None, WordSplitter(), WordSplitter("whitespace"), WordSplitter(phrases=frozenset({("new", "york")}))],
)
def test_words_as_written_are_the_spans_of_split(splitter):
    vectors = WordVectors(["u.s.", "new", "york", "北", "京"], np.eye(5), splitter)
    text = "The U.S. isn’t New York,\nnor 北京大学!"
    assert vectors.as_written(text) == [text[start:end] for _, start, end in vectors.split(text)]
