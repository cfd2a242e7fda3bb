"""The kernels of word2vec: scanning a corpus, training on it, and reading and writing vector files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Matrix = NDArray[np.float32]

SENTENCE_END = 0  # among the numbers of a token table
NO_ROW = -1  # ends a sentence among rows, and a path in a tree
ROW_ALIGNMENT = 16  # floats: a cache line, and a whole number of vectors on every instruction set
JOB_SIZE = (
    8192  # ids that a thread takes at once, or fewer if there are many threads; windows stay inside a job
)


class TokenTable(Protocol):
    """Numbers distinct tokens from 1, in order of appearance."""

    def __len__(self) -> int:
        """The next number to be given."""

    def scan(self, text: bytes) -> Ids:
        """The numbers of the tokens between ASCII white space, and SENTENCE_END for each line feed."""

    def scan_sentences(self, sentences: Sequence[Sequence[str]]) -> Ids:
        """The numbers of all tokens but empty ones, and SENTENCE_END after each sentence."""

    def tokens(self, start: int) -> list[str]:
        """The tokens from number `start` on. That of SENTENCE_END is empty."""


@dataclass(frozen=True, slots=True)
class WordTraining:
    """A word2vec model in training: its weights, which change in place, and what to train them on.

    A prediction is a few yes-or-no decisions, each written as 2 * its row of `outputs` + its answer.
    """

    inputs: Matrix  # (words, width); the width is padded with zeros to a multiple of ROW_ALIGNMENT
    outputs: Matrix  # (words, width)
    keep: NDArray[np.uint32]  # (words,): a word stays if 32 random bits are at most this
    # (words, 2). With negatives, an alias table: a drawn row stays if 31 random bits are below its
    # first entry, or else becomes its second. Without, a tree: the decisions that lead to word i and
    # to inner node i, whose parent has a higher number.
    table: Ids
    negative: int
    window: int
    cbow: bool
    group: int  # the most context words that skip-gram updates at once
    frozen: int  # this many leading rows of `inputs` never change


class WordKernels(Protocol):
    def token_table(self) -> TokenTable:
        """An empty table."""

    def gather_runs(self, keys: Ids, starts: Ids, values: Ids) -> Ids:
        """values[starts[key] : starts[key + 1]] for each key, end to end."""

    def train_words(
        self, model: WordTraining, rows: Ids, first_rate: float, last_rate: float, seed: int, hogwild: bool
    ) -> tuple[float, int]:
        """Trains on sentences of rows; returns the summed loss and the number of predictions.

        With `hogwild`, all threads update the weights at once, without locks.
        """

    def parse_text_vectors(self, data: bytes, out: Matrix) -> tuple[bytes, int, int]:
        """Reads lines of a word and finite numbers until `out` is full, or a line is wrong or unfinished.

        Returns the words, each followed by a line feed, the rows filled and the bytes used.
        """

    def parse_binary_vectors(self, data: bytes, out: Matrix) -> tuple[bytes, int, int]:
        """As `parse_text_vectors`, for rows of a word, a space and raw float32."""

    def format_rows(self, matrix: Matrix) -> bytes:
        """A line a row, of decimals that read back as the same float32."""
