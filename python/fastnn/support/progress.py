"""The progress bars of long jobs, drawn on standard error by rich."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fastnn.support.printable import printable

if TYPE_CHECKING:
    from rich.progress import Progress

F = TypeVar("F", bound=Callable[..., Any])

_REDRAWS = 4  # a second


class _Displays(threading.local):
    """This thread's bars. Only the last is on the screen, and None stands for another library's."""

    def __init__(self) -> None:
        self.stack: list[Progress | None] = []


_displays = _Displays()


class ProgressBar:
    """Counts finished work. Without a display it costs next to nothing."""

    def __init__(self, display: "Progress | None" = None, unit: str = "", done: float = 0) -> None:
        self._display, self._unit = display, unit
        self._done = self._done_at_start = done
        self._started = monotonic()
        self._loss = ""

    def advance(self, n: float = 1, loss: float | None = None) -> None:
        """Adds `n` units of finished work. The last loss given stays on display."""
        if self._display is None:
            return
        self._done += n
        if loss is not None:
            self._loss = f"loss {loss:.4f}"
        rate = (self._done - self._done_at_start) / max(monotonic() - self._started, 1e-6)
        speed = f"{rate:,.{0 if rate >= 100 else 1}f} {self._unit}/s"
        [task] = self._display.task_ids
        count = f"{self._done:,.0f}"
        self._display.update(task, completed=self._done, count=count, speed=speed, loss=self._loss)


@contextmanager
def progress_bar(
    description: str, total: float | None, enabled: bool | None, unit: str = "", done: float = 0
) -> Iterator[ProgressBar]:
    """A bar with speed, loss and time left. `enabled=None` shows it on a terminal or in a notebook.

    `total` is None where the amount of work is unknown; a resumed job starts at `done`.
    """
    if not is_wanted(enabled):
        yield ProgressBar()
        return
    with _showing(display := _display(description, total, done, transient=False)):
        yield ProgressBar(display, unit, done)


def waiting(description: str, enabled: bool | None) -> AbstractContextManager[None]:
    """A moving bar and a clock that leave no trace. Stretches of the work can be `counted`."""
    if enabled is False or not is_wanted(None) or _waiting_display():  # a log has no use for it
        return nullcontext()
    return _showing(_display(description, None, 0, transient=True))


def counted(total: int | None) -> ProgressBar:
    """Makes the bar of `waiting`, if it is on the screen, count this many items."""
    if display := _waiting_display():
        [task] = display.tasks
        task.completed, task.total = 0, total
    return ProgressBar(display, "items")


def counting(total: int | None, enabled: bool | None) -> AbstractContextManager[ProgressBar]:
    """The bar of a call on many texts: its own if it asks for one, and otherwise `counted`."""
    return (
        progress_bar("Running", total, True, "texts") if is_wanted(enabled) else nullcontext(counted(total))
    )


def prepares(train: F) -> F:
    """Puts `waiting` around a function that takes `progress=`, for the work before its own bar."""

    @wraps(train)
    def shown(*arguments: Any, **options: Any) -> Any:
        with waiting("Preparing", options.get("progress")):
            return train(*arguments, **options)

    return cast(F, shown)


def making_way() -> AbstractContextManager[None]:
    """Takes our bar off the screen, for a library that draws its own."""
    return _showing(None)


def is_wanted(enabled: bool | None) -> bool:
    """None leaves it to whether standard error is a terminal or a notebook."""
    return sys.stderr is not None and (sys.stderr.isatty() or _in_notebook()) if enabled is None else enabled


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _waiting_display() -> "Progress | None":
    display = _displays.stack[-1] if _displays.stack else None
    return display if display and display.live.transient else None


@contextmanager
def _showing(display: "Progress | None") -> Iterator[None]:
    stack = _displays.stack
    if outer := stack[-1] if stack else None:
        outer.stop()
    stack.append(display)
    try:
        with display or nullcontext():
            yield
    finally:
        stack.remove(display)
        if outer and outer in stack:
            outer.start()


def _display(description: str, total: float | None, done: float, transient: bool) -> "Progress":
    from rich import console, progress

    def text(template: str) -> progress.TextColumn:
        return progress.TextColumn(template, markup=False)

    amount = (
        [text("{task.fields[count]}"), progress.TimeElapsedColumn()]
        if total is None
        else [progress.TaskProgressColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)]
    )
    # A notebook redraws a line as a terminal does, where rich's own way with notebooks needs ipywidgets.
    screen = console.Console(stderr=True, force_jupyter=False, force_terminal=_in_notebook() or None)
    display = progress.Progress(
        text("{task.description}"),
        progress.BarColumn(),
        *amount,
        text("{task.fields[speed]}"),
        text("{task.fields[loss]}"),
        console=screen,
        refresh_per_second=_REDRAWS,
        transient=transient,
        redirect_stdout=False,  # results on standard output must stay there
        redirect_stderr=not _in_notebook(),
    )
    display.add_task(printable(description), total=total, completed=int(done), count="", speed="", loss="")
    return display
