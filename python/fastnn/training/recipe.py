"""The settings of a training run."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from fastnn import optim
from fastnn.formats.store import check_writable
from fastnn.formats.textio import PathLike
from fastnn.training.team import join_team

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": optim.AdamW,
    "sgd": optim.SGD,
    "adagrad": optim.Adagrad,
}


class RecipeOptions(TypedDict, total=False):
    """The arguments of `train` that the loop reads. None means the default."""

    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    max_steps: int | None
    seed: int | None
    optimizer: str | None
    warmup: float | None
    weight_decay: float | None
    max_gradient_norm: float | None
    accumulation_steps: int | None
    dropout: bool | None
    progress: bool | None
    checkpoints: PathLike | None
    checkpoint_steps: int | None
    distributed: bool | None


@dataclass(frozen=True, slots=True)
class Recipe:
    """Checked settings. Only rank 0 draws progress and needs the folder of checkpoints."""

    epochs: int | None = None  # None: as many as `max_steps` takes
    learning_rate: float = 1e-3  # the peak: it rises from 0 over `warmup` and falls to 0 by the end
    batch_size: int = 32
    max_steps: int | None = None
    seed: int = 0
    optimizer: str = "adamw"
    warmup: float = 0.1  # the share of the steps
    weight_decay: float = 0.01  # AdamW's
    max_gradient_norm: float = 1.0  # 0 turns clipping off
    accumulation_steps: int = 1  # batches to a step
    dropout: bool = True  # False turns all of the model's dropout off
    progress: bool | None = None
    checkpoints: PathLike | None = None
    checkpoint_steps: int | None = None  # None: as often as costs little
    distributed: bool = False

    @classmethod
    def choose(cls, options: Mapping[str, Any], **defaults: Any) -> "Recipe":
        """The user's options, where given, over a model's defaults. Other keys of `options` are ignored."""
        given = {
            field.name: options[field.name] for field in fields(cls) if options.get(field.name) is not None
        }
        if "max_steps" in given:
            defaults["epochs"] = None
        return cls(**(defaults | given))

    def __post_init__(self) -> None:
        team = join_team(self.distributed)  # now, so that bad data on one rank stops them all
        for name in ("epochs", "batch_size", "max_steps", "accumulation_steps", "checkpoint_steps", "seed"):
            self._check(name, numbers.Integral, 0 if name == "seed" else 1, math.inf)
        for name in ("learning_rate", "weight_decay", "max_gradient_norm"):
            self._check(name, numbers.Real, 0, 1e30)
        self._check("warmup", numbers.Real, 0, 1)
        if not isinstance(self.dropout, bool):
            raise TypeError(f"dropout is True or False, not {self.dropout!r}; the rates are the model's own")
        if not isinstance(self.optimizer, str) or self.optimizer not in OPTIMIZERS:
            raise ValueError(f"optimizer must be one of {', '.join(OPTIMIZERS)}, not {self.optimizer!r}")
        if team.rank:
            object.__setattr__(self, "progress", False)
        elif self.checkpoints is not None:
            check_writable(self.checkpoints, folder=True)

    def _check(self, name: str, kind: type, least: float, most: float) -> None:
        value = getattr(self, name)
        if value is None:
            return
        if isinstance(value, bool) or not isinstance(value, kind):
            raise TypeError(f"{name} must be a {'whole ' * (kind is numbers.Integral)}number, not {value!r}")
        number: Any = value
        if not least <= number <= most:
            bounds = f"at least {least}" if most > 1 else f"from {least} to {most}"
            raise ValueError(f"{name} must be {bounds}, not {value}")
        object.__setattr__(self, name, int(number) if kind is numbers.Integral else float(number))

    @property
    def step_size(self) -> int:
        """The examples of one step."""
        return self.batch_size * self.accumulation_steps

    def total_steps(self, examples: int) -> int:
        by_epochs = self.epochs and self.epochs * math.ceil(examples / self.step_size)
        return min(filter(None, (by_epochs, self.max_steps)))

    def rate(self, step: int, total: int) -> float:
        """The learning rate of a step, counted from 0. No step has a rate of 0."""
        rising = math.ceil(self.warmup * total)
        return self.learning_rate * (
            (step + 1) / rising if step < rising else (total - step) / (total - rising)
        )
