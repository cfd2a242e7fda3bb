"""The arguments of a training run, named as fastnn's `train` names them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    base: str
    epochs: int
    learning_rate: float
    batch_size: int = 32
