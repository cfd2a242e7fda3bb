"""Word-vector files: word2vec text and binary, GloVe and fastText .vec."""

import codecs
import importlib
import re
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.word_kernels import Matrix
from fastnn.formats.text_blocks import file_blocks
from fastnn.storage.store import staged_file
from fastnn.support.caller import warn
from fastnn.support.textio import (
    COMPRESSIONS,
    PathLike,
    first_bytes,
    format_suffix,
    keeps_ascii,
    marked_encoding,
    open_binary,
    refuse_other_files,
    undecodable,
)

SUFFIXES = (".bin", ".txt", ".vec")

_BLOCK_BYTES = 1 << 22
_LONGEST_ROW = 1 << 24
_NO_WORD = "\1"  # stands in for an empty word, which the parser does not take
_STRAY_SHARE = 0.01  # more words than this that do not decode suggest another encoding
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,6})[ \t\r]*(?:\n|$)")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_ENDS_IN_DECIMAL = re.compile(rb"[ \t][-+]?(?:\d*\.\d+(?:[eE][-+]?\d+)?|\d[eE][-+]\d+)$", re.MULTILINE)
_ENDS_IN_CR = re.compile(rb"\r*[^\0\r\n]+\r+[^\r\n]")
_FASTTEXT = "a fastText model, not a vector file; load the .vec file that comes with it"
_OTHER_FILES = {
    struct.pack("<i", 793712314): _FASTTEXT,
    b"FiFu": "a finalfusion file; convert it with `finalfusion convert -t word2vec`",
    **dict.fromkeys(
        [b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"],
        "a pickle, which fastnn never loads; in gensim, export it with save_word2vec_format",
    ),
}


def read_vectors(
    path: PathLike, limit: int | None = None, encoding: str = "utf-8"
) -> tuple[list[str], Matrix]:
    """The words and vectors of a file, or of its first `limit` rows. Its content tells its format."""
    with open_binary(path) as stream:
        encoding = marked_encoding(first_bytes(stream), encoding)
        if keeps_ascii(encoding):
            reader = _Reader(path, iter(partial(stream.read, _BLOCK_BYTES), b""))
        else:
            reader, encoding = _Reader(path, file_blocks(path, encoding)), "utf-8"
        words, matrix = reader.read(limit)
    return _without_repeats(path, _decode(path, words, encoding, reader.first_line), matrix)


_has_separator = re.compile(r"[ \t\r\n]").search


def write_vectors(path: PathLike, words: Sequence[str], matrix: Matrix) -> None:
    """Writes the word2vec format: binary for .bin, else text; compressed if the name says so."""
    for word in words:
        if not word or _has_separator(word):
            raise ValueError(
                f"a vector file cannot hold the word {word!r}, which is empty or has white space in it; "
                "save to a folder (a name without a suffix), which keeps every word"
            )
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        word = words[int(np.isfinite(matrix).all(axis=1).argmin())]
        raise ValueError(f"the vector of {word!r} is not finite, so the file would not load; mend or drop it")
    binary = format_suffix(path) == ".bin"
    with staged_file(path) as staged:
        compression = COMPRESSIONS.get(staged.suffix.lower())
        with (importlib.import_module(compression).open if compression else open)(staged, "wb") as file:
            file.write(b"%d %d\n" % matrix.shape)
            step = max(_BLOCK_BYTES // (4 * matrix.shape[1]), 1)
            for at in range(0, len(words), step):
                block = matrix[at : at + step]
                values = (
                    map(np.ndarray.tobytes, block)
                    if binary
                    else current_backend().format_rows(block).splitlines()
                )
                rows = zip(map(str.encode, words[at : at + step]), values, strict=True)
                file.write(b"".join(b"%b %b\n" % row for row in rows))


class _Reader:
    def __init__(self, path: PathLike, blocks: Iterator[bytes]) -> None:
        self._path, self._blocks = path, blocks
        head = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        self._refuse_other_files(head)
        if _ENDS_IN_CR.match(head):
            head, self._blocks = head.replace(b"\r", b"\n"), (part.replace(b"\r", b"\n") for part in blocks)
        header = _HEADER.match(head)
        self._data = head[header.end() :] if header else head
        self.first_line = self._line = 1 + (header[0].count(b"\n") if header else 0)
        first_row = self._data.lstrip().partition(b"\n")[0].split()
        numbers = len(list(takewhile(_NUMBER.fullmatch, reversed(first_row[1:]))))
        self._count = int(header[1]) if header else None
        self._width = int(header[2]) if header else numbers
        if not self._width or self._count == 0:
            raise ValueError(
                f"{path} holds no word vectors: it should begin with their count and width, "
                "or with a word and its numbers, separated by spaces"
            )
        if numbers > self._width:
            raise ValueError(
                f"{path}, line {self._line}: {numbers} numbers, but the first line announces {self._width}"
            )
        self._empty_word = re.compile(rb"^(?=(?:[ \t]+\S+){%d}[ \t\r]*\n)" % self._width, re.MULTILINE)
        self._binary = numbers < self._width and self._looks_binary()

    def _refuse_other_files(self, head: bytes) -> None:
        for magic, what in _OTHER_FILES.items():
            if head.startswith(magic):
                raise ValueError(f"{self._path} is {what}")
        refuse_other_files(self._path, head)
        # Early fastText models have no magic number. They begin with small settings, as int32.
        if len(head) >= 24 and all(0 < n < 1 << 16 for n in struct.unpack_from("<6i", head)):
            raise ValueError(f"{self._path} is {_FASTTEXT}")

    def _looks_binary(self) -> bool:
        """Whether a first row that is not a word and its numbers is binary, rather than mistyped text."""
        values = self._data.partition(b" ")[2][: 4 * self._width].partition(b"\n")[0]
        is_typed = re.search(rb"\d", values) and not re.search(rb"[^\s -~]", values)
        has_controls = re.search(rb"[\x00-\x08]", self._data[:4096])
        return self._count is not None and bool(
            not is_typed or has_controls or format_suffix(self._path) == ".bin"
        )

    def read(self, limit: int | None) -> tuple[bytes, Matrix]:
        """The words, each ended by a line feed, and their vectors."""
        wanted = min((n for n in (self._count, limit) if n is not None), default=None)
        try:
            matrix = np.empty((wanted if self._count and wanted else 0, self._width), np.float32)
        except (MemoryError, ValueError):
            raise ValueError(
                f"{self._path} announces {self._count:,} x {self._width:,} numbers, "
                "more than memory holds; read a part with limit="
            ) from None
        words, filled = [], 0
        for _ in self._refills():
            if self._count is None:
                room = filled + len(self._data) // (2 * self._width) + 1
                matrix.resize((min(room, wanted or room), self._width), refcheck=False)
            block_words, rows = self._parse(matrix[filled:])
            words.append(block_words)
            filled += rows
            if filled == wanted:
                break
        if self._count is None:
            matrix.resize((filled, self._width), refcheck=False)
        elif filled < len(matrix):
            raise ValueError(
                f"{self._path} ends after {filled:,} of the {self._count:,} vectors that its first line "
                "announces; get a whole copy"
            )
        elif filled == self._count != limit and (self._data + next(self._blocks, b"")).strip():
            raise ValueError(
                f"{self._path} holds more than the {filled:,} x {self._width} numbers that its first line "
                "announces; correct that line"
            )
        return b"".join(words), matrix

    def _refills(self) -> Iterator[None]:
        yield
        for more in self._blocks:
            if len(self._data) > _LONGEST_ROW:
                raise ValueError(f"{self._path} has a row of over 16 MB, so it is not a word-vector file")
            self._data += more
            yield
        if not self._binary:
            self._data += b"\n"
            yield

    def _parse(self, out: Matrix) -> tuple[bytes, int]:
        """Moves the whole rows at hand to `out`."""
        kernels = current_backend()
        parse = kernels.parse_binary_vectors if self._binary else kernels.parse_text_vectors
        words, rows, used = parse(self._data, out)
        if not self._binary and rows < len(out) and self._empty_word.match(self._data, used):
            self._data = self._empty_word.sub(_NO_WORD.encode(), self._data)
            words, rows, used = parse(self._data, out)
        if not self._binary:
            self._check_text(words, used, stopped_early=rows < len(out))
        elif not np.isfinite(out[:rows]).all():
            word = words.split(b"\n")[np.isfinite(out[:rows]).all(axis=1).argmin()]
            raise ValueError(f"{self._path}: the vector of {_shown(word)} is not finite; the file is damaged")
        self._data = self._data[used:]
        return words, rows

    def _check_text(self, words: bytes, used: int, stopped_early: bool) -> None:
        # A word may have spaces in it, but one that ends in a decimal is a row with too many numbers.
        if surplus := _ENDS_IN_DECIMAL.search(words):
            used = self._data.find(words[words.rfind(b"\n", 0, surplus.start()) + 1 : surplus.end()])
        self._line += self._data.count(b"\n", 0, used)
        if surplus or (stopped_early and self._data.find(b"\n", used) >= 0):
            raise ValueError(
                f"{self._path}, line {self._line}: expected a word and {self._width} finite numbers "
                f"separated by spaces, but found {_shown(self._data[used:].splitlines()[0])}"
            )


def _shown(text: bytes) -> str:
    return repr(text[:60].decode(errors="replace") + "..." * (len(text) > 60))


def _decode(path: PathLike, words: bytes, encoding: str, first_line: int) -> list[str]:
    try:
        return words.decode(encoding).split("\n")[:-1]
    except UnicodeDecodeError:
        rows = words.split(b"\n")[:-1]
    beyond_ascii = {line: word for line, word in enumerate(rows, first_line) if not word.isascii()}
    broken = [line for line, word in beyond_ascii.items() if not _decodes(word, encoding, whole=True)]
    # Published files have a few stray bytes, and words that the C tool cut inside a character.
    wrong = [line for line in broken if not _decodes(beyond_ascii[line], encoding, whole=False)]
    if not broken or len(wrong) > max(len(beyond_ascii) / 2, len(rows) * _STRAY_SHARE, 1):
        raise ValueError(
            f"{undecodable(path, min(wrong, default=first_line), encoding)}; "
            "to use the vectors as a model or a base, open them so with WordVectors.load, and save them"
        )
    message = (
        f"{path} has words that are not {encoding.upper()}, such as {beyond_ascii[broken[0]][:60]!r} "
        f"in line {broken[0]}; those bytes read as \\xNN"
    )
    warn(message)
    # Unlike U+FFFD, the escapes keep such words apart.
    return [word.decode(encoding, "backslashreplace") for word in rows]


def _decodes(word: bytes, encoding: str, whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(word, final=whole)
    except UnicodeDecodeError:
        return False
    return True


def _without_repeats(path: PathLike, words: list[str], matrix: Matrix) -> tuple[list[str], Matrix]:
    """Also without the rows that have no word, which no text could look up."""
    distinct = set(words)
    if len(distinct) == len(words) and distinct.isdisjoint(("", _NO_WORD)):
        return words, matrix
    named = [(row, word) for row, word in enumerate(words) if word not in ("", _NO_WORD)]
    if not named:
        raise ValueError(f"{path} holds no word vectors: its rows have numbers, but no words")
    if unnamed := len(words) - len(named):
        warn(f"{path} has no word in {unnamed:,} of its rows; those are left out")
    first_rows: dict[str, int] = {}
    if repeats := [word for row, word in named if first_rows.setdefault(word, row) != row]:
        such = f"{len(repeats):,} of its words, such as {repeats[0]!r}"
        warn(f"{path} repeats {such}; the first vector stays")
    return list(first_rows), matrix[list(first_rows.values())]
