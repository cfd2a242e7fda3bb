"""Pre-training examples: pairs of passages with some words hidden, drawn afresh each time."""

from dataclasses import dataclass

import numpy as np

from fastnn.text.subword import SubwordTokenizer
from fastnn.text.token_file import TokenFile
from fastnn.text.windows import Ids, Window, Windowing


@dataclass(frozen=True, slots=True)
class MaskedExample:
    window: Window
    places: Ids  # ascending, in the window
    words: Ids  # what stood there
    is_random: bool  # the second text does not follow the first


class Masker:
    def __init__(
        self, corpus: TokenFile, tokenizer: SubwordTokenizer, windowing: Windowing, rate: float, pairs: bool
    ) -> None:
        self.corpus, self.rate, self.pairs = corpus, rate, pairs
        self._windowing, self._mask_id = windowing, tokenizer.mask_id
        self._is_word = np.ones(tokenizer.size, bool)
        self._is_word[list(tokenizer.special_ids)] = False
        self._words = np.flatnonzero(self._is_word)

    def draw(self, passage: int, rng: np.random.Generator) -> MaskedExample:
        is_random = self.pairs and bool(rng.random() < 0.5)
        if self.pairs:
            (window,) = self._windowing.pair(*self._pair(passage, is_random, rng))
        else:
            (window,) = self._windowing.single(self.corpus.read(passage)[0])
        candidates = np.flatnonzero(self._is_word[window.ids])
        # Rounding at random keeps the rate exact on average; a short text still hides one word.
        count = max(1, int(self.rate * len(candidates) + rng.random()))
        places = np.sort(rng.permutation(candidates)[:count]).astype(np.int32)
        words, fate = window.ids[places], rng.random(len(places))
        others = self._words[rng.integers(len(self._words), size=len(places))]
        window.ids[places] = np.where(fate < 0.8, self._mask_id or 0, np.where(fate < 0.9, words, others))
        return MaskedExample(window, places, words, is_random)

    def _pair(self, passage: int, is_random: bool, rng: np.random.Generator) -> tuple[Ids, Ids]:
        """A passage cut in two between sentences or, where it lies within one, at any token."""
        ids, starts = self.corpus.read(passage)
        starts = starts[starts > 0]
        cut = rng.choice(starts) if len(starts) else rng.integers(1, max(len(ids), 2))
        if not is_random:
            return ids[:cut], ids[cut:]
        own = self.corpus.document(passage)
        other = int(rng.integers(len(self.corpus) - len(own)))
        other += len(own) * (other >= own.start)
        return ids[:cut], self._stand_in(
            other, len(ids) - int(cut), bool(len(starts)), passage == own[-1], rng
        )

    def _stand_in(
        self, passage: int, length: int, at_sentence: bool, at_end: bool, rng: np.random.Generator
    ) -> Ids:
        """Text shaped like the true continuation, so that neither length nor punctuation gives it away."""
        ids, starts = self.corpus.read(passage, min(2, self.corpus.document(passage).stop - passage))
        latest = max(len(ids) - length, 0)
        fitting = starts[starts <= latest]
        start = rng.choice(fitting) if at_sentence and len(fitting) else rng.integers(latest + 1)
        ends = starts[(starts > start) & (starts <= start + length)]
        return ids[start : ends[-1] if at_end and len(ends) else start + length]
