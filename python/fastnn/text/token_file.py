"""A tokenised corpus in a temporary file, so that it may be larger than memory."""

from array import array
from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from fastnn.formats.scratch import RaggedFile
from fastnn.text.batch import in_groups
from fastnn.text.sentences import Document
from fastnn.text.subword import SubwordTokenizer
from fastnn.text.tokens import UNREADABLE_THRESHOLD
from fastnn.text.windows import Ids, cover

_GROUP_CHARACTERS = 200_000


class TokenFile:
    """Documents cut into passages of at most `room` tokens. Memory holds only two numbers a passage."""

    def __init__(self, documents: Iterable[Document], tokenizer: SubwordTokenizer, room: int) -> None:
        self._file = RaggedFile()
        numbers, unreadable, read = array("q"), 0, 0
        for group in in_groups(documents, lambda document: sum(map(len, document)), _GROUP_CHARACTERS):
            sentences = [sentence for document in group for sentence in document]
            tokens = tokenizer.tokenize(sentences)
            lost = tokenizer.unreadable_shares(sentences, tokens) > UNREADABLE_THRESHOLD
            unreadable, read = unreadable + int(lost.sum()), read + len(sentences)
            for document, (first, last) in zip(
                group, pairwise(accumulate(map(len, group), initial=0)), strict=True
            ):
                marked = _marked([row.ids for row in tokens[first:last] if len(row)])
                if len(marked) < 2:
                    continue
                for start, stop in cover(len(marked), room):
                    self._file.append(marked[start:stop].data)
                    numbers.append(document.number)
        self._numbers = np.array(numbers)
        self.unreadable_share = unreadable / max(read, 1)  # of the sentences

    @property
    def identity(self) -> object:
        return self._file.digest(), self._numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def document(self, passage: int) -> range:
        """All the passages of the document that holds this one."""
        number = self._numbers[passage]
        return range(*np.searchsorted(self._numbers, [number, number + 1]))

    def read(self, first: int, count: int = 1) -> tuple[Ids, NDArray[np.intp]]:
        """The ids of consecutive passages, and where sentences start in them."""
        marked = np.frombuffer(self._file.read(first, count), np.int32)
        return np.where(marked < 0, ~marked, marked), np.flatnonzero(marked < 0)


def _marked(sentences: list[Ids]) -> Ids:
    """The ids end to end, with each sentence's first one inverted."""
    ids = np.concatenate([np.empty(0, np.int32), *sentences])
    starts = list(accumulate(map(len, sentences), initial=0))[:-1]
    ids[starts] = ~ids[starts]
    return ids
