"""The rules for which column holds the tags."""

import re
from collections import Counter
from collections.abc import Sequence

from fastnn.formats import names
from fastnn.formats.containers.table import Table
from fastnn.formats.layout import Request
from fastnn.formats.names import column_key
from fastnn.formats.tag_spellings import entity_type

_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_COMMON_TAG = re.compile(
    r"O|NOUN|PROPN|VERB|AUX|ADJ|ADV|ADP|DET|PRON|PUNCT|NNP?S?|VB[DGNPZ]?|DT|JJ|RB|PRP|IN"
)
_MOST_TAGS = 50


def named_tags(source: str, columns: Sequence[str], request: Request, among: Sequence[str]) -> int | None:
    """The position of the tags that the caller or their name marks, if any does. `among` holds keys."""
    keys = list(map(column_key, columns))
    if request.labels:
        wanted = column_key(str(request.labels[0]))
        return keys.index(wanted) if wanted in keys else None
    if len(found := [at for at, key in enumerate(keys) if key in names.TAGS and key in among]) > 1:
        listed = " and ".join(f'"{columns[at]}"' for at in found)
        raise ValueError(f"{source} has tags in both {listed}; choose one with tag_column=")
    found += [keys.index(key) for key in names.PARTS_OF_SPEECH if key in among]
    return found[0] if found else None


def tag_position(table: Table, request: Request, sampled: list[list[str]], free: list[int]) -> int:
    """The column of the tags in a table with a word a row, judged by the `sampled` cells of each column.

    `free` are the columns without a role. Where there is no header, one of them holds the words.
    """
    width, keys = len(sampled), table.keys
    at = named_tags(table.name, table.columns, request, [keys[at] for at in free if keys])
    if at is None and request.labels:
        if (
            not re.fullmatch(r"-?[0-9]+", str(column := request.labels[0]))
            or not -width <= int(column) < width
        ):
            raise ValueError(
                f"{table.name} has no column {column!r}; pass a tag_column= from 0 to {width - 1}"
            )
        at = int(column) % width
    elif not request.labels and "upos" not in keys:
        marking = _entity_column(table, sampled, free)
        is_outranked = at is None or keys[at] in names.PARTS_OF_SPEECH
        at = marking if marking is not None and is_outranked else at
    if at is None and keys and len(free) > 1:
        raise ValueError(
            f"{table.name} has several columns that could be the tags: {table.headings(free)}; "
            "choose one with tag_column="
        )
    if at is None:
        at = free[-1] if keys else _plain_column(table, sampled, free)
    if set(sampled[at]) == {"_"}:
        raise ValueError(f"{table.name} has no tags in column {at}; choose another with tag_column=")
    return at


def _entity_column(table: Table, sampled: list[list[str]], free: list[int]) -> int | None:
    marking = [at for at in free if _marks_entities(sampled[at])]
    if not table.columns and len(marking) > 1 and marking[0] == free[0]:  # words may look like tags
        marking = marking[1:]
    if len(marking) > 1:
        raise ValueError(
            f"{table.name} has entity tags in the columns {table.headings(marking)}; "
            f"choose one, as with tag_column={table.heading(marking[0])}"
        )
    return next(iter(marking), None)


def _marks_entities(tags: list[str]) -> bool:
    """Whether a column is mostly entity tags. CoNLL-2003's chunk tags only look like them."""
    counts = Counter(tags)
    types = {tag: entity_type(tag) for tag in counts}
    fitting = sum(counts[tag] for tag, kind in types.items() if kind is not None)
    kinds = set(filter(None, types.values())) or {tag for tag, kind in types.items() if kind is None}
    return 2 * fitting > len(tags) and not kinds <= _CHUNKS


def _plain_column(table: Table, sampled: list[list[str]], free: list[int]) -> int:
    """The last column, unless the tags plainly come first."""
    first, last = sampled[free[0]], sampled[free[-1]]
    common = [sum(map(bool, map(_COMMON_TAG.fullmatch, cells))) / len(cells) for cells in (first, last)]
    if common[0] > 0.5 and common[1] < 0.1 and len(first) > 2:
        return free[0]
    if len(set(last)) > max(2 * len(set(first)), _MOST_TAGS):
        raise ValueError(
            f"{table.name}: the last column has {len(set(last)):,} different values, such as "
            f"{last[0]!r:.40}, and looks like words; pass tag_column={free[0]} if the tags come first"
        )
    return free[-1]
