import heapq

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastnn.backend.word_kernels import NO_ROW
from fastnn.encoders.words.tables import grow_tree, huffman_tree, keep_thresholds, noise_table

counts = st.lists(st.integers(0, 10**6), min_size=1, max_size=40).filter(any).map(np.array)


def paths(tree):
    def climb(decision):
        return () if decision == NO_ROW else (*climb(tree[decision // 2, 1]), decision)

    return [climb(decision) for decision in tree[:, 0]]


def test_subsampling_follows_the_published_formula():
    chance = keep_thresholds(np.array([90_000, 9_900, 100]), 1e-3) / 2**32
    assert_allclose(chance, [(1 / 900) ** 0.5 + 1 / 900, (1 / 99) ** 0.5 + 1 / 99, 1], atol=1e-6)
    assert (keep_thresholds(np.array([90_000, 1]), 0) == 2**32 - 1).all()


@given(counts, st.sampled_from([0.75, 1, 0, -0.5]))
def test_the_alias_table_draws_the_noise_distribution(counts, exponent):
    stay, alias = noise_table(counts, exponent).T
    drawn = stay / 2**31 + np.bincount(alias, 1 - stay / 2**31, len(counts))
    weights = np.array([float(count) ** exponent if count else 0 for count in counts])
    assert_allclose(drawn / len(counts), weights / weights.sum(), atol=1e-7)


@given(counts)
def test_the_tree_has_the_shortest_mean_path(counts):
    heap, least = sorted(counts.tolist()), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, merged)
        least += merged
    assert counts @ [len(path) for path in paths(huffman_tree(counts))] == least


@given(counts, counts)
def test_a_grown_tree_is_whole_and_keeps_the_old_paths(old, new):
    tree = huffman_tree(old)
    grown = paths(grow_tree(tree, np.concatenate([old, new])))
    assert [path[1:] for path in grown[: len(old)]] == paths(tree)
    assert len(set(grown)) == len(old) + len(new)
    assert sum(2.0 ** -len(path) for path in grown) == 1
