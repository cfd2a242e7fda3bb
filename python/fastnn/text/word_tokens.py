"""What the tokenizers of whole words share: long texts in pieces, and how much of a text they can read."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fastnn.text.tokens import Tokens, sums_by_text
from fastnn.text.words import LONGEST_PIECE, WordSplitter

MOSTLY_UNKNOWN = 0.75  # any text has words that a vocabulary lacks; this share means another language

Tokenize = Callable[[Sequence[str], bool], list[Tokens]]


def tokenize_in_pieces(
    tokenize: Tokenize, splitter: WordSplitter, texts: Sequence[str], spans: bool
) -> list[Tokens]:
    """`tokenize(texts, spans)`, without ever holding all the words of a long text as strings."""
    short = iter(tokenize([text for text in texts if len(text) <= LONGEST_PIECE], spans))
    return [
        next(short) if len(text) <= LONGEST_PIECE else _tokenize_long(tokenize, splitter, text, spans)
        for text in texts
    ]


def _tokenize_long(tokenize: Tokenize, splitter: WordSplitter, text: str, spans: bool) -> Tokens:
    # They grow in place, where joining arrays would copy.
    all_ids, all_spans, word_starts = bytearray(), bytearray(), bytearray()
    for start, piece in splitter.pieces(text):
        [tokens] = tokenize([piece], spans)
        all_ids += tokens.ids.tobytes()
        if tokens.spans is not None and tokens.word_starts is not None:
            word_starts += tokens.word_starts.tobytes()
            all_spans += (tokens.spans + start).tobytes()
    ids = np.frombuffer(all_ids, np.int32).reshape(-1, *tokens.ids.shape[1:])
    if not spans:
        return Tokens(ids)
    return Tokens(ids, np.frombuffer(all_spans, np.int64).reshape(-1, 2), np.frombuffer(word_starts, bool))


def unknown_letter_shares(
    texts: Sequence[str], tokens: Sequence[Tokens], letters: NDArray[np.uint8]
) -> NDArray[np.float64]:
    """The share of each text's letters that lie in unknown words, or 0 unless that is most of them.

    `letters` has the number of letters in the word of each id.
    """
    ids = np.concatenate([np.empty(0, np.int32), *(row.ids for row in tokens)])
    shares = np.zeros(len(texts))
    for at, known in enumerate(sums_by_text(letters[ids], tokens).tolist()):
        if known < (1 - MOSTLY_UNKNOWN) * len(texts[at]):  # else its letters need no counting
            total = sum(map(str.isalpha, texts[at]))
            if known < (1 - MOSTLY_UNKNOWN) * total:
                shares[at] = 1 - known / total
    return shares
