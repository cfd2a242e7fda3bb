"""The loss and gradients of one step, in memory that does not depend on the batch size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fastnn.backend import available_threads
from fastnn.backend.streams import side_by_side, stream_count
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tape import Gradient, Tape, add_gradients
from fastnn.training.job import Job
from fastnn.training.team import Team

E = TypeVar("E")

PART_TOKENS = 2048
"""The usual size of one backward pass: for bert-base, 1.2 GB of activations."""

_WEIGHTS_FOR_A_THREAD = 24_000_000  # a part of a model this large keeps one more thread busy by itself


def even_parts(sizes: Sequence[int]) -> list[slice]:
    """Runs of examples with about the same tokens, as few as keep their mean within PART_TOKENS.

    They do not depend on the threads, so neither does the sum of their gradients.
    """
    ends = np.cumsum(sizes)
    total = sum(sizes)
    if total <= PART_TOKENS:
        return [slice(0, len(sizes))] if sizes else []
    count = math.ceil(total / PART_TOKENS)
    cuts = np.searchsorted(ends - np.divide(sizes, 2), np.arange(1, count) * total / count)
    return [slice(*bounds) for bounds in pairwise(sorted({0, *cuts.tolist(), len(sizes)}))]


def parts_at_once(parts: int, threads: int, weights: int) -> int:
    """Each part in flight holds activations and gradients, so a large model runs fewer at once."""
    return stream_count(min(parts, threads * _WEIGHTS_FOR_A_THREAD // max(weights, 1)), threads)


def _parts(job: Job[E], examples: Sequence[E]) -> list[slice]:
    if examples and not job.splittable:
        return [slice(None)]
    return even_parts([job.tokens(example) for example in examples])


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

    def differentiate(part: slice) -> tuple[float, list[Gradient | None]]:
        with Tape(parameters.values()) as tape:
            value = job.loss(own[part], examples, None if keys is None else Noise(keys[part]))
        return float(value), tape.backward(value)

    waiting, weights = _parts(job, own), sum(math.prod(value.shape) for value in parameters.values())
    loss = 0.0
    totals: dict[str, Gradient] = {}
    while waiting:
        count = parts_at_once(len(waiting), available_threads(), weights)
        for value, gradients in side_by_side([partial(differentiate, part) for part in waiting[:count]]):
            loss += value
            _add_to(totals, parameters, gradients)
        del waiting[:count]
    return sum(team.gather(loss)), team.sum_gradients(totals, parameters)


def _add_to(totals: dict[str, Gradient], names: Iterable[str], gradients: list[Gradient | None]) -> None:
    """Empties `gradients`, so that the next parts find their memory free."""
    for name, gradient in zip(names, gradients, strict=True):
        if gradient is not None:
            totals[name] = add_gradients(totals[name], gradient) if name in totals else gradient
    gradients.clear()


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
