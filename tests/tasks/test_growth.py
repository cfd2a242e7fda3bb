"""Memory must not follow the number of examples, and their blocks must not show in results."""

import csv
import json
import tracemalloc

import numpy as np
import pytest

from fastnn.encoders import runner
from fastnn.formats.conll import read_tagged
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import read_labelled
from tests.tasks.samples import ANSWERER, CLASSIFIER, TAGGER, reviews, weights
from tests.tiny import tiny_bert

FEW, MANY = 300, 1200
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
    monkeypatch.setattr(runner, "_CHUNK_CHARACTERS", 5000)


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
    monkeypatch.setattr(runner, "_CHUNK_CHARACTERS", 250)
    assert results() == whole


def test_a_foreign_stretch_does_not_stop_training(tmp_path, small_blocks):
    data = [(f"привет мир {at}", "pos") for at in range(200)] + reviews(1800)
    assert CLASSIFIER.train(tiny_bert(tmp_path / "base"), data, max_steps=1).labels == ["neg", "pos"]


def test_a_numpy_max_length_trains_like_a_plain_one(task, checkpoint):
    data = list(examples(task, 8))
    plain, numpy = (task.train(checkpoint, data, max_steps=1, max_length=size) for size in (16, np.int64(16)))
    assert weights(plain) == weights(numpy)
