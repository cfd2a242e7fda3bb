import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.text.sentences import MAX_PART_LENGTH, MAX_SENTENCE_LENGTH, read_documents, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. J. Smith paid 3.5 dollars, e.g. in the U.S. today.", '"Why?" he asked.', "Because!"],
        ["今天下雨。", "“真的吗？”", "是的！"],
        ["tokenised text ends so .", "and goes on"],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@given(st.text('aB今 .!?。"”\n'))
def test_nothing_is_lost(text):
    sentences = split_sentences(text)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence == sentence.strip() != "" for sentence in sentences)


@pytest.mark.parametrize("unit", ["word ", "今", "."])
def test_text_without_sentences_is_cut(unit):
    sentences = split_sentences(unit * 50_000)
    assert max(map(len, sentences)) <= MAX_SENTENCE_LENGTH
    assert sum(sentence.count(unit.strip()) for sentence in sentences) == 50_000


def test_blank_lines_files_and_items_separate_documents(tmp_path):
    texts = ["One. Two.\nThree.\n \n\nFour.", "Five."]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    expected = [["One.", "Two.", "Three."], ["Four."], ["Five."]]
    for data in [tmp_path, iter(texts), expected]:
        assert [(d.number, d) for d in read_documents(data)] == list(enumerate(expected))


def test_a_huge_document_comes_in_parts_with_one_number():
    parts = list(read_documents([["Ten chars."] * (MAX_PART_LENGTH // 4)]))
    assert [part.number for part in parts] == [0, 0, 0]
    assert sum(map(len, parts)) == MAX_PART_LENGTH // 4
