"""Measures of accuracy that owe nothing to the library being measured."""

import re
import statistics
import string
from collections import Counter

import numpy as np


def accuracy(expected, predicted):
    return statistics.mean(float(a == b) for a, b in zip(expected, predicted, strict=True))


def entity_f1(expected, predicted):
    from seqeval.metrics import f1_score

    return float(f1_score(expected, predicted))


def spearman(expected, predicted):
    from scipy.stats import spearmanr

    return float(spearmanr(expected, predicted).statistic)


def cosines(first, second):
    """Row by row, in float64: float32 cannot resolve cosines this close to 1."""
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return (first * second).sum(axis=-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def _answer_words(text):
    unpunctuated = text.lower().translate(str.maketrans("", "", string.punctuation))
    return Counter(re.sub(r"\b(a|an|the)\b", " ", unpunctuated).split())


def _overlap(expected, predicted):
    expected, predicted = _answer_words(expected), _answer_words(predicted)
    shared = (expected & predicted).total()
    return shared and 2 * shared / (expected.total() + predicted.total())


def answer_f1(questions, answers):
    """SQuAD 1.1's F1: each answer's word overlap with the nearest of its question's true answers."""
    return statistics.mean(
        max(_overlap(expected, answer) for expected in question.answers)
        for question, answer in zip(questions, answers, strict=True)
    )
