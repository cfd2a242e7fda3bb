import io
import sys

import pytest

from fastnn.support.progress import counted, progress_bar, waiting


@pytest.mark.parametrize("total", [10, None])
def test_shows_speed_and_loss_and_acts_on_no_markup(capsys, total):
    with progress_bar("[red]a\x1b[2J", total, True, "words") as bar:
        bar.advance(4, loss=0.25)
        bar.advance(1)
        print("result")
    shown = capsys.readouterr()
    assert shown.out == "result\n"
    assert all(part in shown.err for part in ["[red]a", "words/s", "loss 0.2500"])
    assert "\x1b[2J" not in shown.err


@pytest.mark.parametrize("enabled", [None, False])
def test_is_silent_outside_a_terminal(capsys, enabled):
    with waiting("wait", enabled), progress_bar("work", 3, enabled) as bar:
        bar.advance(3)
    assert capsys.readouterr() == ("", "")


def test_waiting_leaves_nothing_in_a_log(capsys):
    with waiting("wait", True):
        pass
    assert capsys.readouterr() == ("", "")


@pytest.fixture
def notebook():
    return type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()


def test_a_notebook_sees_the_bar_before_it_ends(notebook, monkeypatch):
    monkeypatch.setattr(sys, "stderr", notebook)
    monkeypatch.setenv("TERM", "xterm-color")  # as the kernel sets it
    with progress_bar("work", 4, None):
        assert "work" in notebook.getvalue()


def test_waiting_counts_makes_way_for_bars_and_comes_back(notebook, monkeypatch):
    monkeypatch.setattr(sys, "stderr", notebook)
    monkeypatch.setenv("TERM", "xterm-color")
    with waiting("wait", None):
        counted(2000).advance(1234)
        with progress_bar("work", 1, None):
            before = notebook.getvalue()
    assert before.rindex("1,234") < before.index("work")
    assert notebook.getvalue().rindex("work") < notebook.getvalue().rindex("wait")
