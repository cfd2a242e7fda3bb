"""What a model hands to the training loop."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from fastnn.autograd.tensor import Tensor
from fastnn.nn.dropout_keys import DropoutKeys

E = TypeVar("E")


class Job(Generic[E]):
    """Examples and their loss."""

    splittable = True
    """False where an example's loss depends on the others in its batch."""

    def __len__(self) -> int:
        raise NotImplementedError

    def draw(self, indices: Sequence[int], rng: np.random.Generator) -> list[E]:
        """The examples of one step. Whatever is random in them comes from `rng`."""
        raise NotImplementedError

    def tokens(self, example: E) -> int:
        """The example's size, by which a large step is cut into parts that fit into memory."""
        raise NotImplementedError

    def loss(self, part: Sequence[E], whole: Sequence[E], dropout_keys: DropoutKeys | None) -> Tensor:
        """The part's share of the mean loss of the whole step. `dropout_keys` has a key for each example."""
        raise NotImplementedError

    def identity(self) -> Any:
        """The data and settings, as nested values and arrays. A checkpoint resumes only if they are equal."""
        raise NotImplementedError
