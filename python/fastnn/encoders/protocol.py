"""All that a task may know about an encoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fastnn.encoders.heads import SequenceHead, SpanHead, TagHead
from fastnn.encoders.traits import Backbone
from fastnn.nn.initial import Seed
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.storage.sentence_layout import SentenceLayout
from fastnn.text.tokens import Tokenizer


@runtime_checkable
class Encoder(Backbone, Protocol):
    """Turns text into a vector for each token, and supplies the heads that suit it."""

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
    def family_name(self) -> str:
        """Such as "distilbert", "elmo" or "word vectors"."""

    @property
    def length_limit(self) -> int | None:
        """The longest sequence that the encoder can read, with its special tokens."""

    @property
    def max_length(self) -> int | None:
        """The window that it uses unless told otherwise."""

    @property
    def constants(self) -> Sequence[Parameter]:
        """What no training changes."""

    @property
    def identity(self) -> Any:
        """Whatever decides its states and is no parameter. A checkpoint resumes only with the same."""

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        """What a task's `freeze` keeps as it is. None is the encoder's own default."""

    def sequence_head(self, outputs: int, pairs: bool = False, rng: Seed = None) -> SequenceHead:
        """A new head that scores a text or a pair."""

    def tag_head(
        self, outputs: int, shape: Mapping[str, Any], saved: Mapping[str, Any], rng: Seed = None
    ) -> TagHead:
        """A new head that scores tokens. What `shape` leaves open follows the `saved` settings."""

    def span_head(self, rng: Seed = None) -> SpanHead:
        """A new head that scores the two ends of an answer."""

    def follow(self, layout: SentenceLayout, lowercase: bool | None) -> None:
        """Applies the settings of sentence-transformers that concern it. The caller's `lowercase` wins."""

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        """Puts itself, these heads (and no others) and these settings into a staged folder."""
