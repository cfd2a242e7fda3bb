"""The figure that every plot draws on, and what keeps users' text plain in it."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.text import Text

from fastnn.plot.fonts import families_for
from fastnn.support.printable import printable

_LONGEST_LABEL = 48


class Picture(Figure):
    """A figure that a notebook shows even though pyplot does not know it."""

    def set_size_inches(self, w: Any, h: float | None = None, forward: bool = True) -> None:
        before = self.get_size_inches().tolist()
        super().set_size_inches(w, h, forward)
        if self.get_layout_engine() is None and self.get_size_inches().tolist() != before:
            fit_margins(self)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def new_picture(width: float, height: float, compressed: bool = False) -> Picture:
    """The size is in inches. A compressed picture is laid out anew at each save, which is slow."""
    layout: Any = "compressed" if compressed else "none"
    picture = Picture(figsize=(width, height), layout=layout)
    FigureCanvasAgg(picture)
    return picture


def with_plain_text(picture: Picture) -> Picture:
    """Gives each text fonts that can draw it, and no TeX. Unlike rcParams, this lasts until it is saved."""
    texts = picture.findobj(Text)
    families = families_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set_usetex(False)
        text.set_parse_math(False)
        text.set_fontfamily(families)
    return picture


def fit_margins(picture: Picture) -> Picture:
    """Makes room for the labels, at the present size."""
    TightLayoutEngine(pad=0.4, w_pad=1.5).execute(picture)
    return picture


def label(value: object) -> str:
    """A word, token or class as it is shown. A long one loses its middle, since either end may tell."""
    text, half = printable(str(value)), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def add_legend(axes: Axes, artists: Sequence[Any], names: Sequence[object], **placement: Any) -> None:
    """The names go in afterwards, since matplotlib hides those that start with an underscore."""
    legend = axes.legend(artists, ["name"] * len(names), frameon=False, **placement)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(label(name))
