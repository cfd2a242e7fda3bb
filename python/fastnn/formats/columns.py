"""Which columns of a table hold the texts, and which the label or score."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from fastnn.formats.negatives import NEGATIVE_KEY, read_negatives, refuse_class_names
from fastnn.formats.records import Table, column_key, read_table
from fastnn.formats.spool import Spool

Column = str | int
TextColumns = Column | Sequence[Column] | None

# In order of preference.
_TEXTS = ("text", "sentence", "content", "document", "utterance", "message", "tweet", "文本", "句子", "内容")
_LABELS = ("label", "labels", "class", "category", "intent", "sentiment", "target", "topic", "标签", "类别")
_SCORES = ("score", "similarity", "relevance", "分数")
_PAIRS = (
    *((stem + "1", stem + "2") for stem in ("sentence", "text", "question", "sent", "s", "句子")),
    *((stem + "a", stem + "b") for stem in ("sentence", "text", "")),
    *(("query", second) for second in ("text", "passage", "document", "positive", "answer", "response")),
    *(("question", second) for second in ("sentence", "passage", "text", "answer", "positive")),
    ("text", "textpair"),
    ("premise", "hypothesis"),
    ("anchor", "positive"),
)
_KNOWN = {*_TEXTS, *_LABELS, *_SCORES, *(name for pair in _PAIRS for name in pair)}
_TOTALS = {"total", "sum", "合计", "总计"}
_ROW_NUMBERS = {"", "id", "idx", "index", "no", "row", "unnamed0"}


@dataclass(frozen=True, slots=True)
class Selection:
    """For each row of `table`, its number, its text or pair, and its label or None."""

    table: Table
    numbers: Sequence[int]
    texts: Sequence[str | tuple[str, str]]
    values: list[Any]
    has_values: bool
    negatives: Sequence[tuple[str, ...]] | None


def select(
    data: Any, text_column: TextColumns, label_column: Column | None, encoding: str, name: str, pairs: bool
) -> Selection:
    """Reads texts with labels or, with `pairs`, two texts and perhaps a score or negatives.

    Columns are names, or positions from 0 for a file that has no header.
    """
    wanted = (
        [] if text_column is None else [text_column] if isinstance(text_column, Column) else list(text_column)
    )
    if len(wanted) == 1 if pairs else len(wanted) > 2:
        counts = "two columns, then any of negatives" if pairs else "one or two columns"
        raise ValueError(f"text_column={text_column!r} must name {counts}")
    given = [*wanted, *([] if label_column is None else [label_column])]
    names = _KNOWN | {column_key(column) for column in given if not str(column).isdecimal()}
    table = read_table(data, encoding, names.__contains__, name)

    if table.header_line is not None and _lacks_header(table, given, pairs):
        table.rows = Spool(chain([(table.header_line, table.columns)], table.rows), tuple)
        table.columns = []
    if not table.rows:
        raise ValueError(f"{table.name} holds no examples below its header")
    texts = [_position(table, column, "text_column") for column in wanted]
    label = None if label_column is None else _position(table, label_column, "label_column")
    texts, label = (_by_name if table.columns else _by_position)(table, texts, label, pairs)
    if label in texts:
        raise ValueError(f"{table.name}: text_column and label_column name the same column")
    if label is not None and len(texts) > 2:
        raise ValueError(
            f"{table.name} has both scores and negatives; pass label_column= to read the scored pairs, "
            "or text_column= with three columns to read the triplets, but not both"
        )

    numbers = array("q", (number for number, _ in table.rows))
    negatives = read_negatives(table, texts[2:]) if texts[2:] else None
    values = list(_column(table, label))
    selection = Selection(table, numbers, _texts(table, texts[:2]), values, label is not None, negatives)
    _refuse_total(selection)
    return selection


def _column(table: Table, at: int | None) -> Iterator[Any]:
    return (cells[at] if at is not None and at < len(cells) else None for _, cells in table.rows)


def _texts(table: Table, positions: list[int]) -> Sequence[str | tuple[str, str]]:
    texts = (
        _text([cells[at] if at < len(cells) else None for at in positions], table, number)
        for number, cells in table.rows
    )
    return Spool(texts, lambda text: text if isinstance(text, str) else (text[0], text[1]))


def _refuse_total(rows: Selection) -> None:
    ends_in_total = rows.table.header_line is not None and column_key(rows.texts[-1]) in _TOTALS
    if ends_in_total and is_number(rows.values[-1]) and rows.values[-1] not in rows.values[:-1]:
        raise ValueError(f"{rows.table.place(rows.numbers[-1])}: this row sums up the others; remove it")


def is_number(cell: Any) -> bool:
    """Whether a cell holds a number, with a decimal point or comma."""
    try:
        float(str(cell).replace(",", "."))
    except ValueError:
        return False
    return True


def _lacks_header(table: Table, given: list[Column], pairs: bool) -> bool:
    if any(column_key(name) in _KNOWN - {"a", "b"} for name in table.columns):
        return False
    if given:
        return all(str(column).isdecimal() for column in given)
    texts_then_number = [False] * (1 + pairs) + [True]
    return list(map(is_number, table.columns)) == texts_then_number


def _quoted(name: str) -> str:
    return f'"{name[:30]}"' if name.isprintable() else ascii(name[:30])


def _listed(table: Table) -> str:
    return ", ".join(map(_quoted, table.columns[:20]))


def _position(table: Table, column: Column, option: str) -> int:
    exact = [at for at, name in enumerate(table.columns) if name == column]
    matches = exact or [at for at, name in enumerate(table.columns) if column_key(name) == column_key(column)]
    if len(matches) > 1:
        raise ValueError(f'{table.name} has {len(matches)} columns called "{column}"; rename all but one')
    if matches:
        return matches[0]
    if str(column).isdecimal() and int(column) < len(table.columns or table.rows[0][1]):
        return int(column)
    found = f"its columns are {_listed(table)}" if table.columns else "its columns are numbered from 0"
    raise ValueError(f'{table.name} has no column "{column}"; {found}. Pass one of them as {option}=')


def _by_position(
    table: Table, texts: list[int], label: int | None, pairs: bool
) -> tuple[list[int], int | None]:
    width = len(table.rows[0][1])
    if texts and (pairs or label is not None):
        return texts, label
    triplets = (
        pairs and label is None and width > 2 and all(_holds_texts(table, at) for at in range(2, width))
    )
    shapes = "(text, label) or (text, text, label)"
    if pairs:
        shapes = "(text, text), (text, text, score) or (query, positive, negative, ...)"
    for number, cells in table.rows:
        if table.header_line is None and (len(cells) != width or not (triplets or width in (2, 3))):
            raise ValueError(f"{table.place(number)}: has {len(cells)} values; all must be alike, {shapes}")
    if triplets:
        refuse_class_names(table)
    elif label is None and not (pairs and width == 2):
        label = max(set(range(width)) - set(texts), default=width)
    return texts or [at for at in range(width) if at != label], label


def _holds_numbers(table: Table, at: int) -> bool:
    return any(is_number(cell) and str(cell) != "nan" for cell in _column(table, at))


def _holds_texts(table: Table, at: int) -> bool:
    """Whether most filled cells are words or lists of them. So "n/a" among scores stays a faulty score."""
    cells = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in _column(table, at))
    worded = [
        isinstance(cell, list | tuple)
        or (isinstance(cell, str) and any(map(str.isalpha, cell)) and not is_number(cell))
        for cell in cells
        if cell is not None and str(cell).strip() not in ("", "nan")
    ]
    return sum(worded) > len(worded) / 2


def _by_name(table: Table, texts: list[int], label: int | None, pairs: bool) -> tuple[list[int], int | None]:
    if len(texts) > 2:
        return texts, label
    finds_negatives = pairs and label is None
    keys = [column_key(name) for name in table.columns]

    def unused() -> list[int]:
        return [at for at, key in enumerate(keys) if key not in _ROW_NUMBERS and at not in (*texts, label)]

    def first_of(groups: Sequence[Sequence[str]], option: str) -> list[int]:
        free = {keys[at] for at in unused()}
        group = next((group for group in groups if free.issuperset(group)), ())
        for key in group:
            if keys.count(key) > 1:
                raise ValueError(f'{table.name} has several columns called "{key}"; choose with {option}=')
        return [keys.index(key) for key in group]

    def unsettled(what: str, advice: str) -> ValueError:
        numbers = ", or with positions from 0 if there is no header" * (table.header_line is not None)
        return ValueError(
            f"{table.name} has no {what}; its columns are {_listed(table)}. Pass {advice}{numbers}"
        )

    texts = texts or first_of([*_PAIRS, *([] if pairs else zip(_TEXTS))], "text_column")
    if label is None:
        preferred = (*_SCORES, "label") if pairs else (*_LABELS, *_SCORES)
        label = next(iter(first_of(list(zip(preferred)), "label_column")), None)
    rest = unused()
    half_a_pair = sum(keys[at][-1] in "12" for at in rest) == 1
    if not texts and label is not None and len(rest) == 1 + pairs and not (pairs and half_a_pair):
        texts = rest
    elif texts and label is None and len(rest) == 1 and not pairs:
        label = rest[0]

    if label is None and not pairs:
        guess = table.columns[rest[-1]] if rest else "NAME"
        raise unsettled('column "label"', f"label_column={_quoted(guess)}")
    if not texts:
        if pairs:
            raise unsettled('columns "text1" and "text2"', "text_column= with two names (three for triplets)")
        raise unsettled('column "text"', "text_column= with one name, or two for pairs")
    named = [at for at in unused() if finds_negatives and NEGATIVE_KEY.fullmatch(keys[at])]
    negatives = [at for at in named if _holds_texts(table, at)]
    if numeric := [at for at in named if at not in negatives and _holds_numbers(table, at)]:
        raise ValueError(
            f"{table.name} has numbers in the column {_quoted(table.columns[numeric[0]])}; pass it as "
            "label_column= if they are scores, or third in text_column= if they are negative texts"
        )
    if negatives:
        return texts + named, label
    if pairs and label is None and keys[texts[1]][-1:] == "2" and keys[texts[1]][:-1] + "3" in keys:
        raise unsettled('column "negative", but a third text', "text_column= with all three (or remove it)")
    # Training on scored pairs as if they all matched would go wrong in silence.
    first = table.rows[0][1]
    if label is None and any(
        at < len(first) and is_number(first[at]) for at in rest if keys[at][-2:] != "id" and at not in named
    ):
        raise unsettled('column "score", but one with numbers', "label_column= with its name (or remove it)")
    return texts, label


def _text(cells: list[Any], table: Table, number: int) -> str | tuple[str, str]:
    for cell in cells:
        if cell is None or (table.header_line is not None and cell == ""):
            raise ValueError(f"{table.place(number)}: the text is missing; add it or drop the row")
    match cells:
        case [str(text)]:
            return text
        case [str(first), str(second)] | [[str(first), str(second)]]:
            return first, second
    shown = cells[0] if len(cells) == 1 else cells
    raise TypeError(f"{table.place(number)}: a text is a string or a pair of strings, not {shown!r:.60}")
