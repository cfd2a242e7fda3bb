"""BERT as users call it."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, groupby, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import Unpack

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.bert.encoder import BertEncoder
from fastnn.encoders.bert.pretraining_heads import MaskedWordHead, PretrainingHeads
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import Model, ReadingOptions, check_options, reading_options
from fastnn.formats.load_errors import names_its_model
from fastnn.formats.textio import PathLike
from fastnn.ranking import best_first
from fastnn.results import Prediction
from fastnn.text.batch import Batch
from fastnn.text.tokens import Tokens
from fastnn.text.windows import Window

if TYPE_CHECKING:
    from fastnn.encoders.bert.pretraining import PretrainingOptions

_MASKS_AT_ONCE = 128  # each has a row of scores as long as the vocabulary


class Bert(Model):
    """A BERT, DistilBERT, RoBERTa, XLM-R or MPNet encoder, with the heads that were stored beside it."""

    kind = "bert"
    encoder: BertEncoder

    @classmethod
    @names_its_model
    def load(cls, name_or_path: PathLike, **options: Unpack[ReadingOptions]) -> "Bert":
        """Opens a hub name or a folder."""
        check_options(options, ReadingOptions)
        encoder, files = open_encoder(name_or_path, options.get("lowercase"))
        if not isinstance(encoder, BertEncoder):
            raise ValueError(f"{name_or_path} does not hold a BERT model; open it with fastnn.load")
        return cls(encoder, **reading_options(files, options))._loaded(files)

    @classmethod
    def train(cls, corpus: Any, **options: Unpack["PretrainingOptions"]) -> "Bert":
        """Pre-trains on plain text: a file, a folder, or items that are documents.

        A new model takes `layers=4`, `hidden_size=256`, `heads=4`, `vocab_size=8000`, `max_length=128`,
        `positions="learned"` or "sinusoidal", and `activation="gelu"` or "relu". `base=` goes on from a
        published one instead. Both take `mask_rate=0.15`, and `next_sentence`, which is on where the
        family has that head.
        """
        from fastnn.encoders.bert.pretraining import pretrain

        return pretrain(cls, corpus, options)

    def evaluate(self, data: Any, encoding: str = "utf-8") -> dict[str, float]:
        """The keys are "mlm_loss", "mlm_accuracy" and, with that head, "nsp_accuracy". Masks are seeded."""
        from fastnn.encoders.bert.pretraining import evaluate

        return evaluate(self, self._heads_for_masks(), data, encoding)

    def hidden_states(self, text: str | Iterable[str]) -> Any:
        """(layers + 1, tokens, width) for each text, special tokens included. Layer 0 is the embeddings.

        In a long text, each token's states come from the window that gives it the most context.
        """

        def forward(batch: Batch) -> list[Array]:
            layers = np.stack([states.data for states in self.encoder.network.each_layer(batch)])
            return np.split(layers, batch.offsets[1:-1], axis=1)

        results = []
        for chunk in self._tokenized(text):
            windows = [self.windowing.single(ids, overlap=self.windowing.room() // 4) for ids in chunk]
            results += list(map(_stitched, windows, runner.run(windows, forward)))
        return results[0] if isinstance(text, str) else results

    def attentions(self, text: str | Iterable[str]) -> Any:
        """(layers, heads, tokens, tokens) for each text, which must fit into one window."""
        results = []
        for chunk in self._tokenized(text):
            for ids in chunk:
                weights: list[Array] = []
                list(self.encoder.network.each_layer(Batch([self._only_window(ids)]), kept_weights=weights))
                results.append(np.stack(weights))
        return results[0] if isinstance(text, str) else results

    def tokens(self, text: str) -> list[str]:
        """The tokens that the rows of `hidden_states` and `attentions` stand for."""
        tokenizer = self.encoder.tokenizer
        windows = self.windowing.single(tokenizer.tokenize([text])[0].ids)
        ids = _stitched(windows, [each.ids[None] for each in windows])[0] if windows[1:] else windows[0].ids
        return list(map(tokenizer.token_text, ids.tolist()))

    def fill_mask(self, text: str | Iterable[str], top_k: int = 5) -> Any:
        """For each mask of a text, the likeliest tokens. "[MASK]" works in every family."""
        head, tokenizer = self._heads_for_masks().masked, self.encoder.tokenizer
        results = []
        for chunk in runner.text_chunks(text):
            tokens = runner.tokenize(
                tokenizer, [item.replace("[MASK]", tokenizer.mask_token) for item in chunk]
            )
            masks = list(map(self._masks, tokens, chunk))
            served = chain.from_iterable(map(self._mask_windows, tokens, masks))
            guesses = self._guesses(head, served, top_k)
            results += [list(islice(guesses, len(own))) for own in masks]
        return results[0] if isinstance(text, str) else results

    def has_mask(self, text: str) -> bool:
        """Whether `fill_mask` would find something to guess in a text."""
        return "[MASK]" in text or self.encoder.tokenizer.mask_token in text

    def next_sentence(self, first: str | Iterable[str], second: str | Iterable[str]) -> Any:
        """The probability that the second text follows the first; an array for two lists.

        Windows over long texts are averaged by their tokens.
        """
        if not self._heads.has_next:
            raise ValueError(
                "this model has no next-sentence head; use one such as google-bert/bert-base-uncased"
            )

        def forward(batch: Batch) -> Array:
            logits = self._heads.next.logits(self.encoder.states(batch, batch.offsets[:-1]))
            return current_backend().softmax(logits.data)[0][:, 0]

        scores = []
        for chunk in runner.chunks(runner.as_pairs(first, second)):
            a, b = (runner.tokenize(self.encoder.tokenizer, side) for side in zip(*chunk, strict=True))
            windows = [self.windowing.pair(x.ids, y.ids) for x, y in zip(a, b, strict=True)]
            for item, values in zip(windows, runner.run(windows, forward), strict=True):
                scores.append(float(np.average(values, weights=[max(window.weight, 1) for window in item])))
        return (
            scores[0] if isinstance(first, str) and isinstance(second, str) else np.array(scores, np.float32)
        )

    @cached_property
    def _heads(self) -> PretrainingHeads:
        heads = PretrainingHeads(self.encoder.network, self.encoder.heads, self.encoder.ties_words)
        # The scores of rare words are too close together for int8.
        heads.masked.decoder.set_precision("int16" if self.precision == "int8" else self.precision)
        return heads

    def _heads_for_masks(self) -> PretrainingHeads:
        if not self._heads.has_masked or self.encoder.tokenizer.mask_id is None:
            raise ValueError(
                "this model has no masked-word head; use one such as google-bert/bert-base-uncased, "
                "or add one with Bert.train(corpus, base=...)"
            )
        return self._heads

    def _tokenized(self, text: str | Iterable[str]) -> Iterator[list[Array]]:
        for chunk in runner.text_chunks(text):
            yield [row.ids for row in runner.tokenize(self.encoder.tokenizer, chunk)]

    def _only_window(self, ids: Array) -> Window:
        first, *others = self.windowing.single(ids)
        if others:
            raise ValueError(
                f"a text of {len(ids)} tokens does not fit max_length={self.max_length}, and attention "
                'does not cross windows; shorten it, or load the model with long_text="truncate"'
            )
        return first

    def _masks(self, tokens: Tokens, text: str) -> list[int]:
        masks: list[int] = np.flatnonzero(tokens.ids == self.encoder.tokenizer.mask_id).tolist()
        if not masks:
            raise ValueError(f"{text[:40]!r} has no mask; write [MASK] where a word is to be guessed")
        return masks

    def _mask_windows(self, tokens: Tokens, masks: list[int]) -> Iterator[tuple[Window, list[int]]]:
        """The windows around a text's masks, each with the places of the masks that it serves."""
        around = ((self.windowing.around(tokens.ids, position), position) for position in masks)
        for _, same in groupby(around, lambda pair: pair[0].start):
            places = []
            for window, position in same:
                if position >= window.stop:
                    raise ValueError(
                        f"a mask at token {position} is cut off by max_length={self.max_length}; "
                        'use long_text="windows"'
                    )
                places.append(window.text_at + position - window.start)
            yield window, places

    def _guesses(
        self, head: MaskedWordHead, served: Iterable[tuple[Window, list[int]]], count: int
    ) -> Iterator[list[Prediction]]:
        """The likeliest tokens of each mask in these windows."""
        ahead, behind = tee(served)
        masks, spell = (places for _, places in behind), cache(self.encoder.tokenizer.token_text)
        for batch in runner.batches([(window for window, _ in ahead)]):
            rows = [offset + at for offset in batch.offsets[:-1].tolist() for at in next(masks)]
            states = self.encoder.states(batch, np.array(rows, np.int32))
            for start in range(0, len(states), _MASKS_AT_ONCE):
                logits = head.logits(states[start : start + _MASKS_AT_ONCE])
                for scores in current_backend().softmax(logits.data)[0]:
                    best = best_first(scores, count)
                    yield list(map(Prediction, map(spell, best.tolist()), scores[best].tolist()))

    def _write(self, folder: Path) -> None:
        self.encoder.write(folder, self.encoder.heads, self.encoder.config, self.max_length)


def _stitched(windows: list[Window], values: list[Array]) -> Array:
    """Joins (any, tokens, ...) arrays along the tokens, with special tokens at the two ends alone."""
    parts = []
    for window, part in zip(windows, values, strict=True):
        start, stop = (window.text_at + token - window.start for token in window.own)
        parts.append(part[:, 0 if window is windows[0] else start : None if window is windows[-1] else stop])
    return np.concatenate(parts, axis=1)
