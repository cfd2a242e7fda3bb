"""Evaluation sets for word vectors: analogies, and pairs of words with a similarity score."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fastnn.formats.textio import PathLike, is_path, read_lines

Questions = PathLike | Iterable[Sequence[Any]]

SAMPLED_ROWS = 20

_LACKS_SCORE = re.compile(r"[\t;,| ](nan|-?inf(inity)?|n/?a|null|none|#\S+)$", re.IGNORECASE)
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
        words = next((fields for fields in _readings(row) if len(fields) == 4), None)
        if words and all(isinstance(word, str) for word in words):
            analogies.append(Analogy(section, tuple(words)))
        else:
            problem = problem or f"{place}: an analogy is four words, but this is {row!r:.80}"
    if problem or not analogies:
        raise ValueError(problem or f"{_name(data)} holds no analogies; give four words a row")
    return analogies


def read_pairs(data: Questions, encoding: str = "utf-8") -> list[WordPair]:
    """Two words and a score a row. In a file, text above the first pair is a title or a header."""
    pairs: list[WordPair] = []
    after_header = not is_path(data)
    for place, row in _rows(data, encoding):
        if pair := _as_pair(row):
            pairs.append(pair)
        elif pairs or after_header or _LACKS_SCORE.search(row):
            raise ValueError(f"{place}: expected two words and a score, but found {row!r:.80}")
        else:
            after_header = len(re.findall(r"[^\t;,|]+", row)) >= 3
    if not pairs:
        raise ValueError(f"{_name(data)} holds no word pairs; give two words and a score a row")
    return pairs


def kind_of_questions(data: Any, encoding: str = "utf-8") -> str | None:
    """Either "analogies" or "pairs", or None for running text, judged by the first rows."""
    if is_path(data) and Path(data).expanduser().is_dir():
        return None
    rows = [row for _, row in islice(_rows(data, encoding), SAMPLED_ROWS)]
    if 2 * sum(_as_pair(row) is not None for row in rows) >= max(len(rows), 1):
        return "pairs"
    if is_path(data):
        return "analogies" if any(re.match(r"\W?: ?\S+\W*$", row) for row in rows) else None
    return "analogies" if rows and all(isinstance(row, tuple) and len(row) == 4 for row in rows) else None


def _as_pair(row: Any) -> WordPair | None:
    """The pair that a line or a row of values begins with."""
    for fields in _readings(row):
        if len(fields) >= 3 and all(isinstance(word, str) for word in fields[:2]):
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


def _name(data: Questions) -> str:
    return str(data) if is_path(data) else "the data"


def _rows(data: Any, encoding: str) -> Iterator[tuple[str, Any]]:
    """Each row with its place, but for comments and empty rows."""
    if not is_path(data):
        yield from ((f"item {number}", row) for number, row in enumerate(data))
        return
    for number, line in enumerate(read_lines(data, encoding), 1):
        if not re.match(r'[\s,;"]*$|"?#', line):
            yield f"{data}, line {number}", line.strip()


def _readings(row: Any) -> Iterator[list[Any]]:
    """A row's fields, under each separator that people use."""
    if not isinstance(row, str):
        yield list(row) if isinstance(row, Iterable) else []
    elif len(row) < csv.field_size_limit():
        row = row if " " in row or "\t" in row else " ".join(row.split())  # no-break and full-width spaces
        for separator in filter(row.__contains__, "\t;,| "):
            # Between tabs and spaces, a lone quotation mark is part of a word.
            plain = separator.isspace() and not _QUOTED.search(row)
            fields = (
                row.split(separator)
                if plain
                else next(csv.reader([row], delimiter=separator, skipinitialspace=True))
            )
            yield [field.strip() for field in fields if field.strip()]
