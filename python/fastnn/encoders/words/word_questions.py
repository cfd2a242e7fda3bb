"""Evaluation sets for word vectors: analogies, and pairs of words with a similarity score."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, permutations
from pathlib import Path
from typing import Any, NamedTuple

from fastnn.formats.containers import JSON_SUFFIXES, Container
from fastnn.formats.containers.values import python_items
from fastnn.formats.names import TEXTS, column_key
from fastnn.support.textio import PathLike, format_suffix, is_path, read_lines, source_name

Questions = PathLike | Iterable[Sequence[Any]]

SAMPLED_ROWS = 20
_MOST_COLUMNS = 20

_SCORE_NAME = re.compile(
    r"score|sim|human|mean|average|rating|gold|related|label|value|judg|分|相似|相关", re.IGNORECASE
)
_NUMBERED_NAMES = re.compile(r"(.+?)[1a]\n\1[2b]", re.IGNORECASE)  # word1, word2
_SECTION = re.compile(r"\W?: ?\S{1,100}\W{0,100}$")
_PARTS_OF_SPEECH = ("N", "V", "A")
_SEPARATORS = "\t;,| "
_QUOTED = re.compile(r'^"[^"\t]+"\s+"')


class Analogy(NamedTuple):
    """words[0] is to words[1] as words[2] is to words[3]."""

    section: str
    words: tuple[str, ...]


class WordPair(NamedTuple):
    first: str
    second: str
    score: float


def read_analogies(data: Questions, encoding: str = "utf-8") -> list[Analogy]:
    """Four words a row. In a file, `: name` starts a section, and text above the first is a title."""
    analogies: list[Analogy] = []
    section, problem = "", None
    for place, row in _rows(data, encoding):
        if isinstance(row, str) and row.startswith(":"):
            if not section and (problem or len(analogies) == 1):  # a title may have four words
                analogies, problem = [], None
            section = row[1:].strip(" \t,;") or "unnamed"
            continue
        if words := _as_analogy(row):
            analogies.append(Analogy(section, words))
        else:
            problem = problem or f"{place}: an analogy is four words, but this is {row!r:.80}"
    if problem or not analogies:
        raise ValueError(problem or f"{source_name(data, 'data')} holds no analogies; give four words a row")
    return analogies


def read_pairs(data: Questions, encoding: str = "utf-8") -> list[WordPair]:
    """Two words and a score a row. In a file, text above the first pair is a title or a header."""
    pairs: list[WordPair] = []
    above: tuple[str, str] | None = None  # the last row that may be a title or a header
    for place, row in _rows(data, encoding):
        if pair := _as_pair(row):
            if above and not pairs and _is_faulty_pair(above[1], row):
                raise _no_pair(*above, "; if it is a title or a header, put # in front")
            pairs.append(pair)
        elif pairs or not is_path(data) or (above and _is_header(above[1])):
            raise _no_pair(place, row)
        else:
            above = place, row
    if not pairs:
        raise ValueError(f"{source_name(data, 'data')} holds no word pairs; give two words and a score a row")
    return pairs


def kind_of_questions(data: Any, encoding: str = "utf-8") -> str | None:
    """Either "analogies" or "pairs", or None for running text, judged by the first rows."""
    if is_path(data) and Path(data).expanduser().is_dir():
        return None
    rows = [row for _, row in islice(_rows(data, encoding), SAMPLED_ROWS)]
    if is_path(data) and rows and any(column_key(name) in TEXTS for name in re.split(r"[\t,;]", rows[0])):
        return None  # a corpus as a table
    if 2 * sum(_as_pair(row) is not None for row in rows) >= max(len(rows), 1):
        return "pairs"
    if is_path(data):
        # Without sections, only their constant length tells analogies from sentences.
        fours = sum(_as_analogy(row) is not None and row[-1] not in ".!?。！？" for row in rows)
        return "analogies" if any(map(_SECTION.match, rows)) or 5 * fours > 4 * len(rows) else None
    return "analogies" if rows and all(isinstance(row, tuple) and len(row) == 4 for row in rows) else None


def _as_analogy(row: Any) -> tuple[str, ...] | None:
    words = next((fields for fields in _readings(row) if len(fields) == 4), None)
    return tuple(words) if words and all(isinstance(word, str) for word in words) else None


def _no_pair(place: str, row: Any, remedy: str = "") -> ValueError:
    return ValueError(f"{place}: expected two words and a score, but found {row!r:.80}{remedy}")


def _is_header(line: str) -> bool:
    """Whether a line names its columns. Between spaces, such names may be part of a title."""
    return any(_names_columns(fields) for fields in _readings(line) if fields != line.split() or "\t" in line)


def _names_columns(fields: list[str]) -> bool:
    return len(fields) > 2 and bool(
        any(map(_SCORE_NAME.search, fields[2:])) or _NUMBERED_NAMES.fullmatch("\n".join(fields[:2]))
    )


def _is_faulty_pair(line: str, first_pair: str) -> bool:
    """Whether the line above the first pair is laid out as that is, and yet is no header."""
    separator = _separator(first_pair) or " "
    fields = _fields(line, separator)
    widest = len(first_pair.split()) if separator == " " else len(fields)
    opens_quote = line.startswith('"') and line.count('"') == 1
    return opens_quote or (2 <= len(fields) <= widest and not _names_columns(fields))


def _as_pair(row: Any) -> WordPair | None:
    """The pair that a line or a row of values begins with."""
    for fields in _readings(row):
        if len(fields) >= 3 and all(isinstance(word, str) for word in fields[:2]):
            if len(fields) > 3 and str(fields[2]) in _PARTS_OF_SPEECH:  # as in SimVerb-3500
                fields = fields[:2] + fields[3:]
            # Running text has spaces too, so between those all further fields must be numbers.
            is_spaced = isinstance(row, str) and row.split(" ", 1)[0] == fields[0]
            scores = [_as_number(field) for field in fields[2 : None if is_spaced else 3]]
            if all(map(math.isfinite, scores)):
                return WordPair(fields[0], fields[1], scores[0])
    return None


def _as_number(field: Any) -> float:
    try:
        return float(unicodedata.normalize("NFKC", str(field)).replace(",", "."))
    except ValueError:
        return math.nan


def _rows(data: Any, encoding: str) -> Iterator[tuple[str, Any]]:
    """Each row with its place, but for comments and empty rows."""
    if not is_path(data):
        for number, row in enumerate(python_items(data)):
            if (
                isinstance(row, Mapping)
                and len(row) > 2
                and set(TEXTS).isdisjoint(map(str.lower, map(str, row)))
            ):
                cells = list(row.values())
                row = tuple(cells[at] for at in _pair_columns(list(map(str, row))) or range(len(cells)))
            yield f"data, item {number}", row
        return
    header: list[str] = []
    separator, chosen = "", None
    for count, (place, line) in enumerate(_lines(data, encoding)):
        if chosen is None and count < SAMPLED_ROWS and (separator := _separator(line)):
            chosen = _pair_columns(header := _cells(line, separator))
        if chosen and len(cells := _cells(line, separator)) >= len(header):
            line = "\t".join(cells[at] for at in chosen)
        yield place, line.strip()


def _lines(path: PathLike, encoding: str) -> Iterator[tuple[str, str]]:
    if format_suffix(path) in (".xlsx", ".parquet", *JSON_SUFFIXES):
        table = Container(path, encoding).table
        rows = table.all_rows or chain([(0, table.columns)], table.rows)
        lines = ((table.place(number), "\t".join(map(str, cells))) for number, cells in rows)
    else:
        lines = ((f"{path}, line {n}", line) for n, line in enumerate(read_lines(path, encoding), 1))
    return ((place, line) for place, line in lines if not re.match(r'[\s,;"]*$|"?#', line))


def _pair_columns(names: list[str]) -> list[int] | None:
    """Where a header that has further columns puts the two words and the score, as in SimLex-999."""
    for words in permutations(range(min(len(names), _MOST_COLUMNS)), 2):
        first, second = (names[at] for at in words)
        if _NUMBERED_NAMES.fullmatch(f"{first}\n{second}") and "id" not in first.lower():
            scores = [at for at, name in enumerate(names) if at not in words and _SCORE_NAME.search(name)]
            is_usual = not scores or (*words, scores[0]) == (0, 1, 2)
            return None if is_usual else [*words, scores[0]]
    return None


def _separator(line: str) -> str:
    return next((mark for mark in _SEPARATORS if mark in line), "")


def _readings(row: Any) -> Iterator[list[Any]]:
    """A row's fields, under each separator that people use."""
    if not isinstance(row, str):
        yield list(row) if isinstance(row, Iterable) else []
    elif len(row) < csv.field_size_limit():
        row = row if " " in row or "\t" in row else " ".join(row.split())  # no-break and full-width spaces
        yield from (_fields(row, separator) for separator in _SEPARATORS if separator in row)


def _fields(line: str, separator: str) -> list[str]:
    return list(filter(None, _cells(line, separator)))


def _cells(line: str, separator: str) -> list[str]:
    fields = line.split(separator)
    # Between tabs and spaces, a lone quotation mark is part of a word.
    if '"' in line and (not separator.isspace() or _QUOTED.search(line)):
        with suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]
