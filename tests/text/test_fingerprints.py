from hypothesis import given
from hypothesis import strategies as st

from fastnn.text.fingerprints import number_texts, rows_by_number


@given(st.lists(st.sampled_from(["", "a", "a ", "b", "今", "\ud800"]), min_size=1))
def test_texts_are_numbered_in_order_of_appearance(texts):
    distinct = list(dict.fromkeys(texts))
    numbers, is_new = number_texts(iter(texts))
    assert numbers.tolist() == list(map(distinct.index, texts))
    assert is_new.nonzero()[0].tolist() == list(map(texts.index, distinct))
    assert [rows.tolist() for rows in rows_by_number(numbers)] == [
        [at for at, text in enumerate(texts) if text == wanted] for wanted in distinct
    ]
