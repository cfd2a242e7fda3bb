import json
import sys

import pytest

from fastnn.cli import main

TICKETS = "id,text,intent,date\n1,late card,card,2021-03-04\n2,no login,login,2021-03-05\n3,lost card,card,\n"


@pytest.fixture
def inspect(tmp_path, capfd):
    def inspect(text, task, *options):
        (tmp_path / "data.txt").write_text(text)
        assert main(["inspect", str(tmp_path / "data.txt"), "--task", task, *options]) == 0
        return json.loads(capfd.readouterr().out)

    return inspect


def test_inspect_shows_columns_counts_and_examples(inspect):
    found = inspect(TICKETS, "classifier")
    assert found["columns"] == {"text": '"text"', "label": '"intent"'}
    assert found["ignored"] == ['"id"', '"date"']
    assert (found["count"], found["counts"]) == (3, {"card": 2, "login": 1})
    assert found["examples"][1] == {"text": "no login", "label": "login"}
    flags = inspect("text,x,y,z\na,1,1,0\nb,1,0,1\n", "classifier", "--label-column=x", "--label-column=y")
    assert (flags["problem"], flags["counts"]) == ("multi", {"x": 2, "y": 1})


def test_inspect_reads_the_data_of_every_task(inspect):
    tagged = inspect("Ada/PER Berg/PER left/O\n", "tagger")
    assert (tagged["layout"], tagged["counts"]) == ("word/tag lines", {"PER": 1})
    assert inspect("text1,text2,score\na,b,0.5\nc,d,4\n", "reranker")["range"] == [0.5, 4]
    assert inspect("query,pos,neg\na,b,c\n", "embedder")["examples"] == [
        {"text": ["a", "b"], "negatives": ["c"]}
    ]
    assert inspect("question,context,answer\nWho?,Ada left,Ada\n", "answerer")["counts"] == {"answered": 1}
    corpus = inspect("Tea is hot. Ale is not.\n", "bert")
    assert (corpus["layout"], corpus["count"]) == ("plain text", 2)


@pytest.mark.parametrize("terminal", [True, False])
def test_train_tells_a_terminal_how_it_reads(tmp_path, capfd, monkeypatch, terminal):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    (tmp_path / "a.csv").write_text(TICKETS)
    assert main(["train", "classifier", "a.csv", "-o", "model", "--max-steps=1", "--no-progress"]) == 0
    line = 'a.csv: 3 examples, read as a table: text from "text"; label from "intent"; ignored "id", "date"\n'
    assert (line in capfd.readouterr().err) == terminal
