"""The sizes and choices that define a BERT network, read from config.json and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastnn.encoders.transformer.families import FAMILIES, Family

MAX_LAYERS = 256
_ACTIVATIONS = {
    **dict.fromkeys(["gelu", "gelu_python"], "gelu"),
    **dict.fromkeys(
        ["gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_accurate"], "gelu_tanh"
    ),
    **dict.fromkeys(["silu", "swish"], "silu"),
    "linear": "identity",
    **{name: name for name in ("quick_gelu", "relu", "tanh", "sigmoid")},
}


@dataclass(frozen=True, slots=True)
class Settings:
    """The defaults are those of a config.json that leaves a key out."""

    vocab_size: int = 30522
    width: int = 768
    layers: int = 12
    heads: int = 12
    intermediate_size: int = 3072
    position_rows: int = 512
    segment_rows: int = 2
    distance_rows: int = 0  # of the attention bias by distance
    padding_id: int = 0
    positions_after_padding: bool = False
    activation: str = "gelu"
    masked_activation: str = ""  # of the masked-word head, where it has its own
    epsilon: float = 1e-12
    initializer_range: float = 0.02
    dropout: float = 0.1
    attention_dropout: float = 0.1
    sequence_dropout: float | None = None  # None: the same as `dropout`
    token_dropout: float | None = None
    span_dropout: float = 0.0

    @property
    def length_limit(self) -> int:
        return self.position_rows - (self.padding_id + 1 if self.positions_after_padding else 0)


def family_of(config: Mapping[str, Any], name: str) -> Family:
    """Refuses every architecture that the one network would compute wrongly."""
    kind = config.get("model_type")
    if kind is None:  # older than that key
        classes = str(config.get("architectures"))
        kind = next((key for key, family in FAMILIES.items() if f"'{family.class_name}For" in classes), None)
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise ValueError(
            f"{name} has the model_type {kind!r}, which fastnn does not run; it runs {', '.join(FAMILIES)}"
        )
    plain = {
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "auto_map": None,
        "quantization_config": None,
        "is_causal": False,
        "add_cross_attention": False,
        "pruned_heads": None,
        "configuration_files": None,
        "transformers_weights": "model.safetensors",
    }
    for key, supported in plain.items():
        if (config.get(key) or supported) != supported:
            raise ValueError(
                f"{name} sets {key} to {config[key]!r}, a variant of {kind} that fastnn does not run"
            )
    return FAMILIES[kind]


def read_settings(config: Mapping[str, Any], name: str) -> Settings:
    family = family_of(config, name)
    keys = {**family.settings, **{ours: key for ours, key in family.synonyms.items() if key in config}}
    values = {ours: config[key] for ours, key in keys.items() if config.get(key) is not None}
    for ours, value in values.items():
        if not _is_valid(ours, value):
            raise ValueError(f"{name} sets {keys[ours]} to {value!r:.60}, which fastnn cannot use")
    values["activation"] = _ACTIVATIONS[values.get("activation", "gelu")]
    settings = Settings(**{**family.defaults, **values, **family.fixed})
    if settings.length_limit < 1:
        raise ValueError(f"{name} has no positions left after its pad_token_id, {settings.padding_id}")
    return settings


def _is_valid(setting: str, value: object) -> bool:
    if setting == "activation":
        return isinstance(value, str) and value in _ACTIVATIONS
    if setting.endswith("dropout"):
        return isinstance(value, int | float) and 0 <= value < 1
    if setting in ("epsilon", "initializer_range"):
        return isinstance(value, int | float) and 0 <= value < 1e38
    least = {"padding_id": 0, "distance_rows": 32}.get(setting, 1)  # MPNet always reads its first 32 rows
    return isinstance(value, int) and least <= value <= (MAX_LAYERS if setting == "layers" else 2**31 - 1)
