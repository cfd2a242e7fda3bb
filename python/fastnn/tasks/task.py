"""What every task shares: a head on an encoder."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from fastnn.encoders import runner
from fastnn.encoders.model import Model
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.tasks.source import Source
from fastnn.text.subword import excerpt
from fastnn.text.tokens import UNREADABLE_THRESHOLD, Tokens

T = TypeVar("T", bound="Task")

_SAMPLED_TEXTS = 250  # that tell the language of training data


class Task(Model):
    head: Module

    def __init__(
        self, source: Source, head: Module, config: Mapping[str, Any], max_length: int | None = None
    ) -> None:
        """`config` describes the head in config.json."""
        super().__init__(source.encoder, **source.reading(max_length))
        self.head, self._config = head, dict(config)
        self.history = list(source.saved.get("history", []))
        # A copy of the encoder then brings this head along, and no earlier one.
        self.encoder.heads = self._heads()
        self.encoder.config = {**self.encoder.config, **config}

    def _heads(self) -> Mapping[str, Parameter]:
        """What is stored in the encoder's own files."""
        return self.head.parameters()

    def _prepared(self: T) -> T:
        """The last step of `load`."""
        self.encoder.network.prepare()
        self.head.prepare()
        return self

    def _tokenize(self, texts: Sequence[str], spans: bool = False, training: bool = False) -> list[Tokens]:
        """A text that is repeated, such as a query, is tokenised once. Training has `_require_readable`."""
        distinct = list(dict.fromkeys(texts))
        tokens = self.encoder.tokenizer.tokenize(distinct, spans)
        if not training:
            runner.warn_if_unreadable(self.encoder.tokenizer, distinct, tokens)
        by_text = dict(zip(distinct, tokens, strict=True))
        return [by_text[text] for text in texts]

    def _require_readable(self, texts: Iterable[str], count: int) -> None:
        """Judges training data as a whole, by a sample from all over its `count` or more texts."""
        step = count // _SAMPLED_TEXTS | 1  # odd, to meet both sides of pairs
        sample = list(dict.fromkeys(map(excerpt, islice(texts, 0, None, step))))
        tokenizer = self.encoder.tokenizer
        if (share := tokenizer.unreadable_share(sample, tokenizer.tokenize(sample))) > UNREADABLE_THRESHOLD:
            raise ValueError(
                f"the base's vocabulary cannot read {share:.0%} of the text; choose a base for its language"
            )

    def _write(self, folder: Path) -> None:
        self.encoder.write(folder, self.encoder.heads, self._config, self.max_length)
