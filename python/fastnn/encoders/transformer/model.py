"""BERT as users call it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn.autograd.tensor import Tensor
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import ReadingOptions, check_options, reading_options
from fastnn.encoders.transformer.encoder import BertEncoder, BertModel
from fastnn.encoders.transformer.pretraining_heads import MaskedWordHead, PretrainingHeads
from fastnn.inference.inputs import as_batch, as_pairs
from fastnn.inference.naming import Single
from fastnn.inference.preparing import Prepare, Prepared, tokenize
from fastnn.inference.runner import Decode, Outputs, Pipeline, run_each
from fastnn.inference.search import best_first
from fastnn.inference.stitching import average_windows, join_each, join_tokens, place_count, window_count
from fastnn.results import Prediction
from fastnn.storage.opening import opens_model
from fastnn.support.caching import cached_property
from fastnn.support.textio import PathLike
from fastnn.text.batch import Batch
from fastnn.text.windows import Window

if TYPE_CHECKING:
    from fastnn.encoders.transformer.pretraining import PretrainingOptions

_MASKS_AT_ONCE = 128  # each has a row of scores as long as the vocabulary


class Bert(BertModel):
    """A BERT, DistilBERT, RoBERTa, XLM-R or MPNet encoder, with the heads that were stored beside it."""

    kind = "bert"

    @classmethod
    @opens_model
    def load(cls, name_or_path: PathLike, **options: Unpack[ReadingOptions]) -> "Bert":
        """Opens a hub name or a folder."""
        check_options(options, ReadingOptions)
        encoder, files = open_encoder(
            name_or_path, options.get("lowercase"), revision=options.get("revision")
        )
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
        from fastnn.encoders.transformer.pretraining import pretrain

        return pretrain(cls, corpus, options)

    def evaluate(self, data: Any, encoding: str = "utf-8") -> dict[str, float]:
        """The keys are "mlm_loss", "mlm_accuracy" and, with that head, "nsp_accuracy". Masks are seeded."""
        from fastnn.encoders.transformer.pretraining import evaluate

        return evaluate(self, self._heads_for_masks(), data, encoding)

    @overload
    def hidden_states(self, text: str, *, progress: bool = False) -> Array: ...  # type: ignore[overload-overlap]

    @overload
    def hidden_states(self, text: Iterable[str], *, progress: bool = False) -> list[Array]: ...

    def hidden_states(self, text: str | Iterable[str], *, progress: bool = False) -> Any:
        """(layers + 1, tokens, width) for each text, special tokens included. Layer 0 is the embeddings.

        In a long text, each token's states come from the window that gives it the most context.
        """

        def forward(batch: Batch) -> list[Array]:
            layers = np.stack([states.data for states in self.encoder.network.each_layer(batch)])
            return np.split(layers, batch.offsets[1:-1], axis=1)

        prepare = partial(self._prepare, partial(self.windowing.single, overlap=self.windowing.room() // 4))
        return self._run(prepare, forward, join_each, as_batch(text), progress)

    @overload
    def attentions(self, text: str, *, progress: bool = False) -> Array: ...  # type: ignore[overload-overlap]

    @overload
    def attentions(self, text: Iterable[str], *, progress: bool = False) -> list[Array]: ...

    def attentions(self, text: str | Iterable[str], *, progress: bool = False) -> Any:
        """(layers, heads, tokens, tokens) for each text, which must fit into one window."""

        def of_window(window: Window) -> Array:
            weights: list[Array] = []
            list(self.encoder.network.each_layer(Batch([window]), kept_weights=weights))
            return np.stack(weights)

        def forward(batch: Batch) -> list[Array]:
            return list(map(of_window, batch.windows))

        return self._run(
            partial(self._prepare, self._only_window), forward, join_each, as_batch(text), progress
        )

    def tokens(self, text: str) -> list[str]:
        """The tokens that the rows of `hidden_states` and `attentions` stand for."""
        tokenizer = self.encoder.tokenizer
        windows = self.windowing.single(tokenizer.tokenize([text])[0].ids)
        ids = join_tokens(windows, [each.ids[None] for each in windows])[0]
        return list(map(tokenizer.token_text, ids.tolist()))

    @overload
    def fill_mask(self, text: str, top_k: int = 5, *, progress: bool = False) -> list[list[Prediction]]: ...  # type: ignore[overload-overlap]

    @overload
    def fill_mask(
        self, text: Iterable[str], top_k: int = 5, *, progress: bool = False
    ) -> list[list[list[Prediction]]]: ...

    def fill_mask(self, text: str | Iterable[str], top_k: int = 5, *, progress: bool = False) -> Any:
        """For each mask of a text, the likeliest tokens. "[MASK]" works in every family."""
        head, mask = self._heads_for_masks().masked, self.encoder.tokenizer.mask_token

        def prepare(texts: Sequence[str]) -> Prepared:
            if lacking := [text for text in texts if not self.has_mask(text)]:
                raise ValueError(
                    f"{lacking[0][:40]!r} has no mask; write [MASK] where a word is to be guessed"
                )
            return self._prepare(self._mask_windows, [text.replace("[MASK]", mask) for text in texts])

        def decode(prepared: Prepared, outputs: Outputs) -> list[list[list[Prediction]]]:
            return [outputs.values(place_count(own)) for own in prepared.windows]

        return self._run(prepare, partial(self._guesses, head, top_k), decode, as_batch(text), progress)

    def has_mask(self, text: str) -> bool:
        """Whether `fill_mask` would find something to guess in a text."""
        return "[MASK]" in text or self.encoder.tokenizer.mask_token in text

    @overload
    def next_sentence(self, first: str, second: str, *, progress: bool = False) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def next_sentence(
        self, first: Iterable[str], second: Iterable[str], *, progress: bool = False
    ) -> Array: ...

    def next_sentence(
        self, first: str | Iterable[str], second: str | Iterable[str], *, progress: bool = False
    ) -> Any:
        """The probability that the second text follows the first; an array for two lists.

        Windows over long texts are averaged by their tokens.
        """
        if not self._heads.has_next:
            raise ValueError(
                "this model has no next-sentence head; use one such as google-bert/bert-base-uncased"
            )

        def prepare(pairs: Sequence[tuple[str, str]]) -> Prepared:
            (a, lost), (b, also_lost) = (
                tokenize(self.encoder.tokenizer, side) for side in zip(*pairs, strict=True)
            )
            windows = [self.windowing.pair(x.ids, y.ids) for x, y in zip(a, b, strict=True)]
            return Prepared(pairs, windows, list(map(or_, lost, also_lost)))

        def forward(batch: Batch) -> Array:
            logits = self._heads.next.logits(self.encoder.states(batch, batch.offsets[:-1]))
            return current_backend().softmax(logits.data)[0]

        def decode(prepared: Prepared, outputs: Outputs) -> list[float]:
            scores = Tensor(outputs.rows(window_count(prepared.windows)))
            return list(average_windows(scores, prepared.windows).data[:, 0].tolist())

        scores = self._run(prepare, forward, decode, as_pairs(first, second), progress, compound=True)
        return np.array(scores, np.float32) if isinstance(scores, list) else scores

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

    def _run(
        self,
        prepare: Prepare,
        forward: Callable[[Batch], Any],
        decode: Decode[list[Any]],
        items: Iterable[Any],
        progress: bool,
        compound: bool = False,
    ) -> Any:
        results = run_each(
            Pipeline(prepare, forward, decode, self.encoder.traits.batching, compound), items, progress
        )
        return results[0] if isinstance(items, Single) else results

    def _prepare(self, cut: Callable[[Array], list[Window]], texts: Sequence[str]) -> Prepared:
        tokens, unreadable = tokenize(self.encoder.tokenizer, texts)
        return Prepared(texts, [cut(row.ids) for row in tokens], unreadable)

    def _only_window(self, ids: Array) -> list[Window]:
        windows = self.windowing.single(ids)
        if len(windows) > 1:
            raise ValueError(
                f"a text of {len(ids)} tokens does not fit max_length={self.max_length}, and attention "
                'does not cross windows; shorten it, or load the model with long_text="truncate"'
            )
        return windows

    def _mask_windows(self, ids: Array) -> list[Window]:
        """The windows around a text's masks, each with the places of the masks that it serves."""
        masks = np.flatnonzero(ids == self.encoder.tokenizer.mask_id).tolist()
        around = ((self.windowing.around(ids, position), position) for position in masks)
        windows = []
        for _, same in groupby(around, lambda pair: pair[0].start):
            (window, *_), positions = zip(*same, strict=True)
            if cut_off := [position for position in positions if not window.start <= position < window.stop]:
                raise ValueError(
                    f"a mask at token {cut_off[0]} is cut off by max_length={self.max_length}; "
                    'use long_text="windows"'
                )
            window.places = np.array(positions, np.int32) + (window.text_at - window.start)
            windows.append(window)
        return windows

    def _guesses(self, head: MaskedWordHead, count: int, batch: Batch) -> list[list[Prediction]]:
        """The likeliest tokens of each mask in these windows."""
        states, spell = self.encoder.states(batch, batch.rows()), self.encoder.tokenizer.token_text
        guesses = []
        for start in range(0, len(states), _MASKS_AT_ONCE):
            logits = head.logits(states[start : start + _MASKS_AT_ONCE])
            for scores in current_backend().softmax(logits.data)[0]:
                best = best_first(scores, count)
                guesses.append(list(map(Prediction, map(spell, best.tolist()), scores[best].tolist())))
        return guesses

    def _write(self, folder: Path) -> None:
        self.encoder.write(folder, self.encoder.heads, self.encoder.config, self.max_length)
