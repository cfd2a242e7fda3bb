"""From a corpus to a vocabulary, and to the corpus as rows of that vocabulary."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import NO_ROW, SENTENCE_END, Ids
from fastnn.encoders.words.phrases import common_phrases, find_phrases, merge_phrases
from fastnn.support.progress import progress_bar
from fastnn.support.textio import is_path
from fastnn.text.id_corpus import Corpus, IdCorpus, IdFile
from fastnn.text.rarity import Flags, common_words, nothing_common
from fastnn.text.words import WordSplitter

_DROPPED = -2


class Vocabulary(NamedTuple):
    """Words by row, and how often each has been seen."""

    words: list[str]
    counts: NDArray[np.int64]


class RowCorpus(IdFile):
    """Sentences of rows, each ended by NO_ROW. Unknown words and empty sentences are left out."""

    def __init__(self, vocabulary: Vocabulary, splitter: WordSplitter, has_text: bool) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.splitter = splitter
        self.has_text = has_text  # False where only token lists came, split by rules that we do not know
        self.has_neighbours = False

    def fill(self, corpus: IdCorpus, rows: Ids) -> None:
        after_word = False
        for block in corpus.blocks():
            ids = rows.take(block)
            ids = ids[ids != _DROPPED]
            is_word = np.concatenate([[after_word], ids != NO_ROW])
            self.append(ids[is_word[1:] | is_word[:-1]])
            self.has_neighbours |= bool((is_word[1:] & is_word[:-1]).any())
            after_word = is_word[-1]


def read_corpus(
    corpus: Corpus,
    splitter: WordSplitter,
    known: Vocabulary,
    known_rows: Mapping[str, int],
    *,
    min_count: int,
    hide_rare: bool = False,
    max_size: int | None = None,
    phrase_threshold: float | None = None,
    encoding: str = "utf-8",
    progress: bool | None = None,
) -> RowCorpus:
    """Reads a corpus once. Its frequent new words follow the known ones, the most frequent first.

    With `hide_rare`, a new word or phrase must also occur in enough examples.
    """
    name = str(corpus) if is_path(corpus) else "the corpus"
    with ExitStack() as stack, progress_bar("vocabulary", None, progress, "words") as bar:
        ids = stack.enter_context(closing(IdCorpus()))
        ids.read(corpus, splitter, encoding, bar)
        if not ids.counts.any():
            raise ValueError(f"{name} is empty: it holds no words")
        if phrase_threshold is not None:
            phrases = find_phrases(ids, min_count, phrase_threshold)
            if hide_rare:
                phrases = common_phrases(ids, phrases, _common(ids, ids.counts >= min_count, known)[1])
            splitter = replace(splitter, phrases=splitter.phrases | phrases)
        has_text = ids.has_text
        if splitter.phrases:
            apart, ids = ids, stack.enter_context(closing(IdCorpus(ids)))
            merge_phrases(apart, splitter.phrases, ids)
            apart.drop_ids()
        eligible = ids.counts >= max(min_count, 1)
        if hide_rare and eligible.any():
            eligible, _ = _common(ids, eligible, known)
        vocabulary, rows = _grow(known, known_rows, ids, eligible, max_size)
        if not (rows[ids.counts > 0] >= 0).any():
            if max_size is not None and len(known.words) >= max_size:
                raise ValueError(
                    f"no word of {name} is among the model's {len(known.words):,}, and none can join them; "
                    "use other text, or train a new model"
                )
            if hide_rare and ids.counts.max() >= min_count:
                raise nothing_common(name)
            raise ValueError(
                f"no word of {name} is known or reaches min_count={min_count}: the highest count is "
                f"{ids.counts.max()}; lower min_count or add text"
            )
        result = RowCorpus(vocabulary, splitter, has_text)
        result.fill(ids, rows)
    if not result.has_neighbours:
        result.close()
        raise ValueError(
            f"no sentence of {name} has two words that reach min_count={min_count}, so there is nothing to "
            "learn from; a line or an item should be a whole sentence, not one word"
            + (", and a given min_count also keeps words that are in only one or two" if hide_rare else "")
        )
    return result


def _common(corpus: IdCorpus, wanted: Flags, known: Vocabulary) -> tuple[Flags, int | None]:
    return common_words(corpus.example_blocks, corpus.counts, wanted, bool(known.words))


def _grow(
    known: Vocabulary, known_rows: Mapping[str, int], corpus: IdCorpus, eligible: Flags, max_size: int | None
) -> tuple[Vocabulary, Ids]:
    """The vocabulary with this corpus added, and the row of each of the corpus's word numbers."""
    tokens, seen = corpus.table.tokens(0), corpus.counts
    rows = np.full(len(tokens), _DROPPED, np.int32)
    if known.words:
        rows[:] = list(map(known_rows.get, tokens, repeat(_DROPPED)))
    rows[SENTENCE_END] = NO_ROW
    new = np.flatnonzero((rows == _DROPPED) & eligible)
    room = None if max_size is None else max(max_size - len(known.words), 0)
    new = new[np.argsort(-seen[new], kind="stable")][:room]
    rows[new] = len(known.words) + np.arange(len(new))
    counts = np.pad(known.counts, (0, len(new)))
    counts[rows[rows >= 0]] += seen[rows >= 0]
    return Vocabulary([*known.words, *(tokens[i] for i in new.tolist())], counts), rows
