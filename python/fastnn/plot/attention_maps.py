"""Where each token of a text looks."""

import math
from itertools import groupby
from numbers import Integral

from matplotlib.figure import Figure

from fastnn.backend.kernels import Array
from fastnn.encoders.transformer.model import Bert
from fastnn.plot.heat_map import add_scale, draw_shares, inches, name_columns, name_rows
from fastnn.plot.picture import label, new_picture, with_plain_text

_MOST_TOKENS = 128
_MOST_IN_GRID = 40
_COLUMNS = 4


def attention(bert: Bert, text: str, layer: int | str = -1, head: int | str | None = None) -> Figure:
    """Heat maps of attention: each row shows how a token shares its attention among the columns.

    `layer` and `head` count from 0, as in `bert.attentions`, or are "mean", or "all" for a grid.
    The default is all heads of the last layer, or their mean where a grid would be unreadable.
    A grid takes up to 40 tokens, and a single map 128.
    """
    if not isinstance(bert, Bert):
        raise TypeError(f"expected a Bert, not a {type(bert).__name__}; open the model with Bert.load")
    if not isinstance(text, str):
        raise TypeError(f"expected one text, not a {type(text).__name__}")
    tokens = _readable_tokens(bert, text)
    if head is None:
        head = "mean" if layer == "all" or len(tokens) > _MOST_IN_GRID else "all"
    if layer == head == "all":
        raise ValueError("a grid shows all layers or all heads, not both; choose one layer or one head")
    if len(tokens) > (_MOST_IN_GRID if "all" in (layer, head) else _MOST_TOKENS):
        raise ValueError(
            f"the text has {len(tokens):,} tokens, but a map shows up to {_MOST_TOKENS} "
            f"and a grid of maps {_MOST_IN_GRID}; shorten it"
        )
    maps = {
        f"{layer_name}, {head_name}": weights
        for layer_name, heads in _choose(bert.attentions(text), "layer", layer).items()
        for head_name, weights in _choose(heads, "head", head).items()
    }
    return _draw_grid(maps, tokens)


def _readable_tokens(bert: Bert, text: str) -> list[str]:
    """A token that holds only some bytes of a character is shown as that character, with "1/2"."""
    tokens, tokenizer = bert.tokens(text), bert.encoder.tokenizer
    spans = tokenizer.tokenize([text], spans=True)[0].spans
    assert spans is not None
    places = range(len(tokenizer.template.prefix), len(tokens) - len(tokenizer.template.suffix))
    broken = [(at, span) for at, span in zip(places, spans.tolist(), strict=False) if "\ufffd" in tokens[at]]
    for (start, end), group in groupby(broken, lambda piece: piece[1]):
        pieces = [at for at, _ in group]
        for number, at in enumerate(pieces, 1):
            tokens[at] = text[start:end] + f" {number}/{len(pieces)}" * (len(pieces) > 1)
    return [label(token).strip() or "␣" for token in tokens]


def _choose(weights: Array, name: str, choice: int | str) -> dict[str, Array]:
    """The chosen parts of the first axis, by their titles."""
    count = len(weights)
    if choice == "mean":
        return {f"mean of the {name}s": weights.mean(axis=0)}
    if choice == "all":
        return {f"{name} {number}": part for number, part in enumerate(weights)}
    if not isinstance(choice, Integral) or not -count <= int(choice) < count:
        raise ValueError(f'{name} must be from 0 to {count - 1}, "mean" or "all", not {choice!r}')
    return {f"{name} {int(choice) % count}": weights[int(choice)]}


def _draw_grid(maps: dict[str, Array], tokens: list[str]) -> Figure:
    columns = min(_COLUMNS, math.ceil(len(maps) ** 0.5))
    rows = math.ceil(len(maps) / columns)
    side = max(0.15 * len(tokens), 5 if len(maps) == 1 else 2.4)
    cell = side / len(tokens)
    size = min(10, 54 * cell)
    margin = inches(tokens, size) + 0.5
    picture = new_picture(
        columns * (side + 0.1) + margin + 1.2, rows * (side + 0.35) + margin, compressed=True
    )
    for at, (title, weights) in enumerate(maps.items()):
        axes = picture.add_subplot(rows, columns, at + 1)
        draw_shares(axes, weights)
        axes.set_title(title, fontsize=10)
        if at % columns == 0:
            name_rows(axes, tokens, size)
        if at + columns >= len(maps):
            name_columns(axes, tokens, size, cell)
    add_scale(picture, "share of the row's attention")
    return with_plain_text(picture)
