"""The lines of CoNLL and CoNLL-U files as a table, with a row of no cells between sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice

from fastnn.formats import names
from fastnn.formats.containers import Container
from fastnn.formats.containers.delimited import are_all_quoted, unquoted
from fastnn.formats.containers.grids import TOP_ROWS
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.names import column_key
from fastnn.formats.spool import Spool
from fastnn.formats.tag_spellings import entity_type
from fastnn.support.chinese import CHINESE

_CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_WORD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_METADATA = re.compile(r"# ?(newdoc|newpar|[\w .:-]+ = )")
_REMARK = re.compile(rf"\w?[a-z]{{4,}}\W?|\d+|[{CHINESE}]{{2,}}")
_NEEDS_QUOTES = re.compile(r'"(.*[,;"].*|O|[BI]-.+|NOUN|NN)"')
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
    delimited = [
        line for line in top if _DELIMITED.search(line) and "=" not in line
    ]  # unlike Case=Nom|Num=Sg
    return container.suffix.startswith(".conll") or 5 * len(delimited) <= 4 * len(top)


def read_column_lines(container: Container) -> Table:
    """The rows of words, without comments and what else is no word. All have the same width."""
    lines = _without_quotes(Spool(_tabbed_lines(container.lines)))
    widths = Counter(line.count("\t") + 1 for line in lines if line and line[0] != "#")
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    start, columns = _header(lines, width)
    body = Replay(lambda: (line for line in islice(lines, start, None) if line and line[0] != "#"))
    numbered = width > 2 and all(_WORD_ID.fullmatch(line.partition("\t")[0]) for line in body)
    last_cells = cache(lambda: {line.rpartition("\t")[2] for line in body})

    def is_comment(cells: list[str], inside: bool) -> bool:
        """A word may start with # too. Then its line is as wide as the others, and ends in a tag."""
        if numbered or len(cells) != width:
            return numbered or cells[0] == "#" or not inside
        is_remark = cells[0] == "#" and not inside and bool(_REMARK.fullmatch(cells[-1]))
        return is_remark and cells[-1] not in last_cells()

    def rows() -> Iterator[Row]:
        inside = False
        for number, line in islice(enumerate(lines, 1), start, None):
            cells = line.split("\t")
            if not line or cells == columns:  # joined files repeat the header
                inside = False
                yield number, []
            elif line[0] != "#" or not is_comment(cells, inside):
                if len(cells) != width or width < 2:
                    raise ValueError(
                        f"{container.line(number)}: {len(cells)} columns, not {max(width, 2)}; "
                        "each line needs a word and its tag, separated by a tab or spaces"
                    )
                inside = True
                if not numbered or cells[0].isdecimal():  # the ids 3-4 and 8.1 are no words
                    yield number, cells

    is_conllu = numbered and width == len(_CONLLU_COLUMNS) and not columns
    return Table(container.name, "line", _CONLLU_COLUMNS if is_conllu else columns, Replay(rows))


def _header(lines: Iterable[str], width: int) -> tuple[int, list[str]]:
    """The number and the cells of a line above the words that names a column of words and one of tags."""
    for number, line in enumerate(islice(lines, TOP_ROWS), 1):
        cells = line.split("\t")
        keys = set(map(column_key, cells))
        has_words = keys & {*names.WORDS, *names.WHOLE_TEXTS}
        if has_words and keys & {*names.TAGS, *names.PARTS_OF_SPEECH} and len(cells) == width:
            return number, cells
        if len(cells) == width and line[:1] not in "#" and not line.startswith("\t"):
            break
    return 0, []


def _without_quotes(lines: Spool[str]) -> Spool[str]:
    """A spreadsheet puts quotes around the words " and , or around every cell. Other quotes are words."""
    cells = Replay(lambda: (cell for line in lines if '"' in line for cell in line.split("\t")))
    if are_all_quoted(cells) and any(map(_NEEDS_QUOTES.fullmatch, cells)):
        return Spool("\t".join(map(unquoted, line.split("\t"))).rstrip("\t") for line in lines)
    return lines


def _tabbed(line: str) -> str:
    """The fields, with one tab between them. Tabs separate where there are any, so words may hold spaces."""
    if "\t" not in line.rstrip():
        fields = list(filter(None, line.replace("\t", " ").split(" ")))
        # Chinese data tags a space as it does any other character.
        is_a_space = len(fields) == 1 and line.startswith("  ") and entity_type(fields[0]) is not None
        return "\t".join([" "] * is_a_space + fields)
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
