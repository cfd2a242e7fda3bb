import json
import re

from fastnn.cli.output import Marked, Table, _cell, json_line

HOSTILE = "[bold]cat[/red] :smile: \x1b]0;title\x07\x1b[2J\x9b2J\u202e\u2028\x85 我"


def test_a_table_shows_markup_and_escape_codes_as_text(run, models):
    shown = run("search", models["encoder"], "cat", stdin=HOSTILE, terminal=True).out
    plain = re.sub(r"\x1b\[\d*m", "", shown)
    assert "[bold]cat[/red] :smile: \\x1b]0;title\\x07\\x1b[2J\\x9b2J\\u202e" in plain
    assert plain.replace("\n", "").isprintable()


def test_errors_show_escape_codes_as_text(run):
    assert "\\x1b[2J" in run("similar", "\x1b[2J\n.bin", "cat").error()


def test_json_keeps_any_text_on_one_line(run, models):
    outcome = run("search", models["encoder"], "cat", stdin=HOSTILE)
    assert [record["text"] for record in outcome.records] == [HOSTILE]
    assert outcome.out.rstrip("\n").isprintable() and "我" in outcome.out


def test_json_escapes_what_utf8_cannot_hold():
    assert json.loads(json_line({"word": "a\udcff"})) == {"word": "a\udcff"}


def test_a_table_has_a_row_for_each_line(run, models):
    for command, model in [("tag", "tagger"), ("classify", "multi"), ("embed", "encoder")]:
        options = ["--threshold", 1] * (command == "classify")
        shown = run(command, models[model], *options, stdin="cat\n\n \ndog\n\n", terminal=True).out
        rows = shown.splitlines()[1:]
        assert len(rows) == 5 and "cat" in rows[0] and "dog" in rows[3]


def test_blocks_line_up_and_long_text_wraps_in_its_column(capfd, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    table = Table(["label", "n", "text"])
    table.add([["北京市", None, "one two three four five"], ["a", 100, ""]])
    table.add([["b", 7, "x" * 20]])
    assert [line.rstrip() for line in capfd.readouterr().out.splitlines()] == [
        "label     n  text",
        "北京市       one two three",
        "             four five",
        "a       100",
        "b         7  " + "x" * 17,
        "             xxx",
    ]


def test_json_has_no_nan():
    assert json.loads(json_line({"a": [float("nan"), {"b": float("inf")}]})) == {"a": [None, {"b": None}]}


def test_highlights_stay_in_place_after_an_escape_code():
    cell = _cell(Marked("\x1b in Paris.", [{"start": 5, "end": 10, "label": "LOC"}]))
    assert cell.plain == "\\x1b in Paris [LOC]."
    assert cell.plain[cell.spans[0].start : cell.spans[0].end] == "Paris"


def test_the_bar_knows_the_length_of_a_file_but_not_of_a_stream(run, models, corpus):
    command = ["embed", models["encoder"], "-o", "out.npy", "--progress"]
    assert "100%" in run(*command, corpus).err
    assert " 80 " in run(*command, stdin=corpus.read_text()).err
