"""What the encoders of whole words share, above all their heads."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastnn.encoders.heads import PooledHead, SequenceHead, SpanHead, TagHead
from fastnn.encoders.traits import Backbone
from fastnn.encoders.window_head import WINDOW_DEFAULTS, WindowHead
from fastnn.nn.initial import Seed
from fastnn.parameter import Parameter
from fastnn.storage.sentence_layout import SentenceLayout
from fastnn.support.errors import InputValueError


class WordLevel:
    """The part of `Encoder` that word vectors and ELMo have in common."""

    length_limit = None
    constants: Sequence[Parameter] = ()

    def sequence_head(self: Backbone, outputs: int, pairs: bool = False, rng: Seed = None) -> SequenceHead:
        return PooledHead(self, outputs, pairs, rng)

    def tag_head(
        self: Backbone, outputs: int, shape: Mapping[str, Any], saved: Mapping[str, Any], rng: Seed = None
    ) -> TagHead:
        earlier = {name: saved.get(name, default) for name, default in WINDOW_DEFAULTS.items()}
        return WindowHead(self, outputs, **{**earlier, **shape}, rng=rng)

    def span_head(self, rng: Seed = None) -> SpanHead:
        raise InputValueError(
            "an Answerer trains on a BERT base; pass one, such as google-bert/bert-base-uncased"
        )

    def follow(self, layout: SentenceLayout, lowercase: bool | None) -> None:
        """Only a transformer has settings there."""
