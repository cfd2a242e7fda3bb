"""Word vectors on a plane."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from fastnn.backend.kernels import Array
from fastnn.encoders.words.vectors import WordVectors
from fastnn.plot.picture import add_legend, fit_margins, label, new_picture, with_plain_text

_MOST_WORDS = 500
_DEFAULT_WORDS = 60
_FUNCTION_WORDS = 100  # about so many of a language's commonest words say little
_GAPS = (3, *range(10, 250, 8))  # between a dot and its label, in points
_CLEARANCE = 6  # between a label and any other dot
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 290, 250])

Words = Iterable[str] | Mapping[Any, Iterable[str]]


def words(vectors: Any, words: Words | None = None) -> Figure:
    """A map of up to 500 words, on the first two principal components of their unit vectors.

    `vectors` is a WordVectors or a Word2Vec. A dict of lists of words gives each list a colour.
    The default is 60 frequent words, past the very commonest.
    """
    vectors = getattr(vectors, "vectors", vectors)
    if not isinstance(vectors, WordVectors):
        raise TypeError(f"expected a WordVectors or a Word2Vec, not a {type(vectors).__name__}")
    groups = _groups(_frequent(vectors) if words is None else words)
    shown = list(dict.fromkeys(word for group in groups.values() for word in group))
    _check_words(vectors, shown)
    points, shares = _principal_plane(vectors[shown])

    side = max(6.0, 0.9 * len(shown) ** 0.5)
    picture = new_picture(1.3 * side, side)
    axes = picture.add_subplot(xticks=[], yticks=[])
    axes.set_xlabel(f"first component ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"second component ({shares[1]:.0%})")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.1)
    places = (points[list(map(shown.index, group))] for group in groups.values())
    dots = [axes.scatter(place[:, 0], place[:, 1], s=16) for place in places]
    if isinstance(words, Mapping):
        add_legend(axes, dots, list(groups), loc="upper left", bbox_to_anchor=(1, 1))
    notes = [
        axes.annotate(label(word), point, (0, 0), textcoords="offset points", ha="center", va="center")
        for word, point in zip(shown, points, strict=True)
    ]
    for note in notes:
        note.set(fontsize=10, in_layout=False)
    fit_margins(with_plain_text(picture))
    axes.apply_aspect()  # the labels are placed for the final limits
    _spread(axes, notes, points)
    return picture


def _frequent(vectors: WordVectors) -> list[str]:
    spelt = (word for word in vectors if word.replace("_", "").isalpha())
    common = list(islice(spelt, _FUNCTION_WORDS + _DEFAULT_WORDS))[-_DEFAULT_WORDS:]
    return common if len(common) > 1 else vectors.words[:_DEFAULT_WORDS]


def _groups(words: Words) -> dict[Any, list[str]]:
    groups = words if isinstance(words, Mapping) else {"": words}
    if any(isinstance(group, str) for group in groups.values()):
        raise TypeError("words must be a list of words, or a dict of such lists, and not one string")
    return {name: list(group) for name, group in groups.items()}


def _check_words(vectors: WordVectors, shown: list[str]) -> None:
    if not 0 < len(shown) <= _MOST_WORDS:
        raise ValueError(f"a map shows from 1 to {_MOST_WORDS} words, not {len(shown):,}")
    unknown = [f"{word!r:.40}" for word in shown if vectors.find(word) is None]
    if len(unknown) > 1:  # for just one, the look-up's own error suggests a spelling
        raise KeyError(f"the vocabulary lacks {', '.join(unknown)}; leave them out")


def _principal_plane(matrix: Array) -> tuple[Array, Array]:
    """(words, 2) coordinates, and each axis's share of the variance."""
    units = matrix / np.maximum(np.linalg.norm(matrix.astype(np.float64), axis=1, keepdims=True), 1e-30)
    left, sizes, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    points = np.pad(left * sizes, [(0, 0), (0, 1)])[:, :2]
    points *= np.where(points[0] > 0, -1, 1)  # the signs are arbitrary, and differ between machines
    return points, (points**2).sum(axis=0) / max((sizes**2).sum(), 1e-30)


def _spread(axes: Axes, notes: Sequence[Annotation], points: Array) -> None:
    """Moves each label to the nearest free place, with a line to its dot if that is far."""
    pixels = axes.figure.dpi / 72
    dots = axes.transData.transform(points)
    taken = np.hstack([dots - _CLEARANCE * pixels, dots + _CLEARANCE * pixels])
    directions = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
    to_edge = directions / abs(directions).max(axis=1, keepdims=True)
    gaps = np.multiply.outer(_GAPS, directions * pixels)
    # Dots in a crowd choose first.
    crowding = (np.linalg.norm(dots[:, None] - dots, axis=2) < 40 * pixels).sum(axis=1)
    for at in np.argsort(-crowding, kind="stable"):
        half = notes[at].get_window_extent().size / 2 + pixels / 2
        centres = dots[at] + (gaps + to_edge * half).reshape(-1, 2)
        boxes = np.hstack([centres - half, centres + half])
        best = _freest(boxes, np.delete(taken, at, axis=0), np.array(axes.bbox.extents))
        taken = np.vstack([taken, boxes[best]])
        notes[at].xyann = tuple((centres[best] - dots[at]) / pixels)
        if best >= len(_ANGLES):
            end = axes.transData.inverted().transform(np.clip(dots[at], boxes[best, :2], boxes[best, 2:]))
            line = np.stack([points[at], end]).T
            axes.plot(*line, color="grey", linewidth=0.5, zorder=0, scalex=False, scaley=False)


def _freest(boxes: Array, taken: Array, frame: Array) -> int:
    """The first box inside the frame that overlaps the fewest. A box is (left, bottom, right, top)."""
    left, bottom, right, top = boxes.T[:, :, None]
    overlaps = (left < taken[:, 2]) & (right > taken[:, 0]) & (bottom < taken[:, 3]) & (top > taken[:, 1])
    outside = ((boxes[:, :2] < frame[:2]) | (boxes[:, 2:] > frame[2:])).any(axis=1)
    return int((overlaps.sum(axis=1) + outside * (len(taken) + 1)).argmin())
