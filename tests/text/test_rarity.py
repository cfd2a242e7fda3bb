from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.support.progress import ProgressBar
from fastnn.text import id_corpus
from fastnn.text.rarity import ExampleCounter, common_words, stretch_length
from fastnn.text.words import WordSplitter

EXAMPLES = st.lists(st.lists(st.sampled_from([*"abcdefghijklmnop", "\n"]), max_size=6), max_size=12)


def in_three(examples):
    holders = defaultdict(set)
    for number, tokens in enumerate(examples):
        for token in tokens:
            holders[token].add(number)
    return {token for token, numbers in holders.items() if len(numbers) >= 3}


@given(EXAMPLES)
def test_parts_count_the_examples_of_all_their_tokens(examples):
    counter = ExampleCounter()
    for number, tokens in enumerate(examples):
        counter.add(tokens[:2], number)
        counter.add(tokens[1:], number)
    assert counter.common == in_three(examples)

    def parts(token):
        return [str(ord(token) % 5)]

    assert counter.common_parts(parts) == in_three([[parts(t)[0] for t in tokens] for tokens in examples])


@given(EXAMPLES, st.integers(1, 9))
def test_word_numbers_are_counted_across_blocks_and_lines(examples, block):
    with closing(id_corpus.IdCorpus()) as corpus, pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_corpus, "_EXAMPLE_BLOCK_IDS", block)
        corpus.read(map(" ".join, examples), WordSplitter(), "utf-8", ProgressBar())
        common, _ = common_words(corpus.example_blocks, corpus.counts, corpus.counts > 0, extending=True)
        assert set(np.array(corpus.table.tokens(0))[common]) == in_three(examples) - {"\n"}


def test_long_examples_are_divided_only_where_they_are_too_few():
    assert stretch_length(examples=1, words=10**7, frequent=70_000, kept=0) == 40
    assert stretch_length(examples=30, words=10**7, frequent=70_000, kept=200) == 1000
    assert stretch_length(examples=5, words=10**5, frequent=20, kept=5) == 1000
    assert stretch_length(examples=5, words=10**5, frequent=20, kept=15) is None
    assert stretch_length(examples=30, words=10**5, frequent=20, kept=5) is None
    assert stretch_length(examples=5000, words=10**7, frequent=70_000, kept=60_000) is None
