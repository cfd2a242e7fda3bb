"""The files that describe a checkpoint's tokenizer, read as transformers reads them."""

from typing import Any

from fastnn.formats.hub import ModelFiles
from fastnn.formats.textio import open_binary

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
ROBERTA_TOKENS = {
    "pad_token": "<pad>",
    "unk_token": "<unk>",
    "cls_token": "<s>",
    "sep_token": "</s>",
    "mask_token": "<mask>",
    "bos_token": "<s>",
    "eos_token": "</s>",
}
WORDPIECE_CLASSES = {
    "BertTokenizer": BERT_TOKENS,
    "DistilBertTokenizer": BERT_TOKENS,
    "ElectraTokenizer": BERT_TOKENS,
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
_SWITCHES = ("do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space")


def read_settings(files: ModelFiles) -> dict[str, Any]:
    """The class, the special tokens by role and the switches, with every old spelling resolved."""
    stated = {**files.json("special_tokens_map.json"), **files.json(SETTINGS)}
    config = files.json("config.json")
    family_class = _FAMILY_CLASSES.get(str(config.get("model_type")), "BertTokenizer")
    name = str(stated.get("tokenizer_class") or config.get("tokenizer_class") or family_class)
    name = name.removesuffix("Fast") if name.removesuffix("Fast") in _DEFAULT_TOKENS else AS_WRITTEN

    settings: dict[str, Any] = {"tokenizer_class": name, **_DEFAULT_TOKENS.get(name, {})}
    settings.update({key: bool(stated[key]) for key in _SWITCHES if stated.get(key) is not None})
    for role in ROBERTA_TOKENS:
        match stated.get(role):
            case str(token) | {"content": str(token)}:
                settings[role] = token
    if "model_input_names" in stated:
        settings["model_input_names"] = stated["model_input_names"]
    limit = stated.get("model_max_length", stated.get("max_len"))
    if isinstance(limit, int | float) and 0 < limit < 1e9:  # "no limit" is written as 1e30
        settings["model_max_length"] = int(limit)
    return settings


def read_vocabulary(files: ModelFiles) -> tuple[list[str], list[str]]:
    """The entries of vocab.txt, and the tokens that were added to them later, both in id order."""
    path = files.find("vocab.txt")
    if path is None:
        raise files.missing(f"{TOKENIZER} or vocab.txt")
    with open_binary(path) as stream:
        text = stream.read().decode("utf-8-sig")
    # Any other line break, such as U+2028, can be an entry.
    entries = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    added = {int(number): token for token, number in files.json("added_tokens.json").items()}
    for number, token in files.json(SETTINGS).get("added_tokens_decoder", {}).items():
        added[int(number)] = token["content"]
    return entries, [added[number] for number in sorted(added) if number >= len(entries)]
