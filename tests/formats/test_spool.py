import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.formats.spool import Spool

TEXTS = st.text(st.characters(exclude_categories=()))
VALUES = st.none() | st.integers() | st.floats(allow_nan=False) | TEXTS | st.lists(TEXTS)


@given(st.lists(VALUES), st.sampled_from([0, 20, 10_000]))
def test_it_reads_like_the_list(items, block_bytes):
    spool = Spool(iter(items), block_bytes=block_bytes)
    assert list(zip(spool, spool, strict=True)) == list(zip(items, items, strict=True))
    assert [spool[at] for at in range(-len(items), len(items))] == items * 2
    assert spool == items and spool != [*items, 0] and spool[::-2] == items[::-2]
    with pytest.raises(IndexError):
        spool[len(items)]


def test_arrays_come_back_from_the_file():
    arrays = [
        np.arange(60_000, dtype=np.int32).reshape(-1, 3).T,
        np.empty((0, 5), np.int64),
        np.ones(2, bool),
    ]
    for given_, found in zip(arrays, Spool(arrays), strict=True):
        np.testing.assert_array_equal(found, given_, strict=True)


def test_only_the_text_of_another_librarys_string_is_kept():
    class Node(str):
        pass

    [found] = Spool([(Node("a"), np.str_("b"))])
    assert found == ("a", "b") and set(map(type, found)) == {str}
