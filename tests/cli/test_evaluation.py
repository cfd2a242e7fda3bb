import re
from pathlib import Path

import fastnn
from tests.tasks.samples import reviews, tagged


def write_reviews(name, rows):
    Path(name).write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))


def plain(outcome):
    return [line.split() for line in re.sub(r"\x1b\[[0-9;]*m", "", outcome.out).splitlines()]


def test_a_share_validates_and_a_terminal_shows_the_worst_label_first(run):
    write_reviews("train.csv", reviews())
    epochs = run("train", "classifier", "train.csv", "--validation", 0.25, "-o", "model").records
    assert max(epoch["accuracy"] for epoch in epochs) == 1
    write_reviews("test.csv", [("good", "pos"), ("good", "pos"), ("bad", "neg"), ("bad", "pos")])
    shown = plain(run("evaluate", "model", "test.csv", terminal=True))
    assert shown[:3] == [
        ["label", "count", "precision", "recall", "f1"],
        ["neg", "1", "0.5000", "1.0000", "0.6667"],
        ["pos", "3", "1.0000", "0.6667", "0.8000"],
    ]
    assert ["accuracy", "0.7500"] in shown
    assert run("evaluate", "model", "test.csv").records == [fastnn.load("model").evaluate("test.csv")]
    [mistake] = run("evaluate", "model", "test.csv", "--mistakes").records
    assert mistake == fastnn.load("model").mistakes("test.csv")[0]._asdict()


def test_a_taggers_mistakes_show_the_entities_that_differ(run, models):
    fastnn.Tagger.train(tagged(), max_steps=60).save("model")
    Path("test.conll").write_text("in O\nparis B-LOC\nthe O\npark B-LOC\n")
    _, row = plain(run("evaluate", "model", "test.conll", "--mistakes", terminal=True))
    assert row[1:] == ["park", "[LOC]", "in", "paris", "the", "park"]
    assert "not a" in run("evaluate", models["encoder"], "test.conll", "--mistakes").error()
