import csv
import datetime
import json
from pathlib import Path

import numpy as np
import pytest

import fastnn
from fastnn.cli import rows
from fastnn.formats.conll import read_tagged
from fastnn.formats.table_writers import TableFile

openpyxl = pytest.importorskip("openpyxl")
arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

TICKETS = 'id,text,date\n007,"a good\nfilm, in paris",2026-01-02\n008,,2026-01-03\n,,\n009,the dog ran,\n'
TEXTS = ["a good\nfilm, in paris", "the dog ran"]


def read(path):
    """Any table's rows as dicts."""
    path = Path(path)
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text().splitlines()))
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *cells = openpyxl.load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in cells]
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.fixture
def tickets(tmp_path):
    (tmp_path / "tickets.csv").write_text(TICKETS)
    return "tickets.csv"


def test_a_csv_file_is_a_table_and_keeps_its_columns_and_rows(run, models, tickets):
    first, second = fastnn.Classifier.load(models["classifier"]).predict(TEXTS)
    nothing = {"label": None, "score": None}
    assert run("classify", models["classifier"], tickets).records == [
        {"id": "007", "text": TEXTS[0], "date": "2026-01-02", **first._asdict()},
        {"id": "008", "text": "", "date": "2026-01-03", **nothing},
        {"id": None, "text": None, "date": None, **nothing},
        {"id": "009", "text": TEXTS[1], "date": "", **second._asdict()},
    ]
    assert second.label in run("classify", models["classifier"], tickets, terminal=True).out


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
def test_every_format_goes_out_and_comes_back_in(run, models, tickets, suffix, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_CHARACTERS", 1)
    model, out = models["classifier"], f"out{suffix}"
    assert run("classify", model, tickets, "-o", out).records == []
    written, expected = read(out), fastnn.Classifier.load(model).predict(TEXTS)
    assert [row["id"] or None for row in written] == ["007", "008", None, "009"]
    assert [(row["label"], pytest.approx(float(row["score"]))) for row in written[::3]] == expected
    again = run("classify", model, out).records
    assert list(again[0]) == ["id", "text", "date", "label", "score", "predicted_label", "predicted_score"]
    assert [row["predicted_label"] for row in again] == [expected[0].label, None, None, expected[1].label]


def test_tags_and_vectors_go_beside_their_rows(run, models, tickets):
    assert run("tag", models["tagger"], tickets, "-o", "tags.csv").status == 0
    entities = fastnn.Tagger.load(models["tagger"]).predict(TEXTS[0])
    assert json.loads(read("tags.csv")[0]["entities"]) == [entity._asdict() for entity in entities]
    vectors = fastnn.Embedder.load(models["encoder"]).encode(TEXTS)
    for out in ("vectors.parquet", "vectors.npy"):
        assert run("embed", models["encoder"], tickets, "-o", out).status == 0
    assert np.array_equal(np.float32([row["vector"] for row in read("vectors.parquet")[::3]]), vectors)
    assert np.array_equal(np.load("vectors.npy")[::3], vectors)
    found = run("search", models["encoder"], TEXTS[1], tickets, "--vectors", "vectors.npy").records
    assert (found[0]["index"], found[0]["line"], found[0]["text"]) == (3, 6, TEXTS[1])


def test_the_table_that_tag_writes_is_training_data(run, models):
    Path("lines.txt").write_text("the cat sat in paris\n")
    assert run("tag", models["tagger"], "lines.txt", "-o", "tags.csv").status == 0
    assert read_tagged("tags.csv")[0].words == ["the", "cat", "sat", "in", "paris"]


def test_several_labels_fit_in_one_cell(run, models, tickets):
    assert run("classify", models["multi"], tickets, "--threshold", 0, "-o", "out.csv").status == 0
    found = fastnn.Classifier.load(models["multi"]).predict(TEXTS[0], threshold=0)
    assert read("out.csv")[0]["labels"].split("; ") == [label for label, _ in found]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "id,review,stars\n1,the dog ran,5\n", []),
        ("a.csv", "review\nthe dog ran\n", []),
        ("a.csv", "the dog ran\n", []),
        ("a.csv", "1,the dog ran\n", ["--text-column", 1]),
        ("a.tsv", "id\treview\n1\tthe dog ran\n", []),
        ("a.tsv", "the dog ran\n", []),
        ("a.txt", "title;body\nthe cat sat;the dog ran\n", ["--text-column", "body"]),
        ("a.jsonl", '{"n": [1], "Sentence": "the dog ran"}\n', []),
    ],
)
def test_the_texts_are_found(run, models, name, content, options):
    Path(name).write_text(content)
    [record] = run("classify", models["classifier"], name, *options).records
    assert record["score"] == fastnn.Classifier.load(models["classifier"]).predict("the dog ran").score


def test_pairs_come_from_two_columns_or_from_lines(run, models):
    expected = fastnn.Classifier.load(models["classifier"]).predict([("the cat", "a dog")])[0].score
    Path("named.csv").write_text("id,premise,hypothesis\n1,the cat,a dog\n")
    Path("bare.tsv").write_text("the cat\ta dog\n")
    for arguments in (["named.csv"], ["bare.tsv", "--pairs"]):
        assert [row["score"] for row in run("classify", models["classifier"], *arguments).records] == [
            expected
        ]


def test_what_cannot_be_settled_is_refused_and_nothing_is_lost(run, models, tickets):
    Path("two.csv").write_text("title,body\nthe cat sat,the dog ran\n")
    assert '"title", "body". Pass --text-column NAME' in run("tag", models["tagger"], "two.csv").error()
    both = ["--text-column", "title", "--text-column", "body"]
    assert "give --text-column once" in run("tag", models["tagger"], "two.csv", *both).error()
    assert "would overwrite the input" in run("tag", models["tagger"], tickets, "-o", tickets).error()
    assert "must end in .csv" in run("tag", models["tagger"], tickets, "-o", "out.doc").error()
    Path("long.csv").write_text("text\nthe cat\n" + "a cat " * 99)
    strict = ["--long-text", "error", "--max-length", 16, "-o", tickets]
    assert "line 3: " in run("tag", models["tagger"], "long.csv", *strict).error()
    assert Path(tickets).read_text() == TICKETS


def test_a_table_without_rows_gives_its_header(run, models):
    Path("none.csv").write_text("id,text\n")
    assert run("classify", models["classifier"], "none.csv", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text() == "id,text,label,score\n"


def test_a_spreadsheets_csv_comes_back_in_its_own_style(run, models):
    Path("in.csv").write_text("id;text\n1;the dog ran\n", encoding="utf-8-sig")
    assert run("classify", models["classifier"], "in.csv", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text().startswith("\ufeffid;text;label;score\n1;the dog ran;")


def test_typed_cells_keep_their_types(run, models):
    day, book = datetime.datetime(2026, 1, 2), openpyxl.Workbook()
    for row in [("n", "day", "text"), (None, None, "a cat"), (2, day, "a dog")]:
        book.active.append(row)
    book.save("in.xlsx")
    for source, out in [("in.xlsx", "a.parquet"), ("a.parquet", "b.xlsx"), ("a.parquet", "b.parquet")]:
        assert run("tag", models["tagger"], source, "-o", out).status == 0
        assert [(row["n"], row["day"]) for row in read(out)] == [(None, None), (2, day)]
    assert run("tag", models["tagger"], "a.parquet").records[1]["day"] == "2026-01-02T00:00:00"


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =A1", "#N/A", "-5.5", "bell\a"]
    for name in ("out.csv", "out.xlsx"):
        TableFile(str(tmp_path / name), ["=name"]).write([[[text] for text in texts]])
    assert [row["'=name"] for row in read(tmp_path / "out.csv")] == [f"'{t}" for t in texts[:5]] + texts[5:]
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells] == ["=name", *texts[:-1], "bell_x0007_"]


def test_a_workbook_cuts_nothing_short(tmp_path):
    with pytest.raises(ValueError, match="holds 32,767 characters"):
        TableFile(str(tmp_path / "out.xlsx"), ["text"]).write([[["a" * 40_000]]])
    assert not list(tmp_path.iterdir())


def test_a_parquet_column_takes_the_type_of_all_its_rows(tmp_path):
    blocks = [[[None, 1, 1, []]], [["a", 2.5, "b", [{"start": 1}]]]]
    TableFile(str(tmp_path / "out.parquet"), ["late", "number", "mixed", "mixed"]).write(blocks)
    assert parquet.read_table(tmp_path / "out.parquet").to_pydict() == {
        "late": [None, "a"],
        "number": [1.0, 2.5],
        "mixed": ["1", "b"],
        "mixed.1": [[], [{"start": 1}]],
    }
