"""The loss and gradients of one step, in memory that does not depend on the batch size."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tape import (
    Gradient,
    SparseGradient,
    Tape,
    Value,
    add_gradients,
    add_in_place,
    current_tape,
    owned,
)
from fastnn.autograd.tensor import Tensor
from fastnn.backend import available_threads
from fastnn.backend.streams import side_by_side, stream_count
from fastnn.nn.branches import concatenate_branches
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.optim import update_of
from fastnn.parameter import Parameter
from fastnn.text.batch import in_groups
from fastnn.training.job import Job
from fastnn.training.process_group import ProcessGroup

E = TypeVar("E")
P = TypeVar("P")

PART_TOKENS = 2048
"""The most that goes through one backward pass: for bert-base, 1.2 GB of activations."""

_WEIGHTS_FOR_A_THREAD = 24_000_000  # each part in flight has at least one thread for this many weights


def even_parts(sizes: Sequence[int]) -> list[slice]:
    """The fewest runs of examples that fit into PART_TOKENS, with the largest as small as it can be.

    They do not depend on the threads, so neither does the sum of their gradients.
    """

    def runs(limit: int) -> list[slice]:
        groups = in_groups(range(len(sizes)), sizes.__getitem__, limit)
        return [slice(group[0], group[-1] + 1) for group in groups]

    fewest = runs(PART_TOKENS)
    if len(fewest) <= 1:
        return fewest
    return runs(bisect_left(range(PART_TOKENS), True, key=lambda limit: len(runs(limit)) == len(fewest)))


def parts_at_once(parts: int, threads: int, weights: int) -> int:
    """Each part in flight holds activations and gradients, so a large model runs fewer at once."""
    return stream_count(min(parts, threads * _WEIGHTS_FOR_A_THREAD // max(weights, 1)), threads)


def _rounds(parts: list[P], parameters: Collection[Value]) -> Iterator[list[P]]:
    """The parts in order, as many at a time as should be in flight."""
    while len(parts) > 1:
        weights = sum(math.prod(value.shape) for value in parameters)
        count = parts_at_once(len(parts), available_threads(), weights)
        yield parts[:count]
        parts = parts[count:]
    if parts:
        yield parts


def concatenate_parts(parts: Sequence[Callable[[], Tensor]]) -> Tensor:
    """The rows of each part, for a loss that needs them all. All but the last are recomputed."""
    tape = current_tape()
    rounds = _rounds([partial(ops.recompute, part) for part in parts[:-1]], tape.sources if tape else ())
    return ops.concatenate([*map(concatenate_branches, rounds), parts[-1]()])


def _parts(job: Job[E], examples: Sequence[E]) -> list[slice]:
    if examples and not job.splittable:
        return [slice(None)]
    return even_parts([job.tokens(example) for example in examples])


def loss_and_gradients(
    job: Job[E],
    examples: Sequence[E],
    parameters: Mapping[str, Parameter],
    rng: np.random.Generator | None,
    group: ProcessGroup,
) -> tuple[float, dict[str, Gradient]]:
    """Dropout applies if `rng` is given, and is the same however the step is cut or shared out."""
    share = group.share(len(examples))
    own = examples[share]
    keys = None if rng is None else rng.integers(2**32, size=len(examples), dtype=np.uint32)[share]

    def differentiate(part: slice) -> tuple[float, list[Gradient | None]]:
        with Tape(parameters.values()) as tape:
            value = job.loss(own[part], examples, None if keys is None else DropoutKeys(keys[part]))
        return float(value), tape.backward(value)

    loss = 0.0
    totals: dict[str, Gradient] = {}
    for parts in _rounds(_parts(job, own), parameters.values()):
        for value, gradients in side_by_side([partial(differentiate, part) for part in parts]):
            loss += value
            _add_to(totals, parameters, gradients)
    return sum(group.gather(loss)), group.sum_gradients(totals, parameters)


def _add_to(totals: dict[str, Gradient], names: Iterable[str], gradients: list[Gradient | None]) -> None:
    """Adds in place, in one kernel call. Empties `gradients`, to free their memory for the next parts."""
    owners: set[int] = set()
    additions = []
    for name, gradient in zip(names, gradients, strict=True):
        total = totals.get(name)
        if gradient is None:
            continue
        if total is None:
            totals[name] = gradient if isinstance(gradient, SparseGradient) else owned(gradient, owners)
        elif isinstance(total, SparseGradient):
            totals[name] = add_gradients(total, gradient)
        else:
            additions.append(update_of(total, [], gradient))
    if additions:
        add_in_place(additions)
    gradients.clear()


def plain_loss(job: Job[E], examples: Sequence[E]) -> float:
    """The mean loss of some examples, with no dropout."""
    return sum(float(job.loss(examples[part], examples, None)) for part in _parts(job, examples))


def mean_loss(job: Job[E], batch_size: int, group: ProcessGroup) -> float:
    """The loss over a whole job, with no dropout, and the same random draws at each call."""
    rng, total = np.random.default_rng(0), 0.0
    for number, start in enumerate(range(0, len(job), batch_size)):
        examples = job.draw(range(start, min(start + batch_size, len(job))), rng)
        if number % group.size == group.rank:  # all ranks draw, to keep their generators in step
            total += len(examples) * plain_loss(job, examples)
    return sum(group.gather(total)) / len(job)
