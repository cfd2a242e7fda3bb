import numpy as np
import pytest

from fastnn import Hit, Reranker
from tests.tasks.samples import CLASSIFIER, RERANKER, judged, sentences
from tests.tiny import tiny_bert

PAIRS = [("cat", text) for text in sentences(8)]
IDENTITY = "torch.nn.modules.linear.Identity"


@pytest.fixture
def model(tmp_path):
    return Reranker.load(RERANKER.checkpoint(tmp_path / "model"))


@pytest.mark.parametrize(
    "config",
    [
        {"sbert_ce_default_activation_function": IDENTITY},
        {"sentence_transformers": {"activation_fn": IDENTITY}},
    ],
)
def test_the_activation_follows_the_checkpoint_or_the_caller(config, model, tmp_path):
    Reranker.load(tiny_bert(tmp_path / "raw", heads=RERANKER.heads, config=config)).save(tmp_path / "saved")
    raw = Reranker.load(tmp_path / "saved")
    np.testing.assert_allclose(model.score(PAIRS), 1 / (1 + np.exp(-raw.score(PAIRS))), rtol=1e-5)
    np.testing.assert_array_equal(model.score(PAIRS, "identity"), raw.score(PAIRS))
    np.testing.assert_array_equal(raw.score(PAIRS, "sigmoid"), model.score(PAIRS))
    with pytest.raises(ValueError, match="activation is None"):
        model.score(PAIRS, "softmax")


def test_rank(model):
    hits = sorted(map(Hit, range(8), model.score(PAIRS).tolist()), key=lambda hit: -hit.score)
    assert model.rank("cat", sentences(8)) == hits
    assert model.rank("cat", iter(sentences(8)), top_k=3) == hits[:3]
    assert model.rank("cat", []) == []


def test_a_long_text_gets_its_best_window(model):
    halves = ["good " * 6, "bad " * 6]
    best = model.score([("cat", half) for half in halves]).max()
    assert Reranker.load(model, max_length=10).score([("cat", "".join(halves))]) == best


def test_only_pairs_are_scored(model):
    with pytest.raises(ValueError, match="reads pairs of texts"):
        model.score(("cat", "a cat"))


def test_a_classifier_is_no_reranker(tmp_path):
    with pytest.raises(ValueError, match="load it as a Classifier"):
        Reranker.load(CLASSIFIER.checkpoint(tmp_path))


def test_graded_scores_are_scaled(model):
    graded = [(query, text, 1 + 3 * score) for query, text, score in judged()]
    first, second = (RERANKER.train(model, data, max_steps=2) for data in (judged(), graded))
    assert first.history == second.history


def test_a_querys_lowest_grade_is_not_relevant(model):
    worst_first = [PAIRS[at] for at in model.score(PAIRS).argsort()]
    rows = [(*pair, int(at == 0)) for at, pair in enumerate(worst_first)]
    scores = model.evaluate(rows)
    assert scores["mrr"] == 1 / 8
    assert model.evaluate([(query, text, grade + 1) for query, text, grade in rows]) == scores
    assert model.evaluate([*rows, ("dog", "a", 1), ("dog", "the", 1), ("film", "a", 1)]) == scores


def test_one_text_a_query_gives_correlations(model):
    pairs = [*zip("abcdefgh", sentences(8), strict=True), ("a", "the cat")]
    rows = [(*pair, 5 - 4 * score) for pair, score in zip(pairs, model.score(pairs).tolist(), strict=True)]
    assert model.evaluate(rows) == pytest.approx({"pearson": -1, "spearman": -1})


def test_equal_scores_cannot_be_evaluated(model):
    with pytest.raises(ValueError, match="the one score 1"):
        model.evaluate([(*pair, 1) for pair in PAIRS])
