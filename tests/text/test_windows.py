from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from fastnn.text.tokens import Template
from fastnn.text.windows import Windowing, cover

CLS, SEP = 1000, 1001
BERT = Template((CLS,), (SEP,), (SEP,), 1)
templates = st.sampled_from([BERT, Template((CLS,), (SEP, SEP), (SEP,)), Template()])


def text(length, first=0):
    return np.arange(first, first + length, dtype=np.int32)


def test_ranges_cover_the_text_and_are_few_and_even():
    for length, room in product(range(40), range(1, 12)):
        for overlap in range(room):
            ranges = cover(length, room, overlap)
            sizes = [stop - start for start, stop in ranges]
            assert (ranges[0][0], ranges[-1][1]) == (0, length)
            assert all(a[1] - b[0] == overlap and a[0] < b[0] for a, b in pairwise(ranges))
            assert max(sizes) <= min(room, min(sizes) + 1)
            assert len(ranges) == 1 or (len(ranges) - 1) * (room - overlap) + overlap < length


@pytest.mark.parametrize("overlap", [-1, 8, 9])
def test_an_overlap_that_does_not_fit_is_refused(overlap):
    with pytest.raises(ValueError, match="overlap"):
        Windowing(BERT, 10).single(text(30), overlap)
    with pytest.raises(ValueError, match="overlap"):
        Windowing(BERT, 14).pair(text(3), text(30), overlap)


@given(templates, st.integers(0, 90), st.integers(6, 20), st.integers(0, 3), st.data())
def test_own_ranges_partition_a_text_and_each_window_repeats_the_prompt(template, length, limit, lead, data):
    windowing, prompt = Windowing(template, limit), text(lead, 500)
    overlap = data.draw(st.integers(0, windowing.room() - lead - 1))
    windows = windowing.single(np.concatenate([prompt, text(length)]), overlap, lead)
    assert [token for w in windows for token in range(*w.own)] == list(range(length))
    for w in windows:
        assert w.ids.tolist() == [*template.prefix, *prompt, *range(w.start, w.stop), *template.suffix]
        assert w.start <= w.own[0] <= w.own[1] <= w.stop
        assert w.second_at == len(w) <= limit
        assert (w.text_at, w.weight) == (len(template.prefix) + lead, w.stop - w.start)
        for token in range(*w.own):
            contexts = [min(token - other.start, other.stop - 1 - token) for other in (w, *windows)]
            assert contexts[0] >= max(contexts) - 1  # sizes may differ by one


@given(templates, st.integers(0, 60), st.integers(0, 60), st.integers(6, 20), st.data())
def test_every_token_of_a_pair_lies_in_a_window(template, first, second, limit, data):
    windowing = Windowing(template, limit)
    room = windowing.room(pair=True)
    overlap = data.draw(st.integers(0, room // 2 - 1))
    windows = windowing.pair(text(first, 500), text(second), overlap)
    assert {token for w in windows for token in w.ids} - {CLS, SEP} == {*text(first, 500), *text(second)}
    assert [token for own in sorted({w.own for w in windows}) for token in range(*own)] == list(range(second))
    assert (len(windows) == 1) == (first + second <= room)
    for w in windows:
        assert len(w) <= limit
        assert w.ids[w.text_at :].tolist() == [*range(w.start, w.stop), *template.suffix]
        assert w.second_at == (w.text_at if template.second_segment else len(w))
        assert w.weight == (w.ids < CLS).sum()
        assert first > room // 2 or set(text(first, 500)) <= set(w.ids)


@pytest.mark.parametrize("limit", [5, 10, 11])
def test_truncation_equals_longest_first_of_the_tokenizers_library(limit):
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(SEP + 1)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing((str(SEP), SEP), (str(CLS), CLS))
    tokenizer.enable_truncation(limit, strategy="longest_first")
    windowing = Windowing(BERT, limit, "truncate")
    for first, second in product([text(n, 500) for n in range(15)], map(text, range(15))):
        strings = [" ".join(map(str, ids)) for ids in (first, second)]
        [window], expected = windowing.pair(first, second), tokenizer.encode(*strings)
        assert window.ids.tolist() == expected.ids, (len(first), len(second))
        assert window.second_at == expected.type_ids.index(1)
        assert [w.ids.tolist() for w in windowing.single(first)] == [tokenizer.encode(strings[0]).ids]


@pytest.mark.parametrize(("position", "start"), [(0, 0), (4, 0), (15, 11), (29, 22)])
def test_the_window_around_a_token_is_full_and_centred(position, start):
    assert Windowing(BERT, 10).around(text(30), position).ids.tolist() == [CLS, *text(8, start), SEP]
    assert Windowing(BERT, 10, "truncate").around(text(30), position).start == 0


def test_error_mode_refuses_only_what_does_not_fit():
    windowing = Windowing(BERT, 10, "error")
    assert len(windowing.single(text(8))) == len(windowing.pair(text(3), text(4))) == 1
    with pytest.raises(ValueError, match=r"9 tokens.*max_length=10"):
        windowing.single(text(9))
    with pytest.raises(ValueError, match="8 tokens"):
        windowing.pair(text(4), text(4))


def test_without_a_limit_a_text_is_one_window_and_a_token_may_be_a_row():
    characters = text(3000).reshape(1000, 3)
    [window] = Windowing(Template(), None).single(characters)
    assert np.array_equal(window.ids, characters)


def test_impossible_settings_are_refused():
    with pytest.raises(ValueError, match="at least 5"):
        Windowing(BERT, 4)
    with pytest.raises(ValueError, match="long_text"):
        Windowing(BERT, 10, "cut")
    with pytest.raises(ValueError, match="prompt"):
        Windowing(BERT, 10).single(text(20), lead=8)
