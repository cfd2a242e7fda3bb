import os
import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn.formats.scratch import RaggedFile, ScratchFile
from fastnn.formats.spool import Spool
from tests.tiny import tiny_bert

PLACES = st.integers(0, 60)


@given(st.lists(st.lists(st.integers(0, 1000), max_size=5), max_size=5), PLACES, PLACES, PLACES)
def test_it_reads_like_the_bytes_even_in_short_reads(pieces, in_memory, start, length):
    file, arrays, pread = ScratchFile(in_memory), [np.array(ids, np.int32) for ids in pieces], os.pread
    for ids in arrays:
        file.append(ids.data)
    with patch.object(os, "pread", lambda descriptor, size, at: pread(descriptor, min(size, 7), at)):
        assert file.read(start, start + length) == b"".join(arrays)[start : start + length]


def test_threads_read_one_spool():
    items = [f"item {at}" * 10 for at in range(2000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(list, [Spool(items, block_bytes=0)] * 4)) == [items] * 4


LINE = "the cat sat on a mat " * 20
TRAINING = {
    "task": lambda base: fastnn.Classifier.train([(LINE, 0), (LINE, 1)] * 500, base=base),
    "tokens": lambda base: fastnn.Bert.train([LINE] * 1000, base=base),
    "text": lambda _: fastnn.Bert.train([LINE] * 1000),
    "words": lambda _: fastnn.Word2Vec.train([LINE] * 10_000),
}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("train", TRAINING.values(), ids=TRAINING)
def test_a_full_temporary_folder_is_named(train, tmp_path, monkeypatch):
    base, usual = tiny_bert(tmp_path / "base"), resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        with pytest.raises(OSError, match="set TMPDIR") as raised:
            train(base)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert str(tmp_path) in str(raised.value)


def ragged(*rows):
    file = RaggedFile()
    for row in rows:
        file.append(row)
    return file


def test_rows_come_back_in_any_order_and_in_runs():
    rows = [bytes([number]) * (number % 7 * 500) for number in range(100)]
    file = ragged(*rows)
    assert [file.read(index) for index in reversed(range(len(file)))] == rows[::-1]
    assert file.read(40, 30) == b"".join(rows[40:70])


def test_a_digest_tells_rows_and_their_bounds_apart():
    same = ragged(b"ab", b"c").digest()
    assert same == ragged(b"ab", b"c").digest()
    assert same not in (ragged(b"a", b"bc").digest(), ragged(b"ab", b"d").digest())
