"""The loss and the metrics of pre-training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.encoders.transformer.masking import MaskedExample, Masker
from fastnn.encoders.transformer.network import BertNetwork
from fastnn.encoders.transformer.pretraining_heads import PretrainingHeads
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.text.batch import Batch, in_groups
from fastnn.training.job import Job

_SCORED_TOKENS = 1024


class PretrainingJob(Job[MaskedExample]):
    def __init__(self, network: BertNetwork, heads: PretrainingHeads, masker: Masker) -> None:
        self._network, self._heads, self._masker = network, heads, masker

    def __len__(self) -> int:
        return len(self._masker.corpus)

    def draw(self, indices: Sequence[int], rng: np.random.Generator) -> list[MaskedExample]:
        return [self._masker.draw(index, rng) for index in indices]

    def tokens(self, example: MaskedExample) -> int:
        return len(example.window)

    def identity(self) -> Any:
        return self._masker.corpus.identity, self._masker.rate, self._masker.pairs, self._network.settings

    def loss(
        self, part: Sequence[MaskedExample], whole: Sequence[MaskedExample], dropout_keys: DropoutKeys | None
    ) -> Tensor:
        first, masked = self._states(part, dropout_keys)
        losses = self._heads.masked.losses(masked, np.concatenate([example.words for example in part]))
        loss = losses.sum() / max(sum(len(example.words) for example in whole), 1)
        if self._masker.pairs:
            labels = np.array([example.is_random for example in part], np.int32)
            loss += ops.cross_entropy(self._heads.next.logits(first), labels).sum() / len(whole)
        return loss

    def metrics(self) -> dict[str, float]:
        rng = np.random.default_rng(0)
        examples = (self._masker.draw(index, rng) for index in range(len(self)))
        loss, words, right_words, right_pairs = 0.0, 0, 0, 0
        for part in in_groups(examples, self.tokens, _SCORED_TOKENS):
            first, masked = self._states(part, None)
            logits, labels = (
                self._heads.masked.logits(masked),
                np.concatenate([example.words for example in part]),
            )
            loss += float(ops.cross_entropy(logits, labels).sum())
            words += len(labels)
            right_words += int((logits.data.argmax(axis=1) == labels).sum())
            if self._masker.pairs:
                guesses = self._heads.next.logits(first).data.argmax(axis=1)
                right_pairs += int((guesses == [example.is_random for example in part]).sum())
        scores = {"mlm_loss": loss / max(words, 1), "mlm_accuracy": right_words / max(words, 1)}
        return scores | ({"nsp_accuracy": right_pairs / len(self)} if self._masker.pairs else {})

    def _states(
        self, part: Sequence[MaskedExample], dropout_keys: DropoutKeys | None
    ) -> tuple[Tensor, Tensor]:
        """The states of the first tokens and of the hidden words. The last layer computes no others."""
        batch = Batch([example.window for example in part])
        first = batch.offsets[:-1]
        masked = np.concatenate([example.places + start for example, start in zip(part, first, strict=True)])
        rows = np.union1d(first, masked).astype(np.int32)
        states = self._network(batch, rows, dropout_keys)

        def pick(wanted: Any) -> Tensor:
            return ops.gather_rows(states, np.searchsorted(rows, wanted).astype(np.int32))

        return pick(first), pick(masked)
