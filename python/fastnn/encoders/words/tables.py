"""What word2vec derives from word counts: subsampling, the noise distribution and the Huffman tree."""

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import NO_ROW, Ids

Counts = NDArray[np.int64]


def keep_thresholds(counts: Counts, sample: float) -> NDArray[np.uint32]:
    """The chance that subsampling keeps each word, scaled to 32 bits."""
    # Below one occurrence, the threshold would leave nothing of a tiny corpus.
    threshold = max(sample * counts.sum(), 1) if sample else np.inf
    ratio = threshold / np.maximum(counts, 1)
    chance: NDArray[np.float64] = np.minimum(np.sqrt(ratio) + ratio, 1)
    return (chance * (2**32 - 1)).astype(np.uint32)


def noise_table(counts: Counts, exponent: float) -> Ids:
    """Walker's alias table, which draws a word in proportion to count ** exponent in constant time."""
    weights = np.where(counts > 0, np.maximum(counts, 1) ** float(exponent), 0)
    weights *= len(counts) / weights.sum()
    light, heavy = np.flatnonzero(weights < 1).tolist(), np.flatnonzero(weights >= 1).tolist()
    share, alias = weights.tolist(), list(range(len(counts)))
    while light and heavy:
        word, donor = light.pop(), heavy[-1]
        alias[word] = donor
        share[donor] -= 1 - share[word]
        if share[donor] < 1:
            light.append(heavy.pop())
    return np.column_stack([np.clip(share, 0, 1) * (2**31 - 1), alias]).astype(np.int32)


def huffman_tree(counts: Counts) -> Ids:
    """Row i holds the decisions that lead to word i and to inner node i. The root is the last node."""
    size = len(counts)
    order = np.argsort(counts, kind="stable")
    # Two queues, both ascending: the words, and the inner nodes in the order of their making.
    weights = [[*counts[order].tolist(), np.inf], [np.inf] * size]
    decisions = [[NO_ROW] * size, [NO_ROW] * size]
    heads = [0, 0]
    for node in range(size - 1):
        total = 0.0
        for answer in (0, 1):
            queue = weights[1][heads[1]] < weights[0][heads[0]]
            total += weights[queue][heads[queue]]
            decisions[queue][heads[queue]] = 2 * node + answer
            heads[queue] += 1
        weights[1][node] = total
    tree = np.array(decisions, np.int32).T.copy()
    tree[order, 0] = decisions[0]
    return tree


def grow_tree(tree: Ids, counts: Counts) -> Ids:
    """Hangs the words that `tree` lacks beside it, under a new root, so that trained nodes stay valid."""
    old, size = len(tree), len(counts)
    if old == size:
        return tree
    branch = huffman_tree(counts[old:])
    if not old:
        return branch
    grown = np.full((size, 2), NO_ROW, np.int32)
    branch[branch != NO_ROW] += 2 * (old - 1)
    grown[:, 0] = np.concatenate([tree[:, 0], branch[:, 0]])
    grown[:-2, 1] = np.concatenate([tree[:-1, 1], branch[:-1, 1]])
    # A tree of one word has no inner node: the word is its root.
    old_root = (old - 2, 1) if old > 1 else (0, 0)
    new_root = (size - 3, 1) if size - old > 1 else (old, 0)
    grown[old_root], grown[new_root] = 2 * (size - 2), 2 * (size - 2) + 1
    return grown
