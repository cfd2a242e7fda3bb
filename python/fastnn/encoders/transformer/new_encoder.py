"""A BERT that has learnt nothing yet but its vocabulary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastnn.encoders.transformer.encoder import FIXED_POSITIONS, BertEncoder
from fastnn.encoders.transformer.families import FAMILIES
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.encoders.transformer.settings import MAX_LAYERS, Settings
from fastnn.nn.transformer import sinusoidal_positions
from fastnn.support.arguments import check_choice, check_count
from fastnn.text.sentences import Document
from fastnn.text.wordpiece import train_wordpiece

_LIMITS = {
    "layers": MAX_LAYERS,
    "hidden_size": 16384,
    "heads": 1024,
    "vocab_size": 1 << 22,
    "max_length": 65536,
}


@dataclass(frozen=True, slots=True)
class Architecture:
    """The arguments of `Bert.train` that shape a new model."""

    layers: int = 4
    hidden_size: int = 256
    heads: int = 4
    vocab_size: int = 8000
    max_length: int = 128
    positions: str = "learned"
    activation: str = "gelu"
    lowercase: bool = True

    def __post_init__(self) -> None:
        for name, most in _LIMITS.items():
            check_count(name, getattr(self, name), 1, most)
        if self.hidden_size % self.heads:
            raise ValueError(f"hidden_size, {self.hidden_size}, must divide by heads, {self.heads}")
        check_choice("positions", self.positions, ("learned", "sinusoidal"))
        check_choice("activation", self.activation, ("gelu", "relu"))


def new_encoder(shape: Architecture, documents: Sequence[Document], rng: np.random.Generator) -> BertEncoder:
    tokenizer = train_wordpiece(documents, shape.vocab_size, shape.lowercase)
    width, family = int(shape.hidden_size), FAMILIES["bert"]
    settings = Settings(
        tokenizer.size, width, int(shape.layers), int(shape.heads), 4 * width, int(shape.max_length)
    )
    settings = replace(settings, activation=shape.activation, padding_id=tokenizer.pad_id or 0)
    network = BertNetwork(settings, rng)
    config = {key: getattr(settings, ours) for ours, key in family.settings.items()}
    if shape.positions == "sinusoidal":
        # At its full size, the table would drown the token vectors.
        scale = settings.initializer_range * math.sqrt(2)
        network.positions.weight.assign(scale * sinusoidal_positions(settings.position_rows, width))
        config[FIXED_POSITIONS] = True
    return BertEncoder(network, tokenizer, family, config, {})
