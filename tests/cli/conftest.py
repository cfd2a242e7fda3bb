import json
import sys
from typing import NamedTuple

import pytest

import fastnn
from fastnn.cli import main
from tests.tiny import tiny_bert


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    def error(self, status=1):
        """The one line of a command that failed."""
        [line] = self.err.splitlines()
        assert self.status == status
        assert line.startswith("fastnn: error: ")
        return line


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    """Runs a command in this process, inside an empty folder."""
    monkeypatch.chdir(tmp_path)
    threads = fastnn.get_threads()

    def run(*words, stdin="", terminal=False):
        source = tmp_path / "stdin"
        source.write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        with source.open() as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stream)
            patch.setattr(sys.stdout, "isatty", lambda: terminal)
            patch.setenv("COLUMNS", "100")
            patch.setenv("TERM", "xterm")
            patch.delenv("NO_COLOR", raising=False)
            try:
                status = main(list(map(str, words)))
            except SystemExit as exit:
                status = exit.code
        return Outcome(status, *capfd.readouterr())

    yield run
    fastnn.set_threads(threads)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A tiny checkpoint for each task."""
    root = tmp_path_factory.mktemp("models")

    def make(name, head, heads, labels=(), **config):
        config["architectures"] = [f"Bert{head}"]
        if labels:
            config["id2label"] = {str(number): label for number, label in enumerate(labels)}
        return str(tiny_bert(root / name, heads=heads, config=config))

    def sequence(name, labels, **config):
        heads = {"summary": 32, "sequence": len(labels)}
        return make(name, "ForSequenceClassification", heads, labels, **config)

    return {
        "encoder": make("encoder", "Model", {}),
        "classifier": sequence("classifier", ["bad", "good"]),
        "multi": sequence("multi", ["a", "b", "c"], problem_type="multi_label_classification"),
        "regression": sequence("regression", ["score"], problem_type="regression"),
        "reranker": sequence("reranker", ["LABEL_0"]),
        "tagger": make("tagger", "ForTokenClassification", {"token": 3}, ["O", "B-LOC", "I-LOC"]),
        "answerer": make("answerer", "ForQuestionAnswering", {"span": 2}),
    }


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.txt"
    document = "the cat sat on the mat .\nthe dog ran in the park .\na good film is amazing .\n\n"
    path.write_text(document * 20)
    return path
