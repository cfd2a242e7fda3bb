"""The settings of a training run."""

import math
from collections.abc import Mapping
from typing import Any

from fastnn.training.options import OPTIONS, checked

_DEFAULTS = {name: option.default for name, option in OPTIONS.items()} | {
    "learning_rate": 1e-3,
    "batch_size": 32,
}


class Recipe:
    """A checked value for each of the loop's options, as an attribute. Making one has no other effect."""

    seed: int
    learning_rate: float

    def __init__(self, **options: Any) -> None:
        given = {name: checked(name, value) for name, value in options.items() if value is not None}
        self.values = _DEFAULTS | given

    @classmethod
    def choose(cls, options: Mapping[str, Any], **defaults: Any) -> "Recipe":
        """The user's options, where given, over a model's defaults. Other keys of `options` are ignored."""
        given = {name: options[name] for name in OPTIONS if options.get(name) is not None}
        if "max_steps" in given:
            defaults["epochs"] = None  # as many as it takes
        return cls(**(defaults | given))

    def __getattr__(self, name: str) -> Any:
        if name not in OPTIONS:
            raise AttributeError(name)
        return self.values[name]

    @property
    def step_size(self) -> int:
        """The examples of one step."""
        return int(self.batch_size * self.accumulation_steps)

    def total_steps(self, examples: int) -> int:
        by_epochs = self.epochs and self.epochs * math.ceil(examples / self.step_size)
        return int(min(filter(None, (by_epochs, self.max_steps))))

    def rate(self, step: int, total: int) -> float:
        """The learning rate of a step, counted from 0. No step has a rate of 0."""
        rising = math.ceil(self.warmup * total)
        share: float = (step + 1) / rising if step < rising else (total - step) / (total - rising)
        return self.learning_rate * share
