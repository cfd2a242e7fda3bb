import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.formats.conll import read_tagged
from tests.support import data_path

SENTENCES = [(["#", "Ann"], ["O", "B-PER"]), (["#1"], ["O"])]


def read(folder, text, name="a.conll", **options):
    (folder / name).write_bytes(text.encode())
    return read_tagged(folder / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        "#\tO\nAnn\tB-PER\n\n#1\tO\n",
        "\ufeff\r\n# id = 1\r\n#\tO\t\r\nAnn \t b-PER\r\n\t\r\n\r\n#1\tO",
        "-DOCSTART- -X- O O\n\n# X B-NP O\nAnn  NNP B-NP B-PER\n\n#1 X B-NP O\n",
        "Tag\tToken\nO\t#\nB-PER\tAnn\n\nO\t#1\n",
        "# text = # Ann\n1\t#\tO\t-\n2\tAnn\tB-PER\t-\n\n1\t#1\tO\t-\n",
    ],
)
def test_column_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == SENTENCES


def test_conllu_skips_ranges_and_empty_nodes(tmp_path):
    rows = [
        ("1-2", "don't", "_", "_"),
        ("1", "do", "AUX", "VB"),
        ("1.1", "x", "X", "X"),
        ("2", "n t", "PART", "RB"),
    ]
    text = "# a remark\n" + "".join(f"{n}\t{word}\t_\t{u}\t{x}" + "\t_" * 5 + "\n" for n, word, u, x in rows)
    assert read(tmp_path, text) == [(["do", "n t"], ["AUX", "PART"])]
    assert read(tmp_path, text, tag_column="XPOS")[0].tags == ["VB", "RB"]


def test_a_long_sentence_holds_each_different_word_once(tmp_path):
    [(words, tags)] = read(tmp_path, "Ann B-PER\nsat O\n" * 1000)
    assert (words, tags) == (["Ann", "sat"] * 1000, ["B-PER", "O"] * 1000)
    assert len(set(map(id, words + tags))) == 4


def test_values_and_json_lines(tmp_path):
    assert read_tagged(iter(SENTENCES)) == SENTENCES
    assert read(tmp_path, '{"tokens": ["a"], "ner_tags": ["O"]}', "a.jsonl") == [(["a"], ["O"])]
    with pytest.raises(ValueError, match="item 0: 2 words but 1 tags"):
        read_tagged([(["a", "b"], ["O"])])
    with pytest.raises(TypeError, match="two lists of strings"):
        read_tagged([("a b", "O O")])


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n", "no tagged words"), ("a O\nb\nc O\n", "line 2: 1 columns"), ("a B-X\n" * 9 + "b 0\n", "line 10")],
)
def test_faults_name_the_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@given(pieces=st.lists(st.sampled_from(["word", "tag", "1", "1-2", "B-X", "\t", *"\t\n\n #O=_"])))
def test_any_file_is_read_or_refused_by_name(tmp_path, pieces):
    try:
        assert all(len(words) == len(tags) > 0 for words, tags in read(tmp_path, "".join(pieces)))
    except ValueError as error:
        assert "a.conll" in str(error)


@pytest.mark.parametrize(
    ("name", "sentences", "words"),
    [("wnut17/train.conll", 3394, 62730), ("ud-en-ewt/dev.conllu.gz", 2001, 25147)],
)
def test_published_files(name, sentences, words):
    found = read_tagged(data_path(name))
    assert (len(found), sum(len(sentence.words) for sentence in found)) == (sentences, words)
