"""Bytes and lines from plain or compressed files."""

import codecs
import importlib
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeGuard

PathLike = str | os.PathLike[str]

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
MAX_LINE_LENGTH = 250_000_000  # characters

_BYTE_ORDER_MARKS = {  # UTF-32's begin as UTF-16's do
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOT_TEXT = {
    rb"PK\x03\x04.{26}(\[Content_Types]|xl/|docProps/|mimetype)": "an office file; save it as xlsx or CSV",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": "an archive; unpack it first",
    rb"\x1f\x8b": "compressed; add .gz to its name",
    rb"BZh\d1AY&SY": "compressed; add .bz2 to its name",
    rb"\xfd7zXZ": "compressed; add .xz to its name",
    rb"PAR1\x15": "a Parquet file, and text is needed here; as a table, its name must end in .parquet",
    rb"ARROW1\0|\xff{4}": "an Arrow file; save it as Parquet",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted office file; save it as xlsx or CSV",
    rb"%PDF-\d": "a PDF file; extract its text first",
    rb"SQLite format 3\0": "an SQLite database; export the table as CSV",
    rb"\x80[\x02-\x05]": "a pickle, which fastnn never loads; export its content as text",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
}
_BINARY = re.compile(rb"\x89PNG|\xff\xd8\xff|\x93NUMPY|\x89HDF|.*?\0\0\0\0", re.DOTALL)

# Stands in for bytes that do not decode. Valid input never decodes to a lone surrogate, and
# marking the place tells the line, which the decoder's own error does not.
_UNDECODABLE = "\udfff"
codecs.register_error("fastnn.mark", lambda error: (_UNDECODABLE, error.end))


def is_path(value: object) -> TypeGuard[PathLike]:
    """Whether a `data` argument names a file or folder, and is not Python values."""
    return isinstance(value, str | os.PathLike)


def source_name(data: object, argument: str) -> str:
    """What error messages call `data`: a file by its path, and Python values by their argument."""
    return str(data) if is_path(data) else argument


def format_suffix(path: PathLike) -> str:
    """The lower-case suffix that tells a file's format: ".csv" for "Reviews.CSV.gz"."""
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


@contextmanager
def open_binary(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a file for reading in a `with` block, unpacking .gz, .bz2 and .xz."""
    file = Path(path).expanduser()
    try:
        raw = file.open("rb")
    except FileNotFoundError:
        raise FileNotFoundError(f"{path} does not exist; check the path") from None
    except IsADirectoryError:
        raise IsADirectoryError(f"{path} is a folder; name a file in it") from None
    except OSError as error:
        raise type(error)(f"cannot read {str(path)[:200]!r}: {error.strerror}") from None
    with raw:
        compression = COMPRESSIONS.get(file.suffix.lower())
        if compression is None:
            yield raw
            return
        module = importlib.import_module(compression)
        try:
            with module.open(raw, "rb") as unpacked:
                yield unpacked
        except (EOFError, OSError, zlib.error, getattr(module, "LZMAError", EOFError)) as error:
            if getattr(error, "errno", None) is not None:
                raise
            raise ValueError(
                f"{path} is cut off, damaged or not a {file.suffix} file ({error}); get a whole copy"
            ) from None


def keeps_ascii(encoding: str) -> bool:
    """Whether an encoding writes digits, spaces and line ends as ASCII does. An unknown one raises."""
    try:
        return "1 \n".encode(encoding).endswith(b"1 \n")
    except LookupError:
        raise ValueError(f'unknown encoding={encoding!r}; try "utf-8", "gbk" or "utf-16"') from None


def first_bytes(stream: IO[bytes]) -> bytes:
    """Up to 512 bytes from the start of a stream, which stay there to be read."""
    if hasattr(stream, "peek"):
        return bytes(stream.peek(512)[:512])
    head = stream.read(512)
    stream.seek(-len(head), os.SEEK_CUR)
    return head


def refuse_other_files(name: PathLike, head: bytes) -> None:
    """Stops at an archive or a file of another program, which its first bytes give away."""
    for pattern, what in _NOT_TEXT.items():
        if re.match(pattern, head[:512], re.DOTALL):
            raise ValueError(f"{name} is {what}")


def marked_encoding(head: bytes, encoding: str) -> str:
    """The encoding that a byte-order mark at the start of a file names, or else `encoding`."""
    keeps_ascii(encoding)  # refuses an unknown one
    return next((named for mark, named in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), encoding)


def text_encoding(stream: IO[bytes], encoding: str, name: PathLike) -> str:
    """The encoding to decode a stream with, after a look at its first bytes. What is not text raises."""
    head = first_bytes(stream)
    encoding = marked_encoding(head, encoding)
    refuse_other_files(name, head)
    if keeps_ascii(encoding) and (_BINARY.match(head) or _has_stray_controls(head)):
        raise ValueError(f"{name} is a binary file, not text; export its content as text or CSV")
    return encoding


def _has_stray_controls(head: bytes) -> bool:
    """Whether bytes hold many control codes, and are no UTF-16 without its mark either."""
    if len(re.findall(rb"[\0-\x08\x0e-\x1a]", head)) <= max(len(head) / 20, 8):
        return False
    texts = (head[: len(head) & ~1].decode(order, "replace") for order in ("utf-16-le", "utf-16-be"))
    return not any(re.sub(r"\s", "", text[:-1]).isprintable() for text in texts)


def undecodable(name: PathLike, line: int, encoding: str) -> ValueError:
    """The error to raise for bytes that are not text in `encoding`."""
    return ValueError(
        f"{name}, line {line}: not {encoding} text; "
        'pass the encoding it was saved in, such as encoding="gbk", "cp1252" or "utf-16"'
    )


def stream_lines(stream: IO[bytes], encoding: str = "utf-8", name: str = "standard input") -> Iterator[str]:
    """The lines of a binary stream, as `read_lines` gives them. The stream is left open."""
    encoding = text_encoding(stream, encoding, name)
    text = io.TextIOWrapper(stream, encoding, errors="fastnn.mark")
    number = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise ValueError(
                    f"{name}, line {number}: over the limit of {MAX_LINE_LENGTH:,} characters; "
                    "break it into shorter lines"
                )
            # NUL is valid UTF-8, but in a first line it means UTF-16 or a binary file.
            if _UNDECODABLE in line or (number == 1 and "\0" in line):
                raise UnicodeError
            # Files joined with `cat` carry byte-order marks at the start of later lines too.
            yield line.removesuffix("\n").removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(name, max(number, 1), encoding) from None
    finally:
        if not stream.closed:
            text.detach()


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[str]:
    """Streams a file's lines, empty ones included. Only LF, CRLF and CR end a line."""
    with open_binary(path) as stream:
        yield from stream_lines(stream, encoding, str(path))


def parse_json(text: str, name: PathLike, first_line: int = 1) -> Any:
    """The value of JSON text that starts at `first_line` of the file `name`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise ValueError(f"{name}, line {line}: not valid JSON ({error.msg}, column {error.colno})") from None
    except (RecursionError, ValueError):
        raise ValueError(f"{name}, line {first_line}: JSON nested too deeply, or a huge number") from None


def read_json(path: PathLike) -> Any:
    """The value in a JSON file."""
    return parse_json("\n".join(read_lines(path)), path)


def visible_files(folder: Path) -> list[Path]:
    """A folder's files at any depth, also behind links, in sorted order.

    Hidden files and folders are left out: editors, archivers and Windows keep their own there.
    """

    def refuse(error: OSError) -> None:
        raise error

    def is_visible(name: str) -> bool:
        return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")

    files: list[Path] = []
    seen = set()  # a link may lead back up
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted(filter(is_visible, folders)) if is_new else []
        files += (Path(parent, name) for name in names if is_new and is_visible(name))
    return sorted(files)


def corpus_files(path: PathLike) -> list[Path]:
    """A file itself, or a folder's .txt files, compressed ones too. A folder without any gives its tables."""
    root = Path(path).expanduser()
    if not os.fspath(path) or not os.path.exists(root):  # noqa: PTH110  # Path.exists raises on long names
        raise FileNotFoundError(f"{str(path)[:200]!r} does not exist; a corpus is a file, a folder or a list")
    if not root.is_dir():
        return [root]
    files = visible_files(root)
    texts = [file for file in files if format_suffix(file) == ".txt"]
    tables = [file for file in files if format_suffix(file) in (".jsonl", ".ndjson", ".parquet")]
    if texts and tables and sum(f.stat().st_size for f in tables) > sum(f.stat().st_size for f in texts):
        raise ValueError(
            f"the folder {path} holds both .txt files and tables such as {tables[0].name}; "
            "move one kind out, or pass a list of the files to read"
        )
    if not texts and not tables:
        raise FileNotFoundError(f"the folder {path} holds no .txt files; name the corpus file itself")
    return texts or tables
