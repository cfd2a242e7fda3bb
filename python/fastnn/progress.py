"""The progress bar of long jobs, drawn on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic


class ProgressBar:
    """Counts finished work. Without a display it costs next to nothing."""

    def __init__(self, unit: str = "", show: Callable[..., None] | None = None, done: float = 0) -> None:
        self._unit = unit
        self._show = show
        self._done = self._done_at_start = done
        self._started = monotonic()
        self._loss = ""

    def advance(self, n: float = 1, loss: float | None = None) -> None:
        """Adds `n` units of finished work. The last loss given stays on display."""
        if self._show is None:
            return
        self._done += n
        if loss is not None:
            self._loss = f"loss {loss:.4f}"
        rate = (self._done - self._done_at_start) / max(monotonic() - self._started, 1e-6)
        speed = f"{rate:,.{0 if rate >= 100 else 1}f} {self._unit}/s"
        self._show(completed=self._done, speed=speed, loss=self._loss)


@contextmanager
def progress_bar(
    description: str, total: float | None, enabled: bool | None, unit: str = "", done: float = 0
) -> Iterator[ProgressBar]:
    """A bar with speed, loss and time left. `enabled=None` shows it when standard error is a terminal.

    `total` is None where the amount of work is unknown; a resumed job starts at `done`.
    """
    if enabled is None:
        enabled = sys.stderr is not None and sys.stderr.isatty()
    if not enabled:
        yield ProgressBar()
        return

    from rich import console, progress

    def text(template: str) -> progress.TextColumn:
        return progress.TextColumn(template, markup=False)

    amount = (
        [text("{task.completed:,.0f}"), progress.TimeElapsedColumn()]
        if total is None
        else [progress.TaskProgressColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)]
    )
    display = progress.Progress(
        text("{task.description}"),
        progress.BarColumn(),
        *amount,
        text("{task.fields[speed]}"),
        text("{task.fields[loss]}"),
        console=console.Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,  # results on standard output must stay there
    )
    printable = "".join(c if c.isprintable() else " " for c in description)
    task = display.add_task(printable, total=total, completed=int(done), speed="", loss="")
    with display:
        yield ProgressBar(unit, lambda **fields: display.update(task, **fields), done)
