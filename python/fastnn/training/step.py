"""The loss and gradients of one step, in memory that does not depend on the batch size."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tape import Gradient, Tape, add_gradients
from fastnn.text.batch import in_groups
from fastnn.training.job import Job
from fastnn.training.team import Team

E = TypeVar("E")

PART_TOKENS = 2048
"""The most that goes through one backward pass: for bert-base, 1.2 GB of activations."""


def _parts(job: Job[E], examples: Sequence[E]) -> Iterator[slice]:
    if examples and not job.splittable:
        yield slice(None)
        return
    for part in in_groups(range(len(examples)), lambda index: job.tokens(examples[index]), PART_TOKENS):
        yield slice(part[0], part[-1] + 1)


def loss_and_gradients(
    job: Job[E],
    examples: Sequence[E],
    parameters: Mapping[str, Parameter],
    rng: np.random.Generator | None,
    team: Team,
) -> tuple[float, dict[str, Gradient]]:
    """Dropout applies if `rng` is given, and is the same however the step is cut or shared out."""
    share = team.share(len(examples))
    own = examples[share]
    keys = None if rng is None else rng.integers(2**32, size=len(examples), dtype=np.uint32)[share]
    loss = 0.0
    totals: dict[str, Gradient] = {}
    for part in _parts(job, own):
        with Tape(parameters.values()) as tape:
            value = job.loss(own[part], examples, None if keys is None else Noise(keys[part]))
        loss += float(value)
        for name, gradient in zip(parameters, tape.backward(value), strict=True):
            if gradient is not None:
                totals[name] = add_gradients(totals[name], gradient) if name in totals else gradient
    return sum(team.gather(loss)), team.sum_gradients(totals, parameters)


def plain_loss(job: Job[E], examples: Sequence[E]) -> float:
    """The mean loss of some examples, with no dropout."""
    return sum(float(job.loss(examples[part], examples, None)) for part in _parts(job, examples))


def mean_loss(job: Job[E], batch_size: int, team: Team) -> float:
    """The loss over a whole job, with no dropout, and the same random draws at each call."""
    rng, total = np.random.default_rng(0), 0.0
    for number, start in enumerate(range(0, len(job), batch_size)):
        examples = job.draw(range(start, min(start + batch_size, len(job))), rng)
        if number % team.size == team.rank:  # all ranks draw, to keep their generators in step
            total += len(examples) * plain_loss(job, examples)
    return sum(team.gather(total)) / len(job)
