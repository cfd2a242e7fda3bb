"""The losses and metrics of training, by epoch."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from fastnn.plot.picture import add_legend, fit_margins, label, new_picture, with_plain_text
from fastnn.support.metrics import best_epoch

Epochs = Sequence[Mapping[str, float]]


def history(model: Any) -> Figure:
    """Loss curves, with the validation metrics beside them and the epoch that was kept marked.

    `model` is a trained model, or its `history`.
    """
    epochs = _epochs_of(model)
    panels = _panels(epochs)
    kept = best_epoch(epochs) + 1 if all("validation_loss" in epoch for epoch in epochs) else None
    picture = new_picture(1 + 4.5 * len(panels), 4)
    for number, (title, names) in enumerate(panels.items(), 1):
        axes = picture.add_subplot(1, len(panels), number, xlabel="epoch", ylabel=label(title))
        _draw_curves(axes, epochs, names, kept)
    return fit_margins(with_plain_text(picture))


def _epochs_of(model: Any) -> Epochs:
    epochs = getattr(model, "history", getattr(model, "history_", model))
    if not isinstance(epochs, list | tuple) or not all(isinstance(epoch, Mapping) for epoch in epochs):
        raise TypeError(f"a {type(model).__name__} has no history; pass a model that fastnn trained")
    if not any(epochs):
        raise ValueError("the history is empty; only a model that fastnn trained has one")
    return epochs


def _panels(epochs: Epochs) -> dict[str, list[str]]:
    """Losses share a panel, and so do rates. A metric of another scale, such as perplexity, has its own."""
    panels: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for epoch in epochs for name in epoch):
        if "/" not in name:  # the scores of single labels would bury the rest
            is_rate = name != "mse" and not any(abs(epoch.get(name, 0)) > 1 for epoch in epochs)
            title = "loss" if name.endswith("loss") else "validation score" if is_rate else name
            panels.setdefault(title, []).append(name)
    return panels


def _draw_curves(axes: Axes, epochs: Epochs, names: list[str], kept: int | None) -> None:
    numbers, marker = range(1, len(epochs) + 1), "o" if len(epochs) <= 40 else ""
    for name in names:
        values = [epoch.get(name, float("nan")) for epoch in epochs]
        axes.plot(numbers, values, marker=marker, markersize=4, label=name)
    if kept:
        axes.axvline(kept, color="grey", linestyle="--", linewidth=1, label=f"kept: epoch {kept}", zorder=1)
    add_legend(axes, axes.lines, [line.get_label() for line in axes.lines])
    axes.set_xlim(0.5, len(epochs) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.locator_params("y", nbins=5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
