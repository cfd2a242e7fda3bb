"""All that a task may know about an encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fastnn.backend.kernels import Indices
from fastnn.inference.streams import Batching
from fastnn.nn.module import Module
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.tokens import Tokenizer


@dataclass(frozen=True, slots=True)
class Traits:
    """How an encoder reads."""

    batching: Batching
    contextual: bool = True  # a token's state depends on the tokens around it
    summarises: bool = False  # it reads a text or a pair into a first token, such as [CLS]


TRANSFORMER = Traits(Batching(512, streams=True), summarises=True)  # so many tokens' states fit the cache
RECURRENT = Traits(Batching(1024))
WORD_TABLE = Traits(Batching(1024), contextual=False)


def traits_of(encoder: "Encoder") -> Traits:
    return (
        TRANSFORMER if encoder.tokenizer.template.middle else RECURRENT if encoder.max_length else WORD_TABLE
    )


@dataclass(frozen=True, slots=True)
class HeadStyle:
    """How heads on this encoder are built, where its ecosystem fixes that."""

    activation: str = "tanh"  # of the "summary" layer under a sequence head
    input_dropout: float = 0.0  # before that layer
    sequence_dropout: float = 0.0  # after it
    token_dropout: float = 0.0
    span_dropout: float = 0.0
    deviation: float | None = None  # of new weights


@runtime_checkable
class Encoder(Protocol):
    """Turns text into a vector for each token."""

    heads: Mapping[str, Parameter]
    """The heads that were stored with it, or that of its task, as "ROLE.weight" and "ROLE.bias".

    The roles are "summary" and "sequence" (a text's label), "token" and "span".
    """

    config: Mapping[str, Any]
    """The settings that go with them, such as "id2label"."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def network(self) -> Module:
        """The parameters that `states` reads."""

    @property
    def width(self) -> int: ...

    @property
    def length_limit(self) -> int | None:
        """The longest sequence that the encoder can read, with its special tokens."""

    @property
    def max_length(self) -> int | None:
        """The window that it uses unless told otherwise."""

    @property
    def head_style(self) -> HeadStyle: ...

    @property
    def identity(self) -> Any:
        """Whatever decides its states and is no parameter. A checkpoint resumes only with the same."""

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        """What a task's `freeze` keeps as it is. None is the encoder's own default."""

    def states(self, batch: Batch, rows: Indices | None = None, noise: Noise | None = None) -> Tensor:
        """(tokens, width), or only the ascending `rows` of that. `noise` has a key for each window."""

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        """Puts itself, these heads (and no others) and these settings into a staged folder."""
