import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.support import metrics

seeds = st.integers(0, 2**32 - 1)


def test_correlations_share_tied_ranks_and_are_zero_for_constants():
    assert metrics.spearman([1, 2, 2], [1, 30, 2]) == pytest.approx(3**0.5 / 2)
    assert metrics.pearson([0.1, 0.1, 0.1], [1, 2, 3]) == 0
    assert metrics.regression_scores([1, 2], [2, 4]) == pytest.approx(
        {"mse": 2.5, "pearson": 1, "spearman": 1}
    )
    with pytest.raises(ValueError, match="one length"):
        metrics.pearson([1], [1, 2])


def test_classification_ends_with_macro_f1_over_the_labels_in_use():
    scores = metrics.classification_report([[0], [0], [1]], [[0], [1], [1]], ["a", 7, "unused"]).scores
    assert list(scores)[-2:] == ["accuracy", "macro_f1"]
    assert (scores["precision/7"], scores["recall/7"], scores["f1/unused"]) == (0.5, 1, 0)
    assert scores["macro_f1"] == pytest.approx(2 / 3)


def test_entities_match_within_their_own_sentence():
    tally = metrics.Tally()
    tally.add([("PER", 0, 1)], [("PER", 0, 1), ("LOC", 0, 2)])
    tally.add([("LOC", 0, 2)], [])
    assert tally.overall() == {"precision": 0.5, "recall": 0.5, "f1": 0.5}
    assert (tally.of("PER")["f1"], tally.of("LOC")["f1"]) == (1, 0)


@pytest.mark.parametrize(
    ("references", "answer", "exact", "f1"),
    [
        (["the Eiffel Tower"], "Eiffel tower!", 1, 1),
        (["in Paris", "Rome"], "Paris", 0, 2 / 3),
        ([], None, 1, 1),
        ([], "Paris", 0, 0),
        (["Paris"], None, 0, 0),
        (["《北京大学》"], "北京大学", 1, 1),
        (["北京大学"], "北京", 0, 2 / 3),
    ],
)
def test_answers(references, answer, exact, f1):
    assert metrics.answer_scores([references], [answer]) == pytest.approx({"exact_match": exact, "f1": f1})


def test_ranking_stops_at_ten_and_gains_nothing_from_ties():
    falling = -np.arange(11)
    assert metrics.ranking_scores([([0, 1] + [0] * 9, falling), ([0], [1])])["mrr"] == 0.5
    assert metrics.ranking_scores([([0] * 10 + [1], falling)]) == {"mrr": 0, "ndcg": 0}
    assert metrics.ranking_scores([([1, 0], [5, 5])]) == metrics.ranking_scores([([0, 1], [5, 5])])


@pytest.mark.peer
@given(seed=seeds)
def test_correlations_and_ndcg_match_scipy_and_scikit_learn(seed):
    stats, peer = pytest.importorskip("scipy.stats"), pytest.importorskip("sklearn.metrics")
    a, b = np.random.default_rng(seed).integers(0, 5, (2, 25))
    assert metrics.spearman(a, b) == pytest.approx(stats.spearmanr(a, b)[0])
    assert metrics.pearson(a, b) == pytest.approx(stats.pearsonr(a, b)[0])
    assert metrics.ranking_scores([(a, b)])["ndcg"] == pytest.approx(peer.ndcg_score([a], [b], k=10))


@pytest.mark.peer
@given(seed=seeds, multi=st.booleans())
def test_classification_matches_scikit_learn(seed, multi):
    peer = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(seed)
    true, predicted = rng.random((2, 40, 4)) < 0.4 if multi else rng.integers(0, 4, (2, 6))
    sides = (map(np.flatnonzero, side) if multi else side[:, None] for side in (true, predicted))
    scores = metrics.classification_report(*sides, "abcd").scores
    rates = peer.precision_recall_fscore_support(true, predicted, labels=range(4), zero_division=0)
    for name, expected in zip(["precision", "recall", "f1"], rates[:3], strict=True):
        assert [scores[f"{name}/{label}"] for label in "abcd"] == pytest.approx(expected)
    assert scores["accuracy"] == pytest.approx(peer.accuracy_score(true, predicted))
    assert scores["macro_f1"] == pytest.approx(peer.f1_score(true, predicted, average="macro"))
