from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastnn.text.batch import Batch, in_groups
from fastnn.text.tokens import Template
from fastnn.text.windows import Windowing


def ids(*values):
    return np.array(values, np.int32)


def test_windows_lie_end_to_end_and_an_empty_one_keeps_its_place():
    bert, bare = Windowing(Template((1,), (2,), (2,), 1), 9), Windowing(Template(), None)
    batch = Batch([*bert.pair(ids(5), ids(6, 7)), *bare.single(ids()), *bert.single(ids(8))])
    assert len(batch) == 3
    expected = {
        "ids": [1, 5, 2, 6, 7, 2, 1, 8, 2],
        "lengths": [6, 0, 3],
        "offsets": [0, 6, 6, 9],
        "owners": [0, 0, 0, 0, 0, 0, 2, 2, 2],
        "positions": [0, 1, 2, 3, 4, 5, 0, 1, 2],
        "segments": [0, 0, 0, 1, 1, 1, 0, 0, 0],
    }
    for name, values in expected.items():
        assert getattr(batch, name).tolist() == values
        assert getattr(batch, name).dtype == np.int32


@given(st.lists(st.integers(0, 15)), st.integers(1, 10))
def test_groups_keep_the_order_and_are_as_full_as_the_limit_allows(sizes, limit):
    groups = list(in_groups(iter(sizes), int, limit))
    assert [size for group in groups for size in group] == sizes
    assert all(len(group) == 1 or (group and sum(group) <= limit) for group in groups)
    assert all(sum(group) + following[0] > limit for group, following in pairwise(groups))
