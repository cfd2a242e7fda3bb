import numpy as np
import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

from fastnn import Answerer
from fastnn.storage.hub_cache import Snapshot
from fastnn.tasks.spans import best_answers
from fastnn.text.tokens import Tokens
from tests.tasks.samples import ANSWERER, QUICK, questions, sentences
from tests.tiny import tiny_bert


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    data = questions(96) + [("in", text, None) for text in sentences(32, seed=3)]
    return Answerer.train(
        data, base=tiny_bert(tmp_path_factory.mktemp("base")), max_length=14, epochs=10, **QUICK
    )


@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_fact_is_found_anywhere_in_a_long_context(model, place):
    context = "the " * place + "Berlin" + " the" * (3000 - place)
    assert model.answer("in", context)[:3] == ("Berlin", 4 * place, 4 * place + 6)
    best = model.answer("in", context, top_k=5)
    assert len({(answer.start, answer.end) for answer in best}) == 5
    assert 1 >= best[0].score > best[-1].score >= 0


def test_no_answer_is_learnt_and_saved(model, tmp_path):
    model.save(tmp_path)
    again = Answerer.load(tmp_path)
    assert again.answer("in", "the mat is a park") is None
    assert again.answer("in", "the mat is a park", top_k=3) == []
    assert again.evaluate([("in", "the mat", None), ("in", "a paris", "paris")]) == {
        "exact_match": 1,
        "f1": 1,
    }
    assert Answerer.load(tmp_path, no_answer=False).answer("in", "the mat is a park") is not None


@pytest.mark.parametrize("name", ["tiny-squad2", "model"])
def test_abstaining_follows_the_files_and_not_the_folders_name(name, tmp_path):
    assert not Answerer.load(ANSWERER.checkpoint(tmp_path / name)).no_answer
    tiny_bert(tmp_path / name, heads=ANSWERER.heads, config={"finetuning_task": "squad_v2"})
    Answerer.load(tmp_path / name).save(tmp_path / "copy")
    (tmp_path / "copy" / "fastnn.json").unlink()  # as transformers would save it
    assert Answerer.load(tmp_path / "copy").no_answer


def test_batches(model):
    contexts = ["in paris", "", "a berlin mat"]
    alone = [model.answer("in", context) for context in contexts]
    assert model.answer("in", contexts) == model.answer(["in"] * 3, contexts) == alone
    assert model.answer(["in"], "in paris") == alone[:1]
    with pytest.raises(ValueError, match="equally long"):
        model.answer(["in", "in"], contexts)
    with pytest.raises(ValueError, match="top_k must be at least 1"):
        model.answer("in", "in paris", top_k=0)


@given(window=st.integers(5, 30), question=st.integers(0, 40), context=st.integers(0, 80))
def test_every_word_can_be_an_answer_whatever_the_window(model, window, question, context):
    answerer = Answerer.load(model, max_length=window, no_answer=False)
    answerer.longest_answer = 1
    answers = answerer.answer("in " * question, "a " * context, top_k=100)
    assert sorted(answer.start for answer in answers) == list(range(0, 2 * context, 2))


@given(words=st.integers(1, 12), longest=st.integers(1, 5), count=st.integers(1, 9), seed=st.integers(0, 999))
def test_the_best_spans_are_those_of_a_full_search(words, longest, count, seed):
    logits = np.random.default_rng(seed).standard_normal((words + 1, 2), np.float32)
    tokens = Tokens(np.zeros(words, np.int32), np.arange(words)[:, None] + [0, 1], np.ones(words, bool))
    starts, ends = (np.exp(logits) / np.exp(logits).sum(axis=0))[1:].T
    every = [(starts[a] * ends[b], a, b + 1) for a in range(words) for b in range(a, min(a + longest, words))]
    expected = sorted(every, reverse=True)[:count]
    found = best_answers("x" * words, tokens, logits[1:], logits[0], False, longest, count)
    np.testing.assert_allclose([(a.score, a.start, a.end) for a in found], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("---\r\nlicense: mit\r\ndatasets:\r\n- news\r\n- rajpurkar/squad_v2\r\n---\r\n", True),
        ("---\ndatasets: [squad_v2]\n---\n", True),
        ("---\ndatasets:\n- squad\nmodel-index:\n- name: squad_v2\n---\n", False),
        ("---\nlicense: mit\n---\ndatasets: not squad_v2\n", False),
    ],
)
def test_a_model_card_tells_of_unanswerable_questions(card, expected, tmp_path):
    folder = ANSWERER.checkpoint(tmp_path / "model")
    (folder / "README.md").write_bytes(card.encode())
    assert Answerer.load(folder).no_answer is expected


@pytest.mark.parametrize("name", ["tiny-squad2", "tiny"])
def test_a_cache_of_the_first_release_abstains_offline_as_it_did(name, hub, tmp_path, monkeypatch):
    hub.publish(f"team/{name}", ANSWERER.checkpoint(tmp_path / "model"))
    with monkeypatch.context() as first_release:
        first_release.setattr(Snapshot, "note_filling", lambda self: None)
        Answerer.load(f"team/{name}", no_answer=True)  # asks for no card
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        if "squad2" in name:
            assert Answerer.load(f"team/{name}").no_answer
        else:
            with pytest.raises(FileNotFoundError, match=r"README\.md"):
                Answerer.load(f"team/{name}")
    assert not Answerer.load(f"team/{name}").no_answer  # the files decide, once they are known
