"""Ordinary files need no argument, and two plausible readings stop with the one that settles them."""

import pytest

from fastnn.formats.tables import Labelled, Pairs, read_labelled, read_pairs


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("text,label\na,-1\nb,1\n", [-1, 1]),
        ("text,label\na,-1\nb,0\nc,1\n", [-1, 0, 1]),
        ("text,label\na,+\nb,-\n", ["+", "-"]),
        ("text,label,category,score\na,x,toys,3\nb,y,books,4\n", ["x", "y"]),
        ("user_id,date,text,sentiment,source\n1,2021-03-04,a,x,web\n2,2021-03-05,b,y,web\n", ["x", "y"]),
        ("text,intent,intent_label\na,x,0\nb,y,1\n", ["x", "y"]),
        ("text,sentiment,score\na,x,0.93\nb,y,0.71\n", ["x", "y"]),
        ("id,place,text,target\n1,Oslo,a,1\n2,Oslo,b,0\n3,Rome,c,0\n", [1, 0, 0]),
        ("id,text,author\n1,a,Poe\n2,b,Woolf\n", ["Poe", "Woolf"]),
        ("text,label\na,sport|golf\nb,sport|judo\n", ["sport|golf", "sport|judo"]),
        ('text,label\na,"Home, Garden"\nb,Toys\n', ["Home, Garden", "Toys"]),
        ("text,labels\na,x;y\nb,y\n", [["x", "y"], ["y"]]),
        ("text,labels\na,[ 4 12]\nb,[4]\nc,[]\n", [[4, 12], [4], []]),
        ("text,labels\na,['big cat' 'dog']\nb,['dog']\n", [["big cat", "dog"], ["dog"]]),
    ],
)
def test_ordinary_labels(write, text, labels):
    assert read_labelled(write("a.csv", text)).labels == labels


@pytest.mark.parametrize(
    ("text", "message", "options", "labels"),
    [
        ("text,topic,intent\na,x,p\nb,y,q\n", '"topic", "intent"', {"label_column": "intent"}, ["p", "q"]),
        ("text,score,spam\na,12,0\nb,40,1\n", '"score", "spam"', {"label_column": "spam"}, [0, 1]),
        (
            "target,text,view\nx,a,pro\ny,b,pro\nx,c,con\n",
            '"view"',
            {"label_column": "view"},
            ["pro", "pro", "con"],
        ),
        (
            "text,sent\na,3/4/2021\nb,4/4/2021\n",
            'no column "label"',
            {"label_column": "sent"},
            ["3/4/2021", "4/4/2021"],
        ),
        ("text,rude,spam\na,1,1\nb,0,0\n", "0/1 column", {"problem": "multi"}, [["rude", "spam"], []]),
        ("text,label\na,0\nb,1\nc,-100\n", "line 4", {"problem": "single"}, [0, 1, -100]),
        ("text,label\na,x|y\nb,y\n", "line 2", {"problem": "single"}, ["x|y", "y"]),
    ],
)
def test_doubtful_labels_name_the_argument_that_settles_them(write, text, message, options, labels):
    with pytest.raises(
        ValueError, match=f"{message}.*{next(iter(options))}=|{next(iter(options))}=.*{message}"
    ):
        read_labelled(write("a.csv", text))
    assert read_labelled(write("a.csv", text), **options).labels == labels


def test_a_column_for_each_label(write):
    path = write("a.csv", "id,text,rude,spam,likes\n0,a,TRUE,0,0\n1,b,FALSE,1,1\n2,c,TRUE,1,7\n")
    expected = Labelled(["a", "b", "c"], [["rude"], ["spam"], ["rude", "spam"]], "multi")
    assert read_labelled(path, problem="multi") == read_labelled(path, None, ["rude", "spam"]) == expected
    with pytest.raises(ValueError, match="line 3: the label \"ad\" is 'n/a'"):
        read_labelled(write("a.csv", "text,rude,spam,ad\na,1,0,1\nb,0,1,n/a\nc,0,0,0\n"), problem="multi")


def test_multi_splits_strings_of_any_container():
    rows = [("a", "猫，狗"), ("b", "狗、鱼"), ("c", "cat, dog"), ("d", ["cat, big"])]
    assert read_labelled(rows, problem="multi").labels == [
        ["猫", "狗"],
        ["狗", "鱼"],
        ["cat", "dog"],
        ["cat, big"],
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [("Nice one", "topic"), ("Poor", "other"), ("More", "topic")],
        [("Hi", "greet"), ("Thanks", "other"), ("Response", "query"), ("Bye", "other")],
        [("Message", "question"), ("Poor", "other")],
    ],
)
def test_positions_mean_that_every_row_is_an_example(write, rows):
    found = read_labelled(write("a.csv", "".join(f"{text},{label}\n" for text, label in rows)), 0, 1)
    assert list(zip(found.texts, found.labels, strict=True)) == rows


def test_yet_an_unmistakable_header_is_no_example(write):
    for header in ("text,label", "0,1"):
        assert read_labelled(write("a.csv", f"{header}\na,x\nb,y\n"), 0, 1).labels == ["x", "y"]
    with pytest.raises(ValueError, match="line 1: 'stars' among numbers looks like a header"):
        read_labelled(write("a.csv", "review,stars\na,1\nb,5\nc,4\n"), 0, 1)


@pytest.mark.parametrize("text", ["Hi,other\nMessage,topic\nBye,other\n", "Hi,topic\nBye,other\nYo,topic\n"])
def test_data_is_not_taken_for_a_title_or_a_header(write, text):
    with pytest.raises(ValueError, match="if there is no header"):
        read_labelled(write("a.csv", text))


def test_further_cells_must_not_shift_the_label(write):
    assert read_labelled(write("a.tsv", "a\tx\nb\ty\nc\tx\tnote\n"), 0, 1).labels == ["x", "y", "x"]
    for name, text in [("a.tsv", "a\tx\nb\ty\nc\td\tx\n"), ("a.csv", "a,x\nb,y\nc,d,x\n")]:
        with pytest.raises(ValueError, match="line 3: more cells"):
            read_labelled(write(name, text), 0, 1)


def test_a_class_for_each_row_cannot_teach():
    prices = [(f"lot {at}", 900 + 7 * at) for at in range(100)]
    with pytest.raises(ValueError, match=r'100 different labels in 100 rows.*problem="regression"'):
        read_labelled(prices)
    with pytest.raises(ValueError, match="put the text first"):
        read_labelled([("good", text) for text, _ in prices])
    assert len(read_labelled(prices[:99])) == 99 and len(read_labelled(prices * 2)) == 200


@pytest.mark.parametrize(
    ("header", "cells", "scores"),
    [
        ("text1,text2,label", ["0", "1", "1"], [0, 1, 1]),
        ("text1,text2,label", ["0", "2", "5"], [0, 2, 5]),
        ("text1,text2,score", ["0", "1", "2"], [0, 1, 2]),
        ("query,passage,label", ["0", "1", "2"], [0, 1, 2]),
        ("text1,text2,Is Match", ["TRUE", "FALSE", "TRUE"], [1, 0, 1]),
        ("query,passage,relevant", ["no", "yes", "no"], [0, 1, 0]),
        ("query,passage,year", ["1999", "2004", "2010"], None),
        ("query,passage,source", ["web", "mail", "web"], None),
        ("query,passage,doc_id", ["0", "1", "2"], None),
    ],
)
def test_ordinary_pairs(write, header, cells, scores):
    path = write("a.csv", header + "".join(f"\na,b,{cell}" for cell in cells))
    assert read_pairs(path) == Pairs([("a", "b")] * 3, scores)


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("premise,hypothesis,label", ["0", "1", "0"], "NLI"),
        ("sentence1,sentence2,label", ["0", "1", "2"], "NLI"),
        ("text1,text2,is_paid", ["0", "1", "1"], "may judge the pairs"),
        ("text1,text2,checked", ["", "TRUE", "FALSE"], "may judge the pairs"),
        ("text1,text2,gold", ["entailment", "neutral", "neutral"], "may judge the pairs"),
        ("text1,text2,score,label", ["0.5,1", "4,0", "2,1"], "several columns"),
    ],
)
def test_doubtful_pairs(write, header, cells, message):
    path = write("a.csv", header + "".join(f"\na,b,{cell}" for cell in cells))
    with pytest.raises(ValueError, match=f"{message}.*label_column="):
        read_pairs(path)
    if cells[0][:1].isdecimal():
        assert read_pairs(path, label_column=header.rpartition(",")[2]).scores == [int(c[-1]) for c in cells]


def test_scores_are_not_dropped_where_the_texts_are_given_by_position(write):
    with pytest.raises(ValueError, match="label_column=2"):
        read_pairs(write("a.tsv", "tea\tale\t0\ntea\tchai\t1\n"), (0, 1))
    assert read_pairs(write("a.tsv", "0\ttea\tale\n1\ttea\tchai\n"), (1, 2)).scores is None


@pytest.mark.parametrize("header", ["", "query,document,score\n", "query-id,corpus-id,score\n"])
def test_ids_are_not_texts(write, header):
    with pytest.raises(ValueError, match=r"ids .*where the texts should be.*text_column="):
        read_pairs(write("a.csv", f"{header}q7,doc-12,1\nq8,doc-13,0\n"))


def test_the_only_running_text_is_the_text(write):
    path = write(
        "a.csv", "shop,label,review,day\ntoys,1,It runs well,2021-03-04\ntea,0,Stale and weak,2021-03-05\n"
    )
    assert read_labelled(path) == Labelled(["It runs well", "Stale and weak"], [1, 0], "single")


def test_a_second_text_is_not_dropped(write):
    assert read_labelled(write("a.csv", "text,text2,label\na,b,x\n")).texts == [("a", "b")]


@pytest.mark.parametrize(
    "text", ["text,a,b\nx,1,0\ny,1,1\n", "text,a,b\nx,1,\ny,1,1\n", "text,a,b\nx,Y,N\ny,Y,Y\n"]
)
def test_flags_have_any_name_and_may_leave_zeros_out(write, text):
    assert read_labelled(write("a.csv", text), problem="multi").labels == [["a"], ["a", "b"]]


def test_a_slip_does_not_cost_a_column_of_flags(write):
    path = write("a.csv", "text,p,q,r\n" + "x,1,0,1\ny,0,1,0\n" * 20 + "z,0,1,11\n")
    with pytest.raises(ValueError, match='line 42: the label "r"'):
        read_labelled(path, problem="multi")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,label,label_2\na,x,p\nb,y,q\n", "several columns that could be the label"),
        ("text,category,spam\na,x,0\nb,y,1\n", "several columns that could be the label"),
        ("text,label\na,1\nb,2\nc,-1\n", "looks like a missing value"),
        ("ham,See you at six\nspam,Win a new car\n", "seems to have no header.*positions from 0"),
        ("kind,body\nham,See you at six\nspam,Win a new car\n", 'label_column="kind"'),
    ],
)
def test_doubtful_labels_name_the_argument(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_labelled(write("a.csv", text))


def test_nli_classes_without_names_are_no_scores(write):
    rows = [
        ("A cat sleeps.", second, at) for at, second in enumerate(["It rests.", "It is old.", "It runs."])
    ]
    for data in (rows, write("a.tsv", "".join("{}\t{}\t{}\n".format(*row) for row in rows))):
        with pytest.raises(ValueError, match=r"NLI's classes.*label_column=2"):
            read_pairs(data)
        assert read_pairs(data, label_column=2).scores == [0, 1, 2]
    assert read_pairs([("cat naps", second, grade) for _, second, grade in rows]).scores == [0, 1, 2]


def test_pairs_with_a_longer_name_for_the_score_or_ids_on_one_side(write):
    assert read_pairs(write("a.csv", "sentence1,sentence2,similarity_score\na,b,4.5\n")).scores == [4.5]
    with pytest.raises(ValueError, match="has ids such as"):
        read_pairs(write("a.csv", "query,document,score\nferry times,D-17,1\nbus fares,D-4,0\n"))


def test_a_data_frame_loses_no_column_to_its_namesake():
    frame = pytest.importorskip("pandas").DataFrame([["a", "x", "y"]], columns=["text", "label", "label"])
    with pytest.raises(ValueError, match='several columns called "label"'):
        read_labelled(frame)
