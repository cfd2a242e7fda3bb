"""A table of texts with a column of labels, or with a column of 0 and 1 for each label."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, is_number, truth
from fastnn.formats.columns import Choice
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.prose import is_prose

_LABEL_LIKE = re.compile(
    r"(?i:label|class$|stance|polarity|emotion|rating|^stars?$|verdict|^gold|^(is|has)[\W_]|情感|情绪|分类|意图)"
    r"|^(is|has)[A-Z]"
)
_DATE_OR_LINK = re.compile(
    r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d|\w{3,9}\.? \d\d?,? \d{4}|\d\d?\W\w{3,9}\W\d{2}|https?://"
)
_TIMES = re.compile(r"^(date|time)|(date|timestamp)$|^(created|updated)|日期|时间")
_ANOTHER_LABEL = re.compile(r"(labels?|标签)\d+")
_FEW_CLASSES, _SAMPLED_ROWS = 20, 100
_MOST_STRAY_CELLS = 0.05


def read(container: Container, request: Request) -> Layout:
    choice = Choice(container.table, request, pairs=False)
    if not choice.table.columns:
        _by_order(choice)
    else:
        choice.labels = choice.labels or _flags(choice, request)  # which may have any name
        choice.take_named_texts(singles=True)
        choice.labels = choice.labels or _named_label(choice, request)
        _take_the_rest(choice)
    if len(choice.labels) == 1:
        return choice.layout("a table", "label")

    table = choice.table
    flags = {at: table.columns[at] if table.columns else str(at) for at in choice.labels}

    def applying(cells: Sequence[Any]) -> list[str]:
        return [name for at, name in flags.items() if truth(cells[at])]

    # Where no cell says 0, the empty ones do.
    has_zeros = any(truth(cell) == 0 for at in flags for cell in choice.values(at))
    for number, cells in table.rows:
        for at in flags:
            cell = cells[at] if at < len(cells) else ""
            if truth(cell) is None and (has_zeros or not is_blank(cell)):
                raise ValueError(
                    f"{table.place(number)}: the label {table.heading(at)} is {cell!r:.60}; with a column "
                    "for each label, every cell must be 0 or 1. Fix it, or list the labels in label_column="
                )
    return choice.layout("a table with a 0/1 column for each label", "label", applying)


def _by_order(choice: Choice) -> None:
    if not (choice.texts and choice.labels):
        width = choice.width
        choice.require_one_width("(text, label) or (text, text, label)", width in (2, 3))
        choice.labels = choice.labels or [max(set(range(width)) - set(choice.texts), default=width)]
        choice.texts = choice.texts or [at for at in range(width) if at not in choice.labels]
    if not choice.texts:
        raise ValueError(f"{choice.table.name} has no column left for the texts; pass text_column=")


def _flag_columns(choice: Choice) -> list[int]:
    """The columns that are mostly 0 and 1, and count nothing. A stray cell must not cost a label."""

    def holds_flags(values: Counter[str]) -> bool:
        others = [cell for cell in values if cell and truth(cell) is None]
        flags = values.total() - values[""] - sum(values[cell] for cell in others)
        counts = sum(values[cell] for cell in others if cell.isdecimal())
        return 2 * flags > values.total() - values[""] and counts <= _MOST_STRAY_CELLS * flags

    return [at for at in choice.free() if holds_flags(choice.values(at))]


def _flags(choice: Choice, request: Request) -> list[int]:
    """With problem="multi", all columns of 0 and 1, unless another column lists the labels."""
    flags = _flag_columns(choice) if request.problem == "multi" else []
    return flags if len(flags) > 1 and set(choice.named(names.LABELS)) <= set(flags) else []


def _named_label(choice: Choice, request: Request) -> list[int]:
    """The column called "label", or else the only one whose name or values make it a label."""
    if exact := choice.named(names.LABELS):
        numbered = [at for at in choice.free() if _ANOTHER_LABEL.fullmatch(choice.keys[at])]
        return choice.one_of(sorted(exact + numbered), "label")
    named = choice.named((*names.CLASSES, *names.SUBJECTS))
    others = [at for at in choice.free() if at not in named]
    if not named or (len(named) == 1 and not others):
        return named

    def suits(at: int) -> bool:
        if request.problem == "regression":
            return choice.holds(at, is_number)
        return not choice.holds(at, is_number) or choice.holds(at, lambda cell: "." not in cell.rstrip(".0"))

    named = list(filter(suits, named)) or named
    key = choice.keys[named[0]]
    # "target" may be what a tweet is about, and "score" its votes. Then any column of classes is a rival.
    doubtful = key in names.SUBJECTS and request.problem != "regression"
    doubtful = doubtful and not (key == "target" and choice.holds(named[0], is_number))
    flags = (
        _flag_columns(choice) if key in ("category", "类别") else []
    )  # such as spam, beside a kind of text
    rivals = [
        at
        for at in others
        if not choice.keys[at].startswith(key)  # such as category_name
        and (
            _LABEL_LIKE.search(choice.table.columns[at])
            or ((doubtful or at in flags) and _holds_classes(choice, at))
        )
        and suits(at)
        and (choice.texts or len(others) > 1)
    ]
    return choice.one_of(sorted(named + rivals), "label")


def _holds_classes(choice: Choice, at: int) -> bool:
    values = choice.values(at)
    if "" in values or not 1 < len(values) <= _FEW_CLASSES or _is_about_the_row(choice, at):
        return False
    return len(values) < values.total() or all(truth(value) is not None for value in values)


def _holds_prose(choice: Choice, at: int) -> bool:
    cells = list(islice(choice.table.column(at), _SAMPLED_ROWS))
    worded = sum(isinstance(cell, str) and bool(is_prose(cell)) for cell in cells)
    return 2 * worded > len(cells) and not _is_about_the_row(choice, at)


def _is_about_the_row(choice: Choice, at: int) -> bool:
    return bool(_TIMES.search(choice.keys[at])) or choice.holds(at, _DATE_OR_LINK.match)


def _take_the_rest(choice: Choice) -> None:
    """Where one role is settled and one column remains, it takes the other."""
    rest = choice.free()
    if len(rest) == 1 and choice.labels and not choice.texts:
        if (name := choice.table.columns[choice.labels[0]]) in choice.values(choice.labels[0]):
            raise choice.unsettled(f"{name!r} both as a label and as a column's name", "text_column=")
        choice.texts = rest
    elif len(rest) == 1 and choice.texts and not choice.labels and not _is_about_the_row(choice, rest[0]):
        choice.labels = rest
    elif choice.labels and not choice.texts:
        prose = [at for at in rest if _holds_prose(choice, at)]
        choice.texts = prose if len(prose) == 1 else []
    if not choice.labels:
        likely = [at for at in reversed(rest) if not _is_about_the_row(choice, at)]
        likely.sort(key=lambda at: _holds_prose(choice, at))
        advice = f"label_column={choice.table.heading(likely[0]) if likely else 'NAME'}"
        if len(_flag_columns(choice)) > 1:
            advice += ', or problem="multi" to make a label of each 0/1 column'
        raise choice.unsettled('no column "label"', advice)
    if not choice.texts:
        raise choice.unsettled('no column "text"', "text_column= with one name, or two for pairs")
