import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.formats.squad import Reference, read_questions
from fastnn.storage.store import write_json
from tests.support import data_path

CONTEXT = "In 1952, 5 came and 5 left."


@pytest.mark.parametrize(
    ("answer", "starts"),
    [
        ("5", [9]),
        ({"text": "5", "answer_start": 20}, [20]),
        ([{"text": " 5", "answer_start": 17}], [20]),
        ({"text": ["five", "came"], "answer_start": [9, 11]}, [11, None]),
        (("5", 20), [20]),
        (None, []),
    ],
)
def test_answers_are_found_and_their_starts_repaired(answer, starts):
    [question] = read_questions([("How many?", CONTEXT, answer)])
    assert [reference.start for reference in question.answers] == starts


def test_squad_files(tmp_path):
    answers = [{"text": "came", "answer_start": 11}]
    questions = [{"question": "a", "answers": answers}, {"question": "b", "is_impossible": True}]
    write_json(tmp_path / "a.json", {"data": [{"paragraphs": [{"context": CONTEXT, "qas": questions}]}]})
    assert read_questions(tmp_path / "a.json") == [
        ("a", CONTEXT, (Reference("came", 11, 15),)),
        ("b", CONTEXT, ()),
    ]


def test_faults_name_the_place(tmp_path):
    with pytest.raises(ValueError, match=r"item 0: .*not in its context"):
        read_questions([("Who?", CONTEXT, "Ann")])
    with pytest.raises(ValueError, match=r'data\[0\]: has no "answers"'):
        read_questions({"data": [{"question": "Who?", "context": CONTEXT}]})
    (tmp_path / "a.json").write_text('{\n"data": [\n}')
    with pytest.raises(ValueError, match=r"a\.json, line 3: not valid JSON"):
        read_questions(tmp_path / "a.json")


@given(
    st.recursive(
        st.none() | st.integers() | st.sampled_from(["5", "", " came", "x"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "answer_start"]), inner),
    )
)
def test_any_answer_is_located_or_refused(answer):
    try:
        [question] = read_questions([("Who?", CONTEXT, answer)])
    except (TypeError, ValueError) as error:
        assert "item 0" in str(error)
    else:
        assert all(CONTEXT[start:end] == text for text, start, end in question.answers[:1])


@pytest.mark.parametrize(
    ("name", "count", "unanswerable"),
    [("cmrc2018/dev.json.gz", 3219, 0), ("squad2/dev-part.json.gz", 6078, 3168)],
)
def test_published_files(name, count, unanswerable):
    questions = read_questions(data_path(name))
    assert (len(questions), sum(not question.answers for question in questions)) == (count, unanswerable)
    assert all(q.context[start:end] == text for q in questions for text, start, end in q.answers[:1])
