"""Setting up a tokenizer of the `tokenizers` library as transformers would, and reading its traits."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from fastnn.formats import tokenizer_settings as layout
from fastnn.text.tokens import Template


def new_wordpiece(vocabulary: Sequence[str], added: list[str], unknown: str) -> Any:
    ids = {entry: number for number, entry in enumerate(vocabulary)}
    if unknown not in ids:
        raise ValueError(f"the vocabulary lacks {unknown}")
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token=unknown))
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_tokens(added)
    return tokenizer


def configure(tokenizer: Any, settings: dict[str, Any], lowercase: bool | None) -> None:
    """Applies the settings that transformers puts above tokenizer.json, and notes `lowercase` in them."""
    name = settings["tokenizer_class"]
    if name in layout.WORDPIECE_CLASSES and isinstance(tokenizer.model, models.WordPiece):
        settings["do_lower_case"] = settings.get("do_lower_case", True) if lowercase is None else lowercase
        _configure_wordpiece(tokenizer, settings)
    elif name == "RobertaTokenizer" and isinstance(tokenizer.model, models.BPE):
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(settings.get("add_prefix_space", False))
    elif name == "XLMRobertaTokenizer" and isinstance(tokenizer.model, models.Unigram):
        scheme = "always" if settings.get("add_prefix_space", True) else "never"
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=scheme)]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    else:
        settings["tokenizer_class"] = layout.AS_WRITTEN
    if lowercase is not None and lowercase != lowercases(tokenizer):
        _set_lowercase(tokenizer, lowercase)
        settings.update(tokenizer_class=layout.AS_WRITTEN, do_lower_case=lowercase)

    marked = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for role in layout.ROBERTA_TOKENS:
        token = settings.get(role)
        if token and token not in marked and tokenizer.token_to_id(token) is not None:
            tokenizer.add_special_tokens([token])


def _configure_wordpiece(tokenizer: Any, settings: dict[str, Any]) -> None:
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings["do_lower_case"],
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    markers = [(settings[role], tokenizer.token_to_id(settings[role])) for role in ("sep_token", "cls_token")]
    if lacking := [token for token, number in markers if number is None]:
        raise ValueError(f"the vocabulary lacks {' and '.join(lacking)}")
    if settings["tokenizer_class"] == "MPNetTokenizer":
        tokenizer.post_processor = processors.RobertaProcessing(
            markers[0], markers[1], add_prefix_space=False
        )
    else:
        tokenizer.post_processor = processors.BertProcessing(*markers)


def lowercases(tokenizer: Any) -> bool:
    return tokenizer.normalizer is not None and "a" in tokenizer.normalizer.normalize_str("A")


def _set_lowercase(tokenizer: Any, lowercase: bool) -> None:
    def cased(step: dict[str, Any]) -> list[dict[str, Any]]:
        if step["type"] == "Sequence":
            return [kept for inner in step["normalizers"] for kept in cased(inner)]
        if step["type"] == "Lowercase":
            return []
        return [{**step, "lowercase": False} if "lowercase" in step else step]

    steps = [] if tokenizer.normalizer is None else cased(json.loads(tokenizer.normalizer.__getstate__()))
    chained = {"type": "Sequence", "normalizers": steps + [{"type": "Lowercase"}] * lowercase}
    holder = {"normalizer": chained, "model": {"type": "BPE", "vocab": {}, "merges": []}}
    tokenizer.normalizer = Tokenizer.from_str(json.dumps(holder)).normalizer


def template_of(tokenizer: Any) -> Template:
    tokenizer.encode("\U00020000")  # fails now, and not in use, where the unknown token is missing
    pair = tokenizer.encode("a", "a")
    ids, added = pair.ids, "".join(map(str, pair.special_tokens_mask))
    parts = re.fullmatch("(1*)0+(1*)0+(1*)", added)
    if parts is None:
        raise ValueError("its special tokens do not frame a pair of texts")
    prefix, middle, suffix = (tuple(ids[slice(*parts.span(part))]) for part in (1, 2, 3))
    return Template(prefix, middle, suffix, pair.type_ids[-1])
