"""What the attention maps and the confusion matrix share: a square of shares, with named rows."""

import unicodedata
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from fastnn.backend.kernels import Array


def draw_shares(axes: Axes, shares: Array) -> None:
    """Colour follows the square root, or a few large shares would leave all the others white."""
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), origin="upper", interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_color("lightgrey")


def name_rows(axes: Axes, names: Sequence[str], size: float) -> None:
    axes.set_yticks(range(len(names)), names, fontsize=size)


def name_columns(axes: Axes, names: Sequence[str], size: float, cell: float) -> None:
    """Names stand upright if they fit a cell, whose side is in inches."""
    axes.set_xticks(range(len(names)), names, fontsize=size)
    if inches(names, size) >= cell:
        for text in axes.get_xticklabels():
            text.set_rotation(90 if len(text.get_text()) > 1 else 0)


def inches(names: Sequence[str], size: float) -> float:
    """About the width of the widest name, in a font of `size` points."""
    widths = (sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.6 for c in name) for name in names)
    return max(widths) * size / 72


def add_scale(picture: Figure, meaning: str) -> None:
    """One colour bar for all the maps."""
    length = min(0.8, 4 / picture.get_figheight())
    ticks, percent = [0, 0.01, 0.1, 0.25, 0.5, 1], StrMethodFormatter("{x:.0%}")
    image = picture.axes[0].images[0]
    picture.colorbar(
        image, ax=picture.axes, label=meaning, ticks=ticks, format=percent, shrink=length, pad=0.02
    )
