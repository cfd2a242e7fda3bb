"""A classifier's outputs against the labels of held-out data."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.results import Mistake
from fastnn.support import metrics
from fastnn.support.metrics import Report
from fastnn.tasks.sequence import Text
from fastnn.tasks.targets import Targets

THRESHOLD = 0.5


def report(targets: Targets, blocks: Iterable[Array]) -> Report:
    """`blocks` has a row of probabilities, or a regression's number, for each example."""
    if targets.problem == "regression":
        return Report(metrics.regression_scores(targets.values, np.concatenate(list(blocks))[:, 0]))
    found = chain.from_iterable(_chosen(scores, targets.problem) for scores in blocks)
    return metrics.classification_report(targets, found, targets.labels + targets.unknown)


def find_mistakes(texts: Iterable[Text], targets: Targets, blocks: Iterable[Array]) -> Iterator[Mistake]:
    """Each wrong example, with how sure the model was."""
    labels = targets.labels + targets.unknown
    rows = chain.from_iterable(zip(block, _chosen(block, targets.problem), strict=True) for block in blocks)
    for text, wanted, (row, found) in zip(texts, targets, rows, strict=True):
        if targets.problem == "regression":
            if error := abs(wanted[0] - float(row[0])):
                yield Mistake(text, wanted[0], float(row[0]), error)
        elif targets.problem == "single":
            if wanted != found:
                yield Mistake(text, labels[wanted[0]], labels[found[0]], float(row[found[0]]))
        elif wrong := set(wanted) ^ set(found):
            sureness = max(max(row[at], 1 - row[at]) if at < len(row) else 1 for at in wrong)
            expected, predicted = ([labels[at] for at in sorted(set(side))] for side in (wanted, found))
            yield Mistake(text, expected, predicted, float(sureness))


def _chosen(scores: Array, problem: str) -> list[list[int]]:
    if problem == "multi":
        return [np.flatnonzero(row).tolist() for row in scores > THRESHOLD]
    return [[best] for best in scores.argmax(axis=1).tolist()]
