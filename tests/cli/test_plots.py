from pathlib import Path

import numpy as np
import pytest

import fastnn

matplotlib = pytest.importorskip("matplotlib")


@pytest.fixture
def drawn(run):
    """Runs a plot command, and gives the SVG with its texts as text."""

    def drawn(*words):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            assert run("plot", *words, "-o", "picture.svg") == (0, "", "")
        return Path("picture.svg").read_text(encoding="utf-8")

    return drawn


@pytest.fixture
def vectors(run):
    fastnn.WordVectors(["cat", "dog", "mat", "\U0010fffd\U0010fffc"], np.eye(4)).save("vectors.txt")
    return "vectors.txt"


def test_history_and_confusion(run, drawn):
    Path("rows.csv").write_text("words,kind,other\n" + "cat,pet,a\nparis,city,b\n" * 4)
    columns = ["--text-column", "words", "--label-column", "kind"]
    assert run("train", "classifier", "rows.csv", *columns, "--validation", "rows.csv", "-o", "model").records
    assert ">kept: epoch" in drawn("history", "model")
    svg = drawn("confusion", "model", "rows.csv", *columns)
    assert ">accuracy 100.0% on 8 texts<" in svg and ">city<" in svg


def test_words(drawn, vectors):
    chosen = drawn("words", vectors, "cat", "mat")
    assert ">mat<" in chosen and ">dog<" not in chosen
    assert ">dog<" in drawn("words", vectors)


def test_attention(drawn, models):
    svg = drawn("attention", models["classifier"], "the cat", "--layer", "-2", "--head", "mean")
    assert ">layer 0, mean of the heads<" in svg and ">cat<" in svg


@pytest.mark.parametrize(("name", "magic"), [("a.PNG", b"\x89PNG"), ("new/a.pdf", b"%PDF")])
def test_the_name_tells_the_format(run, vectors, name, magic):
    assert run("plot", "words", vectors, "-o", name).status == 0
    assert Path(name).read_bytes().startswith(magic)


@pytest.mark.parametrize(("output", "cause"), [("a.gif", ".png"), (".", "folder"), ("in.png", "overwrite")])
def test_the_output_is_checked_before_the_model_is_read(run, output, cause):
    Path("in.png").write_text("no model")
    assert cause in run("plot", "history", "in.png", "-o", output).error()


def test_a_failed_save_keeps_the_old_picture(run, vectors, monkeypatch):
    def fail(figure, file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    Path("old.png").write_text("precious")
    assert "old.png: No space" in run("plot", "words", vectors, "-o", "old.png").error()
    assert Path("old.png").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["old.png", "stdin", vectors]


def test_a_missing_font_is_one_warning(run, vectors):
    [line] = run("plot", "words", vectors, "cat", "\U0010fffd\U0010fffc", "-o", "a.png").err.splitlines()
    assert line.startswith("fastnn: warning: no installed font")
