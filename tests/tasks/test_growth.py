"""Memory must not follow the number of examples, and their blocks must not show in results."""

import csv
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import fastnn
from fastnn.encoders import reduction
from fastnn.formats.conll import read_tagged
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import read_labelled
from fastnn.inference import inputs
from fastnn.tasks import tag_paths, tagger
from tests.tasks.samples import ANSWERER, CLASSIFIER, TAGGER, reviews, sentences, tagged, weights
from tests.tiny import tiny_bert

FEW, MANY = 600, 1800  # even the fewer fill the buffers of fixed size
NUMBERS = 150  # bytes an example; its text alone would take more
FILLER = " museums are amazing" * 8


def as_json_lines(file, rows):
    file.writelines(json.dumps(row) + "\n" for row in rows)


def as_table(delimiter):
    return lambda file, rows: csv.writer(file, delimiter=delimiter).writerows([("text", "label"), *rows])


def as_columns(file, rows):
    file.writelines("".join(map("{} {}\n".format, *row)) + "\n" for row in rows)


def bytes_an_example(run, task, path, write=as_json_lines):
    """What each further example in a file adds to the peak of `run(path)`."""

    def peak(count):
        with path.open("w", newline="") as file:
            write(file, examples(task, count))
        tracemalloc.start()
        try:
            run(path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # what is imported or cached at first use
    return (peak(MANY) - peak(FEW)) / (MANY - FEW)


def examples(task, count):
    usual = task.data()
    for at in range(count):
        first, second, *rest = usual[at % len(usual)]
        if task is TAGGER:
            yield first + FILLER.split(), second + ["O"] * len(FILLER.split())
        else:
            yield (first + FILLER, second) if task is CLASSIFIER else (first, second + FILLER, *rest)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(inputs, "_CHUNK_CHARACTERS", 5000)


def test_scoring_keeps_a_few_numbers_an_example(task, checkpoint, small_blocks, tmp_path):
    model = task.cls.load(checkpoint)
    assert bytes_an_example(model.evaluate, task, tmp_path / "a.jsonl") < NUMBERS


def test_training_keeps_a_few_numbers_an_example(task, checkpoint, small_blocks, tmp_path):
    def train(data):
        task.train(checkpoint, data, max_steps=1, batch_size=2)

    assert bytes_an_example(train, task, tmp_path / "a.jsonl") < NUMBERS


@pytest.mark.parametrize(
    ("read", "task", "name", "write"),
    [
        (read_labelled, CLASSIFIER, "a.csv", as_table(",")),
        (read_labelled, CLASSIFIER, "a.tsv", as_table("\t")),
        (read_labelled, CLASSIFIER, "a.jsonl", as_json_lines),
        (read_tagged, TAGGER, "a.conll", as_columns),
        (read_tagged, TAGGER, "a.jsonl", as_json_lines),
        (read_questions, ANSWERER, "a.jsonl", as_json_lines),
    ],
)
def test_files_are_not_held(tmp_path, read, task, name, write):
    assert bytes_an_example(read, task, tmp_path / name, write) < NUMBERS


def test_results_do_not_depend_on_the_blocks(task, checkpoint, monkeypatch):
    def results():
        model = task.train(checkpoint, epochs=1)
        return weights(model), model.evaluate(task.data(seed=1))

    whole = results()
    monkeypatch.setattr(inputs, "_CHUNK_CHARACTERS", 250)
    assert results() == whole


def test_a_foreign_stretch_of_under_a_tenth_does_not_stop_training(tmp_path, small_blocks):
    data = [(f"привет мир {at}", "pos") for at in range(199)] + reviews(1801)
    with pytest.warns(fastnn.UnreadableTextWarning, match="items 0, 1, 2, 3, 4 and 194 more"):
        assert CLASSIFIER.train(tiny_bert(tmp_path / "base"), data, max_steps=1).labels == ["neg", "pos"]


@pytest.mark.parametrize("pairs", [False, True])
def test_a_long_text_on_words_is_pooled_in_pieces_to_the_same_end(pairs, monkeypatch):
    data = [((text, text[::-1]) if pairs else text, label) for text, label in reviews()]
    model = fastnn.Classifier.train(data, max_steps=5, dropout=False)
    long = sentences(1, words=(500, 501))[0]
    texts = [data[0][0], (long, "") if pairs else long]
    whole = model.logits(texts)
    monkeypatch.setattr(reduction, "_PIECE_TOKENS", 40)
    np.testing.assert_allclose(model.logits(texts), whole, atol=1e-3)
    np.testing.assert_array_equal(model.logits(texts)[0], whole[0])
    monkeypatch.setattr(reduction, "_PIECE_TOKENS", 4)
    again = fastnn.Classifier.train(data, max_steps=5, dropout=False)
    assert again.history[0]["loss"] == pytest.approx(model.history[0]["loss"], rel=1e-2)


def test_a_long_text_on_words_gets_the_same_tags_in_windows_and_stretches(monkeypatch):
    model = fastnn.Tagger.train(tagged(), max_steps=4)  # unsure enough to need valid sequences sought
    text = " ".join(word for words, _ in tagged(600, 1) for word in words)
    monkeypatch.setattr(tagger, "_UNSEEN_WINDOW", 1 << 30)
    whole = fastnn.Tagger.load(model).predict(text)
    monkeypatch.setattr(tagger, "_UNSEEN_WINDOW", 500)
    monkeypatch.setattr(tag_paths, "_LOGITS_AT_ONCE", 1)
    assert fastnn.Tagger.load(model).predict(text) == whole


@pytest.mark.parametrize("kind", ["classifier", "tagger", "tagger of 1,000 labels"])
def test_one_long_line_takes_a_few_numbers_a_word(kind, tmp_path):
    if kind == "classifier":
        model = fastnn.Classifier.train(reviews(), max_steps=1)
    else:
        types = 500 if "1,000" in kind else 1
        data = [(["a", f"n{at}", "x"], ["O", f"B-T{at}", f"I-T{at}"]) for at in range(types)]
        model = fastnn.Tagger.train([*data, (["good", "film"], ["O", "O"])] * 2, max_steps=60)
    model.save(tmp_path)
    program = f"""
import fastnn
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
model = fastnn.load({str(tmp_path)!r})
model.predict("a " * 20_000)
before = peak()
model.predict("a " * 200_000)
print((peak() - before) / 200_000)
"""
    assert (
        float(subprocess.check_output([sys.executable, "-c", program])) < 300
    )  # bytes; states take over 1,000


def test_a_numpy_max_length_trains_like_a_plain_one(task, checkpoint):
    data = list(examples(task, 8))
    plain, numpy = (task.train(checkpoint, data, max_steps=1, max_length=size) for size in (16, np.int64(16)))
    assert weights(plain) == weights(numpy)
