import inspect
import json
from pathlib import Path
from typing import get_type_hints

import pytest

import fastnn
from fastnn.cli.commands import COMMANDS
from fastnn.encoders.elmo.pretraining import ElmoOptions
from fastnn.encoders.model import TrainingOptions
from fastnn.encoders.transformer.pretraining import PretrainingOptions

QUESTION = {"id": "1", "question": "cat?", "answers": [{"text": "mat", "answer_start": 15}]}
SQUAD = {"data": [{"paragraphs": [{"context": "the cat sat on mat", "qas": [QUESTION]}]}]}
SCORED = "a,b,score\ncat,the cat sat,1\ncat,a film,0\ndog,the dog ran,1\ndog,paris,0\n"
DATA = {
    "classifier": ("data.csv", "text,label\n" + "a good film,pos\na bad film,neg\n" * 4),
    "tagger": ("data.conll", "i O\nlive O\nin O\nparis B-LOC\n\n" * 4),
    "answerer": ("data.json", json.dumps(SQUAD)),
    "embedder": ("data.csv", SCORED),
    "reranker": ("data.csv", SCORED),
}


@pytest.mark.parametrize("kind", DATA)
def test_a_task_trains_and_evaluates_as_in_the_library(run, models, kind):
    data, content = DATA[kind]
    Path(data).write_text(content)
    base = models["encoder"]
    history = run(
        "train", kind, data, "--base", base, "-o", "out", "--epochs", 2, "--validation", data
    ).records
    model = getattr(fastnn, kind.title()).train(data, base=base, epochs=2, validation=data)
    assert history == [{"epoch": number, **epoch} for number, epoch in enumerate(model.history, 1)]
    assert run("evaluate", "out", data).records == [pytest.approx(model.evaluate(data), abs=1e-3)]


@pytest.mark.parametrize(
    "command", [c for c in COMMANDS if c.name.startswith("train")], ids=lambda command: command.name
)
def test_every_option_is_an_argument_of_the_library(command):
    kind = command.name.removeprefix("train ")
    more = {"bert": PretrainingOptions, "elmo": ElmoOptions, "word2vec": object}.get(kind, TrainingOptions)
    known = {*inspect.signature(getattr(fastnn, kind.title()).train).parameters, *get_type_hints(more)}
    assert command.options.keys() - known == {"output"}


def test_columns_and_class_weights_reach_a_classifier_of_pairs(run, models):
    Path("data.csv").write_text("left,right,stars,note\n" + "cat,cat,1,x\ncat,dog,0,y\n" * 4)
    columns = ["--text-column", "left", "--text-column", "right", "--label-column", "stars"]
    command = ["train", "classifier", "data.csv", "--base", models["encoder"], "-o", "out", "--max-steps", 1]
    assert "--label-column" in run(*command).error()
    assert run(*command, *columns, "--class-weight", '{"1": 3}').status == 0
    assert "f1/1" in run("evaluate", "out", "data.csv", *columns).records[0]
    assert "--tag-column" in run("evaluate", "out", "data.csv", "--tag-column", 1).error()
    [record] = run("classify", "out", stdin="cat\tdog").records
    assert (record["label"], record["score"]) == fastnn.load("out").predict(("cat", "dog"))


def test_the_base_is_never_overwritten(run, models):
    base = models["encoder"]
    assert "overwrite" in run("train", "tagger", "data.conll", "--base", base, "-o", base).error()


def test_bert_pre_trains(run, corpus):
    sizes = ["--layers", 1, "--hidden-size", 16, "--heads", 2, "--vocab-size", 80, "--max-steps", 2]
    assert "loss" in run("train", "bert", corpus, "-o", "out", *sizes, terminal=True).out
    assert fastnn.Bert.load("out").hidden_states("cat").shape[::2] == (2, 16)
    assert "mlm_loss" in run("evaluate", "out", corpus).records[0]


@pytest.mark.parametrize("embeddings", ["characters", "vectors.bin"])
def test_elmo_pre_trains(run, corpus, embeddings):
    run("train", "word2vec", corpus, "-o", "vectors.bin", "--vector-size", 8)
    sizes = ["--layers", 1, "--cell-size", 16, "--projection-size", 8, "--max-steps", 2]
    assert run("train", "elmo", corpus, "-o", "out", "--embeddings", embeddings, *sizes).records
    assert fastnn.Elmo.load("out").hidden_states("the cat").shape == (2, 2, 16)
    assert run("evaluate", "out", corpus).records == [fastnn.Elmo.load("out").evaluate(corpus)]


@pytest.mark.parametrize("kind", ["classifier", "tagger"])
def test_a_task_trains_without_a_base(run, kind):
    data, content = DATA[kind]
    Path(data).write_text(content)
    assert run("train", kind, data, "-o", "out").records
    assert run("evaluate", "out", data).records[0]["accuracy"] == 1


@pytest.mark.parametrize("output", ["vectors.txt", "model"])
def test_word_vectors_are_scored_on_what_the_file_holds(run, corpus, output):
    run("train", "word2vec", corpus, "-o", output, "--vector-size", 8)
    Path("pairs.tsv").write_text("cat\tdog\t9\ncat\tfilm\t1\nmat\tpark\t4\n")
    Path("analogies.txt").write_text(": places\ncat mat dog park\n")
    vectors = fastnn.WordVectors.load(output)
    assert run("evaluate", output, "pairs.tsv").records == [vectors.evaluate_pairs("pairs.tsv")]
    assert run("evaluate", output, "analogies.txt").records == [vectors.evaluate_analogies("analogies.txt")]
