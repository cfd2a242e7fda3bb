"""Scores of word vectors on analogies and word pairs, by gensim's rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import Matrix
from fastnn.encoders.words.word_questions import Analogy, WordPair
from fastnn.inference.search import nearest, unit_rows
from fastnn.support.metrics import pearson, spearman

Rows = NDArray[np.intp]

_QUESTIONS_AT_ONCE = 4096
_CANDIDATES = 5  # an answer is the first of this many that is no case variant of a given word


def score_analogies(
    keys: Sequence[str], matrix: Matrix, analogies: list[Analogy], fold: bool
) -> dict[str, float]:
    """`keys` and `matrix` are the words and their vectors; `fold` ignores letter case."""
    lookup = first_rows(keys, fold)
    asked = np.array([[lookup.get(_key(word, fold), -1) for word in words] for _, words in analogies])
    answerable = (asked >= 0).all(axis=1)
    variants = np.array([lookup[_key(word, fold)] for word in keys])
    correct = _answers(asked[answerable, :3], matrix, variants) == asked[answerable, 3]
    sections = np.array([section for section, _ in analogies])[answerable]
    return {
        "accuracy": float(correct.sum() / max(len(correct), 1)),
        "coverage": float(answerable.mean()),
        **{f"accuracy/{s}": float(correct[sections == s].mean()) for s in dict.fromkeys(sections) if s},
    }


def score_pairs(keys: Sequence[str], matrix: Matrix, pairs: list[WordPair], fold: bool) -> dict[str, float]:
    """Arguments as for `score_analogies`."""
    lookup = first_rows(keys, fold)
    rows = np.array([[lookup.get(_key(word, fold), -1) for word in pair[:2]] for pair in pairs])
    known = (rows >= 0).all(axis=1)
    if not known.any():
        raise ValueError(f"none of the {len(pairs):,} pairs has both its words among these vectors")
    cosines = np.einsum("ij,ij->i", *(unit_rows(matrix[side]) for side in rows[known].T))
    scores = np.array([pair.score for pair in pairs])[known]
    return {
        "spearman": spearman(cosines, scores),
        "pearson": pearson(cosines, scores),
        "coverage": float(known.mean()),
    }


def _answers(given: Rows, matrix: Matrix, variants: Rows) -> Rows:
    """For each row (a, b, c), the word nearest to b + c - a that is no case variant of them; else -1."""
    answers = np.full(len(given), -1)
    for at in range(0, len(given), _QUESTIONS_AT_ONCE):
        block = given[at : at + _QUESTIONS_AT_ONCE]
        a, b, c = (unit_rows(matrix[term]) for term in block.T)
        rows = np.array([found for found, _ in nearest(b + c - a, matrix, _CANDIDATES + 3)])
        others = (rows[:, :, None] != block[:, None]).all(axis=2)
        fits = others & (others.cumsum(axis=1) <= _CANDIDATES)
        fits &= (variants[rows][:, :, None] != block[:, None]).all(axis=2)
        first = variants[rows[np.arange(len(rows)), fits.argmax(axis=1)]]
        answers[at : at + len(block)] = np.where(fits.any(axis=1), first, -1)
    return answers


def first_rows(words: Sequence[str], fold: bool = True) -> dict[str, int]:
    """The earliest row, which is the most frequent, stands for all case variants of a word."""
    keys = map(str.upper, reversed(words)) if fold else reversed(words)
    return dict(zip(keys, reversed(range(len(words))), strict=True))


def _key(word: str, fold: bool) -> str:
    return word.upper() if fold else word
