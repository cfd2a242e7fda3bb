"""The words that have a row of their own, in a table of inputs or in the softmax."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fastnn.backend.kernels import Indices
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.text.word_index import WordIndex
from fastnn.text.words import WordSplitter

# Rows that come before the words. No text maps to the first two, however it is spelt.
BEGIN, END, UNKNOWN = range(MARKERS := 3)


def rows_of(rows: Iterable[int | None]) -> Indices:
    """The rows in a table of what a `WordIndex` found, or did not."""
    return np.array([UNKNOWN if row is None else MARKERS + row for row in rows], np.int32)


def write_vocabulary(path: Path, vocabulary: WordIndex) -> None:
    splitter = vocabulary.splitter
    write_json(path, {"splitter": splitter and splitter.settings(), "words": vocabulary.words})


def read_vocabulary(files: ModelFiles, name: str) -> WordIndex:
    path = files.require(name)
    match files.json(name):
        case {"words": list(words), "splitter": dict() | None as splitter}:
            return WordIndex(words, None if splitter is None else WordSplitter.from_settings(splitter))
    raise ValueError(f"{path} is damaged; save the model again")
