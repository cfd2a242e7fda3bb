"""The files that describe a checkpoint's tokenizer, read as transformers reads them."""

from collections.abc import Mapping
from typing import Any

from fastnn.storage.hub import ModelFiles
from fastnn.support.errors import InputValueError
from fastnn.support.textio import open_binary

TOKENIZER = "tokenizer.json"
SETTINGS = "tokenizer_config.json"
AS_WRITTEN = "PreTrainedTokenizerFast"  # the class that follows tokenizer.json alone

BERT_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}
ROBERTA_TOKENS = {  # every role, in the order in which transformers adds their tokens
    "bos_token": "<s>",
    "eos_token": "</s>",
    "unk_token": "<unk>",
    "sep_token": "</s>",
    "pad_token": "<pad>",
    "cls_token": "<s>",
    "mask_token": "<mask>",
}
WORDPIECE_CLASSES = {
    "BertTokenizer": BERT_TOKENS,
    "DistilBertTokenizer": BERT_TOKENS,
    "MPNetTokenizer": {**ROBERTA_TOKENS, "unk_token": "[UNK]"},
}
_DEFAULT_TOKENS = {
    **WORDPIECE_CLASSES,
    "RobertaTokenizer": ROBERTA_TOKENS,
    "XLMRobertaTokenizer": ROBERTA_TOKENS,
}
_FAMILY_CLASSES = {
    "distilbert": "DistilBertTokenizer",
    "mpnet": "MPNetTokenizer",
    "roberta": "RobertaTokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
}
_OTHER_NAMES = {
    **dict.fromkeys(["ElectraTokenizer", "MobileBertTokenizer", "SqueezeBertTokenizer"], "BertTokenizer"),
    **dict.fromkeys(["BartTokenizer", "LongformerTokenizer"], "RobertaTokenizer"),
}
_WITH_SEGMENTS = ("BertTokenizer", "ConvBertTokenizer", "DebertaTokenizer", "DebertaV2Tokenizer")
# Classes whose every step is in the tokenizer.json that they save.
_WRITTEN_CLASSES = (
    "TokenizersBackend",
    *(f"{family}Tokenizer" for family in ("PreTrained", "Albert", "Camembert", "Herbert", "GPT2")),
    *_WITH_SEGMENTS,
)
SWITCHES = (
    *("do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space"),
    *("split_special_tokens", "truncation_side"),
)
SEGMENTS = "token_type_ids"
_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")

Token = dict[str, Any]  # "content", and any of the flags


def read_settings(files: ModelFiles) -> dict[str, Any]:
    """The class, the special tokens by role and the switches, with every old spelling resolved."""
    stated, config, where = _stated(files), files.json("config.json"), f"{SETTINGS} of {files.name}"
    for key in ("auto_map", "fast_tokenizer_files"):
        if stated.get(key):
            raise ValueError(f"{where} sets {key}, which fastnn does not follow; choose another model")
    family_class = _FAMILY_CLASSES.get(str(config.get("model_type")), "BertTokenizer")
    written = str(stated.get("tokenizer_class") or config.get("tokenizer_class") or family_class)
    name = _OTHER_NAMES.get(written.removesuffix("Fast"), written.removesuffix("Fast"))
    if name not in (*_DEFAULT_TOKENS, *_WRITTEN_CLASSES):
        raise ValueError(
            f"{files.name} has the tokenizer_class {written:.60}, which fastnn does not have; "
            f"if its {TOKENIZER} alone reads text rightly, set that to {AS_WRITTEN} in {SETTINGS}"
        )
    settings: dict[str, Any] = {"tokenizer_class": name if name in _DEFAULT_TOKENS else AS_WRITTEN}
    settings |= _DEFAULT_TOKENS.get(name, {}) | switches(stated, where)
    settings |= {role: token["content"] for role in ROBERTA_TOKENS if (token := _token(stated.get(role)))}

    inputs = stated.get("model_input_names")
    segments = SEGMENTS in inputs if isinstance(inputs, list) else name in _WITH_SEGMENTS
    if files.manifest and "truncation_side" not in stated:
        # Our earliest saves lack that key. They were trained with segments, and on tokenizer.json as it is.
        segments = family_class != "DistilBertTokenizer"
        settings["tokenizer_class"] = name if name in WORDPIECE_CLASSES else AS_WRITTEN
    settings["model_input_names"] = ["input_ids", *[SEGMENTS] * segments, "attention_mask"]
    limit = stated.get("model_max_length", stated.get("max_len"))
    if isinstance(limit, int | float) and 0 < limit < 1e9:  # "no limit" is written as 1e30
        settings["model_max_length"] = int(limit)
    return settings


def switches(stated: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Those of the `SWITCHES` that are set."""
    found = {key: stated[key] for key in SWITCHES if stated.get(key) is not None}
    if found.get("truncation_side", "right") not in ("left", "right"):
        raise ValueError(
            f'{where} has truncation_side {found["truncation_side"]!r:.40}; use "left" or "right"'
        )
    return {key: value if key == "truncation_side" else bool(value) for key, value in found.items()}


def _stated(files: ModelFiles) -> dict[str, Any]:
    """The older special_tokens_map.json counts only where the settings do not list the added tokens."""
    stated = dict(files.json(SETTINGS))
    extra = stated.pop("extra_special_tokens", None)
    if not extra or isinstance(extra, dict):
        stated |= extra or {}  # tokens with roles of their own
        extra = stated.pop("additional_special_tokens", None)
    older = {} if "added_tokens_decoder" in stated else files.json("special_tokens_map.json")
    if extra is None:
        extra = older.get("additional_special_tokens")
    groups = [group or [] for group in (extra, older.get("extra_special_tokens"))]
    if not all(isinstance(group, list | dict) for group in groups):
        raise ValueError(
            f"{files.name} has extra or additional_special_tokens that are not a list; make them one"
        )
    listed = [token for group in groups for token in (group.values() if isinstance(group, dict) else group)]
    return stated | older | {"extra_special_tokens": listed}


def _token(written: object) -> Token | None:
    match written:
        case str(content) if content:
            return {"content": content}
        case {"content": str(content), **flags}:
            return {"content": content} | {key: bool(flags[key]) for key in _TOKEN_FLAGS if key in flags}
    return None


def read_special_tokens(files: ModelFiles, settings: Mapping[str, Any]) -> list[Token]:
    """The tokens that have a role, then the other special ones."""
    stated = _stated(files)
    roles = [_token(stated.get(role)) or settings.get(role) for role in ROBERTA_TOKENS]
    others = [value for key, value in stated.items() if key.endswith("_token") and key not in ROBERTA_TOKENS]
    tokens = map(_token, [*roles, *others, *stated["extra_special_tokens"]])
    return [token | {"special": True} for token in tokens if token]


def read_added_tokens(files: ModelFiles, own: Mapping[int, Token], older_file: bool) -> list[Token]:
    """The added tokens in id order: those that the settings list, or else tokenizer.json's `own`.

    With `older_file`, those of added_tokens.json join the latter.
    """
    stated, added = _stated(files), dict(own)
    if "added_tokens_decoder" in stated:
        listed = stated["added_tokens_decoder"]
        if not isinstance(listed, dict) or not all(map(str.isdecimal, listed)):
            raise InputValueError(f"added_tokens_decoder in {SETTINGS} should map ids to tokens")
        added = {int(number): token for number, token in listed.items()}
    elif older_file:
        named = [*map(stated.get, ROBERTA_TOKENS), *stated["extra_special_tokens"]]
        special = {token["content"] for token in map(_token, named) if token}
        for content, number in (files.lenient if own else files).json("added_tokens.json").items():
            if not isinstance(number, int):
                raise InputValueError("added_tokens.json should map tokens to ids")
            added.setdefault(number, {"content": content, "special": content in special})
    return [token for number in sorted(added) if (token := _token(added[number]))]


def read_vocabulary(files: ModelFiles) -> list[str]:
    """The entries of vocab.txt, in id order."""
    path = files.find("vocab.txt")
    if path is None:
        raise files.missing(f"{TOKENIZER} or vocab.txt")
    with open_binary(path) as stream:
        try:
            text = stream.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputValueError("vocab.txt is not UTF-8") from None
    # Any other line break, such as U+2028, can be an entry.
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
