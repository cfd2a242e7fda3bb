"""What an encoder says of itself, and the little that a head needs of it."""

from dataclasses import dataclass
from typing import Protocol

from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.inference.streams import Batching
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.text.batch import Batch


@dataclass(frozen=True, slots=True)
class Traits:
    """How an encoder reads."""

    batching: Batching
    contextual: bool = True  # a token's state depends on the tokens around it
    transformer: bool = False  # it reads a pair of texts as one, and is fine-tuned whole at a low rate


TRANSFORMER = Traits(Batching(512, streams=True), transformer=True)  # so many tokens' states fit the cache
RECURRENT = Traits(Batching(1024))
WORD_TABLE = Traits(Batching(1024), contextual=False)


@dataclass(frozen=True, slots=True)
class HeadStyle:
    """How heads on an encoder are built, where its ecosystem fixes that."""

    activation: str = "tanh"  # of the "summary" layer under a sequence head
    input_dropout: float = 0.0  # before that layer
    sequence_dropout: float = 0.0  # after it
    token_dropout: float = 0.0
    span_dropout: float = 0.0
    initializer_range: float | None = None  # of new weights


class Backbone(Protocol):
    """What lies under a head."""

    @property
    def traits(self) -> Traits: ...

    @property
    def width(self) -> int: ...

    @property
    def head_style(self) -> HeadStyle: ...

    def states(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        """(tokens, width), or only the ascending `rows` of that. `dropout_keys` has a key for each window."""
