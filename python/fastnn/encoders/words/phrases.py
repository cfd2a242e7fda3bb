"""Finding pairs of words that belong together, and merging each into one token."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import SENTENCE_END, Ids
from fastnn.text.id_corpus import IdCorpus
from fastnn.text.rarity import NumberCounter, placed_blocks
from fastnn.text.words import PHRASE_JOINER

Phrases = frozenset[tuple[str, str]]
Longs = NDArray[np.int64]

_LEAST_COUNT = 5  # below it, chance neighbours score as high as true phrases
_MOST_PAIRS = 1 << 23


def find_phrases(corpus: IdCorpus, min_count: int, threshold: float) -> Phrases:
    """The pairs whose normalised pointwise mutual information, at most 1, reaches the threshold."""
    least = max(min_count, _LEAST_COUNT)
    words, counts = corpus.table.tokens(0), corpus.counts
    eligible = counts >= least
    eligible[eligible] = [any(map(str.isalnum, words[i])) for i in np.flatnonzero(eligible)]
    keys, together = _count_pairs(corpus, eligible)
    keys, together = keys[together >= least], together[together >= least]
    first, second = np.divmod(keys, 1 << 32)
    total = float(counts.sum())
    score = np.log(together * total / counts[first] / counts[second]) / np.log(total / together)
    chosen = (score >= threshold) & (first != second)
    return frozenset((words[a], words[b]) for a, b in zip(first[chosen], second[chosen], strict=True))


def common_phrases(corpus: IdCorpus, phrases: Phrases, stretch: int | None) -> Phrases:
    """Those of the phrases that enough examples have: the corpus's own, or stretches of that many words."""
    if not phrases:
        return phrases
    finder, counter = _Finder(corpus, phrases), NumberCounter(np.ones(len(phrases), bool))
    last = np.empty(0, np.int32)  # the last word of a block may start a phrase
    for block in placed_blocks(corpus.example_blocks()):
        at, numbers = finder.find(np.concatenate([last, block.ids]))
        counter.add(numbers, block.examples(at + 1 - len(last), stretch))
        last = block.ids[-1:]
    return frozenset(compress(finder.phrases, ~counter.pending))


class _Finder:
    """Finds phrases among the word numbers of a corpus, whose table gains their `joined` forms."""

    def __init__(self, corpus: IdCorpus, phrases: Phrases) -> None:
        self.phrases = sorted(phrases)
        rows = [(a, b, a + PHRASE_JOINER + b) for a, b in self.phrases]
        numbers = corpus.table.scan_sentences(rows).reshape(-1, 4)
        self.joined = numbers[:, 2]
        keys = _keys(numbers[:, 0], numbers[:, 1])
        self._order = np.argsort(keys)
        self._keys = keys[self._order]
        self._opens = np.zeros(len(corpus.table), bool)
        self._opens[numbers[:, 0]] = True

    def find(self, ids: Ids) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where phrases start, and their numbers. They may overlap."""
        at = np.flatnonzero(self._opens[ids[:-1]])
        wanted = _keys(ids[at], ids[at + 1])
        nearest = np.searchsorted(self._keys[:-1], wanted)
        found = self._keys[nearest] == wanted
        return at[found], self._order[nearest[found]]


def merge_phrases(corpus: IdCorpus, phrases: Phrases, merged: IdCorpus) -> None:
    """Copies `corpus` to `merged`, which shares its table. Of overlapping phrases the first wins."""
    finder = _Finder(corpus, phrases)
    waiting = np.empty(0, np.int32)  # the last word of a block may start a phrase
    for block in corpus.blocks():
        ids = np.concatenate([waiting, block])
        at, phrase = finder.find(ids)
        free = _every_other_in_runs(at)
        at, phrase = at[free], phrase[free]
        ids[at] = finder.joined[phrase]
        whole = ids[-1] == SENTENCE_END or (len(at) and at[-1] == len(ids) - 2)
        done, waiting = np.split(ids, [len(ids) if whole else -1])
        merged.append(np.delete(done, at + 1))


def _keys(first: Ids, second: Ids) -> Longs:
    return first.astype(np.int64) << 32 | second


def _every_other_in_runs(positions: NDArray[np.intp]) -> NDArray[np.bool_]:
    run_starts = np.maximum.accumulate(np.where(np.diff(positions, prepend=-2) > 1, positions, 0))
    return np.equal((positions - run_starts) % 2, 0)


def _pair_batches(corpus: IdCorpus, eligible: NDArray[np.bool_]) -> Iterator[Longs]:
    last = np.empty(0, np.int32)
    for block in corpus.blocks(_MOST_PAIRS // 4):
        ids = np.concatenate([last, block])
        last = ids[-1:]
        usable = eligible[ids]
        yield _keys(ids[:-1], ids[1:])[usable[:-1] & usable[1:]]


def _count_pairs(corpus: IdCorpus, eligible: NDArray[np.bool_]) -> tuple[Longs, Longs]:
    """Sorted keys and their counts. When there are too many, the rarest are forgotten."""
    keys, counts = np.empty(0, np.int64), np.empty(0, np.int64)
    for batch in _pair_batches(corpus, eligible):
        new_keys, new_counts = np.unique(batch, return_counts=True)
        keys, counts = np.concatenate([keys, new_keys]), np.concatenate([counts, new_counts])
        order = np.argsort(keys, kind="stable")  # merges two sorted runs in linear time
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        keys, counts = keys[order[starts]], np.add.reduceat(counts[order], starts)
        if len(keys) > _MOST_PAIRS:
            frequent = counts > np.median(counts)
            keys, counts = keys[frequent], counts[frequent]
    return keys, counts
