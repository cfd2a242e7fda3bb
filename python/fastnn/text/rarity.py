"""Which tokens occur in enough examples for a vocabulary to hold them in clear.

A token that only one or two examples have may be a name, a password or an account number.
"""

from collections.abc import Callable, Iterable, Iterator, Set

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.word_kernels import Ids

MIN_EXAMPLES = 3
MIN_COUNT = 5  # the default `min_count`

_FEW_EXAMPLES = 10
_SENTENCE_WORDS, _DOCUMENT_WORDS = 40, 1000  # what stands for each in a text that marks none
_MANY_WORDS = 1000

Flags = NDArray[np.bool_]
Longs = NDArray[np.int64]
Blocks = Iterable[tuple[Ids, NDArray[np.intp]]]  # word numbers, and where examples end among them


class ExampleCounter:
    """Sorts tokens into `common` ones, which MIN_EXAMPLES examples have, and `rare` ones."""

    def __init__(self) -> None:
        self.common: set[str] = set()
        self.rare: dict[str, tuple[int, ...]] = {}  # with the numbers of their examples

    def add(self, tokens: Iterable[str], example: int) -> None:
        """Notes tokens of the example with this number, which may come in several calls."""
        for token in set(tokens) - self.common:
            examples = self.rare.get(token, ())
            if example in examples:
                continue
            if len(examples) + 1 < MIN_EXAMPLES:
                self.rare[token] = (*examples, example)
            else:
                self.common.add(token)
                del self.rare[token]

    def keep(self, tokens: Set[str]) -> None:
        """Forgets all other tokens."""
        self.common &= tokens
        self.rare = {token: examples for token, examples in self.rare.items() if token in tokens}

    def common_parts(self, parts: Callable[[str], Iterable[str]]) -> set[str]:
        """Those parts of the tokens that enough examples have, be it in different tokens."""
        counter = ExampleCounter()
        counter.common = {part for token in self.common for part in parts(token)}
        for token, examples in self.rare.items():
            own = list(parts(token))
            for example in examples:
                counter.add(own, example)
        return counter.common


def stretch_length(examples: int, words: int, frequent: int, kept: int) -> int | None:
    """How many words count as one example where a corpus has too few of its own. None leaves them whole.

    Of its `frequent` different words, `kept` are in enough whole examples.
    """
    if examples < MIN_EXAMPLES:
        return min(max(words // _FEW_EXAMPLES, 1), _SENTENCE_WORDS)
    bearable = kept if examples < _FEW_EXAMPLES else max(kept, _MANY_WORDS)
    return _DOCUMENT_WORDS if frequent - kept > bearable else None


def common_words(
    blocks: Callable[[], Blocks], counts: Longs, wanted: Flags, extending: bool = False
) -> tuple[Flags, int | None]:
    """Which `wanted` word numbers occur in enough examples, and the `stretch_length` that was used.

    Text that is `extending` a vocabulary may well add no word.
    """
    common, examples = _common_words(blocks(), wanted, None)
    if extending:
        examples = max(examples, _FEW_EXAMPLES)
    stretch = stretch_length(examples, int(counts.sum()), int(wanted.sum()), int(common.sum()))
    if stretch is not None:
        common, _ = _common_words(blocks(), wanted, stretch)
    return common, stretch


def nothing_common(name: str) -> ValueError:
    """The error for a corpus whose frequent words are all in too few examples."""
    return ValueError(
        f"no frequent word of {name} is in {MIN_EXAMPLES} lines or items, and by default no such word is "
        f"kept, since it may be private; add text, or pass min_count={MIN_COUNT} to keep them"
    )


class NumberCounter:
    """Finds which of the numbers that are `pending` occur in MIN_EXAMPLES examples, and clears those."""

    def __init__(self, pending: Flags) -> None:
        self.pending = pending
        self._counts = np.zeros(len(pending), np.int64)
        self._latest = np.full(len(pending), -1)

    def add(self, numbers: NDArray[np.integer], examples: Longs) -> None:
        """Takes occurrences in the order of the corpus."""
        # Sorting number and place as one key is several times as fast as a stable argsort.
        keys = np.sort(numbers.astype(np.int64) << 32 | np.arange(len(numbers)))
        numbers, examples = keys >> 32, examples[keys & 0xFFFFFFFF]
        before = self._latest[numbers]
        np.copyto(before[1:], examples[:-1], where=numbers[1:] == numbers[:-1])
        np.add.at(self._counts, numbers[examples != before], 1)
        np.maximum.at(self._latest, numbers, examples)
        self.pending[numbers] = self._counts[numbers] < MIN_EXAMPLES


class Block:
    """Consecutive word numbers of a corpus, which know the examples that they lie in."""

    def __init__(self, ids: Ids, ends: NDArray[np.intp], offset: int, open_since: int) -> None:
        self.ids, self._offset = ids, offset
        self.starts = np.append(open_since, ends + (offset + 1))

    def examples(self, places: NDArray[np.intp], stretch: int | None) -> Longs:
        """Names the example of each place in the block, by where it starts in the corpus."""
        places = places + self._offset
        starts: Longs = self.starts[self.starts.searchsorted(places, "right") - 1]
        return starts if stretch is None else places - (places - starts) % stretch


def placed_blocks(blocks: Blocks) -> Iterator[Block]:
    """A `Block` for each of the arrays that make up a corpus."""
    offset = open_since = 0
    for ids, ends in blocks:
        yield (block := Block(ids, ends, offset, open_since))
        offset, open_since = offset + len(ids), int(block.starts[-1])


def _common_words(blocks: Blocks, wanted: Flags, stretch: int | None) -> tuple[Flags, int]:
    """Also returns the number of examples that have words."""
    counter, examples = NumberCounter(wanted.copy()), 0
    for block in placed_blocks(blocks):
        places = np.flatnonzero(counter.pending.take(block.ids))
        counter.add(block.ids[places], block.examples(places, stretch))
        examples += int(np.count_nonzero(np.diff(block.starts) > 1))
    return wanted & ~counter.pending, examples
