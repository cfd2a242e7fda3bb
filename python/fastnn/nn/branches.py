"""Parts of a network that do not depend on each other, computed side by side in both passes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tape import Gradient, Tape, current_tape
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array
from fastnn.backend.streams import side_by_side


def concatenate_branches(branches: Sequence[Callable[[], Tensor]], *shared: Tensor) -> Tensor:
    """The rows of each branch's result, in order. A branch may read only parameters and `shared`."""
    tape = current_tape()
    if tape is None:
        return ops.concatenate(side_by_side(branches))
    sources = [*tape.sources, *filter(tape.follows, shared)]
    tapes = [Tape(sources, tape.precision) for _ in branches]
    outputs = side_by_side([partial(_recorded, *pair) for pair in zip(tapes, branches, strict=True)])

    def backward(dy: Array) -> list[Gradient | None]:
        parts = np.split(dy, np.cumsum([len(output) for output in outputs[:-1]]))
        passes = zip(tapes, outputs, parts, strict=True)
        gradients = side_by_side([partial(own.backward, y, part) for own, y, part in passes])
        return list(chain(*reversed(gradients)))  # the order in which the tape adds those of separate calls

    joined = Tensor(np.concatenate([output.data for output in outputs]))
    if sources:
        tape.note(joined, sources * len(branches), backward)
    return joined


def _recorded(tape: Tape, branch: Callable[[], Tensor]) -> Tensor:
    with tape:
        return branch()
