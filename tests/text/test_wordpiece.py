import os
import subprocess
import sys

import pytest

from fastnn.text.sentences import read_documents
from fastnn.text.wordpiece import train_wordpiece


def documents(texts):
    return list(read_documents(texts))


def test_learns_frequent_words_and_reads_chinese_by_character():
    tokenizer = train_wordpiece(documents(["Playing, played 今天!"] * 5), 100, lowercase=True)
    [tokens] = tokenizer.tokenize(["PLAYING 今天, dip"])
    assert [tokenizer.token_text(i) for i in tokens.ids] == ["playing", "今", "天", ",", "d", "##i", "##p"]
    assert tokenizer.special_ids == set(range(5))


def test_keeps_to_the_size_when_the_alphabet_is_larger():
    assert (
        train_wordpiece(documents(["".join(map(chr, range(0x4E00, 0x4F00))), "some words"]), 40, True).size
        <= 40
    )
    with pytest.raises(ValueError, match="no words"):
        train_wordpiece(documents(["\u200b"]), 100, True)


def test_gives_the_same_bytes_on_any_thread_count(tmp_path):
    script = """
import argparse, inspect, sys
from fastnn.text.sentences import read_documents
from fastnn.text.wordpiece import train_wordpiece
train_wordpiece(list(read_documents([inspect.getsource(argparse)])), 1500, False).save(sys.argv[1], 128)
"""
    for threads in "13":
        environment = {**os.environ, "OMP_NUM_THREADS": threads}
        subprocess.run([sys.executable, "-c", script, tmp_path / threads], check=True, env=environment)
    assert (tmp_path / "1/tokenizer.json").read_bytes() == (tmp_path / "3/tokenizer.json").read_bytes()
