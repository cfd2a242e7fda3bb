"""Sub-word tokenizers (WordPiece, byte-level BPE, Unigram), over the `tokenizers` library."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models

from fastnn.backend import get_threads
from fastnn.backend.threads import unpinned, usable_processors
from fastnn.storage import tokenizer_settings as layout
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.support.caching import cached_property
from fastnn.support.errors import InputError
from fastnn.support.textio import PathLike
from fastnn.text import boundaries
from fastnn.text import subword_setup as setup
from fastnn.text.batch import in_groups
from fastnn.text.tokens import Tokens, sums_by_text

_GROUP_LENGTH = 100_000  # characters at a time: the library's results take about 200 bytes for each
_PARALLEL_LENGTH = 2_000  # below this, waking threads costs more than it saves
_SUSPECT_SHARE = 0.05  # of unknown tokens or extra bytes, above which a text's letters are counted
_SURROGATE = re.compile("[\ud800-\udfff]")


class SubwordTokenizer:
    """Text to ids, as a checkpoint's own tokenizer gives them. Never changes, so threads can share it."""

    def __init__(self, tokenizer: Any, settings: dict[str, Any]) -> None:
        self._tokenizer = tokenizer
        self._settings = {"truncation_side": "right", **settings}
        self._token_texts: dict[int, str] = {}
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        self._in_bytes = isinstance(tokenizer.decoder, decoders.ByteLevel)
        self.template = setup.template_of(tokenizer, self._settings)
        self.lowercase = setup.lowercases(tokenizer)
        self.model_max_length: int | None = settings.get("model_max_length")
        self.mask_token: str = settings.get("mask_token", "")
        self.mask_id: int | None = tokenizer.token_to_id(self.mask_token) if self.mask_token else None
        self.unknown_id: int | None = tokenizer.token_to_id(settings.get("unk_token", "[UNK]"))
        self.pad_id: int | None = tokenizer.token_to_id(settings.get("pad_token", "[PAD]"))
        added = tokenizer.get_added_tokens_decoder()
        self.special_ids: frozenset[int] = frozenset(i for i, token in added.items() if token.special)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds none of the text that was read, and gets the settings that the library forgets."""
        return type(self), (self._tokenizer, self._settings)

    @classmethod
    def load(cls, files: ModelFiles) -> "SubwordTokenizer":
        """Reads tokenizer.json, or else vocab.txt, or RoBERTa's vocab.json and merges.txt."""
        settings = layout.read_settings(files)
        try:
            loaded = cls(setup.read_tokenizer(files, settings), settings)
        except InputError as error:
            where = files.find(layout.TOKENIZER) or f"the vocabulary of {files.name}"
            raise ValueError(f"{where} is damaged or incomplete ({error}); get it again") from None
        if not files.manifest and not setup.fits_template(loaded._tokenizer, settings, loaded.template):
            raise ValueError(
                f"{layout.TOKENIZER} of {files.name} has a post_processor that fastnn does not follow, since "
                "it frames single texts and pairs differently or has other segments; choose another model"
            )
        return loaded

    @classmethod
    def from_vocabulary(cls, vocabulary: Sequence[str], lowercase: bool) -> "SubwordTokenizer":
        """A BERT tokenizer over entries in id order, which include [UNK], [CLS] and [SEP]."""
        inputs = ["input_ids", layout.SEGMENTS, "attention_mask"]
        settings = {"tokenizer_class": "BertTokenizer", **layout.BERT_TOKENS, "model_input_names": inputs}
        tokenizer = setup.new_wordpiece(vocabulary, "[UNK]")
        setup.configure(tokenizer, settings, lowercase)
        setup.add_special_tokens(tokenizer, [{"content": token} for token in layout.BERT_TOKENS.values()])
        return cls(tokenizer, settings)

    def with_case(self, lowercase: bool) -> "SubwordTokenizer":
        """A copy that does, or does not, lower-case."""
        tokenizer, settings = Tokenizer.from_str(self._tokenizer.to_str()), dict(self._settings)
        setup.configure(tokenizer, settings, lowercase)
        return type(self)(tokenizer, settings)

    def with_switches(self, switches: Mapping[str, Any], lowercase_first: bool) -> "SubwordTokenizer":
        """A copy with some of tokenizer_config.json overridden, which may lower-case before all else."""
        lowercase_first &= not switches.get("do_lower_case", self.lowercase)
        if not lowercase_first and switches.items() <= self._settings.items():
            return self
        tokenizer, settings = Tokenizer.from_str(self._tokenizer.to_str()), {**self._settings, **switches}
        setup.configure(tokenizer, settings, None)
        if lowercase_first:
            setup.lowercase_first(tokenizer, settings)
        return type(self)(tokenizer, settings)

    @cached_property
    def size(self) -> int:
        """One more than the highest id."""
        return int(max(self._tokenizer.get_vocab().values())) + 1

    @cached_property
    def has_capitals(self) -> bool:
        """Whether the vocabulary holds capital letters, outside markers such as [CLS] and <S>."""
        entries = filter(None, map(self._tokenizer.id_to_token, range(self._tokenizer.get_vocab_size())))
        return any(entry != entry.lower() and entry[0] not in "[<" for entry in entries)

    def fits(self, rows: int) -> bool:
        """Whether a table of embeddings has a row for every token, but perhaps for unused special ones."""
        used = {self.unknown_id, *self.template.prefix, *self.template.middle, *self.template.suffix}
        unused = self.special_ids - used
        ids = range(rows, max(self._tokenizer.get_vocab_size(with_added_tokens=False), rows + 1))
        beyond = (i for i in ids if self._tokenizer.id_to_token(i) is not None)
        return all(i < rows or i in unused for i in chain(beyond, self._tokenizer.get_added_tokens_decoder()))

    def token_text(self, token_id: int) -> str:
        """One token as people read it: "Paris", or "##ing" for a WordPiece continuation."""
        if (text := self._token_texts.get(token_id)) is None:
            decoded: str = self._tokenizer.decode([int(token_id)], skip_special_tokens=False)
            text = self._token_texts[token_id] = decoded.strip() or decoded
        return text

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        """The tokens of each text, with no special tokens added."""
        results: list[Tokens] = []
        for group in text_groups(texts):
            if len(group[0]) > 2 * boundaries.PIECE_LENGTH:
                results.append(self._tokenize_long(group[0], spans))
            else:
                results += self._tokenize_group(group, spans)
        return results

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, NDArray[np.int64]]]:
        """The tokens of each list of words, and each token's word. Every word gets at least one token.

        Spans count characters of `" ".join(words)`. Punctuation and Chinese characters inside a given
        word are marked in `word_starts` too, as they are in running text.
        """
        tokenized = self.tokenize([" ".join(words) for words in sentences], spans=True)
        return [
            boundaries.align_to_words(words, tokens, self.unknown_id or 0)
            for words, tokens in zip(sentences, tokenized, strict=True)
        ]

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.float64]:
        """For each text, about what share of its letters the vocabulary cannot read. Symbols do not count."""
        if self._in_bytes:
            parts = ("" if text.isascii() else excerpt(text) for text in texts)
            suspect = np.array([len(part.encode()) > (1 + _SUSPECT_SHARE) * len(part) for part in parts])
        else:
            unknown = np.concatenate([np.empty(0, np.int32), *(row.ids for row in tokens)]) == self.unknown_id
            if not unknown.any():
                return np.zeros(len(texts))
            suspect = sums_by_text(unknown, tokens) > _SUSPECT_SHARE * np.array(list(map(len, tokens)))
        shares, places = np.zeros(len(texts)), suspect.nonzero()[0].tolist()
        sample = [excerpt(texts[at]) for at in places]
        for at, text, row in zip(places, sample, self.tokenize(sample, spans=True), strict=True):
            lost, letters = boundaries.unread_letters(text, row, self.unknown_id, self._in_bytes)
            shares[at] = lost / max(letters, 1)
        return shares

    def save(self, folder: PathLike, model_max_length: int | None) -> None:
        """Writes tokenizer.json and tokenizer_config.json, which transformers opens."""
        limit = {"model_max_length": model_max_length} if model_max_length else {}
        write_json(Path(folder, layout.SETTINGS), {**self._settings, **limit})
        Path(folder, layout.TOKENIZER).write_text(self._tokenizer.to_str(), encoding="utf-8")

    def _tokenize_group(self, texts: list[str], spans: bool) -> list[Tokens]:
        if sum(map(len, texts)) > _PARALLEL_LENGTH and _pool_is_usable():
            encode = self._tokenizer.encode_batch if spans else self._tokenizer.encode_batch_fast
            encodings = encode(texts, add_special_tokens=False)
        else:
            encodings = [self._tokenizer.encode(text, add_special_tokens=False) for text in texts]
        ids = [np.array(encoding.ids, np.int32) for encoding in encodings]
        if not spans:
            return list(map(Tokens, ids))
        offsets = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
        return boundaries.locate(texts, ids, np.fromiter(offsets, np.int64).reshape(-1, 2))

    def _tokenize_long(self, text: str, spans: bool) -> Tokens:
        """Reads each piece with context on both sides, and keeps the tokens that start inside it."""
        cuts = list(boundaries.cut_points(text))
        margin = boundaries.CONTEXT_LENGTH
        groups = text_groups(
            (text[max(start - margin, 0) : end + margin] for start, end in cuts), alone=len(text)
        )
        pieces = chain.from_iterable(self._tokenize_group(group, spans=True) for group in groups)
        kept: list[list[NDArray[Any]]] = []
        for (start, end), piece in zip(cuts, pieces, strict=True):
            assert piece.spans is not None and piece.word_starts is not None
            places = piece.spans + max(start - margin, 0)
            inside = (places[:, 0] >= start) & (places[:, 0] < end + (end == len(text)))
            columns: list[NDArray[Any]] = [piece.ids, places, piece.word_starts] if spans else [piece.ids]
            kept.append([column[inside] for column in columns])
        return Tokens(*(np.concatenate(column) for column in zip(*kept, strict=True)))


def text_groups(texts: Iterable[str], alone: int = 2 * boundaries.PIECE_LENGTH) -> Iterator[list[str]]:
    """Checked texts in groups of bounded size. A text longer than `alone` has a group to itself."""
    return in_groups(
        _checked(texts), lambda text: _GROUP_LENGTH if len(text) > alone else len(text) + 1, _GROUP_LENGTH
    )


def _checked(texts: Iterable[str]) -> Iterator[str]:
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {number} is a {type(text).__name__}, not a string")
        if not text.isascii() and (surrogate := _SURROGATE.search(text)):
            raise ValueError(
                f"a text has the lone surrogate {surrogate[0]!a} at character {surrogate.start()}, "
                f"after {text[: surrogate.start()][-30:]!r}; "
                "it was decoded with the wrong encoding or cut inside a character"
            )
        yield text


def excerpt(text: str) -> str:
    """At most 1,000 characters, from all over the text."""
    if len(text) <= 1000:
        return text
    return " ".join(text[start : start + 99] for start in range(0, len(text) - 99, len(text) // 10))


@cache
def start_pool() -> int | None:
    """Starts the library's thread pool, and returns the process that owns it: None if it has no threads."""
    chosen = "RAYON_NUM_THREADS" in os.environ
    os.environ.setdefault("RAYON_NUM_THREADS", str(min(get_threads(), len(usable_processors()))))
    try:
        with unpinned():  # or every thread would inherit this one's processor
            Tokenizer(models.BPE()).encode_batch_fast(["", ""])
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # which Rust raises, and no module exports
            raise
        return None
    finally:
        if not chosen:
            os.environ.pop("RAYON_NUM_THREADS", None)
    return os.getpid()


def _pool_is_usable() -> bool:
    return get_threads() > 1 and start_pool() == os.getpid()  # a forked child has lost the threads
