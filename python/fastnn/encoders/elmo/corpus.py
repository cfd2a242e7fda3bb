"""A corpus as one run of word numbers, and the pieces of it that a language model reads."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from fastnn.backend.kernels import Array, Indices
from fastnn.backend.word_kernels import SENTENCE_END
from fastnn.support.progress import progress_bar
from fastnn.support.textio import is_path
from fastnn.text.folding import fold
from fastnn.text.id_corpus import Corpus, IdCorpus
from fastnn.text.rarity import MIN_COUNT, Blocks, Flags, common_words, nothing_common
from fastnn.text.words import WordSplitter


@dataclass(frozen=True, slots=True)
class Text:
    name: str
    ids: Indices  # with one SENTENCE_END before, between and after the sentences
    words: list[str]  # by number, the rare ones too: a model on characters reads them all
    counts: Array
    common: Flags | None = None  # if asked for: the words that are frequent, and in enough examples

    @classmethod
    def read(
        cls,
        corpus: Corpus,
        splitter: WordSplitter,
        encoding: str,
        progress: bool | None,
        hide_rare: bool = False,
    ) -> "Text":
        name = str(corpus) if is_path(corpus) else "the corpus"
        with closing(IdCorpus()) as source, progress_bar("vocabulary", None, progress, "words") as bar:
            source.read(corpus, splitter, encoding, bar)
            if not source.counts.any():
                raise ValueError(f"{name} is empty: it holds no words")
            words, numbers = _merged(source.table.tokens(0), splitter.straightens)
            ids, size = np.full(source.size + 2, SENTENCE_END, np.int32), 1
            for block in source.blocks():  # one at a time, so that the corpus is never held twice
                is_word = np.append(ids[size - 1], block) != SENTENCE_END
                kept = block[is_word[1:] | is_word[:-1]]
                ids[size : size + len(kept)] = numbers[kept]
                size += len(kept)
            counts = np.bincount(numbers, source.counts).astype(np.int64)

            def blocks() -> Blocks:
                return ((numbers[block], ends) for block, ends in source.example_blocks())

            common = common_words(blocks, counts, counts >= MIN_COUNT)[0] if hide_rare else None
        return cls(name, ids[: size + (ids[size - 1] != SENTENCE_END)], words, counts, common)

    def frequent_words(self, min_count: int, limit: int) -> list[str]:
        """The most frequent first. If the text knows its `common` words, only those."""
        eligible = self.counts >= min_count
        if self.common is not None and eligible.any():
            eligible &= self.common
            if not eligible.any():
                raise nothing_common(self.name)
        order = np.argsort(-self.counts, kind="stable")
        order = order[eligible[order]][:limit]
        if not len(order):
            raise ValueError(
                f"no word of {self.name} reaches min_count={min_count}: the highest count is "
                f"{self.counts.max()}; lower min_count or add text"
            )
        return [self.words[number] for number in order.tolist()]

    def longest_sentence(self) -> int:
        return int(np.diff(np.flatnonzero(self.ids == SENTENCE_END)).max()) - 1

    def truncated(self, length: int) -> "Text":
        """With the first `length` words of each sentence."""
        places = np.arange(len(self.ids))
        ids = self.ids[places - np.maximum.accumulate(places * (self.ids == SENTENCE_END)) <= length]
        return replace(
            self, ids=ids, counts=np.bincount(ids[ids != SENTENCE_END], minlength=len(self.counts))
        )

    def cuts(self, length: int) -> Array:
        """Piece i is ids[cuts[i] : cuts[i + 1] + 1]: a sentence, or an even part of one past `length` steps.

        Neighbours share a token, so that each direction predicts every word and boundary exactly once.
        """
        boundaries = np.flatnonzero(self.ids == SENTENCE_END)
        steps = np.diff(boundaries)
        parts = -(-steps // length)
        sentence = np.repeat(np.arange(len(steps)), parts)
        part = np.arange(len(sentence)) - (np.cumsum(parts) - parts)[sentence]
        return np.append(boundaries[sentence] + steps[sentence] * part // parts[sentence], boundaries[-1])


def _merged(words: list[str], folds: bool) -> tuple[list[str], Indices]:
    """The different words, after `fold` if asked, and the number among them of each given one."""
    numbers: dict[str, int] = {}
    which = [numbers.setdefault(word, len(numbers)) for word in (map(fold, words) if folds else words)]
    return list(numbers), np.array(which, np.int32)
