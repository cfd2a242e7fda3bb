"""Hard negatives: the texts beside a pair that do not suit its query."""

import math
import re
from collections.abc import Sequence
from typing import Any

from fastnn.formats.records import Table
from fastnn.formats.spool import Spool

NEGATIVE_KEY = re.compile(
    r"((hard)?neg(ative)?(text|sentence|passage|doc|document|answer|response|example)?s?|负例|负样本)\d*"
)
_WRITTEN_LIST = re.compile(r"""\[\s*(['"].*['"]\s*)?\]""", re.DOTALL)
_VERDICTS = re.compile(
    r"yes|no|true|false|high|medium|low|(dis)?similar|(ir)?relevant|pos(itive)?|neg(ative)?"
    r"|entailment|neutral|contradiction",
    re.IGNORECASE,
)
_MOST_CLASSES, _LONGEST_CLASS = 10, 20


def read_negatives(table: Table, positions: Sequence[int]) -> Sequence[tuple[str, ...]]:
    """Those of each row. A cell holds a text, a list of texts, or nothing."""
    rows = (
        [text for at in positions if at < len(cells) for text in _texts(cells[at], table, number)]
        for number, cells in table.rows
    )
    return Spool(rows, tuple)


def _texts(cell: Any, table: Table, number: int) -> list[str]:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):  # NaN is a data frame's empty cell
        return []
    texts = cell if isinstance(cell, list | tuple) else [cell]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{table.place(number)}: a negative is a string or a list of them, not {cell!r:.60}")
    if table.header_line is not None and _WRITTEN_LIST.fullmatch(cell):
        raise ValueError(
            f"{table.place(number)}: a cell holds a list of negatives; "
            "give each a column (negative_1, negative_2), or use JSON Lines"
        )
    return [text for text in texts if text.strip()]


def refuse_class_names(table: Table) -> None:
    """Stops at (a, b, "entailment"), whose label would be learnt as a text unlike a."""
    if not all(isinstance(cell, str) for _, cells in table.rows for cell in cells[:3]):
        return
    if any(len(cells[2]) > _LONGEST_CLASS for _, cells in table.rows):
        return
    thirds = {cells[2] for _, cells in table.rows}
    pairs = {(cells[0], cells[1]) for _, cells in table.rows}
    few = len(thirds) <= min(_MOST_CLASSES, len(pairs) / 2)
    if all(map(_VERDICTS.fullmatch, thirds)) or (few and thirds.isdisjoint(second for _, second in pairs)):
        raise ValueError(
            f"{table.name}: third values such as {max(thirds)!r} look like class names; "
            "replace them with scores, or pass text_column=(0, 1, 2) if they are negatives"
        )
