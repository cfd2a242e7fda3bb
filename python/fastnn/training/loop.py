"""Shuffled steps, validation, the best epoch and checkpoints."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from fastnn import optim
from fastnn.backend import release_idle_memory
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.support.metrics import best_epoch
from fastnn.support.progress import progress_bar
from fastnn.training.checkpoints import BestWeights, Checkpoint, Position, differences, digest
from fastnn.training.job import Job
from fastnn.training.process_group import ProcessGroup, join_group
from fastnn.training.recipe import Recipe
from fastnn.training.step import loss_and_gradients, mean_loss, plain_loss

_OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": optim.AdamW,
    "sgd": optim.SGD,
    "adagrad": optim.Adagrad,
}
_TRIAL_EXAMPLES = 4  # that the final weights are tried on

Stop = Callable[[list[dict[str, float]]], bool]
"""Reads the epochs so far, and tells whether training should end early."""


@dataclass(frozen=True, slots=True)
class Validation:
    """Held-out examples, and the metrics on them. `best_by` defaults to the last metric."""

    job: Job[Any]
    metrics: Callable[[], Mapping[str, float]]
    best_by: str | None = None


class _Group(Module):
    def __init__(self, members: Iterable[Module]) -> None:
        self.parts = list(members)


def fit(
    modules: Sequence[Module],
    job: Job[Any],
    recipe: Recipe,
    validation: Validation | None = None,
    frozen: Iterable[Parameter] = (),
    stop: Stop | None = None,
) -> list[dict[str, float]]:
    """Trains the modules in place, each in its own precision, and returns a dict for each epoch."""
    if len(job) == 0 or (validation and len(validation.job) == 0):
        raise ValueError(f"there are no examples to {'validate' if len(job) else 'train'} on")
    group = join_group(recipe.distributed)
    if not job.splittable and recipe.step_size < 2 * group.size:
        where = "a batch" if group.size == 1 else "each rank's share of a batch"
        raise ValueError(
            f"this loss compares the pairs of {where}, so batch_size must be at least {2 * group.size}"
        )
    with group.training(modules), ExitStack() as cleanup:
        cleanup.callback(release_idle_memory)
        run = _Run(_Group(modules), job, recipe, validation, frozen, group)
        cleanup.callback(run.best.close)
        return run.finish(stop)


class _Run:
    def __init__(
        self,
        model: Module,
        job: Job[Any],
        recipe: Recipe,
        validation: Validation | None,
        frozen: Iterable[Parameter],
        group: ProcessGroup,
    ) -> None:
        self.job, self.recipe, self.validation = job, recipe, validation
        folder = Path(recipe.checkpoints).expanduser() if recipe.checkpoints and group.rank == 0 else None
        self.best = BestWeights(folder)
        self.steps_per_epoch = math.ceil(len(job) / recipe.step_size)
        self.total = recipe.total_steps(len(job))
        self.optimizer = _optimizer(model, recipe, frozen)
        self.group = group
        run = self._description(model) if recipe.checkpoints or self.group.size > 1 else {}
        if changed := differences(run, self.group.gather(run)[0]):
            raise ValueError(
                f"rank {self.group.rank} has other {changed} than rank 0; give each rank the same call"
            )
        self.checkpoint = Checkpoint(folder, run, recipe.checkpoint_steps) if folder else None
        self.position = self.group.gather(
            self.checkpoint.resume(self.optimizer) if self.checkpoint else Position()
        )[0]
        self.group.copy_from_leader(self.optimizer.parameters, self.optimizer.state)
        self.optimizer.steps = self.position.step

    def _description(self, model: Module) -> dict[str, Any]:
        ignored = ("progress", "checkpoints", "checkpoint_steps", "distributed")
        return {key: value for key, value in self.recipe.values.items() if key not in ignored} | {
            "data or task settings": digest(self.job.identity()),
            "validation": digest(self.validation and self.validation.job.identity()),
            "starting weights": digest([model.parameters(), list(self.optimizer.parameters)]),
            "precision": digest([getattr(module, "precision", None) for module in model.modules()]),
        }

    def finish(self, stop: Stop | None) -> list[dict[str, float]]:
        position, size = self.position, self.recipe.step_size
        with progress_bar("Training", self.total, self.recipe.progress, "steps", position.step) as bar:
            while position.step < self.total and not (stop and position.history and stop(position.history)):
                epoch, done = divmod(position.step, self.steps_per_epoch)
                order = np.random.default_rng([self.recipe.seed, 0, epoch]).permutation(len(self.job))
                for start in range(done * size, len(order), size)[: self.total - position.step]:
                    self._step(order[start : start + size].tolist())
                    bar.advance(loss=fmean(position.losses[-20:]))
                    ends_epoch = start + size >= len(order) or position.step == self.total
                    if ends_epoch:
                        self._end_epoch()
                    if self.checkpoint and (
                        position.step == self.total or self.checkpoint.is_due(position.step, ends_epoch)
                    ):
                        self.checkpoint.save(self.optimizer, position)
        self.optimizer.state.clear()
        if position.best_epoch not in (None, len(position.history) - 1):
            if self.group.rank == 0:
                self.best.restore(self.optimizer.parameters)
            self.group.copy_from_leader(self.optimizer.parameters, {})
        return position.history

    def _step(self, indices: list[int]) -> None:
        recipe, position = self.recipe, self.position
        rng = np.random.default_rng([recipe.seed, 1, position.step])
        examples = self.job.draw(indices, rng)
        with np.errstate(all="ignore"):  # overflow is reported below, with its likely cause
            loss, gradients = loss_and_gradients(
                self.job, examples, self.optimizer.parameters, rng if recipe.dropout else None, self.group
            )
            norm = optim.gradient_norm(gradients)
        self._require_finite(loss + norm)
        self.optimizer.learning_rate = recipe.rate(position.step, self.total)
        self.optimizer.step(
            gradients, recipe.max_gradient_norm / norm if 0 < recipe.max_gradient_norm < norm else 1.0
        )
        if position.step + 1 == self.total:  # finite weights can overflow, and no later step would show it
            with np.errstate(all="ignore"):
                self._require_finite(plain_loss(self.job, examples[:_TRIAL_EXAMPLES]))
        position.step += 1
        position.losses.append(loss)

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise ValueError(
                f"the loss stopped being finite at step {self.position.step + 1}; "
                f"lower learning_rate, which is {self.recipe.learning_rate:g}"
            )

    def _end_epoch(self) -> None:
        position, parameters = self.position, self.optimizer.parameters
        self._require_finite(optim.gradient_norm({name: p.data for name, p in parameters.items()}))
        scores = {"loss": fmean(position.losses)}
        position.losses = []
        position.history.append(scores)
        if self.validation is None:
            return
        scores["validation_loss"] = mean_loss(self.validation.job, self.recipe.step_size, self.group)
        self._require_finite(scores["validation_loss"])
        scores.update(self.validation.metrics())
        scores.update(self.group.gather(scores)[0])  # other processors might round to another best epoch
        position.best_epoch = best_epoch(position.history, self.validation.best_by)
        is_best = position.best_epoch == len(position.history) - 1
        if is_best and self.group.rank == 0 and position.step < self.total:
            self.best.keep(parameters)


def _optimizer(model: Module, recipe: Recipe, frozen: Iterable[Parameter]) -> optim.Optimizer:
    options = {"weight_decay": recipe.weight_decay} if recipe.optimizer == "adamw" else {}
    optimizer, fixed = _OPTIMIZERS[recipe.optimizer](model, **options), set(map(id, frozen))
    optimizer.parameters = {name: p for name, p in optimizer.parameters.items() if id(p) not in fixed}
    return optimizer
