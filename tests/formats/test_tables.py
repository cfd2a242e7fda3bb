import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.formats.tables import Labelled, Pairs, read_labelled, read_pairs
from tests.support import data_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'text,label\n"good, fun",1\nbad,0\n'),
        ("a.CSV", "\ufeffsep=;\r\n Label ;TEXT\r\n 1 ;good, fun\r\n;\r\n0;bad"),
        ("a.csv", 'Reviews, exported today\n\n,review,sentiment,\n0,"good, fun",1,\n1,bad,0,\n'),
        ("a.csv", 'text,label\n"good, fun",1\ntext,label\nbad,0\n'),
        ("a.tsv", "Reviews\nid\tsentence\tstars\n7\tgood, fun\t1\n8\tbad\t0\n"),
        ("a.tsv", '"text"\t"label"\n"good, fun"\t"1"\n"bad"\t"0"\n'),
        ("a.txt", "good, fun\t1\nbad\t0\n"),
        ("a.jsonl", '{"Text": "good, fun", "label": 1}\n\n{"label": 0, "text": "bad", "x": 2}\n'),
        ("a.jsonl", '["good, fun", 1]\n["bad", 0]\n'),
        ("a.json", '[\n{"text": "good, fun", "label": 1},\n{"text": "bad", "label": 0}\n]'),
    ],
)
def test_files_as_people_save_them(write, name, text):
    assert read_labelled(write(name, text)) == Labelled(["good, fun", "bad"], [1, 0], "single")


@given(
    texts=st.lists(st.text('ab今 ,;\t"\n').map(lambda text: f"x{text}y"), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    text_first=st.booleans(),
)
def test_what_a_spreadsheet_writes_comes_back(tmp_path, texts, delimiter, text_first):
    rows = [["text", "label"], *([text, "pos"] for text in texts)]
    with (tmp_path / "a.csv").open("w", newline="", encoding="gbk") as file:
        csv.writer(file, delimiter=delimiter).writerows(row if text_first else row[::-1] for row in rows)
    assert read_labelled(tmp_path / "a.csv", encoding="gbk").texts == texts


@given(pieces=st.lists(st.sampled_from(["text", "label", "score", "1", "0.5", *',;\t"\n []{}:a'])))
def test_any_file_is_read_or_refused_by_name(write, pieces):
    for name in ["a.csv", "a.tsv", "a.jsonl"]:
        for read in [read_labelled, read_pairs]:
            try:
                assert len(read(write(name, "".join(pieces))))
            except (TypeError, ValueError) as error:
                assert name in str(error)


def test_quotes_in_unquoted_tsv_are_text(write):
    texts = ['"unclosed', 'closed"', '"whole"', 'say "hi"']
    assert read_labelled(write("a.tsv", "text\tlabel\n" + "".join(f"{t}\t1\n" for t in texts))).texts == texts


@pytest.mark.parametrize(
    ("cells", "problem", "labels", "found"),
    [
        (["007", "8"], None, ["007", "8"], "single"),
        (["caf\u00e9", "cafe\u0301"], None, ["caf\u00e9"] * 2, "single"),
        (["１．５", "2"], "regression", [1.5, 2], "regression"),
        (["1", "x"], None, ["1", "x"], "single"),
        (["1.5", "2"], "single", [1.5, 2], "single"),
        (["1.1", "1.10"], "single", ["1.1", "1.10"], "single"),
        (["1,5", "2"], "regression", [1.5, 2], "regression"),
        (["['a b', 'c']", "[]"], None, [["a b", "c"], []], "multi"),
        (["1|2", "2"], "multi", [[1, 2], [2]], "multi"),
        (["[spam]", "[ham]"], None, ["[spam]", "[ham]"], "single"),
    ],
)
def test_label_types_in_files(write, cells, problem, labels, found):
    path = write("a.csv", "text;label\n" + "".join(f"t;{cell}\n" for cell in cells))
    assert read_labelled(path, problem=problem) == Labelled(["t", "t"], labels, found)


def test_python_values():
    assert read_labelled(zip("ab", np.arange(2), strict=True)) == Labelled(["a", "b"], [0, 1], "single")
    assert read_labelled([(("a", "b"), "1")]) == read_labelled([("a", "b", "1")])
    assert read_labelled([{"premise": "a", "hypothesis": "b", "label": "1"}]).texts == [("a", "b")]
    assert read_labelled([("a", {"y", "x"}), ("b", "x")]).labels == [["x", "y"], ["x"]]
    assert read_pairs([("a", "b")]) == Pairs([("a", "b")], None)
    assert read_pairs([("a", "b", 2)]) == Pairs([("a", "b")], [2.0])


def test_columns_by_name_and_by_position(write):
    path = write("a.csv", "Review,Stars,Shop\ngood,5,x\n")
    assert read_labelled(path, "review", "stars") == Labelled(["good"], [5], "single")
    assert read_labelled(write("a.csv", "pos,good\nneg,bad\n"), 1, 0).labels == ["pos", "neg"]
    assert read_pairs(write("a.csv", "en,de\nyes,ja\n"), ["de", "en"]).texts == [("ja", "yes")]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_labelled, "", "holds no examples"),
        (read_labelled, "text,label\n", "holds no examples"),
        (read_labelled, "review,stars\na,5\n", 'columns are "review", "stars". Pass label_column="stars"'),
        (read_labelled, "text,label\na,b,1\n", "line 2: more cells"),
        (read_labelled, 'text,label\na,1\n"b,1\nc,0\n', "line 3: .*close each quoted cell"),
        (read_labelled, 'text,label\n"a\nb",1\nc,\n', "line 4: the label is missing"),
        (read_labelled, "text,label\na,1\nb,0.5\n", 'line 3: .*problem="regression"'),
        (read_labelled, "text,label\na,1\n,0\n", "line 3: the text is missing"),
        (read_labelled, "text,label\na,1\nb,NaN\n", "line 3: .*a missing value"),
        (read_labelled, "text,label\na,pos\nb,Pos\n", "line 3: .*another spelling of 'pos'"),
        (read_labelled, "text,label\na,1\nb,1\nTotal,2\n", "line 4: .*sums up"),
        (read_pairs, "text2,score,source\na,1,web\n", "text_column="),
        (read_labelled, "text,label,label\na,1,2\n", "several columns"),
        (read_pairs, "text1;text2;score\na;b;1,234\n", "line 2: .*not a plain number"),
        (read_pairs, "text1,text2,gold\na,b,1\n", "label_column="),
    ],
)
def test_faults_name_the_line_and_the_remedy(write, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(write("a.csv", text))


@pytest.mark.parametrize(
    "data",
    [["text"], [("a", 1), ("b", "x")], [("a", 1), (("a", "b"), 1)], [(1, 1)], [("a", None)], [("a", 0.5)]],
)
def test_faulty_values_name_the_item(data):
    with pytest.raises((TypeError, ValueError), match=f"item {len(data) - 1}"):
        read_labelled(data)


def test_dicts_may_change_their_keys_and_their_order():
    rows = [{"text": "a", "label": 1}, {"label": 2, "text": "b"}, {"x": 0, "TEXT": "c", "label": 3}] * 2
    assert read_labelled(rows) == Labelled(list("abcabc"), [1, 2, 3] * 2, "single")


def test_published_files():
    assert len(read_labelled(data_path("sentence-polarity/train.tsv"))) == 8530
    assert len(read_pairs(data_path("stsb-en-open/train.tsv")).scores) == 2999


def test_rows_of_flags_are_not_taken_for_the_labels_0_and_1(write):
    flags = [[0, 1, 0], [0, 0, 0]]
    path = write("a.csv", "text;label\n" + "".join(f"t;{row}\n" for row in flags))
    for data in (path, zip("ab", flags, strict=True), zip("ab", np.array(flags, float), strict=True)):
        with pytest.raises(ValueError, match="a 0 or 1 for each label"):
            read_labelled(data)
    assert read_labelled([("a", [0, 1]), ("b", [1])]).labels == [[0, 1], [1]]


TRIPLETS = Pairs([("q", "p"), ("r", "s")], None, [("far off",), ("wrong",)])


@pytest.mark.parametrize(
    "text",
    [
        "anchor,positive,negative\nq,p,far off\nr,s,wrong\n",
        "\ufeffMined\r\n\r\nID;Hard Negative;Query;Positive\r\n1;far off;q;p\r\n2;wrong;r;s\r\n",
        "query\tpassage\tnegative_1\tnegative_2\tnegative_id\nq\tp\tfar off\t\t7\nr\ts\t\twrong\t8\n",
        '{"anchor":"q","positive":"p","negatives":["far off"]}\n{"anchor":"r","positive":"s","neg":"wrong"}',
    ],
)
def test_triplets_in_files(write, text):
    assert read_pairs(write("a.txt", text)) == TRIPLETS


def test_triplets_by_position_and_by_choice(write):
    assert read_pairs([("q", "p", "far off"), ("r", "s", "wrong")]) == TRIPLETS
    assert read_pairs(write("a.csv", "q,p,far off\nr,s,wrong\n"), (0, 1, 2)) == TRIPLETS
    assert read_pairs([("q", "p", "m", ["n", "o"])]).negatives == [("m", "n", "o")]
    assert read_pairs([("q", "p", "m"), ("r", "s", float("nan"))]).negatives == [("m",), ()]
    assert read_pairs([("q", "p", "no")], (0, 1, 2)).negatives == [("no",)]
    both = write("a.csv", "anchor,positive,negative,score\nq,p,far off,1\nr,s,wrong,2\n")
    assert read_pairs(both, ("anchor", "positive", "negative")) == TRIPLETS
    assert read_pairs(both, label_column="score") == Pairs(TRIPLETS.texts, [1, 2])


@pytest.mark.parametrize("score", [1, "1", "1e0", True, np.float32(1), np.True_])
def test_a_third_number_stays_a_score(score):
    assert read_pairs([("a", "b", score)]) == Pairs([("a", "b")], [1.0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("anchor,positive,negative,score\nq,p,n,1\n", "both scores and negatives"),
        ("anchor,positive,negative\nq,p,17\n", 'numbers in the column "negative"'),
        ("text1,text2,text3\nq,p,n\n", "a third text"),
        ("one,two,three\nq,p,n\n", "three for triplets"),
        ([("a", "b", "entailment"), ("c", "d", "neutral")], "look like class names"),
        ([(first, "b", "same") for first in "cde"], "look like class names"),
        ([("a", "b", 1), ("c", "d", "n/a")], "item 1: the score"),
        ([("a", "b", "80%")], "item 0: the score"),
        ([("a", "b", "m"), ("c", "d", "n"), ("e", "f", 2)], "item 2: a negative is a string"),
        ([("a", "b", "m"), ("c", "d")], "item 1: .*must be alike"),
    ],
)
def test_doubtful_triplets_name_the_cause(write, data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_pairs(write("a.csv", data) if isinstance(data, str) else data)
