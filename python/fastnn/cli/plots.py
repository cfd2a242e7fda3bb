"""The plot commands. Each draws one picture of `fastnn.plot` and saves it."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import fastnn
from fastnn import plot
from fastnn.cli.messages import remark
from fastnn.cli.options import DATA
from fastnn.cli.parser import Request
from fastnn.cli.targets import check_target
from fastnn.storage.manifest import read_manifest
from fastnn.storage.store import staged_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 150


def _saving(draw: Callable[[Request], "Figure"]) -> Callable[[Request], None]:
    def command(request: Request) -> None:
        path = request.given["output"]
        check_target(path, list(request.pick("model", "vectors", "data").values()), (".png", ".svg", ".pdf"))
        # The plot names a missing font once; matplotlib would do so for each character.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")
        with request.waiting():
            figure = draw(request)
            with staged_file(path) as staged, staged.open("wb") as file:
                figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=_DOTS_PER_INCH)
        remark(f"Saved to {path}")

    return command


@_saving
def history(request: Request) -> "Figure":
    saved = read_manifest(request.given["model"])  # spares the reading of the weights
    return plot.history((saved and saved.settings.get("history")) or request.load(fastnn))


@_saving
def words(request: Request) -> "Figure":
    return plot.words(request.load_vectors(), request.given.get("words") or None)


@_saving
def attention(request: Request) -> "Figure":
    return plot.attention(request.load(fastnn.Bert), **request.pick("text", "layer", "head"))


@_saving
def confusion(request: Request) -> "Figure":
    return plot.confusion(request.load(fastnn), **request.pick("data", *DATA))
