import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.text.words import MODES, WordSplitter


def words(text, *arguments):
    return [word for word, _, _ in WordSplitter(*arguments).split(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Paris, (France).", "paris , ( france ) ."),
        ("Don’t pay 3.50 for 'new_york'-style", "don't pay 3.50 for ' new_york ' - style"),
        ("我们在Paris学习自然语言。", "我们 在 paris 学习 自然语言 。"),
        ("Cafe\u0301\u00a0CAFÉ", "café café"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("\ufeffone\u200btwo", "one two"),
    ],
)
def test_words_mode(text, expected):
    assert words(text) == expected.split(" ")


def test_other_modes():
    assert words("Paris,\u3000Don’t 中文", "whitespace", False) == ["Paris,", "Don’t", "中文"]
    assert words("Ae\u0301 中文", "characters") == ["a", "é", "中", "文"]
    with pytest.raises(ValueError, match=r"tokenize must be one of .*, not 'letters'"):
        WordSplitter("letters")


def test_phrases_span_their_words_and_stop_at_line_ends():
    splitter = WordSplitter(phrases=frozenset({("new", "york"), ("york", "city")}))
    assert splitter.split("New  York City new\nyork")[:3] == [
        ("new_york", 0, 9),
        ("city", 10, 14),
        ("new", 15, 18),
    ]
    assert WordSplitter.from_settings(splitter.settings()) == splitter


@given(st.text() | st.text("aΣİ1.'’ \n中文\u0301\u200d"), st.sampled_from(MODES))
def test_spans_and_the_corpus_agree(text, mode):
    splitter = WordSplitter(mode)
    spans = splitter.split(text)
    assert [word for word, _, _ in spans] == splitter.separate(text).split()
    assert all(splitter.normalize(text[start:end]) == word for word, start, end in spans)


@given(st.text("aΣ.'’ \n\u0301\u2000İ北京1"), st.sampled_from(["words", "whitespace", "characters"]))
def test_words_are_the_same_with_and_without_spans(text, mode):
    splitter = WordSplitter(mode)
    spans = splitter.split(text)
    assert splitter.words(text) == [word for word, _, _ in spans]
    assert all(word == splitter.normalize(text[start:end]) for word, start, end in spans)
