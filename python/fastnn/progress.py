"""The progress bar of long jobs, drawn on standard error."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fastnn.printable import printable

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_PATIENCE = 0.5  # seconds of waiting that need no sign of life
_REDRAWS = 4  # a second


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
    with nullcontext() if enabled is False else making_way():
        if not is_wanted(enabled):
            yield ProgressBar()
            return
        with _display(description, total, done) as display:
            [task] = display.task_ids
            yield ProgressBar(unit, lambda **fields: display.update(task, **fields), done)


@contextmanager
def making_way() -> Iterator[None]:
    """Takes the bar of `waiting` off the screen, for work that draws its own."""
    pulse = _pulse.get()
    if pulse is None:
        yield
        return
    pulse.stop()
    paused = _pulse.set(None)
    try:
        yield
    finally:
        _pulse.reset(paused)
        pulse.start_soon()


@contextmanager
def waiting(description: str, enabled: bool | None) -> Iterator[None]:
    """A moving bar and a clock, for work that may be brief. Stretches of it can be `counted`.

    It appears only once the work drags on, makes way for any `progress_bar` inside, and leaves no trace.
    """
    if _pulse.get() or not is_wanted(enabled):
        yield
        return
    pulse = _Pulse(description)
    outer = _pulse.set(pulse)
    pulse.start_soon()
    try:
        yield
    finally:
        pulse.stop()
        _pulse.reset(outer)


def prepares(train: F) -> F:
    """Puts `waiting` around a function that takes `progress=`, for the work before its own bar."""

    @wraps(train)
    def shown(*arguments: Any, **options: Any) -> Any:
        with waiting("Preparing", options.get("progress")):
            return train(*arguments, **options)

    return cast(F, shown)


def is_waiting() -> bool:
    """Whether there is a bar of `waiting`, on the screen or about to appear."""
    return _pulse.get() is not None


def counted(blocks: Iterable[list[T]], total: int) -> Iterator[list[T]]:
    """Passes the blocks on. The bar of `waiting`, if there is one, shows how many of the items are done."""
    pulse, done = _pulse.get() or _Pulse(""), 0
    for block in blocks:
        pulse.count = done, total
        yield block
        done += len(block)
    pulse.count = None


class _Pulse:
    def __init__(self, description: str) -> None:
        self._description = description
        self.count: tuple[int, int] | None = None

    def start_soon(self) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self.count = None

    def _show(self) -> None:
        if not self._stopped.wait(_PATIENCE):
            with _display(self._description, None, None) as display:
                [task] = display.tasks
                while not self._stopped.is_set():
                    task.completed, task.total = count = self.count or (0, None)
                    task.fields["speed"] = "{:,} of {:,}".format(*count) if task.total else ""
                    self._stopped.wait(1 / _REDRAWS)


_pulse: ContextVar[_Pulse | None] = ContextVar("pulse", default=None)


def is_wanted(enabled: bool | None) -> bool:
    """None leaves it to whether standard error is a terminal."""
    return sys.stderr is not None and sys.stderr.isatty() if enabled is None else enabled


def _display(description: str, total: float | None, done: float | None) -> "Progress":
    """`done` is None for work that is not counted."""
    from rich import console, progress

    def text(template: str) -> progress.TextColumn:
        return progress.TextColumn(template, markup=False)

    amount = (
        [text("" if done is None else "{task.completed:,.0f}"), progress.TimeElapsedColumn()]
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
        refresh_per_second=_REDRAWS,
        transient=done is None,
        redirect_stdout=False,  # results on standard output must stay there
    )
    display.add_task(printable(description), total=total, completed=int(done or 0), speed="", loss="")
    return display
