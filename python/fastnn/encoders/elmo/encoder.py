"""An ELMo network with its tokenizer and stored heads, as tasks see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.elmo import checkpoint
from fastnn.encoders.elmo.network import ElmoNetwork
from fastnn.encoders.elmo.settings import Settings, Words
from fastnn.encoders.elmo.tokenizer import (
    COMPOSED,
    VERBATIM,
    CharacterTokenizer,
    ElmoTokenizer,
    WordTokenizer,
    distinct,
)
from fastnn.encoders.elmo.vocabulary import read_vocabulary, write_vocabulary
from fastnn.encoders.own_heads import read_heads, write_heads
from fastnn.encoders.traits import RECURRENT, HeadStyle
from fastnn.encoders.word_level import WordLevel
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.storage.tensors import WEIGHTS
from fastnn.text.batch import Batch

_INPUT_WORDS = "input_words.json"


@dataclass(eq=False, repr=False)
class ElmoEncoder(WordLevel):
    """Implements `Encoder`."""

    network: ElmoNetwork
    tokenizer: ElmoTokenizer
    heads: Mapping[str, Parameter] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)

    family_name, traits = "elmo", RECURRENT
    max_length = 512  # an LSTM needs no limit, but memory does
    head_style = HeadStyle(sequence_dropout=0.1, token_dropout=0.1)

    @classmethod
    def read(cls, files: ModelFiles, options_name: str | None = None) -> "ElmoEncoder":
        """Checks the files. The weights stay in them until they are used or prepared."""
        name = options_name or checkpoint.options_name(files)
        options = files.json(name)
        settings = Settings.from_options(options, str(files.folder / name))
        network, tokens, mode = ElmoNetwork(settings), settings.tokens, options.get("tokenize", "words")
        is_published = "tokenize" not in options  # only our own saves have it
        spelling = options.get("spelling", VERBATIM if is_published else COMPOSED)
        tokenizer: ElmoTokenizer
        if isinstance(tokens, Words):
            tokenizer = WordTokenizer(mode, read_vocabulary(files, _INPUT_WORDS), spelling)
            if len(tokenizer.vocabulary.words) != tokens.count:
                raise ValueError(f"{files.folder / _INPUT_WORDS} is of another model; save this one again")
        else:
            tokenizer = CharacterTokenizer(mode, tokens.length, spelling)
            if is_published:
                checkpoint.read_published(files, name, network)
                return cls(network, tokenizer)
        checkpoint.read_weights(files.require(WEIGHTS), network)
        return cls(network, tokenizer, *read_heads(files))

    @property
    def width(self) -> int:
        return 2 * self.network.settings.projection_size

    @property
    def identity(self) -> Any:
        return self.network.settings

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        """Frozen by default, but the mix of the layers always learns."""
        if freeze is not None and not freeze:
            return []
        return [value for name, value in self.network.parameters().items() if not name.startswith("mix.")]

    def vectors(self, texts: Sequence[Indices]) -> tuple[Tensor, Indices]:
        """A row for each boundary and each different word, computed once, and the row of every token."""
        ids, rows = distinct(np.concatenate([self.tokenizer.boundaries, *texts]))
        return self.network.vectors(ids), rows[2:]

    def states(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        """The learnt mix of the layers. Dropout is left to the heads."""
        layers = self.network.layers(*self.vectors([batch.ids]), batch.lengths)
        return self.network.mix(layers if rows is None else [ops.gather_rows(x, rows) for x in layers])

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        reading = {"tokenize": self.tokenizer.splitter.mode, "spelling": self.tokenizer.spelling}
        options = self.network.settings.options() | reading
        write_json(folder / checkpoint.OPTIONS, options)
        checkpoint.write_weights(folder / WEIGHTS, self.network)
        if isinstance(self.tokenizer, WordTokenizer):
            write_vocabulary(folder / _INPUT_WORDS, self.tokenizer.vocabulary)
        write_heads(folder, heads, config)
