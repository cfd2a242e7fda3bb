import threading
from contextlib import contextmanager
from queue import Queue

import pytest

from fastnn import progress
from fastnn.progress import progress_bar, waiting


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


def test_brief_waiting_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 600)
    with waiting("wait", True):
        pass
    assert capsys.readouterr() == ("", "")


def test_waiting_makes_way_for_bars_and_comes_back(monkeypatch):
    events, display, threads = Queue(), progress._display, threading.active_count()

    @contextmanager
    def noted(description, *amounts):
        with display(description, *amounts) as shown:
            events.put(f"+{description}")
            yield shown
        events.put(f"-{description}")

    def seen(count):
        return [events.get(timeout=60) for _ in range(count)]

    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(progress, "_display", noted)
    with waiting("wait", True):
        assert seen(1) == ["+wait"]
        with progress_bar("work", 1, True):
            assert seen(2) == ["-wait", "+work"]
        assert seen(2) == ["-work", "+wait"]
    assert seen(1) == ["-wait"]
    assert threading.active_count() <= threads
