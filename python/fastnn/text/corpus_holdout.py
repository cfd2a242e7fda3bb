"""A share of a corpus as validation text."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from numbers import Real
from operator import itemgetter
from typing import Any

from fastnn.formats.corpus import Files, open_corpus, table_texts
from fastnn.formats.holdout import split_validation
from fastnn.formats.spool import Spool
from fastnn.support.textio import read_lines
from fastnn.text.sentences import Document, read_documents
from fastnn.text.words import WordSplitter

_FEWEST_EXAMPLES = 20  # a corpus of fewer lines or documents is shared out in smaller parts
_PARTS = 100


def split_documents(
    corpus: Any, validation: Any, seed: int, encoding: str
) -> tuple[Iterable[Document], Iterable[Document] | None]:
    """The documents to train on, and any to validate on. `validation` is a share or another corpus."""
    documents: Iterable[Document] = read_documents(corpus, encoding)
    if isinstance(validation, Real):
        documents = whole = Spool(documents)
        if len(whole) < _FEWEST_EXAMPLES:
            documents = Spool(_passages(whole, sum(map(len, whole)) // _PARTS + 2))
    return split_validation(
        documents, validation, seed, lambda given: read_documents(given, encoding, "validation")
    )


def split_lines(corpus: Any, validation: Any, seed: int, encoding: str) -> tuple[Any, Any]:
    """The corpus to train on, and any to validate on. A share is one of the lines, rows or items."""
    if isinstance(validation, Real):
        corpus = Spool(_items(corpus, encoding))
        if len(corpus) < _FEWEST_EXAMPLES and all(isinstance(item, str) for item in corpus):
            return _split_pieces(corpus, validation, seed)
    return split_validation(corpus, validation, seed, lambda given: given)


def _split_pieces(items: Iterable[str], share: Real, seed: int) -> tuple[Spool[str], Spool[str]]:
    """An item's pieces become the lines of one item again, which the vocabulary counts as one example."""
    cut = WordSplitter().pieces
    pieces = Spool((number, piece) for number, item in enumerate(items) for _, piece in cut(item))
    kept, held = (
        Spool("\n".join(piece for _, piece in item) for _, item in groupby(part or (), itemgetter(0)))
        for part in split_validation(pieces, share, seed, Spool)
    )
    return kept, held


def _passages(documents: Iterable[Document], sentences: int) -> Iterator[Document]:
    for document in documents:
        for start in range(0, len(document), sentences):
            yield document.passage(start, start + sentences)


def _items(corpus: Any, encoding: str) -> Iterator[Any]:
    opened: Iterable[Any] = open_corpus(corpus)
    if not isinstance(opened, Files):
        yield from (item if isinstance(item, str) else list(item) for item in opened)
        return
    for file in opened:
        yield from table_texts(file, encoding) or filter(str.strip, read_lines(file, encoding))
