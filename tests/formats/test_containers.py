"""Every container gives the same examples, and what is no text is named for what it is."""

import gzip
import json
import os
import sys
import threading
import zipfile
from types import SimpleNamespace

import pytest

from fastnn.encoders.words.vector_files import read_vectors
from fastnn.encoders.words.word_questions import read_pairs as read_word_pairs
from fastnn.formats.conll import read_tagged
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import Labelled, read_labelled, read_pairs
from fastnn.formats.text_blocks import corpus_blocks
from fastnn.support.textio import corpus_files
from tests.formats.samples import CONTAINERS, contained, parquet, workbook

REVIEWS = {"id": [7, 8, 9], "text": ["warm, wise", "很无聊", 'a "long" night'], "label": [1, 0, 0]}
READ = Labelled(REVIEWS["text"], REVIEWS["label"], "single")
READERS = [read_labelled, read_pairs, read_tagged, read_questions, read_word_pairs, read_vectors]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_examples(tmp_path, container):
    assert read_labelled(contained(tmp_path, container, REVIEWS)) == READ
    pairs = {"question1": ["old?", "far?"], "question2": ["age?", "tax?"], "is_duplicate": [True, False]}
    assert read_pairs(contained(tmp_path, container, pairs)).scores == [1, 0]
    words = {"sentence_id": [4, 4, 5], "word": ["Ada", ",", "Oslo"], "tag": ["B-PER", "O", "B-LOC"]}
    tagged = [(["Ada", ","], ["B-PER", "O"]), (["Oslo"], ["B-LOC"])]
    assert read_tagged(contained(tmp_path, container, words)) == tagged


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["yes", "Yes", "no", "no"], "another spelling of 'yes'"),
        (["yes", None, "no", "no"], "the label is missing"),
        (["yes", "-", "no", "no"], "'-' looks like a missing value"),
        ([0, 1, 2, -1], "'-1' looks like a missing value"),
        (["a;b", "a", "b", "a"], 'problem="multi"'),
    ],
)
def test_every_container_gets_the_same_check(tmp_path, container, labels, message):
    with pytest.raises(ValueError, match=message):
        read_labelled(contained(tmp_path, container, {"text": list("wxyz"), "label": labels}))


@pytest.mark.parametrize("container", [name for name in CONTAINERS if name != "columns"])
def test_questions_in_every_container(tmp_path, container):
    rows = {"question": ["Who?", "Why?"], "context": ["So, Ada left", "It rains"], "answer": ["Ada", None]}
    found = read_questions(contained(tmp_path, container, rows))
    assert [question.answers for question in found] == [(("Ada", 4, 7),), ()]


def test_an_empty_cell_is_no_context(write):
    with pytest.raises(ValueError, match='line 2: needs a "question" and a "context"'):
        read_questions(write("a.csv", "question,context,answer\nWho?\n"))


def test_a_workbook_may_have_a_title_and_notes(tmp_path):
    rows = [["Tickets of May"], [], list(REVIEWS), *zip(*REVIEWS.values(), strict=True)]
    assert read_labelled(workbook(tmp_path / "a.xlsx", Notes=[["by Ada", "draft"]], May=rows)) == READ
    with pytest.raises(ValueError, match="sheets 'May', 'June'"):
        read_labelled(workbook(tmp_path / "a.xlsx", May=rows, June=rows))


def test_numbered_tags_get_their_names(tmp_path):
    names, rows = ["O", "B-PER"], {"tokens": [["Ada", "left"]], "pos_tags": [[3, 4]], "ner_tags": [[1, 0]]}
    features = {"ner_tags": {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "List"}}
    path = parquet(tmp_path / "a.parquet", rows, huggingface=json.dumps({"info": {"features": features}}))

    class Dataset(list):
        def __init__(self):
            super().__init__([{key: column[0] for key, column in rows.items()}])
            self.features = {"ner_tags": SimpleNamespace(feature=SimpleNamespace(names=names))}

    assert read_tagged(path) == read_tagged(Dataset()) == [(["Ada", "left"], ["B-PER", "O"])]
    with pytest.raises(TypeError, match=r"item 0: the tag 1 has no name"):
        read_tagged(list(Dataset()))
    with pytest.raises(TypeError, match=r"several splits.*\['train'\]"):
        read_tagged({"train": Dataset()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_its_encoding(write, encoding):
    assert read_labelled(write("a.txt", "\ufefftext\tlabel\r\n很好\t1\r\n", encoding)).texts == ["很好"]
    assert read_tagged(write("a.txt", "\ufeff京 B-LOC\r\n", encoding), encoding="gbk") == [
        (["京"], ["B-LOC"])
    ]
    assert read_vectors(write("a.txt", "\ufeff1 2\r\n好 1 2\r\n", encoding))[0] == ["好"]
    assert (
        b"".join(corpus_blocks(corpus_files(write("a.txt", "\ufeff很 好", encoding)))).decode() == "很 好\n"
    )


@pytest.mark.parametrize("read", [*READERS, lambda path: list(corpus_blocks(corpus_files(path)))])
def test_archives_are_not_blamed_on_their_encoding(tmp_path, read):
    with zipfile.ZipFile(tmp_path / "zipped.csv", "w") as archive:
        archive.writestr("a.csv", "text,label\n")
    (tmp_path / "packed.csv").write_bytes(gzip.compress(b"text,label\n"))
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(40))
    for name, cause in [("zipped.csv", "unpack it"), ("packed.csv", r"add \.gz"), ("old.xls", "save it as")]:
        with pytest.raises(ValueError, match=f"{name} is .*{cause}"):
            read(tmp_path / name)


def test_nor_are_other_binary_files(tmp_path):
    (tmp_path / "a.csv").write_bytes(bytes(range(250, -1, -1)) * 3)
    with pytest.raises(ValueError, match="is a binary file"):
        read_labelled(tmp_path / "a.csv")


@pytest.mark.parametrize(("suffix", "library"), [("parquet", "pyarrow.parquet"), ("xlsx", "openpyxl")])
def test_damage_and_a_missing_library_are_named(tmp_path, monkeypatch, suffix, library):
    path = contained(tmp_path, suffix, REVIEWS)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=f"{path.name} is cut off"):
        read_labelled(path)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=r"fastnn-cpu\[tables\]"):
        read_labelled(path)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["text,label\nwarm,1\ncold,0\n"], daemon=True).start()
    assert read_labelled(pipe) == Labelled(["warm", "cold"], [1, 0], "single")
