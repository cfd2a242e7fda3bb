"""The lines of CoNLL and CoNLL-U files as a table, with a row of no cells between sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from fastnn.formats import names
from fastnn.formats.containers import Container
from fastnn.formats.containers.delimited import are_all_quoted, unquoted
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.names import column_key
from fastnn.formats.spool import Spool

_CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_WORD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_METADATA = re.compile(r"# ?(newdoc|newpar|[\w .:-]+ = )")
_DELIMITED = re.compile(r"[,;|]")


def is_column_text(container: Container) -> bool:
    """Whether a file has a word a line, with tabs or spaces between columns, and is no other table."""
    if container.kind != "text":
        return False
    top = [line for line in container.top if line[0] != "#"]
    if any(re.search(r"""(^|[\t,;|])"?\[\s*['"{\[(]\S.*\]""", line) for line in top):  # printed lists
        return False
    if 2 * sum("\t" in line.strip() for line in top) > len(top):
        return True
    return not top or 5 * sum(map(bool, map(_DELIMITED.search, top))) <= 4 * len(top)


def is_header(cells: Iterable[str]) -> bool:
    """Whether a row names a column of words and one of tags."""
    keys = set(map(column_key, cells))
    return not keys.isdisjoint(names.WORDS) and not keys.isdisjoint((*names.TAGS, *names.PARTS_OF_SPEECH))


def read_column_lines(container: Container) -> Table:
    """The rows of words, without comments and what else is no word. All have the same width."""
    lines: Spool[str] = Spool(_tabbed_lines(container.lines))
    plain = Replay(lambda: (line for line in lines if line and line[0] != "#"))
    widths = Counter(line.count("\t") + 1 for line in plain)
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    top = next(((n, line) for n, line in enumerate(lines, 1) if is_header(line.split("\t")) or n > 30), None)
    has_header = top is not None and top[0] <= 30 and _only_a_title_above(lines, top[0], width)
    start, columns = (top[0], top[1].split("\t")) if top and has_header else (0, [])
    body = Replay(lambda: (line for n, line in enumerate(lines, 1) if n > start and line and line[0] != "#"))
    numbered = width > 2 and all(_WORD_ID.fullmatch(line.partition("\t")[0]) for line in body)
    is_conllu = numbered and width == len(_CONLLU_COLUMNS) and not columns
    quoted = any('""' in line for line in body) and are_all_quoted(
        cell for line in lines if '"' in line for cell in line.split("\t")
    )
    last_cells = lru_cache(lambda: {line.rpartition("\t")[2] for line in body})

    def is_comment(cells: list[str], inside: bool) -> bool:
        """ "#" and "#1" can be words too. Then the line is as wide as the others, and ends as they do."""
        if numbered or len(cells) != width:
            return numbered or cells[0] == "#" or not inside
        is_remark = cells[0] == "#" and not inside and cells[-1].islower() and len(cells[-1]) > 3
        return is_remark and cells[-1] not in last_cells()

    def rows() -> Iterator[Row]:
        inside = False
        for number, line in enumerate(lines, 1):
            cells = line.split("\t") if line and number > start else []
            if cells and line[0] == "#" and is_comment(cells, inside):
                continue
            inside = bool(cells)
            if cells and (len(cells) != width or width < 2):
                raise ValueError(
                    f"{container.line(number)}: {len(cells)} columns, not {max(width, 2)}; "
                    "each line needs a word and its tag, separated by a tab or spaces"
                )
            if cells and cells == columns:  # joined files repeat the header
                yield number, []
            elif not (numbered and cells) or cells[0].isdecimal():  # the ids 3-4 and 8.1 are no words
                yield number, list(map(unquoted, cells)) if quoted else cells

    return Table(container.name, "line", _CONLLU_COLUMNS if is_conllu else columns, Replay(rows))


def _only_a_title_above(lines: Iterable[str], number: int, width: int) -> bool:
    above = (line for _, line in zip(range(1, number), lines, strict=False) if line and line[0] != "#")
    return all(line.count("\t") + 1 != width for line in above)


def _tabbed(line: str) -> str:
    """The fields, with one tab between them. Tabs separate where there are any, so words may hold spaces."""
    if "\t" not in line.rstrip():
        return "\t".join(filter(None, line.replace("\t", " ").split(" ")))
    return "\t".join([field.strip() or field for field in line.rstrip().split("\t")])


def _tabbed_lines(lines: Iterable[str]) -> Iterator[str]:
    """Each line `_tabbed`, or empty if it lies between sentences."""
    tabbed, inside = lru_cache(1 << 12)(_tabbed), False  # most lines repeat
    for line in lines:
        if not (start := line.lstrip()) or (start[0] == "-" and start.upper().startswith("-DOCSTART-")):
            inside = False
        elif not inside:
            inside = not _METADATA.match(line)
        yield tabbed(line) if inside else ""
