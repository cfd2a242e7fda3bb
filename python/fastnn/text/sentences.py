"""Sentences and documents from plain text, in English and Chinese."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from typing import Any

from fastnn.formats.corpus import Files, open_corpus, table_texts
from fastnn.support.chinese import CHINESE
from fastnn.support.textio import read_lines

MAX_PART_LENGTH = 100_000  # characters
MAX_SENTENCE_LENGTH = 2_000

_CLOSERS = "\"'”’)\\]）」』》"
_END = re.compile(
    rf"[。！？]+[”’）」』》]*"
    rf"|(?<![.!?…])(?P<mark>[.!?…]+)[{_CLOSERS}]*(?=\s+[\"'“‘(\[]?(?P<next>\w))"
    rf"|(?<=[{CHINESE}])[!?]+(?=[{CHINESE}])"
)
_ABBREVIATION = re.compile(
    r"(?<!\w)(?:[^\W\d]|Mrs?|Ms|Dr|Prof|Sr|Jr|St|Mt|Gen|Col|Lt|Capt|Gov|Sen|Rev|No|Fig|Vol|vs|cf|ca|pp|al"
    r"|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)$"
)
_BOUNDED = re.compile(rf"(?s)\S.{{0,{MAX_SENTENCE_LENGTH - 1}}}(?=\s|$)|\S{{{MAX_SENTENCE_LENGTH}}}")


class Document(list[str]):
    """The sentences of a document, or of one part of a long one. Its parts share a `number`.

    The documents of one item or row share an `example` number. `lines` has each sentence's line number.
    """

    def __init__(
        self, number: int, example: int, sentences: Iterable[str] = (), lines: Iterable[int] = ()
    ) -> None:
        super().__init__(sentences)
        self.number, self.example, self.lines = number, example, list(lines)

    def passage(self, start: int, stop: int) -> "Document":
        """The part that has these sentences."""
        return Document(self.number, self.example, self[start:stop], self.lines[start:stop])


def split_sentences(line: str) -> list[str]:
    """Splits by rule, at closing punctuation. Past MAX_SENTENCE_LENGTH, a sentence ends at a space."""
    sentences: list[str] = []
    start = 0
    for end in _END.finditer(line):
        if end["mark"]:
            shortened = end["mark"] == "." and _ABBREVIATION.search(
                line, max(end.start() - 8, 0), end.start()
            )
            # Only lower-cased, tokenised text, with a space before the mark, goes on in lower case.
            if shortened or (end["next"].islower() and line[end.start() - 1] != " "):
                continue
        sentences += _BOUNDED.findall(line, start, end.end())
        start = end.end()
    return [sentence.rstrip() for sentence in sentences + _BOUNDED.findall(line, start)]


def read_documents(data: Any, encoding: str = "utf-8", name: str = "data") -> Iterator[Document]:
    """Streams documents from files, folders, tables, or items that are strings or lists of lines.

    Blank lines, files, rows and items separate documents, which are numbered from 0. So that memory stays
    bounded, a long one comes in consecutive parts of about MAX_PART_LENGTH characters.
    """
    number, line_numbers = 0, count()
    for source in _sources(data, encoding, name):
        first, is_item = number, isinstance(source, list | tuple)
        for filled, lines in groupby(source, key=lambda line: bool(line.strip())):
            if filled:
                numbered = zip(lines, line_numbers, strict=False)
                yield from _parts(numbered, number, first if is_item else number)
                number += 1


def _sources(data: Any, encoding: str, name: str) -> Iterator[Iterable[str]]:
    """The lines of each item or row as a list or a tuple, and those of each plain file as a stream."""
    corpus = open_corpus(data, name)
    if not isinstance(corpus, Files):
        yield from _item_lines(corpus, name)
        return
    for file in corpus:
        texts = table_texts(file, encoding)
        yield from [read_lines(file, encoding)] if texts is None else _item_lines(texts, str(file))


def _item_lines(items: Iterable[Any], name: str) -> Iterator[Iterable[str]]:
    for number, item in enumerate(items):
        if isinstance(item, str):
            yield re.split(r"\r\n?|\n", item)
        elif isinstance(item, list | tuple) and all(isinstance(line, str) for line in item):
            yield item
        else:
            raise TypeError(
                f"{name}, item {number}: a document is a string or a list of them, not {item!r:.60}"
            )


def _parts(lines: Iterable[tuple[str, int]], number: int, example: int) -> Iterator[Document]:
    part, length = Document(number, example), 0
    for line, line_number in lines:
        for sentence in split_sentences(line):
            if length >= MAX_PART_LENGTH:
                yield part
                part, length = Document(number, example), 0
            part.append(sentence)
            part.lines.append(line_number)
            length += len(sentence)
    yield part
