import bz2
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.support.textio import corpus_files, read_lines, stream_lines

PACKERS = {".gz": gzip.compress, ".BZ2": bz2.compress, ".xz": lzma.compress}


@given(
    lines=st.lists(st.text("a 今\u2028\x85\x0c\t")),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-16", "gb18030"]),
)
def test_lines_come_back_as_written(lines, end, encoding):
    stream = io.BytesIO("".join(line + end for line in lines).encode(encoding))
    assert list(stream_lines(stream, encoding)) == lines
    assert not stream.closed


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_read_and_damaged_ones_named(tmp_path, suffix):
    path = tmp_path / f"text{suffix}"
    packed = PACKERS[suffix]("\ufeffa\r\n\nb".encode())
    path.write_bytes(packed)
    assert list(read_lines(path)) == ["a", "", "b"]
    for damaged in [packed[:-9], b"this is plain text and not packed"]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"text{suffix} is cut off"):
            list(read_lines(path))


@pytest.mark.parametrize(
    ("content", "line"), [(b"ok\n" * 9000 + "今".encode("gbk"), 9001), ("ab".encode("utf-16-le"), 1)]
)
def test_decoding_errors_name_the_file_the_line_and_the_option(tmp_path, content, line):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ValueError, match=rf"a\.txt, line {line}: .*encoding="):
        list(read_lines(tmp_path / "a.txt"))


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing does not exist"):
        list(read_lines(tmp_path / "nothing"))
    with pytest.raises(IsADirectoryError, match="is a folder"):
        list(read_lines(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"no \.txt files"):
        corpus_files(tmp_path)


def test_a_corpus_folder_gives_its_text_files_in_order(tmp_path):
    wanted = [tmp_path / name for name in ["a/deep/z.txt", "b.TXT.gz", "c.txt"]]
    for path in [*wanted, tmp_path / "notes.md", tmp_path / "._c.txt", tmp_path / ".old/c.txt"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert corpus_files(tmp_path) == wanted
