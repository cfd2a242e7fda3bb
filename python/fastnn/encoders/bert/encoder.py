"""A BERT network with its tokenizer and stored heads, as tasks see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastnn.backend.kernels import Indices
from fastnn.encoders.bert.checkpoint import CheckpointReader, write_checkpoint
from fastnn.encoders.bert.families import Family
from fastnn.encoders.bert.network import BertNetwork
from fastnn.encoders.bert.settings import family_of, read_settings
from fastnn.encoders.protocol import HeadStyle
from fastnn.formats.hub import ModelFiles
from fastnn.formats.tensors import TensorFiles
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.subword import SubwordTokenizer

FIXED_POSITIONS = "sinusoidal_pos_embds"  # in config.json: training leaves the table alone
# What config.json says about a head, and so must not outlive that head.
_HEAD_KEYS = ("id2label", "label2id", "_num_labels", "num_labels", "problem_type", "finetuning_task")


@dataclass(eq=False, repr=False)
class BertEncoder:
    """Implements `Encoder`."""

    network: BertNetwork
    tokenizer: SubwordTokenizer
    family: Family
    config: Mapping[str, Any]
    heads: Mapping[str, Parameter]

    @classmethod
    def read(cls, files: ModelFiles) -> "BertEncoder":
        """Checks the files. The weights stay in them until they are used or prepared."""
        network, family, config, heads = read_network(files)
        tokenizer = SubwordTokenizer.load(files)
        if not tokenizer.fits(rows := network.settings.vocab_size):
            raise ValueError(
                f"the tokenizer of {files.name} has {tokenizer.size:,} entries, but the weights have "
                f"{rows:,} embeddings; use the tokenizer that the model was trained with"
            )
        return cls(network, tokenizer, family, config, heads)

    def choose_case(self, lowercase: bool | None, training: bool) -> None:
        """Without capitals in the vocabulary, training would read every capitalised word as unknown."""
        if (
            lowercase is None
            and training
            and not self.tokenizer.lowercase
            and not self.tokenizer.has_capitals
        ):
            lowercase = True
        if lowercase is not None and lowercase != self.tokenizer.lowercase:
            self.tokenizer = self.tokenizer.with_case(lowercase)

    @property
    def ties_words(self) -> bool:
        """Whether the masked-word head scores words by their input vectors."""
        return bool(self.config.get("tie_word_embeddings", True))

    @property
    def constants(self) -> list[Parameter]:
        """What no training changes."""
        return [self.network.positions.weight] if self.config.get(FIXED_POSITIONS) else []

    @property
    def width(self) -> int:
        return self.network.settings.width

    @property
    def length_limit(self) -> int:
        return self.network.settings.length_limit

    @property
    def max_length(self) -> int:
        return min(self.length_limit, self.tokenizer.model_max_length or self.length_limit)

    @property
    def head_style(self) -> HeadStyle:
        s = self.network.settings
        sequence, token = (
            s.dropout if rate is None else rate for rate in (s.sequence_dropout, s.token_dropout)
        )
        before = sequence if self.family.drops_summary_input else 0.0
        return HeadStyle(self.family.summary_activation, before, sequence, token, s.span_dropout, s.deviation)

    @property
    def identity(self) -> Any:
        return self.network.settings

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        return list(self.network.parameters().values()) if freeze else []

    def states(self, batch: Batch, rows: Indices | None = None, noise: Noise | None = None) -> Tensor:
        return self.network(batch, rows, noise)

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        own = {key: value for key, value in self.config.items() if key not in _HEAD_KEYS}
        write_checkpoint(folder, self.network, heads, self.family, {**own, **config})
        self.tokenizer.save(folder, max_length)


def read_network(files: ModelFiles) -> tuple[BertNetwork, Family, Mapping[str, Any], Mapping[str, Parameter]]:
    """A checkpoint's network, family, config and heads, without its tokenizer, which is slow to read."""
    files.require("config.json")
    config = files.json("config.json")
    family, settings = family_of(config, files.name), read_settings(config, files.name)
    network = BertNetwork(settings)
    reader = CheckpointReader(TensorFiles(files), family, files.name)
    reader.fill(network)
    return network, family, config, reader.heads(config)
