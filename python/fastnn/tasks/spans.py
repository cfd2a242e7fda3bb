"""From the scores of tokens in overlapping windows to stretches of the caller's text."""

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.inference.search import best_first
from fastnn.results import Answer
from fastnn.text.tokens import Tokens


def words_of(tokens: Tokens) -> tuple[Array, Array, Array]:
    """Each word's first token, first character and end. White space alone is no word."""
    assert tokens.spans is not None and tokens.word_starts is not None
    firsts = tokens.word_starts.nonzero()[0]
    starts, ends = tokens.spans[firsts, 0], np.maximum.reduceat(tokens.spans[:, 1], firsts)
    visible = starts < ends
    return (firsts, starts, ends) if visible.all() else (firsts[visible], starts[visible], ends[visible])


def best_answers(
    context: str, tokens: Tokens, logits: Array, nothing: Array, may_abstain: bool, longest: int, count: int
) -> list[Answer]:
    """The likeliest runs of at most `longest` words, from the start and end logits of the tokens read.

    `nothing` has the two logits of "no answer". A score is the start's probability times the end's.
    """
    firsts, starts, ends = words_of(tokens)
    firsts = firsts[firsts < len(logits)]
    if not len(firsts):
        return []
    opening, closing = np.maximum.reduceat(logits, firsts).T
    closing = np.concatenate([closing, np.full(longest - 1, -np.inf, np.float32)])
    # A view, with the end's logit by (length - 1, first word). sliding_window_view is far slower to make.
    reach = np.ndarray((longest, len(opening)), closing.dtype, closing, strides=closing.strides * 2)
    candidates = best_first(opening + reach.max(axis=0), count)  # the best runs start at the best starts
    totals = (opening[candidates] + reach[:, candidates]).T.ravel()
    order = best_first(totals, count)
    if may_abstain and totals[order[0]] < nothing.sum():
        return []
    every = np.concatenate([logits, nothing[None]], dtype=np.float64)
    peak = every.max(axis=0)
    every -= peak
    normaliser = (peak + np.log(np.exp(every, out=every).sum(axis=0))).sum()
    answers = []
    for at in order[np.isfinite(totals[order])].tolist():
        word = candidates[at // longest]
        start, end = int(starts[word]), int(ends[word + at % longest])
        answers.append(
            Answer(context[start:end], start, end, min(float(np.exp(totals[at] - normaliser)), 1.0))
        )
    return answers
