"""Which labels a classifier or a tagger takes for which."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastnn.backend.kernels import Array
from fastnn.formats.conll import Tagged, read_tagged
from fastnn.formats.layout import Column, Columns
from fastnn.formats.tables import Labelled, read_labelled
from fastnn.plot.heat_map import add_scale, draw_shares, inches, name_columns, name_rows
from fastnn.plot.picture import label, new_picture, with_plain_text
from fastnn.tasks.classifier import Classifier
from fastnn.tasks.labels import number_labels
from fastnn.tasks.tagger import Tagger
from fastnn.tasks.tagger_scores import in_model_spelling
from fastnn.text import tags as schemes

_MOST_LABELS = 100

Outcomes = tuple[list[Any], list[Any], list[Any]]  # the model's labels, the true ones, the predicted ones


def confusion(
    model: Classifier | Tagger,
    data: Any,
    *,
    text_column: Columns = None,
    label_column: Column | None = None,
    tag_column: str | int | None = None,
    encoding: str = "utf-8",
) -> Figure:
    """How often each true label (a row) got each prediction (a column). `data` is as for `evaluate`.

    A tagger is counted by word. Of more than 100 labels, those with the most mistakes are shown.
    """
    if isinstance(model, Tagger):
        if (text_column, label_column) != (None, None):
            raise TypeError("a tagger's data has no text or label column; pass tag_column=")
        return _draw(*_tagged(model, read_tagged(data, tag_column, encoding)), "words")
    if not isinstance(model, Classifier):
        raise TypeError(f"a confusion matrix needs a Classifier or a Tagger, not a {type(model).__name__}")
    if tag_column is not None:
        raise TypeError("a classifier's data has no tag column; pass label_column=")
    if model.problem != "single" or len(model.labels) < 2:
        raise ValueError("a confusion matrix needs a model that picks one of several labels; use evaluate")
    rows = read_labelled(data, text_column, label_column, encoding, model.problem)
    return _draw(*_classified(model, rows), "texts")


def _classified(model: Classifier, rows: Labelled) -> Outcomes:
    return model.labels, list(rows.labels), [found.label for found in model.predict(list(rows.texts))]


def _tagged(model: Tagger, sentences: Sequence[Tagged]) -> Outcomes:
    labels, true = model.labels, [tags for _, tags in in_model_spelling(sentences, model.labels)]
    if schemes.marks_entities(labels):
        openers = sorted({schemes.to_bio([tag])[0] for tag in labels} - {schemes.OUTSIDE})
        labels = [schemes.OUTSIDE, *chain.from_iterable((tag, schemes.inside_tag(tag)) for tag in openers)]
    found = model.tag_sentences(words for words, _ in sentences)
    labels = labels + sorted(set(chain.from_iterable(true)) - set(labels))
    return labels, list(chain.from_iterable(true)), list(chain.from_iterable(found))


def _draw(labels: list[Any], true: list[Any], predicted: list[Any], unit: str) -> Figure:
    numbers, unknown = number_labels(true, labels)
    numbers |= number_labels(predicted, labels + unknown)[0]
    rows, columns = (np.array([numbers[name] for name in side]) for side in (true, predicted))
    title = f"accuracy {np.mean(rows == columns):.1%} on {len(rows):,} {unit}"
    used = np.union1d(rows, columns)
    shown = _most_mistaken(used, rows, columns)
    if len(shown) < len(used):
        title += f": the {len(shown)} of {len(used):,} labels with the most mistakes"
    inside = np.isin(rows, shown) & np.isin(columns, shown)
    counts = np.zeros((len(shown), len(shown)), int)
    np.add.at(counts, (shown.searchsorted(rows[inside]), shown.searchsorted(columns[inside])), 1)
    shares = counts / np.maximum(np.bincount(rows, minlength=used[-1] + 1)[shown, None], 1)

    names = [label([*labels, *unknown][at]) for at in shown]
    size = 10 if len(names) <= 25 else 7.5
    cell = max(4 / len(names), inches([str(counts.max())], size) + 0.06)
    side = cell * len(names) + inches(names, size) + 0.7
    picture = new_picture(side + 1.2, side + 0.2, compressed=True)
    axes = picture.add_subplot(title=title, xlabel="predicted", ylabel="true")
    draw_shares(axes, shares)
    name_rows(axes, names, size)
    name_columns(axes, names, size, cell)
    _write_counts(axes, counts, shares, size)
    add_scale(picture, "share of the true label")
    return with_plain_text(picture)


def _most_mistaken(used: Array, rows: Array, columns: Array) -> Array:
    wrong = rows != columns
    mistakes = np.bincount(np.concatenate([rows[wrong], columns[wrong]]), minlength=used[-1] + 1)
    return np.sort(used[np.argsort(-mistakes[used], kind="stable")[:_MOST_LABELS]])


def _write_counts(axes: Axes, counts: Array, shares: Array, size: float) -> None:
    """Empty cells stay blank, and rules lead the eye from a count to its names."""
    rules = np.arange(1, len(counts)) - 0.5
    for draw in (axes.hlines, axes.vlines):
        draw(rules, -0.5, len(counts) - 0.5, color="lightgrey", linewidth=0.4)
    style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "fontsize": size, "in_layout": False}
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.4 else "black"
        axes.text(column, row, str(counts[row, column]), color=colour, **style)
