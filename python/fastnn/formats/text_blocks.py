"""Text files in blocks of bounded size, however long their lines are."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from fastnn.backend.streams import read_ahead
from fastnn.formats.corpus import table_texts
from fastnn.support.textio import PathLike, open_binary, read_lines, text_encoding

BLOCK_CHARACTERS = 1 << 18

_UP_TO_PUNCTUATION = re.compile(r".*[,;。，、；！？]", re.DOTALL)


def whole_words(pieces: Iterable[str]) -> Iterator[bytes]:
    """One text as UTF-8 blocks that end between words. The last block ends the line."""
    rest = ""
    for piece in pieces:
        cut = max(map(piece.rfind, " \n\t")) + 1
        if not cut and len(piece) == BLOCK_CHARACTERS:  # text without spaces, such as Chinese
            clause = _UP_TO_PUNCTUATION.match(piece)
            cut = clause.end() if clause else len(piece)
        if cut:
            yield (rest + piece[:cut]).encode()
            rest = ""
        rest += piece[cut:]
    yield (rest + "\n").encode()


def corpus_blocks(files: Iterable[Path], encoding: str = "utf-8") -> Iterator[bytes]:
    """The blocks of the files. The next is unpacked while the caller works on the last."""
    yield from read_ahead(block for file in files for block in _corpus_file_blocks(file, encoding))


def _corpus_file_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    texts = table_texts(path, encoding)
    if texts is None:
        return file_blocks(path, encoding)
    lines = ((text if isinstance(text, str) else " ".join(text)).replace("\r", "\n") for text in texts)
    return whole_words(_pieces(lines))


def _pieces(lines: Iterable[str]) -> Iterator[str]:
    """The lines, each ended, in pieces of at most BLOCK_CHARACTERS."""
    waiting = io.StringIO()
    for line in chain(lines, [None]):
        if line is not None:
            waiting.write(line + "\n")
        if line is None or waiting.tell() >= BLOCK_CHARACTERS:
            text, waiting = waiting.getvalue(), io.StringIO()
            yield from (text[at : at + BLOCK_CHARACTERS] for at in range(0, len(text), BLOCK_CHARACTERS))


def file_blocks(path: PathLike, encoding: str) -> Iterator[bytes]:
    """One file's text as UTF-8, with LF for every line end."""
    try:
        with open_binary(path) as stream:
            encoding = text_encoding(stream, encoding, path)
            text = io.TextIOWrapper(stream, encoding)
            first = text.read(BLOCK_CHARACTERS)
            if "\0" in first.partition("\n")[0]:
                raise UnicodeError("it holds NUL bytes")
            yield from whole_words(chain([first], iter(lambda: text.read(BLOCK_CHARACTERS), "")))
    except UnicodeError as error:
        if Path(path).expanduser().is_file():
            deque(read_lines(path, encoding), maxlen=0)  # slower, but its error names the line
        raise ValueError(f"{path} is not {encoding} text ({error}); pass the right encoding=") from None
