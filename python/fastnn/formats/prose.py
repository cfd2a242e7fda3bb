"""Telling running text from names, numbers and codes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fastnn.support.chinese import CHINESE

is_prose = re.compile(rf"[^\W\d]\S* \S+ \S|[{CHINESE}]{{5}}").search


def prose_column(columns: Sequence[str], rows: Sequence[Mapping[Any, Any]]) -> list[int]:
    """The position of the only column that holds running text in these rows, or none."""

    def holds_prose(column: str) -> bool:
        cells = [row[column] for row in rows if isinstance(row.get(column), str)]
        return 2 * sum(map(bool, map(is_prose, cells))) > len(rows)

    found = [at for at, column in enumerate(columns) if holds_prose(column)]
    # A first row of prose is no header, and would be lost.
    return found if len(found) == 1 and not is_prose(columns[found[0]]) else []
