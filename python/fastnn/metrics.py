"""Scores of predictions against the truth. Rates lie in [0, 1]."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _paired(a: ArrayLike, b: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    x, y = np.asarray(a, dtype=np.float64), np.asarray(b, dtype=np.float64)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"expected two lists of numbers of one length, got shapes {x.shape} and {y.shape}")
    return x, y


def pearson(a: ArrayLike, b: ArrayLike) -> float:
    """Linear correlation; 0 where either side is constant, so that scores stay comparable."""
    x, y = _paired(a, b)
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    x, y = x - x.mean(), y - y.mean()
    return float(np.clip((x * y).sum() / np.sqrt((x * x).sum()) / np.sqrt((y * y).sum()), -1, 1))


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(sizes) - (sizes - 1) / 2)[group])


def spearman(a: ArrayLike, b: ArrayLike) -> float:
    """Rank correlation. Tied values share the mean of their ranks."""
    x, y = _paired(a, b)
    return pearson(_ranks(x), _ranks(y))
