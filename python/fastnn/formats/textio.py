"""Bytes and lines from plain or compressed files."""

import codecs
import importlib
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeGuard

PathLike = str | os.PathLike[str]

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
MAX_LINE_LENGTH = 250_000_000  # characters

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


def undecodable(name: PathLike, line: int, encoding: str) -> ValueError:
    """The error to raise for bytes that are not text in `encoding`."""
    return ValueError(
        f"{name}, line {line}: not {encoding} text; "
        'pass the encoding it was saved in, such as encoding="gbk", "cp1252" or "utf-16"'
    )


def stream_lines(
    stream: IO[bytes], encoding: str = "utf-8", name: str = "standard input", keep_ends: bool = False
) -> Iterator[str]:
    """The lines of a binary stream, as `read_lines` gives them. The stream is left open."""
    keeps_ascii(encoding)  # refuses an unknown one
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
            yield (line if keep_ends else line.removesuffix("\n")).removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(name, max(number, 1), encoding) from None
    finally:
        if not stream.closed:
            text.detach()


def read_lines(path: PathLike, encoding: str = "utf-8", keep_ends: bool = False) -> Iterator[str]:
    """Streams a file's lines, empty ones included. Only LF, CRLF and CR end a line."""
    with open_binary(path) as stream:
        yield from stream_lines(stream, encoding, str(path), keep_ends)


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


def corpus_files(path: PathLike) -> list[Path]:
    """A file itself, or a folder's .txt files at any depth, compressed ones too, in sorted order.

    Hidden files and folders are left out: editors and archivers keep their copies there.
    """
    root = Path(path).expanduser()
    if not os.fspath(path) or not os.path.exists(root):  # noqa: PTH110  # Path.exists raises on long names
        raise FileNotFoundError(f"{str(path)[:200]!r} does not exist; a corpus is a file, a folder or a list")
    if not root.is_dir():
        return [root]

    def refuse(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += (Path(folder, n) for n in names if format_suffix(n) == ".txt" and not n.startswith("."))
    if not files:
        raise FileNotFoundError(f"the folder {path} holds no .txt files; name the corpus file itself")
    return sorted(files)
