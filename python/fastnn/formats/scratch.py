"""The one temporary file that holds data for the length of a call."""

import hashlib
import os
import tempfile
import weakref
from array import array
from typing import IO

_BYTES_IN_MEMORY = 1 << 16


class ScratchFile:
    """Bytes that are appended, and read back from anywhere. Up to `in_memory` of them need no file.

    It has no buffer and reads by position, so a full disk shows at once, and no thread or fork moves it.
    """

    def __init__(self, in_memory: int = _BYTES_IN_MEMORY) -> None:
        self._in_memory, self._start = in_memory, bytearray()
        self._file: IO[bytes] | None = None
        self.size = 0

    def append(self, data: bytes | memoryview) -> None:
        """Adds the bytes at the end."""
        view = memoryview(data)
        self.size += view.nbytes
        if self.size <= self._in_memory:
            self._start += view
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0, prefix="fastnn-")  # noqa: SIM115
                weakref.finalize(self, self._file.close).atexit = False  # a daemon thread may be reading
                _write_all(self._file, memoryview(self._start))
                self._start = bytearray()
            _write_all(self._file, view)
        except OSError as error:
            self.close()  # a traceback that is kept must not keep the disk full
            raise OSError(
                f"cannot keep the data in {tempfile.tempdir or 'a temporary folder'} ({error.strerror}); "
                "set TMPDIR to a writable folder with more room"
            ) from None

    def read(self, start: int, stop: int) -> bytes:
        """As a slice of all the bytes."""
        if self._file is None:
            return bytes(self._start[start:stop])
        data = os.pread(self._file.fileno(), stop - start, start)
        cut_short = 0 < len(data) < min(stop, self.size) - start  # one call gives at most 2 GB
        return data + self.read(start + len(data), stop) if cut_short else data

    def close(self) -> None:
        """Frees the room now, which otherwise happens with the last reference."""
        self._start = bytearray()
        if self._file is not None:
            self._file.close()


class RaggedFile:
    """Rows of bytes in a `ScratchFile`, to be read in any order. Memory keeps one number for each."""

    def __init__(self) -> None:
        self._file, self._bounds = ScratchFile(), array("q", [0])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def append(self, row: bytes | memoryview) -> None:
        """Adds a row at the end."""
        self._file.append(row)
        self._bounds.append(self._file.size)

    def read(self, first: int, count: int = 1) -> bytes:
        """Consecutive rows, end to end."""
        return self._file.read(self._bounds[first], self._bounds[first + count])

    def digest(self) -> str:
        """A hash of the rows."""
        hasher = hashlib.sha256(self._bounds)
        for index in range(len(self)):
            hasher.update(self.read(index))
        return hasher.hexdigest()


def _write_all(file: IO[bytes], data: memoryview) -> None:
    while data.nbytes:
        data = data.cast("B")[file.write(data) :]
