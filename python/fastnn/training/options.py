"""The options of the training loop, each stated once. Types, help, flags and checks follow from here."""

import math
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from fastnn.support.arguments import check_choice, check_count, check_number
from fastnn.support.textio import PathLike, is_path


class Option(NamedTuple):
    """What an option does, and the values that it takes besides None, which means the default."""

    meaning: str
    default: Any = None
    least: float = 0
    most: float = math.inf
    choices: tuple[str, ...] = ()


class RecipeOptions(TypedDict, total=False):
    """The arguments of `train` that the loop reads."""

    epochs: Annotated[int | None, Option("passes over the data", least=1)]
    learning_rate: Annotated[float | None, Option("the peak of the schedule", most=1e30)]
    batch_size: Annotated[int | None, Option("examples in a batch", least=1)]
    max_steps: Annotated[int | None, Option("stops after this many steps", least=1)]
    seed: Annotated[int | None, Option("the same seed gives the same model", 0)]
    optimizer: Annotated[str | None, Option("the update rule", "adamw", choices=("adamw", "sgd", "adagrad"))]
    warmup: Annotated[
        float | None, Option("the share of the steps over which the rate rises, 0.05 for ELMo", 0.1, most=1)
    ]
    weight_decay: Annotated[float | None, Option("AdamW's decay, on matrices only", 0.01, most=1e30)]
    max_gradient_norm: Annotated[
        float | None, Option("longer gradients are scaled down to it, and 0 turns that off", 1.0)
    ]
    accumulation_steps: Annotated[int | None, Option("batches to a step", 1, least=1)]
    dropout: Annotated[bool | None, Option("whether the model's own dropout rates apply", True)]
    checkpoints: Annotated[PathLike | None, Option("a folder to save to and resume from")]
    checkpoint_steps: Annotated[int | None, Option("saves at this interval instead of by the clock", least=1)]
    distributed: Annotated[bool | None, Option("shares each step among the ranks of mpirun", False)]
    progress: Annotated[bool | None, Option("whether to draw a bar, by default only on a terminal")]


OPTIONS: dict[str, Option] = {name: get_args(hint)[1] for name, hint in RecipeOptions.__annotations__.items()}


def kind_of(name: str) -> type:
    """int, float or bool, or str for a choice or a path."""
    kind: type = get_args(get_args(RecipeOptions.__annotations__[name])[0])[0]
    return kind


def checked(name: str, value: Any) -> Any:
    """The value of an option as a plain Python value. Raises if the option does not take it."""
    option, kind = OPTIONS[name], kind_of(name)
    if kind in (int, float):
        check: Any = check_count if kind is int else check_number
        return check(name, value, option.least, option.most)
    if kind is bool and value not in (True, False):
        raise TypeError(f"{name} is True or False, not {value!r}; it says {option.meaning}")
    if option.choices:
        return check_choice(name, value, option.choices)
    if kind is str and not is_path(value):
        raise TypeError(f"{name} is {option.meaning}, not {value!r}; pass its path")
    return bool(value) if kind is bool else value


def described() -> str:
    """A line for each option, for `help`."""
    lines = ["Options of the training loop. Those with no default here suit the model and the data:", ""]
    for name, option in OPTIONS.items():
        default = "" if option.default is None else f"={option.default!r}"
        choices = f", one of {', '.join(option.choices)}" if option.choices else ""
        lines.append(f"{name}{default}: {option.meaning}{choices}.")
    return "\n".join(lines)
