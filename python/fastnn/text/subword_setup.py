"""Setting up a tokenizer of the `tokenizers` library as transformers would, and reading its traits."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from fastnn.storage import tokenizer_settings as layout
from fastnn.storage.hub import ModelFiles
from fastnn.support.errors import InputValueError
from fastnn.text.tokens import Template

_UNIGRAM_UNKNOWN = 3  # XLM-R's class takes this entry for the unknown token, whatever the file says
_LOWERCASE = {"type": "Lowercase"}
# What each class puts in the place of the file's own settings of the model.
_WORDPIECE = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
_BYTE_BPE = {
    **{"continuing_subword_prefix": "", "end_of_word_suffix": "", "unk_token": None},
    **dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], False),
}


def read_tokenizer(files: ModelFiles, settings: dict[str, Any]) -> Any:
    """The tokenizer of a checkpoint. `settings` are brought into line with it."""
    written = _read_files(files, settings)
    if written.truncation:
        settings.setdefault("truncation_side", written.truncation["direction"])
    if isinstance(written.model, models.BPE):
        written.model.dropout = None  # a text must always give the same tokens
    if not isinstance(written.model, _model_class(settings["tokenizer_class"])):
        settings["tokenizer_class"] = layout.AS_WRITTEN
    tokenizer = written if settings["tokenizer_class"] == layout.AS_WRITTEN else _rebuilt(written, settings)
    configure(tokenizer, settings, None)

    own = {number: token.__getstate__() for number, token in written.get_added_tokens_decoder().items()}
    size = max(written.get_vocab_size(with_added_tokens=False), max(own, default=0) + 1)
    rows = files.json("config.json").get("vocab_size") or size
    added = layout.read_added_tokens(files, own, older_file=rows > size or not own)
    tokenizer.add_tokens([AddedToken(**token) for token in added])
    add_special_tokens(tokenizer, layout.read_special_tokens(files, settings), rows)
    return tokenizer


def _model_class(name: str) -> Any:
    if name in layout.WORDPIECE_CLASSES:
        return models.WordPiece
    return {"RobertaTokenizer": models.BPE, "XLMRobertaTokenizer": models.Unigram}.get(name, object)


@contextmanager
def _library_checks() -> Iterator[None]:
    """Surrounds a call that may refuse a file's content, for which the library raises the base class."""
    try:
        yield
    except Exception as error:
        if type(error) is not Exception:
            raise
        raise InputValueError(str(error)) from None


def _read_files(files: ModelFiles, settings: dict[str, Any]) -> Any:
    if path := files.find(layout.TOKENIZER):
        with _library_checks():
            return Tokenizer.from_file(str(path))
    if settings["tokenizer_class"] in layout.WORDPIECE_CLASSES:
        return new_wordpiece(layout.read_vocabulary(files), settings["unk_token"])
    if settings["tokenizer_class"] != "RobertaTokenizer":
        raise files.missing(layout.TOKENIZER)
    if not (vocabulary := files.find("vocab.json")):
        raise files.missing(f"{layout.TOKENIZER} or vocab.json")
    merges = files.require("merges.txt")
    with _library_checks():
        return Tokenizer(models.BPE.from_file(str(vocabulary), str(merges)))


def _rebuilt(written: Any, settings: dict[str, Any]) -> Any:
    """A class of transformers takes little more than the vocabulary from the file."""
    model = written.model
    fixed: dict[str, Any] = {}
    decoder: Any
    if isinstance(model, models.WordPiece):
        fixed, decoder = _WORDPIECE | {"unk_token": settings["unk_token"]}, decoders.WordPiece()
    elif isinstance(model, models.BPE):
        fixed, decoder = _BYTE_BPE, decoders.ByteLevel()
    else:
        decoder = decoders.Metaspace()
        if not _has_usual_unknown(model):
            entries = json.loads(written.to_str())["model"]["vocab"]
            with _library_checks():
                model = models.Unigram(list(map(tuple, entries)), _UNIGRAM_UNKNOWN, False)
    for key, value in fixed.items():
        setattr(model, key, value)
    tokenizer = Tokenizer(model)
    tokenizer.decoder = decoder
    if isinstance(model, models.Unigram):
        maps = [step for step in _normalizing_steps(written) if step["type"] == "Precompiled"]
        _set_normalizing_steps(tokenizer, maps[:1])
    return tokenizer


def _has_usual_unknown(unigram: Any) -> bool:
    try:
        return [token.id for token in unigram.tokenize("\U0010fffd")] == [_UNIGRAM_UNKNOWN]
    except Exception:  # the library raises the base class where there is no unknown token
        return False


def new_wordpiece(vocabulary: Sequence[str], unknown: str) -> Any:
    """A tokenizer over entries in id order, which still needs `configure`."""
    ids = {entry: number for number, entry in enumerate(vocabulary)}
    if unknown not in ids:
        raise InputValueError(f"the vocabulary lacks {unknown}")
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token=unknown))
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def add_special_tokens(tokenizer: Any, tokens: Sequence[layout.Token], rows: int = 0) -> None:
    """Keeps tokens from being split. One that the vocabulary lacks needs a spare one of the `rows`."""
    marked = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for token in tokens:
        content = token["content"]
        if content in marked:
            continue
        marked.add(content)
        if tokenizer.token_to_id(content) is not None or tokenizer.get_vocab_size() < rows:
            tokenizer.add_special_tokens([AddedToken(**token)])


def configure(tokenizer: Any, settings: dict[str, Any], lowercase: bool | None) -> None:
    """Applies the settings that transformers puts above tokenizer.json, and notes `lowercase` in them."""
    name = settings["tokenizer_class"]
    if name in layout.WORDPIECE_CLASSES:
        settings["do_lower_case"] = settings.get("do_lower_case", True) if lowercase is None else lowercase
        _configure_wordpiece(tokenizer, settings)
    elif name == "RobertaTokenizer":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(settings.get("add_prefix_space", False))
        _frame(tokenizer, settings["cls_token"], settings["sep_token"], doubled=True)
    elif name == "XLMRobertaTokenizer":
        scheme = "always" if settings.get("add_prefix_space", True) else "never"
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=scheme)]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        _frame(tokenizer, settings["bos_token"], settings["eos_token"], doubled=True)
    if lowercase is not None and lowercase != lowercases(tokenizer):
        cased = [step for step in _normalizing_steps(tokenizer) if step != _LOWERCASE]
        cased = [step | {"lowercase": False} if "lowercase" in step else step for step in cased]
        _set_normalizing_steps(tokenizer, cased + [_LOWERCASE] * lowercase)
        settings.update(tokenizer_class=layout.AS_WRITTEN, do_lower_case=lowercase)


def lowercase_first(tokenizer: Any, settings: dict[str, Any]) -> None:
    """Lower-cases as sentence-transformers does, which unlike BERT's own rule keeps accents."""
    _set_normalizing_steps(tokenizer, [_LOWERCASE, *_normalizing_steps(tokenizer)])
    settings.update(tokenizer_class=layout.AS_WRITTEN, do_lower_case=True)


def _configure_wordpiece(tokenizer: Any, settings: dict[str, Any]) -> None:
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings["do_lower_case"],
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    doubled = settings["tokenizer_class"] == "MPNetTokenizer"
    _frame(tokenizer, settings["cls_token"], settings["sep_token"], doubled)


def _frame(tokenizer: Any, first: str, last: str, doubled: bool) -> None:
    """Puts these tokens around a text. `doubled` is RoBERTa's way, with two between a pair."""
    markers = [(token, tokenizer.token_to_id(token)) for token in (last, first)]
    if lacking := [token for token, number in markers if number is None]:
        raise InputValueError(f"the vocabulary lacks {' and '.join(lacking)}")
    if doubled:
        in_bytes = isinstance(tokenizer.model, models.BPE)
        tokenizer.post_processor = processors.RobertaProcessing(markers[0], markers[1], in_bytes, False)
    else:
        tokenizer.post_processor = processors.BertProcessing(*markers)


def lowercases(tokenizer: Any) -> bool:
    return tokenizer.normalizer is not None and "a" in tokenizer.normalizer.normalize_str("A")


def _normalizing_steps(tokenizer: Any) -> list[dict[str, Any]]:
    def flat(step: dict[str, Any]) -> list[dict[str, Any]]:
        if step["type"] == "Sequence":
            return [each for inner in step["normalizers"] for each in flat(inner)]
        return [step]

    return [] if tokenizer.normalizer is None else flat(json.loads(tokenizer.normalizer.__getstate__()))


def _set_normalizing_steps(tokenizer: Any, steps: list[dict[str, Any]]) -> None:
    chained = {"type": "Sequence", "normalizers": steps}
    holder = {"normalizer": chained, "model": {"type": "BPE", "vocab": {}, "merges": []}}
    tokenizer.normalizer = Tokenizer.from_str(json.dumps(holder)).normalizer


def template_of(tokenizer: Any, settings: dict[str, Any]) -> Template:
    """The special tokens around texts. Segments count only where the model is given them."""
    with _library_checks():
        tokenizer.encode("\U00020000")  # fails now, and not in use, where the unknown token is missing
        pair = tokenizer.encode("a", "a")
    ids, added = pair.ids, "".join(map(str, pair.special_tokens_mask))
    parts = re.fullmatch("(1*)0+(1*)0+(1*)", added)
    if parts is None:
        raise InputValueError("its post_processor does not frame a pair of texts")
    prefix, middle, suffix = (tuple(ids[slice(*parts.span(part))]) for part in (1, 2, 3))
    second_segment = pair.type_ids[-1] if layout.SEGMENTS in settings["model_input_names"] else 0
    return Template(prefix, middle, suffix, second_segment, settings["truncation_side"] == "left")


def fits_template(tokenizer: Any, settings: dict[str, Any], template: Template) -> bool:
    """Whether the tokenizer frames single texts and numbers segments as `template` will."""
    text, single = tokenizer.encode("a", add_special_tokens=False).ids, tokenizer.encode("a")
    first = len(template.prefix) + len(text) + len(template.middle)
    segments = [0] * first + [min(template.second_segment, 1)] * (len(text) + len(template.suffix))
    if single.ids != [*template.prefix, *text, *template.suffix]:
        return False
    if layout.SEGMENTS not in settings["model_input_names"]:
        return True
    return tokenizer.encode("a", "a").type_ids == segments and not any(single.type_ids)
