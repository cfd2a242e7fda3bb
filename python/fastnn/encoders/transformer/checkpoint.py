"""Between our parameters and the tensors of a Hugging Face checkpoint, in both directions."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.encoders.transformer.families import FAMILIES, Family, Names
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.parameter import Parameter
from fastnn.storage.store import write_json
from fastnn.storage.tensors import WEIGHTS, TensorFiles, Unread, write_tensors
from fastnn.support.caller import warn

TIED = "tie_word_embeddings"
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_POOLER = "pooler."  # the one head that lies under the body's prefix
_BUFFERS = ("position_ids", "token_type_ids")
# The first row whose heads are all there names the class that opens the file.
_CLASSES: tuple[tuple[set[str], str], ...] = (
    ({"sequence"}, "ForSequenceClassification"),
    ({"token"}, "ForTokenClassification"),
    ({"span"}, "ForQuestionAnswering"),
    ({"masked", "next_sentence"}, "ForPreTraining"),
    ({"masked"}, "ForMaskedLM"),
    ({"next_sentence"}, "ForNextSentencePrediction"),
    (set(), "Model"),
)


def _their_names(ours: str, table: Names) -> list[str]:
    module, _, leaf = ours.rpartition(".")
    layer = re.search(r"\d+", module)
    names = table[module.replace(layer[0], "{i}") if layer else module]
    return [f"{name.format(i=layer and layer[0])}.{leaf}" for name in names]


class CheckpointReader:
    """Hands out parameters that read their values from the files when they need them."""

    def __init__(self, tensors: TensorFiles, family: Family, name: str) -> None:
        self._tensors, self._family, self._name = tensors, family, name
        self._stored: dict[str, str] = {}  # the plain name: the name in the file
        for stored in tensors.shapes:
            module, _, leaf = stored.removeprefix(family.prefix).rpartition(".")
            self._stored[f"{module}.{_OLD_NAMES.get(leaf, leaf)}"] = stored
        self._unused = {name for name in self._stored if not name.endswith(_BUFFERS)}
        (self._words,) = _their_names("tokens.weight", family.body)
        (self._decoder,) = _their_names("masked.decoder.weight", family.heads)

    def settle_tying(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """Call it first. Returns the config, which says "untied" where the files show that.

        A file may hold either of the tied matrices. Where it holds two that differ, transformers uses both.
        """
        if not config.get(TIED, True) or self._decoder not in self._stored:
            return config
        words = self._stored.setdefault(self._words, self._stored[self._decoder])
        decoder, read = self._stored[self._decoder], self._tensors.read
        return (
            config
            if words == decoder or np.array_equal(read(words), read(decoder))
            else {**config, TIED: False}
        )

    def fill(self, network: BertNetwork) -> None:
        for ours, parameter in network.parameters().items():
            theirs = _their_names(ours, self._family.body)
            expected = (parameter.shape[0] // len(theirs), *parameter.shape[1:])
            for name in theirs:
                if name not in self._stored:
                    raise ValueError(f"{self._name} lacks the tensor {name}; get the model again")
                if (shape := self._tensors.shapes[self._stored[name]]) != expected:
                    raise ValueError(
                        f"{name} in {self._name} has shape {shape}, but config.json implies {expected}"
                    )
            parameter.adopt(self._parameter(theirs))

    def heads(self, config: Mapping[str, Any]) -> dict[str, Parameter]:
        """Every head in the files. Call it last: it reports the tensors that nothing has read."""
        found = {
            ours: self._parameter(theirs)
            for ours in (f"{role}.{leaf}" for role in self._family.heads for leaf in ("weight", "bias"))
            if (theirs := _their_names(ours, self._family.heads))[0] in self._stored
        }
        if "masked.decoder.bias" in found:
            found["masked.bias"] = found.pop("masked.decoder.bias")  # where both are there, the other is idle
        unwanted = {"masked.weight"}
        if config.get(TIED, True):
            unwanted.add("masked.decoder.weight")
        if self._family.heads["token"] == self._family.heads["sequence"]:
            unwanted |= {
                f"{role}.{leaf}" for role in _wrong_roles(config, found) for leaf in ("weight", "bias")
            }
        if self._unused:
            listed = ", ".join(sorted(self._unused)[:5]) + (" and more" if len(self._unused) > 5 else "")
            warn(f"{self._name} holds tensors that fastnn does not use: {listed}")
        return {name: parameter for name, parameter in found.items() if name not in unwanted}

    def _parameter(self, theirs: list[str]) -> Parameter:
        self._unused.difference_update(theirs)
        tensors, stored = self._tensors, [self._stored[name] for name in theirs]
        shape = tensors.shapes[stored[0]]
        if len(stored) == 1:
            return Parameter.deferred(shape, lambda: tensors.read(stored[0]))
        stacked = (shape[0] * len(stored), *shape[1:])
        return Parameter.deferred(stacked, lambda: np.concatenate([tensors.read(name) for name in stored]))


def _wrong_roles(config: Mapping[str, Any], found: Mapping[str, Parameter]) -> list[str]:
    """One tensor name serves the heads for texts and for tokens, so the class has to tell them apart."""
    classes = str(config.get("architectures"))
    if "MultipleChoice" in classes:
        return ["sequence", "token"]
    return ["sequence"] if "TokenClassification" in classes or "summary.weight" not in found else ["token"]


def write_checkpoint(
    folder: Path,
    network: BertNetwork,
    heads: Mapping[str, Parameter],
    family: Family,
    config: Mapping[str, Any],
) -> None:
    """Writes model.safetensors and config.json as transformers would."""
    roles = {name.partition(".")[0] for name in heads}
    suffix = next(suffix for needed, suffix in _CLASSES if needed <= roles)
    prefix = "" if suffix == "Model" else family.prefix
    read = lru_cache(1)(Parameter.read)  # the parts of a stacked parameter follow one another

    def part(parameter: Parameter, index: int, parts: int) -> Unread:
        rows = len(parameter) // parts
        return Unread(
            (rows, *parameter.shape[1:]), lambda: read(parameter)[index * rows : (index + 1) * rows]
        )

    tensors: dict[str, Array | Unread] = {}
    for ours, parameter in network.parameters().items():
        theirs = [prefix + name for name in _their_names(ours, family.body)]
        tensors |= {name: part(parameter, index, len(theirs)) for index, name in enumerate(theirs)}
    if "masked.bias" in heads and not config.get(TIED, True):  # transformers then has two, and uses this one
        heads = {**heads, "masked.decoder.bias": heads["masked.bias"]}
    for ours, parameter in heads.items():
        (name,) = _their_names(ours, family.heads)
        tensors[prefix + name if name.startswith(_POOLER) else name] = parameter.read()
    write_tensors(folder / WEIGHTS, tensors)
    stale = ("_name_or_path", "torch_dtype", "transformers_version")
    described = {
        "model_type": next(kind for kind, known in FAMILIES.items() if known == family),
        "architectures": [family.class_name + suffix],
        "dtype": "float32",
    }
    write_json(folder / "config.json", {key: config[key] for key in config if key not in stale} | described)
