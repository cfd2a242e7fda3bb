import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("sklearn")

from sklearn import neural_network
from sklearn.datasets import load_digits, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastnn import MLPClassifier
from tests.numerics import threads

X, Y = make_moons(200, noise=0.2, random_state=0)


def quick(**options):
    return MLPClassifier(**{"hidden_layer_sizes": 16, "learning_rate_init": 0.03, "max_iter": 30} | options)


@parametrize_with_checks([quick()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_digits_are_learnt_as_well_as_by_scikit_learn():
    images, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(images / 16, labels, random_state=0)
    ours, theirs = (
        kind((64, 64), max_iter=60, random_state=0).fit(train, train_labels).score(test, test_labels)
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert ours >= max(0.95, theirs - 0.015)  # two standard errors on 450 images


def test_a_grid_search_over_a_pipeline_of_sparse_text_features():
    texts, labels = (
        ["good film", "great film", "bad film", "awful film"] * 4,
        ["pos", "pos", "neg", "neg"] * 4,
    )
    grid = {"mlpclassifier__activation": ["logistic", "gelu"], "mlpclassifier__solver": ["sgd", "adagrad"]}
    search = GridSearchCV(make_pipeline(TfidfVectorizer(), quick()), grid, cv=2, error_score="raise")
    assert search.fit(texts, labels).predict(["so great", "so bad"]).tolist() == ["pos", "neg"]


def test_the_published_weights_give_the_probabilities():
    model = quick(precision="float32").fit(X, Y)
    weights = np.exp(
        np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0) @ model.coefs_[1] + model.intercepts_[1]
    )
    assert_allclose(model.predict_proba(X), weights / weights.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_seed_gives_the_same_bytes_on_any_thread_count():
    def probabilities(count, seed):
        with threads(count):
            return (
                quick(hidden_layer_sizes=(99, 99), max_iter=2, random_state=seed).fit(X, Y).predict_proba(X)
            )

    assert_array_equal(probabilities(1, 0), probabilities(2, 0))
    assert not np.array_equal(probabilities(1, 0), probabilities(1, 1))


def test_alpha_adds_half_the_squared_weights_per_sample_and_shrinks_them():
    plain, penalised = (quick(alpha=alpha, learning_rate_init=0, max_iter=1).fit(X, Y) for alpha in (0, 3))
    squares = sum((weights**2).sum() for weights in plain.coefs_)
    assert penalised.loss_ - plain.loss_ == pytest.approx(3 * squares / 2 / len(X), rel=1e-4)
    assert np.abs(quick(alpha=50).fit(X, Y).coefs_[0]).mean() < np.abs(plain.coefs_[0]).mean() / 2


def test_training_ends_when_it_stalls():
    assert quick(tol=10, n_iter_no_change=3).fit(X, Y).n_iter_ == 5
    assert quick(tol=10, n_iter_no_change=np.inf).fit(X, Y).n_iter_ == 30


def test_early_stopping_keeps_the_best_epoch():
    noise = np.random.default_rng(0).permutation(Y)
    model = quick(early_stopping=True, max_iter=200, batch_size=20).fit(X, noise)
    ranks = [(epoch["accuracy"], -epoch["validation_loss"]) for epoch in model.history_]
    best = ranks.index(max(ranks)) + 1
    assert best < model.n_iter_ < 200
    shorter = quick(early_stopping=True, max_iter=best, batch_size=20).fit(X, noise)
    assert_array_equal(model.predict_proba(X), shorter.predict_proba(X))


@pytest.mark.parametrize(
    "options",
    [{"activation": "swish"}, {"solver": "lbfgs"}, {"alpha": -1}, {"max_iter": 0}, {"batch_size": "all"}],
)
def test_a_wrong_setting_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        MLPClassifier(**options).fit(X, Y)


def test_without_scikit_learn_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "fastnn.sklearn")
    with pytest.raises(ImportError, match=r"\[sklearn\]"):
        importlib.import_module("fastnn.sklearn")
