import threading
import time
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
    events, display, threads = Queue(), progress._display, set(threading.enumerate())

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
    for thread in set(threading.enumerate()) - threads:  # rich does not wait for its own to end
        thread.join(60)
        assert not thread.is_alive()


def test_waiting_shows_how_much_is_counted(monkeypatch):
    displays, display = Queue(), progress._display

    def noted(*arguments):
        displays.put(shown := display(*arguments))
        return shown

    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(progress, "_REDRAWS", 100)
    monkeypatch.setattr(progress, "_display", noted)
    with waiting("wait", True):
        [task] = displays.get(timeout=60).tasks
        for done, _ in zip((0, 1000), progress.counted([[0] * 1000, [0]], 1001), strict=True):
            deadline = time.monotonic() + 60
            while task.fields["speed"] != f"{done:,} of 1,001" and time.monotonic() < deadline:
                time.sleep(0.01)
            assert (task.completed, task.total, task.fields["speed"]) == (done, 1001, f"{done:,} of 1,001")
