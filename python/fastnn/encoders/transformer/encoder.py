"""A BERT network with its tokenizer and stored heads, as tasks see it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.heads import FirstTokenHead, SequenceHead, SpanHead, TagHead, TokenHead
from fastnn.encoders.model import Model
from fastnn.encoders.traits import TRANSFORMER, HeadStyle
from fastnn.encoders.transformer.checkpoint import TIED, CheckpointReader, write_checkpoint
from fastnn.encoders.transformer.families import FAMILIES, Family
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.encoders.transformer.settings import family_of, read_settings
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.nn.initial import Seed
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.sentence_layout import Dense, SentenceLayout
from fastnn.storage.tensors import TensorFiles
from fastnn.support.errors import InputValueError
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

    traits = TRANSFORMER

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

    def follow(self, layout: SentenceLayout, lowercase: bool | None) -> None:
        """Reads text and ends where a sentence-transformers module says. The caller's `lowercase` wins."""
        module = layout.transformer
        switches = module.tokenizer
        if lowercase is not None:
            switches = {key: value for key, value in switches.items() if key != "do_lower_case"}
        self.tokenizer = self.tokenizer.with_switches(switches, module.lowercase and lowercase is None)
        layers = self.network.settings.layers
        kept = module.layer if module.layer >= 0 else layers + 1 + module.layer
        if not 1 <= kept <= layers:
            raise InputValueError(
                f"method_output_name asks for hidden_states {module.layer}, "
                f"but fastnn pools the layers from 1 to {layers}; choose another model"
            )
        del self.network.layers[kept:]
        self.network.settings = replace(self.network.settings, layers=kept)
        if kept < layers:
            others = {
                key: value for key, value in self.config.items() if key != self.family.synonyms.get("layers")
            }
            self.config = others | {self.family.settings["layers"]: kept}
        if module.pooler:  # which is a Dense layer on the first token
            pooler = Dense(
                {f"linear.{leaf}": values for leaf, values in self._pooler().items()}, "tanh", False
            )
            layout.pooling, layout.steps = ("cls",), [pooler, *layout.steps]

    def _pooler(self) -> dict[str, Array]:
        """The "weight" and "bias" of the layer that gives transformers' `pooler_output`."""
        role = next((role for role, names in self.family.heads.items() if names == ("pooler.dense",)), "")
        if not {f"{role}.weight", f"{role}.bias"} <= self.heads.keys():
            raise InputValueError("method_output_name asks for pooler_output, but the weights hold no pooler")
        return {leaf: self.heads[f"{role}.{leaf}"].read() for leaf in ("weight", "bias")}

    def sequence_head(self, outputs: int, pairs: bool = False, rng: Seed = None) -> SequenceHead:
        return FirstTokenHead(self, outputs, rng)

    def tag_head(
        self, outputs: int, shape: Mapping[str, Any], saved: Mapping[str, Any], rng: Seed = None
    ) -> TagHead:
        if shape:
            raise InputValueError(f"{min(shape)}= is for the window network, which BERT lacks; leave it out")
        return TokenHead(self, outputs, rng)

    def span_head(self, rng: Seed = None) -> SpanHead:
        return SpanHead(self, rng)

    @property
    def family_name(self) -> str:
        return next(name for name, family in FAMILIES.items() if family == self.family)

    @property
    def ties_words(self) -> bool:
        """Whether the masked-word head scores words by their input vectors."""
        return bool(self.config.get(TIED, True))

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
        return HeadStyle(
            self.family.summary_activation, before, sequence, token, s.span_dropout, s.initializer_range
        )

    @property
    def identity(self) -> Any:
        return self.network.settings

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        return list(self.network.parameters().values()) if freeze else []

    def states(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        return self.network(batch, rows, dropout_keys)

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        own = {key: value for key, value in self.config.items() if key not in _HEAD_KEYS}
        write_checkpoint(folder, self.network, heads, self.family, {**own, **config})
        self.tokenizer.save(folder, max_length)


class BertModel(Model):
    """A model that is known to rest on a `BertEncoder`."""

    encoder: BertEncoder


def read_network(files: ModelFiles) -> tuple[BertNetwork, Family, Mapping[str, Any], Mapping[str, Parameter]]:
    """A checkpoint's network, family, config and heads, without its tokenizer, which is slow to read."""
    files.require("config.json")
    config: Mapping[str, Any] = files.json("config.json")
    if (files.folder / "adapter_config.json").is_file():  # transformers would add the adapter's weights
        raise ValueError(f"{files.name} has an adapter_config.json; merge the adapter into the weights first")
    family, settings = family_of(config, files.name), read_settings(config, files.name)
    network = BertNetwork(settings)
    reader = CheckpointReader(TensorFiles(files), family, files.name)
    config = reader.settle_tying(config)
    reader.fill(network)
    return network, family, config, reader.heads(config)
