"""Each example runs, and shows what it says it shows."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def numbers(pattern, output):
    return np.array(re.findall(pattern, output, re.MULTILINE), float)


def test_the_true_window_ends_a_margin_above_the_corrupt_one(run):
    output = run("max_margin.py")
    [error], (true, corrupt) = numbers(r"error (\S+)", output), numbers(r"score (\S+)", output)
    assert error < 1e-7
    assert true - corrupt >= 0.99


def test_gradients_vanish_and_relus_die(run, tmp_path):
    pytest.importorskip("matplotlib")
    output = run("failing_networks.py", tmp_path / "pictures")
    sigmoid, *others = numbers(r"delta is (\S+)", output)
    assert sigmoid < min(others) / 1000
    gentle, *_, violent = numbers(r"(\d+)% of", output)
    assert gentle < 10 and violent > 30
    assert {path.name for path in tmp_path.glob("*/*")} == {"dead_relus.png", "vanishing_gradients.png"}


def test_only_the_contextual_encoder_tells_the_banks_apart(run):
    static, contextual = numbers(r"-?\d\.\d\d", run("two_meanings.py")).reshape(2, 4, 4)
    assert (static == 1).all()
    assert min(contextual[0, 1], contextual[2, 3]) > contextual[:2, 2:].max() + 0.05


def test_every_encoder_tags_better_than_a_word_list_could(run):
    accuracies = numbers(r"^(?:word2vec|ELMo|BERT) +(\S+)", run("three_encoders.py"))
    assert len(accuracies) == 3
    assert accuracies.min() > 0.95  # most nouns are verbs too
