"""What holds for every task."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastnn
from tests.tasks.samples import CLASSIFIER, EMBEDDER, FAMILIES, sentences
from tests.tiny import tiny_bert

TEXTS = [*sentences(6), "", " ", "I live in 北京。", *sentences(1, words=(200, 201))]


@pytest.mark.parametrize("precision", ["float32", "int16", "int8"])
def test_a_result_is_the_same_alone_and_in_any_batch(task, checkpoint, precision):
    model = task.cls.load(checkpoint, precision=precision)
    together = task.run(model, [*sentences(100, 1), *TEXTS, *sentences(1, words=(3000, 3001))])[100:-1]
    assert together == [task.run(model, [text])[0] for text in TEXTS]


def test_no_input_gives_no_results_and_empty_text_finite_ones(task, checkpoint):
    model = task.cls.load(checkpoint)
    assert task.run(model, []) == []
    results = task.run(model, ["", "a"])
    assert len(results) == 2
    json.dumps(results, allow_nan=False)


def test_generators_and_arrays_are_batches(task, checkpoint):
    model = task.cls.load(checkpoint)
    assert task.run(model, iter(TEXTS)) == task.run(model, np.array(TEXTS)) == task.run(model, TEXTS)


def test_an_item_that_is_no_text_is_named(task, checkpoint):
    with pytest.raises(TypeError, match="item 1 holds a NoneType"):
        task.run(task.cls.load(checkpoint), ["a", None])


def test_long_text_is_read_whole_unless_told_otherwise(task, checkpoint):
    texts = ["a " * 600 + ending * 70 for ending in ("good dog ", "in paris ")]
    first, second = task.run(task.cls.load(checkpoint), texts)
    assert first != second
    first, second = task.run(task.cls.load(checkpoint, long_text="truncate"), texts)
    assert first == second
    with pytest.raises(ValueError, match="too long for max_length"):
        task.run(task.cls.load(checkpoint, long_text="error"), texts)


@pytest.mark.parametrize("max_length", range(5, 12))
def test_the_smallest_windows_work(task, checkpoint, max_length):
    assert len(task.run(task.cls.load(checkpoint, max_length=max_length), TEXTS)) == len(TEXTS)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_model_comes_back_as_it_was(task, family, tmp_path):
    model = task.cls.load(task.checkpoint(tmp_path / "first", family), max_length=20, long_text="truncate")
    model.save(tmp_path / "second")
    again = fastnn.load(tmp_path / "second")
    assert type(again) is task.cls
    assert task.run(again, TEXTS) == task.run(model, TEXTS)


def test_copies_of_a_trained_model_have_its_head_and_window(task, checkpoint):
    model = task.train(checkpoint, max_steps=3, max_length=20)
    expected = task.run(model, TEXTS)
    assert expected != task.run(task.cls.load(checkpoint, max_length=20), TEXTS)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), task.cls.load(model)):
        assert task.run(twin, TEXTS) == expected
        assert twin.history == model.history


def test_threads_share_a_model(task, checkpoint):
    model = task.cls.load(checkpoint)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda text: task.run(model, [text])[0], TEXTS * 3))
    assert results == task.run(model, TEXTS) * 3


def test_a_missing_head_is_refused(task, tmp_path):
    if task is EMBEDDER:
        pytest.skip("needs no head")
    with pytest.raises(ValueError, match=r"head for .* is missing"):
        task.cls.load(tiny_bert(tmp_path, heads={"summary": 32}))


def test_another_tasks_head_does_not_outlive_training(tmp_path):
    embedder = EMBEDDER.train(CLASSIFIER.checkpoint(tmp_path), max_steps=1)
    with pytest.raises(ValueError, match="head for classification is missing"):
        fastnn.Classifier.load(embedder)


def test_unreadable_text_is_not_passed_over(task, checkpoint):
    with pytest.warns(fastnn.UnreadableTextWarning):
        task.run(task.cls.load(checkpoint), ["the cat sat", "это русский текст"])


def test_an_unknown_option_is_refused(task, checkpoint):
    with pytest.raises(TypeError, match="unexpected argument 'epochs'"):
        task.cls.load(checkpoint, epochs=1)


def test_a_list_of_words_among_the_texts_is_named(task, checkpoint):
    with pytest.raises((TypeError, ValueError), match=r"item 1 holds a list|not \['a', 'b', 'c'\]"):
        task.run(task.cls.load(checkpoint), ["a", ["a", "b", "c"]])


@pytest.mark.parametrize("more", [(), (0.5,), ("the dog", "the mat")], ids=["pairs", "scores", "negatives"])
def test_scoring_an_embedder_names_the_row_at_fault(more, tmp_path):
    model = fastnn.Embedder.load(tiny_bert(tmp_path), max_length=8, long_text="error")
    rows = [("the cat", "a cat", *more)] * 3 + [("a dog", "the " * 9, *more)]
    with pytest.raises(ValueError, match=r"^item 3: a text of 9 tokens"):
        model.evaluate(rows, text_column=(0, 1, 2, 3) if len(more) == 2 else None)


def test_training_a_tagger_names_the_sentence_that_is_too_long(tmp_path):
    data = [(["the", "cat"], ["X", "Y"])] * 3 + [(["the"] * 9, ["X"] * 9)]
    with pytest.raises(ValueError, match=r"^item 3: a text of 9 tokens"):
        fastnn.Tagger.train(data, base=tiny_bert(tmp_path), max_length=8, long_text="error")
