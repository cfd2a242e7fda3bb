"""A corpus as word numbers in a temporary file, so that memory does not grow with it."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import groupby, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn.backend import current_backend
from fastnn.backend.word_kernels import SENTENCE_END, Ids, TokenTable
from fastnn.formats.corpus import Files, open_corpus
from fastnn.formats.scratch import ScratchFile
from fastnn.formats.text_blocks import BLOCK_CHARACTERS, corpus_blocks, whole_words
from fastnn.support.progress import ProgressBar
from fastnn.support.textio import PathLike
from fastnn.text.batch import in_groups
from fastnn.text.words import WordSplitter

Corpus = PathLike | Iterable[PathLike] | Iterable[Sequence[str]]

BLOCK_IDS = 1 << 18
_EXAMPLE_BLOCK_IDS = (
    1 << 15
)  # counting passes over words that have enough examples, so small blocks save work
_BYTES_KEPT_IN_MEMORY = 1 << 22
_CACHED_CHARACTERS = 1 << 24


class IdFile:
    """Ids that are written once and then read any number of times."""

    def __init__(self) -> None:
        self._file = ScratchFile(_BYTES_KEPT_IN_MEMORY)
        self.size = 0

    def append(self, ids: Ids) -> None:
        self._file.append(ids.data)
        self.size += len(ids)

    def blocks(self, size: int = BLOCK_IDS) -> Iterator[Ids]:
        for start in range(0, self.size, size):
            yield np.frombuffer(self._file.read(4 * start, 4 * (start + size)), np.int32)

    def close(self) -> None:
        self._file.close()


class IdCorpus(IdFile):
    """Every word of a corpus, numbered from 1 in order of appearance, and how often each occurs."""

    def __init__(self, source: "IdCorpus | None" = None) -> None:
        """It shares the table and the examples of a `source` whose sentences it will hold."""
        super().__init__()
        self.table: TokenTable = current_backend().token_table() if source is None else source.table
        self.has_text = False  # whether any of it had to be split
        # For each line of a corpus of items, whether it is the last of its item.
        self._ends_item: ScratchFile = (
            ScratchFile(_BYTES_KEPT_IN_MEMORY) if source is None else source._ends_item
        )
        self._counts = np.zeros(0, np.int64)

    @property
    def counts(self) -> NDArray[np.int64]:
        """By word number. That of a sentence end is zero."""
        if len(self._counts) < len(self.table):
            self._counts = np.pad(self._counts, (0, len(self.table)))
        self._counts[SENTENCE_END] = 0
        return self._counts[: len(self.table)]

    def append(self, ids: Ids) -> None:
        super().append(ids)
        np.add.at(self.counts, ids, 1)

    def example_blocks(self) -> Iterator[tuple[Ids, NDArray[np.intp]]]:
        """Each block, and where examples end in it. An example is an item, or a line of a file."""
        line = 0
        for ids in self.blocks(_EXAMPLE_BLOCK_IDS):
            ends = np.flatnonzero(ids == SENTENCE_END)
            flags = np.frombuffer(self._ends_item.read(line, line + len(ends)), np.bool_)
            line += len(ends)
            yield ids, ends[flags] if len(flags) else ends

    def drop_ids(self) -> None:
        """Frees their file early. The table and the examples stay, for a corpus that shares them."""
        super().close()

    def close(self) -> None:
        self.drop_ids()
        self._ends_item.close()

    def read(self, corpus: Corpus, splitter: WordSplitter, encoding: str, bar: ProgressBar) -> None:
        """Adds a corpus in one pass. Strings are split; token lists are taken as they are."""
        scanner = _TextScanner(self.table, splitter)
        opened = open_corpus(corpus)
        try:
            blocks = (
                corpus_blocks(opened, encoding)
                if isinstance(opened, Files)
                else _item_blocks(opened, self._ends_item)
            )
            for block in blocks:
                if isinstance(block, bytes):
                    self.has_text = True
                    ids = scanner.scan(block)
                else:
                    ids = self.table.scan_sentences(block)
                self.append(ids)
                bar.advance(len(ids))
        except UnicodeEncodeError as error:
            around = error.object[max(error.start - 20, 0) : error.start + 20]
            raise ValueError(
                f"the corpus has the lone surrogate {error.object[error.start]!a} in {around!r}; "
                "it was decoded with the wrong encoding or cut inside a character"
            ) from None


class _TextScanner:
    """Cuts at ASCII white space natively, and applies the Unicode rules once to each distinct piece."""

    def __init__(self, words: TokenTable, splitter: WordSplitter) -> None:
        self._words = words
        self._splitter = splitter
        self._forget()

    def _forget(self) -> None:
        self._pieces = current_backend().token_table()
        self._characters = 0
        # Piece i stands for the words runs[starts[i] : starts[i + 1]].
        self._runs = array("i", [SENTENCE_END])
        self._starts = array("i", [0, 1])

    def scan(self, block: bytes) -> Ids:
        if self._characters > _CACHED_CHARACTERS:  # in Chinese, whole paragraphs are pieces
            self._forget()
        known = len(self._pieces)
        pieces = self._pieces.scan(block)
        lines = "\n".join([*self._pieces.tokens(known), ""])
        self._characters += len(lines)
        ids = self._words.scan(self._splitter.separate(lines).encode())
        ends = np.flatnonzero(ids == SENTENCE_END)
        starts = len(self._runs) + ends - np.arange(len(ends))
        self._starts.frombytes(starts.astype(np.int32).tobytes())
        self._runs.frombytes(ids[ids != SENTENCE_END].tobytes())
        return current_backend().gather_runs(pieces, np.asarray(self._starts), np.asarray(self._runs))


def _item_blocks(corpus: Any, ends_item: ScratchFile) -> Iterator[bytes | list[Sequence[str]]]:
    """Blocks of text for the strings among the items, and batches of the token lists.

    Adds a flag for each line to `ends_item`.
    """
    # A generator may fill the same list again. Copying the lists of a list would only cost time.
    ready = str | tuple | list if isinstance(corpus, list | tuple) else str | tuple
    items: Iterable[Any] = (
        item if isinstance(item, ready) else _token_list(item, number) for number, item in enumerate(corpus)
    )
    for is_text, run in groupby(items, lambda item: isinstance(item, str)):
        for batch in in_groups(run, lambda item: len(item) + 1, BLOCK_CHARACTERS if is_text else BLOCK_IDS):
            if is_text:
                items_text = list(map(str.replace, batch, repeat("\r"), repeat("\n")))
                ends_item.append(_last_lines(items_text).data)
                text = "\n".join(items_text)
                starts = range(0, len(text), BLOCK_CHARACTERS)
                yield from whole_words(text[at : at + BLOCK_CHARACTERS] for at in starts)
            else:
                ends_item.append(np.ones(len(batch), np.bool_).data)
                yield batch


def _last_lines(texts: list[str]) -> NDArray[np.bool_]:
    """For each line of the texts, whether it is the last of its text."""
    ends = (np.fromiter(map(str.count, texts, repeat("\n")), np.intp) + 1).cumsum()
    flags = np.zeros(ends[-1], np.bool_)
    flags[ends - 1] = True
    return flags


def _token_list(item: Any, number: int) -> list[str]:
    if isinstance(item, Mapping | Set | bytes | bytearray) or not isinstance(item, Iterable):
        raise TypeError(
            f"item {number} of the corpus is a {type(item).__name__}; pass its text, or a list of its words"
        )
    return list(item)
