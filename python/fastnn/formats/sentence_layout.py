"""The files that sentence-transformers adds to a checkpoint: pooling, later steps and prompts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnn.formats.hub import ModelFiles
from fastnn.formats.store import write_json
from fastnn.formats.tensors import WEIGHTS, TensorFiles, write_tensors
from fastnn.formats.textio import read_json

SETTINGS = "config_sentence_transformers.json"
# Each mode's flag in the older layout, in the order in which that layout joins them.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
TORCH_ACTIVATIONS = {
    "identity": "torch.nn.modules.linear.Identity",
    "tanh": "torch.nn.modules.activation.Tanh",
    "relu": "torch.nn.modules.activation.ReLU",
    "gelu": "torch.nn.modules.activation.GELU",
    "sigmoid": "torch.nn.modules.activation.Sigmoid",
}


class Dense(NamedTuple):
    """activation(linear(x)), plus x or its projection where there is a residual."""

    tensors: dict[str, NDArray[np.float32]]  # "linear.weight", perhaps "linear.bias" and "residual.weight"
    activation: str
    residual: bool


@dataclass(slots=True)
class SentenceLayout:
    """The defaults are those of a checkpoint that has none of these files."""

    pooling: tuple[str, ...] = ("mean",)
    include_prompt: bool = True
    steps: list[Dense | None] = field(default_factory=list)  # None normalises
    max_length: int | None = None
    lowercase: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # prompts and the like, as they were written

    @property
    def truncate_dim(self) -> int | None:
        """How many leading values of a vector are kept, if not all."""
        return self.settings.get("truncate_dim")


def torch_activation(class_path: object, where: str) -> str:
    """Our name for a class such as "torch.nn.modules.activation.Tanh"."""
    name = str(class_path).rpartition(".")[2].lower()
    if not str(class_path).startswith("torch.") or name not in TORCH_ACTIVATIONS:
        raise ValueError(f"{where} uses the activation {class_path}, which fastnn does not have")
    return name


def read_layout(files: ModelFiles) -> SentenceLayout:
    """Reads both the published layout and the one that version 6 writes."""
    if not (listing := files.find("modules.json")):
        return SentenceLayout()
    try:
        modules = [(entry["type"], entry["path"]) for entry in read_json(listing)]
        kinds = [
            kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind
            for kind, _ in modules
        ]
    except (TypeError, KeyError, AttributeError):
        raise ValueError(f"{listing} should list modules, each with a type and a path") from None
    own = files.json("sentence_bert_config.json")
    layout = SentenceLayout(max_length=own.get("max_seq_length"), lowercase=bool(own.get("do_lower_case")))
    layout.settings = files.json(SETTINGS)
    if (kept := layout.truncate_dim) is not None and (type(kept) is not int or kept < 1):
        raise ValueError(
            f"{SETTINGS} of {files.name} has truncate_dim {kept!r:.40}; make it 1 or more, or null"
        )
    if kinds == ["Transformer"]:  # a reranker's
        return layout
    if (
        kinds[:2] != ["Transformer", "Pooling"]
        or modules[0][1]
        or set(kinds[2:]) - {"Dense", "Normalize", "Dropout"}
    ):
        raise ValueError(
            f"{files.name} is made of {', '.join(kinds)}; fastnn runs a Transformer in the top folder, "
            "then Pooling, then any Dense and Normalize"
        )
    _read_pooling(files, f"{modules[1][1]}/config.json", layout)
    later = [
        (kind, path) for kind, (_, path) in zip(kinds[2:], modules[2:], strict=True) if kind != "Dropout"
    ]
    layout.steps = [_read_dense(files, path) if kind == "Dense" else None for kind, path in later]
    return layout


def _read_pooling(files: ModelFiles, name: str, layout: SentenceLayout) -> None:
    files.require(name)
    config = files.json(name)
    modes = config.get("pooling_mode") or [mode for mode, flag in POOLING_FLAGS.items() if config.get(flag)]
    layout.pooling = tuple(map(str, modes)) if isinstance(modes, list) else (str(modes),)
    layout.pooling = layout.pooling or ("mean",)
    if unknown := set(layout.pooling) - POOLING_FLAGS.keys():
        raise ValueError(f"{files.name} pools by {min(unknown)!r}; fastnn has {', '.join(POOLING_FLAGS)}")
    layout.include_prompt = bool(config.get("include_prompt", True))


def _read_dense(files: ModelFiles, path: str) -> Dense:
    files.require(f"{path}/config.json")
    config, tensors = files.json(f"{path}/config.json"), TensorFiles(files, path)
    if len(tensors.shapes.get("linear.weight", ())) != 2:
        raise ValueError(f"{path} of {files.name} lacks the matrix linear.weight; get the model again")
    activation = torch_activation(config.get("activation_function", TORCH_ACTIVATIONS["tanh"]), files.name)
    return Dense(
        {name: tensors.read(name) for name in tensors.shapes}, activation, bool(config.get("use_residual"))
    )


def write_layout(folder: Path, layout: SentenceLayout, width: int) -> None:
    """Writes the published layout, which every version of sentence-transformers reads."""
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    pooling: dict[str, Any] = {flag: mode in layout.pooling for mode, flag in POOLING_FLAGS.items()}
    if list(layout.pooling) != [mode for mode in POOLING_FLAGS if mode in layout.pooling]:
        pooling = {"pooling_mode": layout.pooling}  # flags cannot tell an order
    pooling |= {"word_embedding_dimension": width, "include_prompt": layout.include_prompt}
    write_json(folder / "1_Pooling" / "config.json", pooling)
    for step in layout.steps:
        kind = "Normalize" if step is None else "Dense"
        modules.append((kind, f"{len(modules)}_{kind}"))
        if step is not None:
            _write_dense(folder / modules[-1][1], step)
    listing = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (kind, path) in enumerate(modules)
    ]
    write_json(folder / "modules.json", listing)
    write_json(
        folder / "sentence_bert_config.json", {"max_seq_length": layout.max_length, "do_lower_case": False}
    )
    write_json(folder / SETTINGS, {**layout.settings, "model_type": "SentenceTransformer"})


def _write_dense(folder: Path, dense: Dense) -> None:
    outputs, inputs = dense.tensors["linear.weight"].shape
    config = {
        "in_features": inputs,
        "out_features": outputs,
        "bias": "linear.bias" in dense.tensors,
        "activation_function": TORCH_ACTIVATIONS[dense.activation],
    }
    write_json(folder / "config.json", config | ({"use_residual": True} if dense.residual else {}))
    write_tensors(folder / WEIGHTS, dense.tensors)
