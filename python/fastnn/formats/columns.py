"""The rules that all layouts of texts in a table share: whether it has a header, and where its texts are."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, is_number, plain
from fastnn.formats.containers.table import Table
from fastnn.formats.layout import Layout, Request
from fastnn.formats.names import column_key
from fastnn.formats.prose import is_prose

_MOST_DISTINCT = 1000  # enough to judge a column by
_LABEL_NAMES = (*names.LABELS, *names.CLASSES, *names.SUBJECTS)


class Choice:
    """A table and the positions of the columns chosen so far, which start as those that the caller named."""

    def __init__(self, table: Table, request: Request, pairs: bool) -> None:
        if table.all_rows is not None and _lacks_header(table, request, pairs):
            table = replace(table, columns=[], rows=table.all_rows)
        if next(iter(table.rows), None) is None:
            raise ValueError(f"{table.name} holds no examples{' below its header' * bool(table.columns)}")
        self.table, self.keys = table, table.keys
        self.texts = [table.position(column, "text_column") for column in request.texts]
        self.labels = [table.position(column, "label_column") for column in request.labels]
        if not set(self.texts).isdisjoint(self.labels):
            raise ValueError(f"{table.name}: text_column and label_column name the same column")
        self._values: dict[int, Counter[str]] = {}

    @property
    def width(self) -> int:
        """The number of columns. Without a header, that is the most common among the first rows."""
        if self.table.columns:
            return len(self.table.columns)
        rows = (cells for _, cells in islice(self.table.rows, 30))
        lengths = map(_filled_length if self.table.is_written else len, rows)
        return Counter(lengths).most_common(1)[0][0]

    def free(self) -> list[int]:
        """The columns that have no role yet, apart from those of ids."""
        columns, taken = enumerate(self.table.columns), self.texts + self.labels
        return [at for at, name in columns if at not in taken and not names.names_ids(name)]

    def named(self, keys: Sequence[str]) -> list[int]:
        """The free columns that have one of these names."""
        return [at for at in self.free() if self.keys[at] in keys]

    def values(self, at: int) -> Counter[str]:
        """Counts a column's cells as strings, with "" for empty ones, until very many have differed."""
        if at not in self._values:
            counts = self._values[at] = Counter()
            cells = self.table.column(at)
            while len(counts) < _MOST_DISTINCT and (block := list(islice(cells, _MOST_DISTINCT))):
                counts.update("" if is_blank(cell) else str(plain(cell))[:200] for cell in block)
        return self._values[at]

    def holds(self, at: int, test: Callable[[str], Any]) -> bool:
        """Whether a column has filled cells, and all of them pass the test."""
        first = next((cell for cell in self.table.column(at) if not is_blank(cell)), None)
        if first is None or not test(str(plain(first))[:200]):  # this saves a pass over the table
            return False
        return all(map(test, filter(None, self.values(at))))

    def take_named_texts(self, singles: bool) -> None:
        """Chooses a pair of texts by its names or, with `singles`, one text. The caller's choice stays."""
        if not self.texts:
            self.texts = find_texts(self.table, self.free(), names.PAIRS, *[zip(names.TEXTS)] * singles)

    def unsettled(self, problem: str, advice: str) -> ValueError:
        """The error for columns that the rules do not settle."""
        table = self.table
        # Advice to pass one of these cells as a name would cost the first row.
        if table.is_written and names.KNOWN.isdisjoint(self.keys) and any(map(is_prose, table.columns)):
            advice = "text_column= and any label_column= as positions from 0, or by name if it is a header"
            return ValueError(
                f"{table.name} has {problem}, and seems to have no header: it starts with "
                f"{table.headings()}. Pass {advice}"
            )
        by_position = ", or positions from 0 if there is no header" * self.table.is_written
        return ValueError(
            f"{self.table.name} has {problem}; its columns are {self.table.headings()}. "
            f"Pass {advice}{by_position}"
        )

    def one_of(self, candidates: Sequence[int], role: str) -> list[int]:
        """The only candidate for the label or the score, if there is any."""
        if len(candidates) > 1:
            raise ValueError(
                f"{self.table.name} has several columns that could be the {role}: "
                f"{self.table.headings(candidates)}; choose one with label_column="
            )
        return list(candidates)

    def require_one_width(self, shapes: str, fits: bool) -> None:
        """Stops at a row that differs from the others, where columns are told by their order alone."""
        width = self.width
        for number, cells in self.table.rows:
            length = max(_filled_length(cells), width) if self.table.is_written else len(cells)
            if length != width or not fits:
                raise ValueError(
                    f"{self.table.place(number)}: has {length} values; all must be alike, {shapes}"
                )

    def layout(self, name: str, role: str, value: Callable[[Sequence[Any]], Any] | None = None) -> Layout:
        """The layout of these columns. `value` makes it from a row's cells; by default it is the label's."""
        table, texts, others = self.table, self.texts[:2], self.labels + self.texts[2:]
        if table.is_written and not table.columns:
            self._refuse_shifted_cells()
        columns = {"text": table.headings(texts)} | ({role: table.headings(others)} if others else {})
        ignored = [table.heading(at) for at in range(self.width) if at not in texts + others]
        found = self._examples(value or (lambda cells: cells[others[0]] if others else None))
        class_names = table.class_names.get(table.columns[others[0]], ()) if table.columns and others else ()
        return Layout(name, table.name, table.place, found, columns, ignored, table.is_written, class_names)

    def _examples(self, value: Callable[[Sequence[Any]], Any]) -> Iterator[tuple[int, Any, Any]]:
        width = max(self.texts + self.labels) + 1
        first, second = (*self.texts, None)[:2]
        assert first is not None
        for number, cells in self.table.rows:
            if len(cells) < width:
                cells = [*cells, *[None] * (width - len(cells))]
            yield number, cells[first] if second is None else (cells[first], cells[second]), value(cells)

    def _refuse_shifted_cells(self) -> None:
        """In TSV, further cells do no harm if the label before them is a number, or one of the others."""
        width, table = max(self.width, max(self.texts + self.labels) + 1), self.table
        at = self.labels[0] if self.labels and table.delimiter in ("\t", "") else None
        usual: set[str] | None = None
        for number, cells in table.rows:
            if len(cells) <= width or not any(cells[width:]) or (at is not None and is_number(cells[at])):
                continue
            if usual is None and at is not None:
                usual = {row[at] for _, row in table.rows if at < _filled_length(row) <= width}
            if at is None or not usual or cells[at] not in usual:
                raise ValueError(
                    f"{table.place(number)}: more cells than the {width} of other rows; "
                    f"put text that holds {table.delimiter!r} in double quotes"
                )


def find_texts(table: Table, among: Sequence[int], *groups: Iterable[Sequence[str]]) -> list[int]:
    """The positions of the first group of names that is whole among some columns, or none."""
    keys = table.keys
    free = [keys[at] for at in among]
    group = next((group for some in groups for group in some if set(free).issuperset(group)), ())
    for key in group:
        if free.count(key) > 1:
            raise ValueError(f'{table.name} has several columns called "{key}"; choose with text_column=')
    return [among[free.index(key)] for key in group]


def _filled_length(cells: Sequence[str]) -> int:
    return max(at for at, cell in enumerate(cells) if cell) + 1


def _lacks_header(table: Table, request: Request, pairs: bool) -> bool:
    if not request.columns:  # texts and then a number
        valued = [is_number(cell) or cell.lower() in ("true", "false") for cell in table.columns]
        return valued == [False] * (1 + pairs) + [True]
    if not all(str(column).isdecimal() for column in request.columns):
        return False
    positions = [int(column) for column in request.columns]
    return max(positions) >= len(table.columns) or not _names_its_columns(table, request)


def _names_its_columns(table: Table, request: Request) -> bool:
    """Whether the first row is a header beyond doubt, although columns were given by position."""
    keys = table.keys
    if [key for key in keys if key] == list(map(str, range(len(keys) - (not keys[0])))):  # from pandas
        return True
    texts_named = all(keys[int(at)] in names.KNOWN for at in request.texts)
    if not request.labels:
        return texts_named
    at = int(request.labels[0])
    is_named = keys[at] in (_LABEL_NAMES if texts_named else (*names.LABELS, *names.SCORES))
    return is_named and keys[at] not in (column_key(cell or "") for cell in table.column(at))
