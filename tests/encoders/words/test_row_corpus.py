import bz2
import gzip
import lzma
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from fastnn.encoders.words import phrases
from fastnn.encoders.words.row_corpus import Vocabulary, read_corpus
from fastnn.formats import text_blocks
from fastnn.text import id_corpus
from fastnn.text.words import WordSplitter

LINES = ["The cat sat, 我们学习。", "", "A dog’s Café", "the END here"]
TEXT = "\n".join(LINES)
CLEAN = ["the cat sat , 我们 学习 。", "a dog's café", "the end here"]


def read(corpus, splitter=None, min_count=1, **options):
    nothing = Vocabulary([], np.zeros(0, np.int64))
    return closing(
        read_corpus(corpus, splitter or WordSplitter(), nothing, {}, min_count=min_count, **options)
    )


def sentences(*arguments, **options):
    with read(*arguments, **options) as corpus:
        words = [*corpus.vocabulary.words, "\n"]
        text = " ".join(words[row] for block in corpus.blocks() for row in block)
    return [line.strip() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("plain.txt", TEXT.encode()),
        ("windows.txt", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("mac.txt", TEXT.replace("\n", "\r").encode()),
        *(
            (f"c.txt.{end}", m.compress(TEXT.encode()))
            for end, m in [("gz", gzip), ("bz2", bz2), ("xz", lzma)]
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert sentences(tmp_path / name) == CLEAN


def test_a_folder_keeps_its_files_apart(tmp_path):
    (tmp_path / "b").mkdir()
    for name, line in zip(["a.txt", "b/empty.txt", "b/x.txt", "c.txt"], LINES, strict=True):
        (tmp_path / name).write_text(line, encoding="utf-8")
    assert sentences(tmp_path) == CLEAN


def test_items():
    assert sentences(LINES) == sentences([TEXT]) == CLEAN
    mixed = [LINES[0], ("a", "", "dog's", "café"), np.array(["the", "end", "here"])]
    assert sentences(mixed) == CLEAN
    assert sentences([["Taken,", "AS-IS"]]) == ["Taken, AS-IS"]


def test_a_generator_may_reuse_its_list():
    def reusing():
        tokens = []
        for line in CLEAN:
            tokens[:] = line.split()
            yield tokens

    assert sentences(reusing()) == CLEAN


@pytest.mark.parametrize(
    "corpus", [["a b", {"text": "a b"}], [b"a b"], [None], [["a", 1]], [{"a", "b"}], 3, {"a b": 1}]
)
def test_other_values_are_refused(corpus):
    with pytest.raises(TypeError, match=r"corpus|token"):
        sentences(corpus)


def test_encodings(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes("one two\n我们学习".encode("gbk"))
    assert sentences(path, encoding="gbk") == ["one two", "我们 学习"]
    with pytest.raises(ValueError, match=r"corpus\.txt, line 2.*encoding="):
        sentences(path)


def test_block_edges_cut_no_word(tmp_path, monkeypatch):
    line = "alpha Béta, gamma " * 30 + "我们学习，天气很好。" * 30
    expected = sentences([line])
    monkeypatch.setattr(text_blocks, "BLOCK_CHARACTERS", 23)
    monkeypatch.setattr(id_corpus, "BLOCK_CHARACTERS", 23)
    monkeypatch.setattr(id_corpus, "_CACHED_CHARACTERS", 30)
    (tmp_path / "line.txt").write_text(line, encoding="utf-8")
    assert sentences(tmp_path / "line.txt") == sentences([line]) == expected


def test_memory_does_not_grow_with_one_long_line(tmp_path):
    path = tmp_path / "line.txt"
    path.write_bytes(b"several ordinary words " * 2_500_000)
    tracemalloc.start()
    with read(path) as corpus:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert corpus.vocabulary.counts.tolist() == [2_500_000] * 3
    assert peak < path.stat().st_size / 2


def test_the_vocabulary_runs_from_frequent_to_rare():
    with read(["rare b a a", "c c b c"], min_count=2) as corpus:
        assert corpus.vocabulary.words == ["c", "b", "a"]
        assert corpus.vocabulary.counts.tolist() == [3, 2, 2]
    assert sentences(["rare b a a", "c c b c"], max_size=2) == ["b", "c c b c"]


def test_phrases_are_found_and_the_first_wins(monkeypatch):
    rng = np.random.default_rng(0)
    filler = (" ".join(f"w{n}" for n in rng.integers(0, 30, 9)) for _ in range(200))
    lines = [f"{words} New York City" if i % 4 == 0 else words for i, words in enumerate(filler)]
    expected = [line.replace("New York City", "new_york city") for line in lines]
    assert sentences(lines, phrase_threshold=0.5) == expected
    monkeypatch.setattr(phrases, "_MOST_PAIRS", 200)
    assert sentences(lines, phrase_threshold=0.5) == expected


@pytest.mark.parametrize("block", [1, 2, 3, 7])
def test_merging_agrees_with_splitting_across_blocks(monkeypatch, block):
    blocks = id_corpus.IdFile.blocks
    monkeypatch.setattr(id_corpus.IdFile, "blocks", lambda self: blocks(self, block))
    splitter = WordSplitter(phrases=frozenset({("a", "b"), ("b", "c"), ("c", "a")}))
    lines = [" ".join(row) for row in np.random.default_rng(0).choice(list("abc"), (30, 9))]
    assert sentences(lines, splitter) == [" ".join(w for w, _, _ in splitter.split(line)) for line in lines]
