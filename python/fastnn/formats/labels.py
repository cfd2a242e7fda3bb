"""The check of labels and scores, which is the same whatever container and layout they came from."""

import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Collection
from typing import Any

from fastnn.formats.cells import (
    has_separator,
    is_blank,
    is_number,
    is_printed_list,
    plain,
    split_list,
    truth,
    usual_list,
)
from fastnn.formats.layout import Layout

_LABEL_TYPES = (str, int, float)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is a name: it would not come back as written
_DECIMAL = re.compile(r"[-+]?([0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[0-9][eE][-+][0-9]+)")
_NO_NUMBER = re.compile(r"[-+]?inf(inity)?|na|none", re.IGNORECASE)
_NO_LABEL = re.compile(r"nan|n/a|null|<na>|#n/a|#[a-z/0]+[!?]|\?+|-+|unlabell?ed|unsup|未标注", re.IGNORECASE)
_NO_CLASS_NUMBER = {"-99", "-100", "-999"}
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_FLAGS = {"0", "1", "0.", "1.", "0.0", "1.0", "False", "True"}
_ROWS_TO_JUDGE, _MOST_CLASSES_A_ROW = 100, 0.8
_AS_WRITTEN = 'pass problem="single" or "multi" to take labels as written'


class Scores:
    """Collects finite numbers. A comma is a decimal comma where the column rules out thousands."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._values = layout, array("d")
        self._first_comma: tuple[int, str] | None = None
        self._has_point = self._has_decimal_comma = False

    def add(self, number: int, value: Any) -> None:
        cell = value
        if isinstance(value, str):
            cell = value if value.isascii() else unicodedata.normalize("NFKC", value).replace("−", "-")
            self._has_point = self._has_point or "." in cell
            if "," in cell:
                self._first_comma = self._first_comma or (number, value)
                self._has_decimal_comma = self._has_decimal_comma or not _THOUSANDS.fullmatch(cell)
                cell = cell.replace(",", ".")
        try:
            score = float(cell)
        except (TypeError, ValueError, OverflowError):
            score = math.nan if (flag := truth(cell)) is None else flag
        if not math.isfinite(score):
            raise self._error(number, value)
        self._values.append(score)

    def ends_in_new_value(self) -> bool:
        return self._values.count(self._values[-1]) == 1

    def checked(self) -> list[float]:
        if self._first_comma and (self._has_point or not self._has_decimal_comma):
            raise self._error(*self._first_comma)
        return self._values.tolist()

    def _error(self, number: int, value: Any) -> ValueError:
        found = "is missing" if is_blank(value) else f"{value!r:.60} is not a plain number"
        return ValueError(f"{self._layout.place(number)}: the score {found}; write it like 1234.5")


class Labels:
    """Collects the cells of a label column. Only the distinct ones are kept and looked into."""

    def __init__(self, layout: Layout, problem: str | None) -> None:
        self._layout, self._problem = layout, problem
        self._codes: dict[Any, int] = {}  # for each distinct cell, with tuples for lists
        self._first_rows, self._rows = array("q"), array("i")

    def add(self, number: int, value: Any) -> None:
        cell = value if type(value) in _LABEL_TYPES else _hashable(value)
        try:
            code = self._codes.setdefault(cell, len(self._codes))
        except TypeError:
            raise self._wrong_type(number, value) from None
        if code == len(self._first_rows):
            self._first_rows.append(number)
        self._rows.append(code)

    def ends_in_new_value(self) -> bool:
        return self._rows.count(self._rows[-1]) == 1

    def checked(self) -> tuple[list[Any], str]:
        """Each row's label or list of labels, and the problem: "single" or "multi"."""
        cells, is_written = list(map(_tidy, self._codes)), self._layout.is_written
        if self._are_lists(cells):
            is_written = is_written or all(map(is_printed_list, cells))
            cells = [tuple(split_list(cell)) if isinstance(cell, str) else cell for cell in cells]
            cells = [() if cell is None and is_written else cell for cell in cells]
        multi = self._problem == "multi" or any(isinstance(cell, tuple) for cell in cells)
        if multi and self._problem == "single":
            raise ValueError(
                f'{self._layout.source} has lists of labels, which problem="single" does not take'
            )
        lists = [cell if isinstance(cell, tuple) else (cell,) for cell in cells]
        if multi:
            self._refuse_flags(lists)
        first_rows = self._distinct(lists)
        if self._problem is None:
            self._refuse_slips(first_rows)
        typed = self._typed(first_rows, is_written)
        if multi:
            lists = [tuple(dict.fromkeys(typed[label] for label in row)) for row in lists]
            return [list(lists[code]) for code in self._rows], "multi"
        if self._problem is None:
            self._refuse_unlearnable(first_rows)
        labels = [typed[cell] for cell in cells]
        return [labels[code] for code in self._rows], "single"

    def _wrong_type(self, number: int, label: Any) -> TypeError:
        return TypeError(
            f"{self._layout.place(number)}: a label is a string or an integer, not {label!r:.60}"
        )

    def _are_lists(self, cells: list[Any]) -> bool:
        """Whether strings hold several labels, as ["a", "b"] or as a;b."""
        if self._problem is not None:
            return self._problem == "multi"
        if not all(isinstance(cell, str) for cell in cells):
            return False
        if all(cell[:1] + cell[-1:] == "[]" for cell in map(usual_list, cells)):
            return any(map(is_printed_list, cells))
        if all(map(is_number, cells)) or not any(map(has_separator, cells)):
            return False
        # Unlike the parts of "Health, Beauty" or of "sport|tennis", labels turn up alone or in other places.
        parts = [split_list(cell) for cell in cells]
        places = {(part, at if len(row) > 1 else -1) for row in parts for at, part in enumerate(row)}
        moves = max(Counter(part for part, _ in places).values(), default=0) > 1
        if "labels" in self._layout.columns.get("label", "").lower():
            return moves or len(places) < sum(map(len, parts))
        if moves:
            at = next(at for at, row in enumerate(parts) if len(row) != 1)
            raise ValueError(
                f"{self._layout.place(self._first_rows[at])}: {cells[at]!r:.60} may be several labels "
                'or one; pass problem="multi" to split such cells, or problem="single" to keep them whole'
            )
        return False

    def _refuse_flags(self, lists: list[tuple[Any, ...]]) -> None:
        """Stops at [0, 1, 0], which would otherwise be read as the two labels 0 and 1."""
        spelt = [list(map(str, row)) for row in lists]
        alike = len(set(map(len, spelt))) == 1 and all(map(_FLAGS.issuperset, spelt))
        if alike and len(spelt[0]) > 1 and (len(spelt) > 1 or len(set(spelt[0])) < len(spelt[0])):
            raise ValueError(
                f"{self._layout.source} has a 0 or 1 for each label, as in [{', '.join(spelt[0]):.40}]; "
                "list the labels that apply instead, or give each label a column with its name"
            )

    def _distinct(self, lists: list[tuple[Any, ...]]) -> dict[Any, int]:
        """Checks the labels, and maps each to the first row that has it."""
        first_rows: dict[Any, int] = {}
        for number, row in zip(self._first_rows, lists, strict=True):
            for label in row:
                if is_blank(label) or label in (math.inf, -math.inf):
                    place = self._layout.place(number)
                    raise ValueError(f"{place}: the label is missing; add it or drop the row")
                if not isinstance(label, _LABEL_TYPES):
                    raise self._wrong_type(number, label)
                if first_rows and isinstance(label, str) != isinstance(next(iter(first_rows)), str):
                    place = self._layout.place(number)
                    raise TypeError(f"{place}: the label {label!r:.60} mixes strings and numbers")
                first_rows.setdefault(label, number)
        return first_rows

    def _refuse_slips(self, first_rows: dict[Any, int]) -> None:
        """Stops at cells that would become classes of their own by accident."""
        written = {str(label): number for label, number in first_rows.items()}
        markers = missing_markers(written, bool(self._layout.class_names))
        spellings: dict[str, str] = {}
        for label, number in written.items():
            bare = unicodedata.normalize("NFKC", label).rstrip(".")
            other = spellings.setdefault(bare.casefold() if len(bare) > 1 else bare, label)
            if label in markers or other != label:
                likeness = "a missing value" if label in markers else f"another spelling of {other!r:.60}"
                remedy = "drop such rows" if label in markers else "fix it"
                raise ValueError(
                    f"{self._layout.place(number)}: the label {label!r:.60} looks like {likeness}; "
                    f"{remedy}, or {_AS_WRITTEN}"
                )

    def _typed(self, first_rows: dict[Any, int], is_written: bool) -> dict[Any, Any]:
        """Maps each label to the value that the classifier will give back."""
        typed = {label: label for label in first_rows}
        decimals = [label for label in typed if isinstance(label, float)]
        if is_written and all(map(is_number, typed)):
            decimals = [label for label in typed if _DECIMAL.fullmatch(label)]
            if all(map(_INTEGER.fullmatch, typed)):
                typed = {label: int(label) for label in typed}
            elif all(_INTEGER.fullmatch(x) or ("," not in x and repr(float(x)) == x) for x in typed):
                typed = {label: float(label) for label in typed}
        if decimals and self._problem is None:
            raise ValueError(
                f"{self._layout.place(first_rows[decimals[0]])}: the label {decimals[0]} is a decimal; "
                'pass problem="regression" to predict numbers, or problem="single" if they name classes'
                + ', or problem="multi" to split them at commas'
                * ("," in str(decimals[0]))
            )
        return typed

    def _refuse_unlearnable(self, first_rows: dict[Any, int]) -> None:
        first, *others = first_rows
        rows = len(self._rows)
        if rows >= _ROWS_TO_JUDGE and len(first_rows) > _MOST_CLASSES_A_ROW * rows:
            remedy = "put the text first and the label last, or choose the labels with label_column="
            if all(map(is_number, first_rows)):
                remedy = 'pass problem="regression" to predict numbers, or choose another label_column='
            raise ValueError(
                f"{self._layout.source} has {len(first_rows):,} different labels in {rows:,} rows, such as "
                f"{first!r:.60}, so there are no classes to learn; {remedy}"
            )
        lone_word = not is_number(first) and self._rows.count(0) == 1 and rows > 3
        if lone_word and all(map(is_number, others)) and self._layout.columns.get("label", "").isdecimal():
            raise ValueError(
                f"{self._layout.place(first_rows[first])}: {first!r:.60} among numbers looks like a header; "
                f"give the columns by name, or {_AS_WRITTEN}"
            )


def missing_markers(labels: Collection[str], has_class_names: bool) -> set[str]:
    """The labels that probably stand for "no label"."""
    markers = {label for label in labels if _NO_LABEL.fullmatch(label)} - ({"-"} if "+" in labels else set())
    rest = [label for label in labels if label not in markers and not _NO_NUMBER.fullmatch(label)]
    if not rest or not all(map(is_number, rest)):
        return markers
    negative = {label for label in rest if label[0] == "-"}
    # -1, 0 and 1 are the usual classes of sentiment, but -1 beside 1 and 2 has no -2 to mirror them.
    counts_up = has_class_names or {"1", "2"} <= set(rest)
    if len(negative) == 1 and (negative <= _NO_CLASS_NUMBER or (negative == {"-1"} and counts_up)):
        markers |= negative
    return markers | set(labels).difference(rest)


def _hashable(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def _tidy(cell: Any) -> Any:
    if isinstance(cell, tuple):
        return tuple(_tidy(label) if isinstance(label, str) else label for label in cell)
    # An accent may be typed as part of its letter or after it.
    return unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else cell
