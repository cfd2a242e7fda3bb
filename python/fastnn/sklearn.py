"""A dense network as a scikit-learn classifier."""

import numbers
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from fastnn import nn
from fastnn.backend import choose_precision, current_backend
from fastnn.backend.kernels import Array
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.support.arguments import check_choice
from fastnn.training.job import Job
from fastnn.training.loop import Validation, fit
from fastnn.training.recipe import Recipe

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.model_selection import train_test_split
    from sklearn.utils import check_random_state, check_scalar
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "MLPClassifier needs scikit-learn 1.6 or later; install it, or the extra fastnn-cpu[sklearn]"
    ) from error

_ACTIVATIONS = {name: name for name in ("identity", "relu", "gelu", "tanh", "sigmoid")} | {
    "logistic": "sigmoid"
}
_SOLVERS = {"adam": "adamw", "sgd": "sgd", "adagrad": "adagrad"}
_FLOATS_AT_ONCE = 1 << 22


class MLPClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-layer perceptron with a softmax output, for dense or sparse features.

    The arguments mean what they do in scikit-learn's class of this name. `activation` may also be "gelu";
    `solver` is "adam", "sgd" (without momentum) or "adagrad"; `precision` is as for `value_and_grad`.
    Fitting sets `classes_`, `coefs_`, `intercepts_`, `loss_`, `loss_curve_`, `n_iter_` and `history_`.
    """

    _CHECKS: ClassVar[dict[str, Any]] = {"accept_sparse": "csr", "dtype": np.float32, "order": "C"}

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: float = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        random_state: "int | np.random.RandomState | None" = 0,
        precision: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.alpha, self.batch_size = solver, alpha, batch_size
        self.learning_rate_init, self.max_iter = learning_rate_init, max_iter
        self.tol, self.n_iter_no_change = tol, n_iter_no_change
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction
        self.random_state, self.precision, self.verbose = random_state, precision, verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> "MLPClassifier":
        """Trains a new network on X: (samples, features) and y: (samples,)."""
        recipe = self._recipe()
        X, y = validate_data(self, X, y, **self._CHECKS)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        sizes = [X.shape[1], *np.atleast_1d(self.hidden_layer_sizes), len(classes)]
        network = _Network(sizes, _ACTIVATIONS[self.activation], recipe.seed)
        network.set_precision(choose_precision(self.precision, training=True))
        validation = None
        if self.early_stopping:
            strata = labels if len(classes) == 2 else None  # of many classes, one may be too rare to split
            X, held_X, labels, held_labels = train_test_split(
                X, labels, test_size=self.validation_fraction, stratify=strata, random_state=recipe.seed
            )
            held = _Rows(network, held_X, held_labels, 0.0)
            validation = Validation(held, held.metrics)
        job = _Rows(network, X, labels, self.alpha)
        self.history_ = fit([network], job, recipe, validation, stop=self._has_stalled)
        self.classes_, self._network = classes, network
        self.coefs_ = [layer.weight.data.T for layer in network.layers]
        self.intercepts_ = [np.asarray(layer.bias) for layer in network.layers]
        self.loss_curve_ = [epoch["loss"] for epoch in self.history_]
        self.loss_, self.n_iter_ = self.loss_curve_[-1], len(self.history_)
        return self

    def _recipe(self) -> Recipe:
        check_choice("activation", self.activation, _ACTIVATIONS)
        check_choice("solver", self.solver, _SOLVERS)
        for name, least in (("alpha", 0), ("tol", 0), ("learning_rate_init", 0), ("n_iter_no_change", 1)):
            check_scalar(getattr(self, name), name, numbers.Real, min_val=least)
        batch_size: Any = 200 if self.batch_size == "auto" else self.batch_size
        return _SteadyRecipe(
            epochs=check_scalar(self.max_iter, "max_iter", numbers.Integral, min_val=1),
            learning_rate=self.learning_rate_init,
            batch_size=batch_size,
            seed=check_random_state(self.random_state).randint(2**31),
            optimizer=_SOLVERS[self.solver],
            weight_decay=0,
            max_gradient_norm=0,
            dropout=False,
            progress=bool(self.verbose),
        )

    def _has_stalled(self, history: list[dict[str, float]]) -> bool:
        """Whether more than `n_iter_no_change` epochs in a row have failed to beat the best by `tol`."""
        scores = np.array([epoch.get("accuracy", -epoch["loss"]) for epoch in history])
        gains = np.flatnonzero(scores[1:] >= np.maximum.accumulate(scores)[:-1] + self.tol) + 1
        return bool(len(scores) - 1 - gains.max(initial=0) > self.n_iter_no_change)

    def _logits(self, X: Any) -> Array:
        check_is_fitted(self, "classes_")
        return self._network.logits(validate_data(self, X, reset=False, **self._CHECKS))

    def predict(self, X: Any) -> Array:
        """The most probable class of each sample."""
        best = self._logits(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """(samples, classes), in the order of `classes_`."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        logits = self._logits(X).astype(np.float64)
        return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


class _SteadyRecipe(Recipe):
    """Training ends when it stalls, so the rate has no known end to fall towards."""

    def rate(self, step: int, total: int) -> float:
        return self.learning_rate


class _Network(nn.Module):
    def __init__(self, sizes: Sequence[int], activation: str, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.layers = [nn.Linear(inputs, outputs, rng=rng) for inputs, outputs in pairwise(sizes)]
        self.activation = activation

    def __call__(self, rows: Any) -> nn.Tensor:
        x = rows if isinstance(rows, np.ndarray) else rows.toarray()
        for layer in self.layers[:-1]:
            x = layer(x, activation=self.activation)
        return self.layers[-1](x)

    def logits(self, X: Any) -> Array:
        step = max(1, _FLOATS_AT_ONCE // max(max(layer.weight.shape) for layer in self.layers))
        return np.concatenate([self(X[start : start + step]).data for start in range(0, X.shape[0], step)])

    def squared_weights(self, factor: float) -> nn.Tensor:
        weights = [layer.weight for layer in self.layers]
        total = sum(current_backend().squared_norms(weight.data).sum() for weight in weights)
        return nn.record(factor * total, weights, lambda dy: [2 * factor * dy * w.data for w in weights])


class _Rows(Job[int]):
    """An example is the number of a row."""

    splittable = False

    def __init__(self, network: _Network, X: Any, labels: Array, alpha: float) -> None:
        self.network, self.X, self.labels, self.alpha = network, X, labels, alpha

    def __len__(self) -> int:
        return len(self.labels)

    def draw(self, indices: Sequence[int], rng: np.random.Generator) -> list[int]:
        return list(indices)

    def loss(self, part: Sequence[int], whole: Sequence[int], dropout_keys: DropoutKeys | None) -> nn.Tensor:
        rows = np.fromiter(part, np.intp, len(part))
        loss = nn.cross_entropy(self.network(self.X[rows]), self.labels[rows])
        return loss + self.network.squared_weights(self.alpha / 2 / len(rows)) if self.alpha else loss

    def metrics(self) -> dict[str, float]:
        return {"accuracy": float(np.mean(self.network.logits(self.X).argmax(axis=1) == self.labels))}
