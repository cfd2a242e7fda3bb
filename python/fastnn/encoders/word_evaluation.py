"""Scores of word vectors on analogies and word pairs, by gensim's rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import Matrix
from fastnn.formats.word_questions import Analogy, WordPair
from fastnn.metrics import pearson, spearman

_CANDIDATES = 5  # an answer is the first of this many that is no case variant of a given word


def score_analogies(
    keys: Sequence[str], units: Matrix, analogies: list[Analogy], fold: bool
) -> dict[str, float]:
    """`keys` and `units` are the words and their unit vectors; `fold` ignores letter case."""
    lookup = first_rows(keys, fold)
    asked = np.array([[lookup.get(_key(word, fold), -1) for word in words] for _, words in analogies])
    answerable = (asked >= 0).all(axis=1)
    given, expected = asked[answerable, :3], asked[answerable, 3]
    a, b, c = given.T
    found, _ = nearest(units[b] + units[c] - units[a], units, min(_CANDIDATES + 3, len(units)))
    variants = np.array([lookup[_key(word, fold)] for word in keys])[found]
    ranks = np.cumsum((found[:, :, None] != given[:, None]).all(axis=2), axis=1)
    allowed = (variants[:, :, None] != given[:, None]).all(axis=2) & (ranks <= _CANDIDATES)
    correct = allowed.any(axis=1) & (variants[np.arange(len(found)), allowed.argmax(axis=1)] == expected)
    sections = np.array([section for section, _ in analogies])[answerable]
    return {
        "accuracy": float(correct.sum() / max(len(correct), 1)),
        "coverage": float(answerable.mean()),
        **{f"accuracy/{s}": float(correct[sections == s].mean()) for s in dict.fromkeys(sections) if s},
    }


def score_pairs(keys: Sequence[str], units: Matrix, pairs: list[WordPair], fold: bool) -> dict[str, float]:
    """Arguments as for `score_analogies`."""
    lookup = first_rows(keys, fold)
    rows = np.array([[lookup.get(_key(word, fold), -1) for word in pair[:2]] for pair in pairs])
    known = (rows >= 0).all(axis=1)
    if not known.any():
        raise ValueError(f"none of the {len(pairs):,} pairs has both its words among these vectors")
    cosines = (units[rows[known, 0]] * units[rows[known, 1]]).sum(axis=1)
    scores = np.array([pair.score for pair in pairs])[known]
    return {
        "spearman": spearman(cosines, scores),
        "pearson": pearson(cosines, scores),
        "coverage": float(known.mean()),
    }


def nearest(queries: Matrix, units: Matrix, count: int) -> tuple[NDArray[np.intp], Matrix]:
    """For each query, the rows with the largest dot products, and those products."""
    rows, best = np.empty((len(queries), count), np.intp), np.empty((len(queries), count), np.float32)
    for at in range(0, len(queries), 64):
        for i, scores in enumerate(queries[at : at + 64] @ units.T, at):
            top = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
            rows[i] = top[np.argsort(-scores[top], kind="stable")[:count]]
            best[i] = scores[rows[i]]
    return rows, best


def first_rows(words: Sequence[str], fold: bool = True) -> dict[str, int]:
    """The earliest row, which is the most frequent, stands for all case variants of a word."""
    return {_key(words[row], fold): row for row in reversed(range(len(words)))}


def _key(word: str, fold: bool) -> str:
    return word.upper() if fold else word
