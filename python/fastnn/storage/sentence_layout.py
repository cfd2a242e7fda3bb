"""The files that sentence-transformers adds to a checkpoint: pooling, later steps and prompts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnn.storage.hub import ModelFiles
from fastnn.storage.sentence_modules import (
    TRANSFORMER_SETTINGS,
    TransformerModule,
    check_keys,
    read_transformer,
)
from fastnn.storage.store import write_json
from fastnn.storage.tensors import WEIGHTS, TensorFiles, write_tensors
from fastnn.support.textio import read_json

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
    "silu": "torch.nn.modules.activation.SiLU",
}
_CROSS_ENCODER = "CrossEncoder"
_OLDER_TYPE = "sentence_transformers.models."
_ON_SENTENCES = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}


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
    transformer: TransformerModule = field(default_factory=TransformerModule)
    settings: dict[str, Any] = field(default_factory=dict)  # prompts and the like, as they were written

    @property
    def truncate_dim(self) -> int | None:
        """How many leading values of a vector are kept, if not all."""
        return self.settings.get("truncate_dim")

    @property
    def default_prompt(self) -> str:
        """What goes in front of a text where the caller names no prompt."""
        return (self.settings.get("prompts") or {}).get(self.settings.get("default_prompt_name")) or ""


class _Module(NamedTuple):
    kind: str  # such as "Pooling"
    path: str
    older: bool  # whether its type is written as before version 6


def torch_activation(class_path: object, where: str) -> str:
    """Our name for a class such as "torch.nn.modules.activation.Tanh"."""
    name = str(class_path).rpartition(".")[2].lower()
    if not str(class_path).startswith("torch.") or name not in TORCH_ACTIVATIONS:
        raise ValueError(f"{where} uses the activation {class_path}, which fastnn does not have")
    return name


def read_layout(files: ModelFiles) -> SentenceLayout:
    """An embedding model's layout, whether it is the published one or the one that version 6 writes."""
    if not (modules := _read_modules(files)) or _is_cross_encoder(files):
        return SentenceLayout()
    layout = _read_settings(files, "SentenceTransformer", "feature-extraction")
    first, later = modules[0], modules[1:]
    pooling = None
    if later and later[0].kind == "Pooling" and not layout.transformer.pooler:
        pooling = later.pop(0)
    if (
        (first.kind, first.path) != ("Transformer", "")
        or {module.kind for module in later} - {"Dense", "Normalize", "Dropout"}
        or (later and not pooling and not layout.transformer.pooler)
    ):
        raise ValueError(
            f"{files.name} is made of {', '.join(module.kind for module in modules)}; fastnn runs a "
            "Transformer in the top folder, then Pooling, then any Dense and Normalize"
        )
    if pooling:
        _read_pooling(files, f"{pooling.path}/config.json", layout)
    for kind, path, older in later:
        name = f"{path}/config.json"
        if kind == "Dense":
            layout.steps.append(_read_dense(files, path))
            continue
        # An older Normalize has no settings, so the hub is not asked for them.
        if not older or (files.folder / name).is_file():
            known = ["dropout"] if kind == "Dropout" else []
            check_keys(files.lenient.json(name), f"{name} of {files.name}", known, _ON_SENTENCES)
        if kind == "Normalize":
            layout.steps.append(None)
    return layout


def read_cross_encoder(files: ModelFiles) -> SentenceLayout:
    """A reranker's layout. Of an embedding model, which may be its base, only the window counts."""
    if not (modules := _read_modules(files)):
        return SentenceLayout()
    if not _is_cross_encoder(files):
        return SentenceLayout(transformer=TransformerModule(read_layout(files).transformer.max_length))
    if [(kind, path) for kind, path, _ in modules] != [("Transformer", "")]:
        raise ValueError(
            f"{files.name} is made of {', '.join(module.kind for module in modules)}; "
            "fastnn runs cross-encoders that are one Transformer in the top folder"
        )
    return _read_settings(files, _CROSS_ENCODER, "sequence-classification")


def _is_cross_encoder(files: ModelFiles) -> bool:
    return files.json(SETTINGS).get("model_type") == _CROSS_ENCODER


def _read_modules(files: ModelFiles) -> list[_Module]:
    if not (listing := files.find("modules.json")):
        return []
    try:
        entries = [(entry["type"], entry["path"]) for entry in read_json(listing)]
        return [
            _Module(
                kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind,
                path,
                kind.startswith(_OLDER_TYPE),
            )
            for kind, path in entries
        ]
    except (TypeError, KeyError, AttributeError):
        raise ValueError(f"{listing} should list modules, each with a type and a path") from None


def _read_settings(files: ModelFiles, model_type: str, task: str) -> SentenceLayout:
    settings, where = files.json(SETTINGS), f"{SETTINGS} of {files.name}"
    check_keys(settings, where, settings.keys() - {"model_type"}, {"model_type": model_type})
    if (kept := settings.get("truncate_dim")) is not None and (type(kept) is not int or kept < 1):
        raise ValueError(f"{where} has truncate_dim {kept!r:.40}; make it 1 or more, or null")
    prompts, default = settings.get("prompts") or {}, settings.get("default_prompt_name")
    if not isinstance(prompts, dict) or not all(isinstance(text, str | None) for text in prompts.values()):
        raise ValueError(f"{where} has the prompts {prompts!r:.60}; give each name a string")
    if default not in (None, "", "query", "document", *prompts):
        raise ValueError(f"{where} has the default_prompt_name {default!r:.40}; name one of its prompts")
    return SentenceLayout(transformer=read_transformer(files, task), settings=settings)


def _read_pooling(files: ModelFiles, name: str, layout: SentenceLayout) -> None:
    files.require(name)
    config = files.json(name)
    known = ("embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt")
    check_keys(config, f"{name} of {files.name}", {*known, *POOLING_FLAGS.values()})
    modes = config.get("pooling_mode") or [mode for mode, flag in POOLING_FLAGS.items() if config.get(flag)]
    layout.pooling = tuple(map(str, modes)) if isinstance(modes, list) else (str(modes),)
    layout.pooling = layout.pooling or ("mean",)
    if unknown := set(layout.pooling) - POOLING_FLAGS.keys():
        raise ValueError(f"{files.name} pools by {min(unknown)!r}; fastnn has {', '.join(POOLING_FLAGS)}")
    layout.include_prompt = bool(config.get("include_prompt", True))


def _read_dense(files: ModelFiles, path: str) -> Dense:
    files.require(f"{path}/config.json")
    config, tensors = files.json(f"{path}/config.json"), TensorFiles(files, path)
    known = ("in_features", "out_features", "bias", "activation_function", "use_residual")
    only = _ON_SENTENCES | {"init_weight": None, "init_bias": None}
    check_keys(config, f"{path}/config.json of {files.name}", known, only)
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
    _write_modules(folder, modules, layout, "SentenceTransformer", {"do_lower_case": False})


def write_cross_encoder(folder: Path, layout: SentenceLayout) -> None:
    """Writes the files in which a reranker keeps its prompts."""
    task = {"transformer_task": "sequence-classification"}
    _write_modules(folder, [("Transformer", "")], layout, _CROSS_ENCODER, task)


def _write_modules(
    folder: Path,
    modules: list[tuple[str, str]],
    layout: SentenceLayout,
    model_type: str,
    transformer: dict[str, Any],
) -> None:
    listing = [
        {"idx": index, "name": str(index), "path": path, "type": _OLDER_TYPE + kind}
        for index, (kind, path) in enumerate(modules)
    ]
    write_json(folder / "modules.json", listing)
    lengths = {"max_seq_length": layout.transformer.max_length}
    lengths |= {f"{role}_length": length for role, length in layout.transformer.role_lengths.items()}
    write_json(folder / TRANSFORMER_SETTINGS, lengths | transformer)
    write_json(folder / SETTINGS, {**layout.settings, "model_type": model_type})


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
