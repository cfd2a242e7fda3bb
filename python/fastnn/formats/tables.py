"""Labelled texts and pairs of texts, from any container and layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from fastnn.formats.cells import is_blank, is_number, plain
from fastnn.formats.labels import Labels, Scores
from fastnn.formats.layout import Column, Columns, Layout, Request
from fastnn.formats.names import column_key
from fastnn.formats.spool import Spool

PROBLEMS = ("single", "multi", "regression")

_TOTALS = {"total", "sum", "合计", "总计"}
_ID = re.compile(r"[A-Za-z]{0,12}[-_:]?[0-9][-\w]*", re.ASCII)
_SAMPLED_TEXTS = 200

Text = str | tuple[str, str]


@dataclass(frozen=True, slots=True)
class Labelled:
    """Examples for a classifier. By `problem`, each has a label, a list of labels or a float."""

    texts: Sequence[Text]  # all single texts, or all pairs
    labels: list[Any]
    problem: str  # one of PROBLEMS

    def __len__(self) -> int:
        return len(self.texts)


@dataclass(frozen=True, slots=True)
class Pairs:
    """Pairs of texts, with a score for each, hard negatives, or neither."""

    texts: Sequence[tuple[str, str]]
    scores: list[float] | None
    negatives: Sequence[tuple[str, ...]] | None = None  # any number for each pair

    def __len__(self) -> int:
        return len(self.texts)


def read_labelled(
    data: Any,
    text_column: Columns = None,
    label_column: Columns = None,
    encoding: str = "utf-8",
    problem: str | None = None,
    name: str = "data",
) -> Labelled:
    """Reads a file, a folder, (text, label) tuples or dicts. A text may be a pair.

    Lists of labels, or several `label_column` of 0 and 1, mean multi-label. Labels from CSV and TSV are
    integers if all are written as such. Decimals need `problem`. Errors call Python values by `name`.
    """
    from fastnn.formats.layouts import find_layout  # a program that only predicts need not load them

    if problem is not None and problem not in PROBLEMS:
        raise ValueError(f"problem={problem!r} is not one of {', '.join(map(repr, PROBLEMS))}")
    request = Request.of(text_column, label_column, problem)
    if len(request.texts) > 2:
        raise ValueError(f"text_column={text_column!r} must name one or two columns")
    if len(request.labels) > 1 and problem not in (None, "multi"):
        raise ValueError(f'label_column={label_column!r} names several columns, which needs problem="multi"')
    layout = find_layout("labelled", data, request, encoding, name)
    if problem == "regression":
        scores = Scores(layout)
        rows = Labelled(_checked_texts(layout, request, scores), scores.checked(), problem)
    else:
        labels = Labels(layout, problem)
        rows = Labelled(_checked_texts(layout, request, labels), *labels.checked())
    layout.announce(len(rows), "examples")
    return rows


def read_pairs(
    data: Any,
    text_column: Columns = None,
    label_column: Column | None = None,
    encoding: str = "utf-8",
    name: str = "data",
) -> Pairs:
    """Reads a file or folder, dicts, or (a, b), (a, b, score) or (query, positive, negative, ...) tuples.

    `label_column` names the scores, and any `text_column` after the second names negatives.
    """
    from fastnn.formats.layouts import find_layout

    request = Request.of(text_column, label_column)
    if len(request.texts) == 1:
        raise ValueError(f"text_column={text_column!r} must name two columns, then any of negatives")
    if len(request.labels) > 1:
        raise ValueError(f"label_column={label_column!r} must name one column, that of the scores")
    layout = find_layout("pairs", data, request, encoding, name)
    negatives: Spool[tuple[str, ...]] | None = None
    if "negatives" in layout.columns:
        layout.examples = Spool(_checked_triplets(layout))
        negatives = Spool(tuple(texts) for _, _, texts in layout.examples)
    scores = Scores(layout) if "score" in layout.columns else None
    rows = Pairs(_checked_texts(layout, request, scores), scores.checked() if scores else None, negatives)
    layout.announce(len(rows), "pairs")
    return rows


def _checked_triplets(layout: Layout) -> Iterator[tuple[int, Text, list[str]]]:
    for number, pair, negatives in layout.examples:
        if wrong := [text for text in negatives if not isinstance(text, str)]:
            place = layout.place(number)
            raise TypeError(f"{place}: a negative is a string or a list of them, not {wrong[0]!r:.60}")
        yield number, _checked_text(pair, layout, number), negatives


def _checked_texts(layout: Layout, request: Request, values: Labels | Scores | None) -> Spool[Any]:
    """The texts of all examples. Their labels or scores are added to `values`."""

    def texts() -> Iterator[Text]:
        kind = None
        for number, text, value in layout.examples:
            if type(text) is not str or not text:
                text = _checked_text(text, layout, number)
            if type(text) is not kind:
                if kind is not None:
                    raise ValueError(f"{layout.place(number)}: single texts and pairs cannot be mixed")
                kind = type(text)
            if values is not None:
                values.add(number, value)
            yield text
        if kind is None:
            raise ValueError(f"{layout.source} holds no examples")
        opening = text if isinstance(text, str) else text[0]
        if column_key(opening[:20]) in _TOTALS and is_number(value) and values and values.ends_in_new_value():
            raise ValueError(f"{layout.place(number)}: this row sums up the others; remove it")

    found = Spool(texts())
    if not request.texts and (layout.is_written or not layout.columns["text"][0].isdecimal()):
        _refuse_ids(layout, list(islice(found, _SAMPLED_TEXTS)))  # tuples say themselves what the texts are
    return found


def _checked_text(text: Any, layout: Layout, number: int) -> Text:
    text = plain(text)
    parts = text if isinstance(text, list | tuple) else [text]
    for part in parts:
        if is_blank(part) and (layout.is_written or not isinstance(part, str)):
            raise ValueError(f"{layout.place(number)}: the text is missing; add it or drop the row")
    match text:
        case str():
            return str(text)
        case [str(first), str(second)]:
            return first, second
    raise TypeError(f"{layout.place(number)}: a text is a string or a pair of strings, not {text!r:.60}")


def _refuse_ids(layout: Layout, texts: list[Text]) -> None:
    """Stops where the texts are numbers, or where a side of the pairs is codes such as Q-17."""
    if isinstance(texts[0], str):
        are_ids = all(str(text).isdecimal() for text in texts)
    else:
        are_ids = any(all(map(_ID.fullmatch, side)) for side in zip(*texts, strict=True))
    if len(texts) > 1 and are_ids:
        raise ValueError(
            f"{layout.source} has ids such as {texts[0]!r:.60} where the texts should be; "
            "replace them with their texts, or name the columns of the texts with text_column="
        )
