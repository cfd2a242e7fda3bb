"""Labelled texts and text pairs from CSV, TSV, JSON Lines or Python values."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from fastnn.formats.columns import Column, Selection, TextColumns, is_number, select
from fastnn.formats.records import Table

PROBLEMS = ("single", "multi", "regression")
_LABEL_TYPES = (str, int, float)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is a name: it would not come back as written
_DECIMAL = re.compile(r"[-+]?([0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[0-9][eE][-+][0-9]+)")
_NO_VALUE = re.compile(r"nan|[-+]?inf(inity)?|n/?a|null|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_FULL_WIDTH = re.compile("[－＋．０-９]+")
_FLAGS = {"0", "1", "0.0", "1.0", "False", "True"}
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;|][^,;|]*)""")


@dataclass(frozen=True, slots=True)
class Labelled:
    """Examples for a classifier. By `problem`, each has a label, a list of labels or a float."""

    texts: Sequence[str | tuple[str, str]]  # all single texts, or all pairs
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
    text_column: TextColumns = None,
    label_column: Column | None = None,
    encoding: str = "utf-8",
    problem: str | None = None,
    name: str = "data",
) -> Labelled:
    """Reads a file, (text, label) tuples or dicts. A text may be a pair, and lists mean multi-label.

    Labels from CSV and TSV are integers if all are written as such. Decimals need `problem`.
    Errors call Python values by `name`.
    """
    if problem is not None and problem not in PROBLEMS:
        raise ValueError(f"problem={problem!r} is not one of {', '.join(map(repr, PROBLEMS))}")
    rows = select(data, text_column, label_column, encoding, name, pairs=False)
    singles = [isinstance(text, str) for text in rows.texts]
    if any(singles) and not all(singles):
        number = rows.numbers[singles.index(not singles[0])]
        raise ValueError(f"{rows.table.place(number)}: single texts and pairs cannot be mixed")
    if problem == "regression":
        return Labelled(rows.texts, _numbers(rows), problem)

    written = rows.table.header_line is not None
    # An accent may be typed as part of its letter or after it.
    values = (
        [v and unicodedata.normalize("NFC", v) for v in rows.values]
        if written
        else list(map(_plain, rows.values))
    )
    if written and (problem == "multi" or (problem is None and _are_written_lists(values))):
        values = [_written_list(value or "") for value in values]
    multi = problem == "multi" or list in set(map(type, values))
    if multi and problem == "single":
        raise ValueError(f'{rows.table.name} has lists of labels, which problem="single" does not take')
    if not multi:
        typed = _typed_labels(rows, zip(rows.numbers, values, strict=True), as_given=problem is not None)
        return Labelled(rows.texts, [typed[value] for value in values], "single")
    lists = [value if isinstance(value, list) else [value] for value in values]
    if _are_flags(lists):
        raise ValueError(
            f"{rows.table.name} has a 0 or 1 for each label, as in {lists[0]!r:.40}; "
            "list the names or numbers of the labels that apply instead"
        )
    numbered = ((number, label) for number, row in zip(rows.numbers, lists, strict=True) for label in row)
    typed = _typed_labels(rows, numbered, as_given=problem is not None)
    return Labelled(rows.texts, [list(dict.fromkeys(typed[x] for x in row)) for row in lists], "multi")


def read_pairs(
    data: Any,
    text_column: TextColumns = None,
    label_column: Column | None = None,
    encoding: str = "utf-8",
    name: str = "data",
) -> Pairs:
    """Reads a file, dicts, or (a, b), (a, b, score) or (query, positive, negative, ...) tuples.

    `label_column` names the scores, and any `text_column` after the second names negatives.
    """
    rows = select(data, text_column, label_column, encoding, name, pairs=True)
    scores = _numbers(rows) if rows.has_values else None
    return Pairs(cast(Sequence[tuple[str, str]], rows.texts), scores, rows.negatives)


def _plain(value: Any, is_label: bool = False) -> Any:
    """A label, or a list of them, in Python's own types."""
    if isinstance(value, str):
        return value.strip()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple) and not is_label:
        return [_plain(item, is_label=True) for item in value]
    return value


def _are_written_lists(cells: list[str | None]) -> bool:
    """Whether cells look like ["a", "b"] or [1, 2], as data frames write lists. [spam] is a name."""
    bracketed = all(cell and cell[0] == "[" and cell[-1] == "]" for cell in cells)
    return bracketed and any(re.search(r"""^\[\s*['"\d\]]|,""", cell or "") for cell in cells)


def _are_flags(lists: list[list[Any]]) -> bool:
    """Whether lists look like [0, 1, 0], which would otherwise be read as the two labels 0 and 1."""
    spelt = (list(map(str, row)) for row in lists)
    return (
        len(set(map(len, lists))) == 1
        and all(str(label) in _FLAGS for row in lists for label in row)
        and any(len(set(row)) < len(row) for row in spelt)
    )


def _written_list(cell: str) -> list[str]:
    inner = cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell
    return ["".join(parts).strip() for parts in _LIST_ITEM.findall(inner)]


def _distinct_labels(table: Table, numbered: Iterable[tuple[int, Any]]) -> dict[Any, int]:
    """Checks the labels, and maps each to the first row that has it."""
    first_seen: dict[Any, int] = {}
    for number, label in numbered:
        if isinstance(label, _LABEL_TYPES) and label in first_seen:
            continue
        if label is None or label == "" or (isinstance(label, float) and not math.isfinite(label)):
            raise ValueError(f"{table.place(number)}: the label is missing; add it or drop the row")
        if not isinstance(label, _LABEL_TYPES):
            raise TypeError(f"{table.place(number)}: a label is a string or an integer, not {label!r:.60}")
        if first_seen and isinstance(label, str) != isinstance(next(iter(first_seen)), str):
            raise TypeError(f"{table.place(number)}: the label {label!r:.60} mixes strings and numbers")
        first_seen[label] = number
    return first_seen


def _typed_labels(rows: Selection, numbered: Iterable[tuple[int, Any]], as_given: bool) -> dict[Any, Any]:
    """Maps each label to the value that the classifier will give back."""
    first_seen = _distinct_labels(rows.table, numbered)
    if rows.table.header_line is not None and not as_given:
        _refuse_slips(rows, first_seen)
    typed = {label: label for label in first_seen}
    decimals = [label for label in typed if isinstance(label, float)]
    if rows.table.header_line is not None and all(map(is_number, typed)):
        decimals = [label for label in typed if _DECIMAL.fullmatch(label)]
        if all(map(_INTEGER.fullmatch, typed)):
            typed = {label: int(label) for label in typed}
        elif all(_INTEGER.fullmatch(x) or ("," not in x and repr(float(x)) == x) for x in typed):
            typed = {label: float(label) for label in typed}
    if decimals and not as_given:
        raise ValueError(
            f"{rows.table.place(first_seen[decimals[0]])}: the label {decimals[0]} is a decimal; "
            'pass problem="regression" to predict numbers, or problem="single" if they name classes'
        )
    return typed


def _refuse_slips(rows: Selection, first_seen: dict[str, int]) -> None:
    """Stops at cells that would become classes of their own by accident."""
    numeric = all(is_number(label) or _NO_VALUE.fullmatch(label) for label in first_seen)
    spellings: dict[str, str] = {}
    for label, number in first_seen.items():
        plain = unicodedata.normalize("NFKC", label).rstrip(".")
        other = spellings.setdefault(plain.casefold() if len(plain) > 1 else plain, label)
        blank = _NO_VALUE.fullmatch(label) and (numeric or label[0] == "#")
        if blank or other != label:
            likeness = "a missing value" if blank else f"another spelling of {other!r:.60}"
            raise ValueError(
                f"{rows.table.place(number)}: the label {label!r:.60} looks like {likeness}; "
                'fix it, or pass problem="single" or "multi" to take labels as written'
            )


def _numbers(rows: Selection) -> list[float]:
    """Finite numbers. A comma is a decimal comma where the column rules out thousands."""
    values = [
        unicodedata.normalize("NFKC", v) if isinstance(v, str) and _FULL_WIDTH.fullmatch(v) else v
        for v in rows.values
    ]
    with_comma = [value for value in values if isinstance(value, str) and "," in value]
    decimal_comma = not all(map(_THOUSANDS.fullmatch, with_comma))
    decimal_comma &= not any(isinstance(value, str) and "." in value for value in values)
    numbers = []
    for number, value in zip(rows.numbers, values, strict=True):
        try:
            numbers.append(
                float(value.replace(",", ".") if decimal_comma and isinstance(value, str) else value)
            )
        except (TypeError, ValueError, OverflowError):
            numbers.append(math.nan)
        if not math.isfinite(numbers[-1]):
            found = "is missing" if value is None or value == "" else f"{value!r:.60} is not a plain number"
            raise ValueError(f"{rows.table.place(number)}: the score {found}; write it like 1234.5")
    return numbers
