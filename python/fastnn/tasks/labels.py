"""A model's labels: in config.json, against the labels of data, and their weights in the loss."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.formats.labels import missing_markers
from fastnn.support.caller import warn
from fastnn.tasks.source import Source

ClassWeight = str | Mapping[Any, float] | None


def listed(labels: Iterable[Any]) -> str:
    """The first few, for a message."""
    names = [f"{label!r:.40}" for label in labels]
    return ", ".join(names[:6]) + (" and more" if len(names) > 6 else "")


def stored_labels(source: Source, count: int) -> list[Any]:
    """The labels of a stored head with `count` outputs, in the types that it was trained with."""
    names = source.encoder.config.get("id2label") or {str(row): f"LABEL_{row}" for row in range(count)}
    if not isinstance(names, Mapping) or set(names) != set(map(str, range(count))):
        raise ValueError(f"id2label of {source.name} must name the labels 0 to {count - 1} of its head")
    written = [str(names[str(row)]) for row in range(count)]
    typed = source.saved.get("labels") or []
    return list(typed) if list(map(str, typed)) == written else written


def label_config(labels: Sequence[Any]) -> dict[str, Any]:
    return {
        "id2label": {str(row): str(label) for row, label in enumerate(labels)},
        "label2id": {str(label): row for row, label in enumerate(labels)},
    }


def find_labels(wanted: Iterable[Any], labels: Sequence[Any]) -> dict[Any, int]:
    """The position of each wanted label that is there. Files may differ from a model in type and case."""
    exact = {str(label): row for row, label in enumerate(labels)}
    folded = {name.casefold().removeprefix("label_"): row for name, row in exact.items()}
    loose = folded if len(folded) == len(exact) else {}
    found = {label: exact.get(str(label), loose.get(str(label).casefold())) for label in wanted}
    return {label: row for label, row in found.items() if row is not None}


def stored_rows(source: Source, role: str, labels: Sequence[Any]) -> list[int] | None:
    """The row of each label in the base's head, if it has them all."""
    if (weight := source.encoder.heads.get(f"{role}.weight")) is None:
        return None
    rows = list(find_labels(labels, stored_labels(source, len(weight))).values())
    return rows if len(set(rows)) == len(labels) else None


def number_labels(used: Iterable[Any], labels: Sequence[Any]) -> tuple[dict[Any, int], list[Any]]:
    """Numbers the labels of held-out data. Those that the model lacks follow its own, and are returned."""
    distinct = list(dict.fromkeys(used))
    rows = find_labels(distinct, labels)
    unknown = [label for label in distinct if label not in rows]
    if unknown and not rows:
        raise ValueError(
            f"the data's labels are {listed(unknown)}, but the model's are {listed(labels)}; rename them"
        )
    if markers := missing_markers(list(map(str, unknown)), has_class_names=True):
        raise ValueError(
            f"the data has the label {min(markers)!r}, which the model lacks and which looks like "
            "a missing value; drop such rows"
        )
    warn_of_unknown(unknown, "labels")
    return rows | {label: len(labels) + row for row, label in enumerate(unknown)}, unknown


def warn_of_unknown(unknown: Sequence[Any], what: str) -> None:
    if unknown:
        warn(f"the model lacks the {what} {listed(unknown)}, so it gets them wrong")


def require_several(labels: Sequence[Any], what: str) -> None:
    if len(labels) < 2:
        found = f"the one {what} {listed(labels)}" if labels else f"no {what}"
        raise ValueError(f"the data has {found}; training needs at least two, so check its {what} column")


def class_weights(choice: ClassWeight, labels: Sequence[Any], balanced: Array) -> Array:
    """A weight for each label. `balanced` has those that even the classes out."""
    if choice == "balanced":
        return balanced
    if choice is not None and not isinstance(choice, Mapping):
        raise ValueError(f'class_weight is None, "balanced" or a dict of labels, not {choice!r:.60}')
    weights, rows = np.ones(len(labels)), find_labels(choice or {}, labels)
    for label, weight in (choice or {}).items():
        if label not in rows:
            raise ValueError(f"class_weight names {label!r}, but the labels are {listed(labels)}")
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(f"class_weight gives {label!r} the weight {weight!r}; use a number from 0 up")
        weights[rows[label]] = weight
    if not weights.any():
        raise ValueError("class_weight gives every label the weight 0; raise one")
    return weights


def logit_margins(weights: Array) -> Array:
    """What training takes off each label's logit, so that the model learns to favour it by its weight.

    Weighting the loss has the same optimum, but does nothing once a model fits all of its examples. A label
    of weight 0 has no margin: its examples are left out of the loss.
    """
    return np.log(np.where(weights > 0, weights, 1)).astype(np.float32)
