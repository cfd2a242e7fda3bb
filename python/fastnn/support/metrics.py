"""Scores of predictions against the truth. Rates lie in [0, 1]."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastnn.support.chinese import CHINESE

_IDEOGRAPH = re.compile(f"[{CHINESE}]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_LOWER_IS_BETTER = ("validation_loss", "mlm_loss", "mse", "perplexity")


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


def regression_scores(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """The keys are "mse", "pearson" and "spearman"."""
    x, y = _paired(true, predicted)
    return {"mse": _share(((x - y) ** 2).sum(), len(x)), "pearson": pearson(x, y), "spearman": spearman(x, y)}


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _match_scores(right: int, true: int, predicted: int) -> dict[str, float]:
    return {
        "precision": _share(right, predicted),
        "recall": _share(right, true),
        "f1": _share(2 * right, true + predicted),
    }


class Tally:
    """For each label, how often it is true, how often it is predicted, and how often both."""

    def __init__(self) -> None:
        self.true: Counter[Any] = Counter()
        self.predicted: Counter[Any] = Counter()
        self.right: Counter[Any] = Counter()

    def add(self, true: Iterable[tuple[Any, ...]], predicted: Iterable[tuple[Any, ...]]) -> bool:
        """Counts one example, and tells if all of it is right. An item is a label, then any place of it."""
        wanted, found = set(true), set(predicted)
        for item in wanted:
            self.true[item[0]] += 1
            self.right[item[0]] += item in found
        for item in found:
            self.predicted[item[0]] += 1
        return wanted == found

    def of(self, label: Any) -> dict[str, float]:
        """One label's "precision", "recall" and "f1"."""
        return _match_scores(self.right[label], self.true[label], self.predicted[label])

    def by_label(self, labels: Iterable[Any]) -> dict[str, float]:
        """Each label's "precision/LABEL", "recall/LABEL" and "f1/LABEL"."""
        return {f"{metric}/{label}": rate for label in labels for metric, rate in self.of(label).items()}

    def overall(self) -> dict[str, float]:
        """The "precision", "recall" and "f1" of all items together."""
        return _match_scores(self.right.total(), self.true.total(), self.predicted.total())


class Report(NamedTuple):
    """What `evaluate` returns, and the counts behind it where there are labels."""

    scores: dict[str, float]
    tally: Tally | None = None


def classification_report(
    true: Iterable[Collection[int]], predicted: Iterable[Collection[int]], labels: Sequence[object]
) -> Report:
    """Each label's "precision/LABEL", "recall/LABEL" and "f1/LABEL", then "accuracy" and "macro_f1".

    Each side gives each text's indices into `labels`, and accuracy asks for all of them. Labels that
    neither side uses stay out of the macro mean.
    """
    tally, right, texts = Tally(), 0, 0
    for wanted, found in zip(true, predicted, strict=True):
        right += tally.add([(labels[at],) for at in wanted], [(labels[at],) for at in found])
        texts += 1
    used = [tally.of(label)["f1"] for label in labels if tally.true[label] or tally.predicted[label]]
    means = {"accuracy": _share(right, texts), "macro_f1": _share(sum(used), len(used))}
    return Report(tally.by_label(labels) | means, tally)


def _answer_words(text: str, chinese: bool) -> list[str]:
    text = text.lower().translate(_NO_PUNCTUATION)
    if chinese:
        text = "".join(c for c in text if unicodedata.category(c)[0] != "P")
        text = _IDEOGRAPH.sub(r" \g<0> ", text)
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def answer_scores(references: Iterable[Sequence[str]], predicted: Iterable[str | None]) -> dict[str, float]:
    """SQuAD's "exact_match" and "f1", against each question's best reference. Chinese counts by character.

    A question that has no answer has no references, and None predicts that.
    """
    exact, overlaps = [], []
    for options, answer in zip(references, predicted, strict=True):
        chinese = bool(_IDEOGRAPH.search("".join([*options, answer or ""])))
        words = _answer_words(answer or "", chinese)
        truths = [truth for option in options if (truth := _answer_words(option, chinese))] or [[]]
        exact.append(words in truths)
        shared = [(Counter(words) & Counter(truth)).total() for truth in truths]
        rates = [_share(2 * n, len(words) + len(truth)) for n, truth in zip(shared, truths, strict=True)]
        overlaps.append(max(*rates, exact[-1]))
    return {"exact_match": _share(sum(exact), len(exact)), "f1": _share(sum(overlaps), len(overlaps))}


def ranking_scores(queries: Iterable[tuple[ArrayLike, ArrayLike]], k: int = 10) -> dict[str, float]:
    """The "mrr" and "ndcg" at `k`, from each query's (true relevances, predicted scores).

    Relevance above 0 counts, and queries with none are left out. Ties never gain from the input's order.
    """
    reciprocals, gains = [], []
    for true, predicted in queries:
        relevance, scores = _paired(true, predicted)
        relevance = np.maximum(relevance, 0)
        if not relevance.any():
            continue
        order = np.lexsort((relevance, -scores))[:k]
        found = np.flatnonzero(relevance[order])
        reciprocals.append(1 / (found[0] + 1) if len(found) else 0.0)
        _, tie = np.unique(scores, return_inverse=True)
        shared = (np.bincount(tie, relevance) / np.bincount(tie))[tie]
        discounts = 1 / np.log2(np.arange(len(order)) + 2)
        gains.append((shared[order] * discounts).sum() / (np.sort(relevance)[::-1][:k] * discounts).sum())
    return {"mrr": _share(sum(reciprocals), len(reciprocals)), "ndcg": _share(sum(gains), len(gains))}


def best_epoch(history: Sequence[Mapping[str, float]], key: str | None = None) -> int:
    """The index of the validated epoch that is best by `key`, which defaults to the last metric."""
    key = key or list(history[-1])[-1]
    sign = -1 if key in _LOWER_IS_BETTER else 1
    # Of equal scores, as on a small set that is all right early, the lower loss wins.
    ranks = [(sign * epoch[key], -epoch["validation_loss"]) for epoch in history]
    return ranks.index(max(ranks))
