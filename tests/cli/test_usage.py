import shlex
import sys

import pytest

import fastnn
from fastnn.cli import main
from fastnn.cli.commands import COMMANDS
from fastnn.cli.messages import describe
from fastnn.cli.parser import parse


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_help_has_an_example_that_parses(run, command):
    outcome = run(*command.name.split(), "--help")
    example = outcome.out.partition("example:\n")[2].splitlines()[0]
    assert outcome.status == 0
    assert parse(shlex.split(example)[1:]).command is command


def test_no_command_lists_them_all(run):
    outcome = run()
    assert outcome.status == 0
    assert all(command.name.split()[0] in outcome.out for command in COMMANDS)
    assert "word2vec" in run("train", "--help").out
    assert run("--version").out == f"fastnn {fastnn.__version__}\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("embedd", "embedd"),
        ("train", "MODEL"),
        ("train word2vec corpus.txt", "-o"),
        ("train answerer data.json -o out", "--base"),
        ("embed model --precision half", "half"),
        ("search model query --top-k 0", "--top-k"),
        ("search model ''", "QUERY"),
        ("info --colour", "--colour"),
        ("train classifier data.csv -o out --class-weight heavy", "balanced"),
    ],
)
def test_a_wrong_command_line_gets_one_line_and_status_2(run, line, cause):
    assert cause in run(*shlex.split(line)).error(status=2)


def test_only_given_options_are_kept_wherever_they_stand():
    request = parse(["embed", "model", "--no-normalize", "texts.txt", "--max-length", "9"])
    assert request.given == {"model": "model", "file": "texts.txt", "normalize": False, "max_length": 9}


def test_messages_name_options_as_the_command_spells_them():
    error = ValueError('a/seed=1.csv: pass label_column="stars", next_sentence=False or freeze=True, top_k=1')
    assert describe(error, {"seed", "label_column", "next_sentence", "freeze"}) == (
        'a/seed=1.csv: pass --label-column "stars", --no-next-sentence or --freeze, top_k=1'
    )


def test_closed_streams_cause_no_traceback(capfd, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.setattr(sys, "stdout", None)
    assert (main(["info"]), main(["embed", "model"])) == (0, 1)
    sys.stdout.close()
    assert "standard input is closed" in capfd.readouterr().err


def test_info_follows_threads(run):
    [facts] = run("info", "--threads", 3).records
    assert (facts["version"], facts["threads"]) == (fastnn.__version__, 3)
    assert facts["instruction_set"] in run("info", terminal=True).out
    assert run("info", "--json", terminal=True).records == run("info").records
