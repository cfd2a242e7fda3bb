"""The settings of sentence-transformers' modules. Each key is followed, changes no result, or is refused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from fastnn.storage import tokenizer_settings
from fastnn.storage.hub import ModelFiles

TRANSFORMER_SETTINGS = "sentence_bert_config.json"
_OLDER_FILES = [
    f"sentence_{family}_config.json"
    for family in ("roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]
_ROLES = ("query", "document")
_OLDER_KEYS = {
    "model_args": "model_kwargs",
    "tokenizer_args": "processor_kwargs",
    "config_args": "config_kwargs",
}
# Where files come from and how PyTorch computes. None of these changes what is computed.
_LOADING = {
    *("trust_remote_code", "subfolder", "token", "cache_dir", "revision", "local_files_only"),
    *("dtype", "torch_dtype", "attn_implementation", "device_map", "low_cpu_mem_usage", "use_safetensors"),
    *("add_pooling_layer", "use_cache", "output_hidden_states", "output_attentions", "return_dict"),
    *("use_fast", "clean_up_tokenization_spaces"),
}
_PADDING = {"padding", "padding_side", "pad_to_multiple_of"}
_OTHER_INPUTS = ("audio", "image", "video", "chat_template")
_UNLIMITED = 2**31


def check_keys(
    settings: Mapping[str, Any], where: str, known: Collection[str], only: Mapping[str, Any] | None = None
) -> None:
    """Refuses every key but the `known` ones, and those that have the value that `only` gives them."""
    for key, value in settings.items():
        if key not in known and not (only and key in only and value in (None, only[key])):
            raise ValueError(
                f"{where} sets {key} to {value!r:.80}, which fastnn does not follow; "
                "choose another model, or remove the setting if the model does not need it"
            )


@dataclass(slots=True)
class TransformerModule:
    """How the first module reads text, and which of the network's outputs it passes on."""

    max_length: int | None = None
    role_lengths: dict[str, int] = field(default_factory=dict)  # the windows of "query" and "document"
    lowercase: bool = False
    tokenizer: dict[str, Any] = field(default_factory=dict)  # overrides tokenizer_config.json
    layer: int = -1  # among the embeddings and each layer's states
    pooler: bool = False  # whether the output is that of BERT's pooler


def read_transformer(files: ModelFiles, task: str) -> TransformerModule:
    """`task` is "feature-extraction" or "sequence-classification"."""
    names = [TRANSFORMER_SETTINGS] if files.json(TRANSFORMER_SETTINGS) else _OLDER_FILES
    name = next(filter(files.lenient.json, names), TRANSFORMER_SETTINGS)
    where, stated = f"{name} of {files.name}", dict(files.json(name))
    stated |= {new: stated.pop(old) for old, new in _OLDER_KEYS.items() if old in stated}
    followed = {
        *("max_seq_length", "do_lower_case", "query_length", "document_length", "processing_kwargs"),
        *("modality_config", "module_output_name", "unpad_inputs", "backend", *_OLDER_KEYS.values()),
    }
    only = {"transformer_task": task, "query_expansion": None, "tokenizer_name_or_path": None}
    check_keys(stated, where, followed, only)
    for key in ("model_kwargs", "config_kwargs"):
        check_keys(_group(stated, key, where), f"{key} in {where}", _LOADING, files.json("config.json"))

    module = TransformerModule(lowercase=bool(stated.get("do_lower_case")))
    overrides = _group(stated, "processor_kwargs", where)
    known = {*_LOADING, *_PADDING, *tokenizer_settings.SWITCHES, "model_max_length"}
    check_keys(overrides, f"processor_kwargs in {where}", known, files.json(tokenizer_settings.SETTINGS))
    module.tokenizer = tokenizer_settings.switches(overrides, where)
    if forced := _forced_length(stated, where):
        module.max_length = forced
    else:
        lengths = {role: _length(stated, f"{role}_length", where) for role in _ROLES}
        module.role_lengths = {role: length for role, length in lengths.items() if length}
        module.max_length = _length(overrides, "model_max_length", where)
        module.max_length = module.max_length or _length(stated, "max_seq_length", where)
    _read_output(stated, task, where, module)
    return module


def _group(stated: Mapping[str, Any], key: str, where: str) -> dict[str, Any]:
    group = stated.get(key) or {}
    if not isinstance(group, dict):
        raise ValueError(f"{where} has {key} {group!r:.40}; make it a JSON object")
    return group


def _length(stated: Mapping[str, Any], key: str, where: str) -> int | None:
    length = stated.get(key)
    if length is not None and (type(length) not in (int, float) or not length >= 1):
        raise ValueError(f"{where} has {key} {length!r:.40}; make it 1 or more, or null")
    return None if length is None else int(min(length, _UNLIMITED))


def _forced_length(stated: Mapping[str, Any], where: str) -> int | None:
    """The window in the arguments of every call of the tokenizer, which overrides all others."""
    groups, where = _group(stated, "processing_kwargs", where), f"processing_kwargs in {where}"
    check_keys(groups, where, ("text", "common", *_OTHER_INPUTS))
    call = _group(groups, "text", where) | _group(groups, "common", where)
    uncut = call.get("truncation") in (False, "do_not_truncate")
    if uncut or call.get("truncation") is True:
        del call["truncation"]
    usual = {"truncation": "longest_first", "add_special_tokens": True, "return_attention_mask": True}
    check_keys(call, where, {*_PADDING, "max_length", "return_tensors"}, usual)
    return _UNLIMITED if uncut else _length(call, "max_length", where)


def _read_output(stated: Mapping[str, Any], task: str, where: str, module: TransformerModule) -> None:
    if not (modalities := _group(stated, "modality_config", where)):
        return
    check_keys(modalities, f"modality_config in {where}", ["text"])
    text = _group(modalities, "text", where)
    check_keys(text, f"modality_config in {where}", ["method_output_name"], {"method": "forward"})
    output, passed_as = text.get("method_output_name"), stated.get("module_output_name")
    match task, [output] if isinstance(output, str) else output, passed_as:
        case "sequence-classification", ["logits"], "scores":
            pass
        case "feature-extraction", ["last_hidden_state"], "token_embeddings":
            pass
        case "feature-extraction", ["hidden_states", int(layer)], "token_embeddings":
            module.layer = layer
        case "feature-extraction", ["pooler_output"], "sentence_embedding":
            module.pooler = True
        case _:
            raise ValueError(
                f"{where} passes on the method_output_name {output!r:.60} as the module_output_name "
                f"{passed_as!r:.40}, which fastnn does not follow; choose another model"
            )
