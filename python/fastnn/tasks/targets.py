"""What a classifier should say of each example, in a few bytes whatever the number of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.tasks.labels import ClassWeight, class_weights, number_labels


@dataclass(slots=True)
class Targets:
    """Example i has `values[offsets[i]:offsets[i + 1]]`: one number, or the positions of its labels."""

    problem: str
    labels: list[Any]
    unknown: list[Any]  # labels that the model lacks, which are numbered after its own
    values: Array
    offsets: Array

    @classmethod
    def read(cls, given: Sequence[Any], problem: str, labels: list[Any]) -> "Targets":
        """From each example's number, label or list of labels."""
        if problem == "regression":
            return cls(problem, labels, [], np.fromiter(given, np.float64), np.arange(len(given) + 1))

        def each() -> Iterator[Any]:
            return chain.from_iterable(given) if problem == "multi" else iter(given)

        positions, unknown = number_labels(each(), labels)
        counts = (
            np.fromiter(map(len, given), np.int64) if problem == "multi" else np.ones(len(given), np.int8)
        )
        values = np.fromiter(map(positions.__getitem__, each()), np.int32)
        return cls(problem, labels, unknown, values, np.concatenate([[0], counts.cumsum()]))

    def __iter__(self) -> Iterator[list[Any]]:
        return (self.values[start:stop].tolist() for start, stop in pairwise(self.offsets.data))

    def prior_logits(self) -> Array:
        """The logits that fit the labels best without a look at the texts."""
        counts = np.bincount(self.values, minlength=len(self.labels))
        others = len(self.offsets) - 1 - counts
        return np.asarray(
            np.log(counts / (np.maximum(others, 1) if self.problem == "multi" else counts.mean()))
        )

    def class_weights(self, choice: ClassWeight) -> Array:
        """A weight for each label. "balanced" makes all labels as likely as the average one."""
        if self.problem == "regression":
            if choice is not None:
                raise ValueError("a regression has no classes; leave class_weight out")
            return np.ones(1)
        odds = 1.0
        if self.problem == "multi":  # even odds for each of many labels would give a text several too many
            count = len(self.labels)
            rate = min(max(len(self.values) / (len(self.offsets) - 1), 1) / count, 0.5)
            odds = rate / (1 - rate)
        return class_weights(choice, self.labels, odds / np.exp(self.prior_logits()))
