import pytest

from fastnn.progress import progress_bar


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
    with progress_bar("work", 3, enabled) as bar:
        bar.advance(3)
    assert capsys.readouterr() == ("", "")
