"""What only a real process shows: imports, pipes, signals and terminals."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from fastnn.cli.lines import Lines
from fastnn.cli.parser import parse

PATIENCE = 120


@contextmanager
def started(*words, env=(), **streams):
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
    command = [sys.executable, "-m", "fastnn", *map(str, words)]

    def heed_interrupts():  # a background job ignores them, and its children would too
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, env=os.environ | dict(env), preexec_fn=heed_interrupts, **streams
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def read_until(descriptor, expected):
    seen = b""
    while expected not in seen:
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        more = os.read(descriptor, 1 << 16)
        assert more, seen
        seen += more
    return seen


def test_help_imports_nothing_heavy():
    with started("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}) as child:
        imports = child.communicate(timeout=PATIENCE)[1].decode()
    assert "fastnn.cli" in imports
    assert not any(name in imports for name in ("numpy", "rich", "huggingface_hub"))


def test_an_open_pipe_is_answered_in_utf8_and_ctrl_c_is_quiet(models):
    with started("embed", models["encoder"], env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}) as child:
        for text in ("我在北京", "cat"):
            os.write(child.stdin.fileno(), f"{text}\n".encode())
            assert json.loads(read_until(child.stdout.fileno(), b"\n"))["text"] == text
        child.send_signal(signal.SIGINT)
        assert (child.wait(PATIENCE), child.stderr.read()) == (130, b"")


@pytest.mark.parametrize(
    "line",
    [
        "--help",
        "--version",
        "plot words --help",
        "info",
        "embed {encoder} {corpus}",
        "classify {classifier} {corpus}",
        "tag {tagger} {corpus}",
        "answer {answerer} who {corpus}",
        "search {encoder} cat {corpus}",
        "train word2vec {corpus} -o {corpus}.bin",
    ],
)
def test_a_closed_pipe_ends_it_quietly(models, corpus, line):
    with started(*line.format(corpus=corpus, **models).split(), env={"PYTHONUNBUFFERED": ""}) as child:
        child.stdout.close()
        assert (child.wait(PATIENCE), child.stderr.read()) == (141, b"")


def test_an_error_that_meets_a_closed_pipe_ends_it_the_same_way():
    with started("nonsense") as child:
        child.stderr.close()
        assert child.wait(PATIENCE) == 141


def test_lines_that_wait_in_an_open_pipe_share_a_block(monkeypatch, capfd):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        with Lines(parse(["embed", "model"])) as lines:
            blocks = lines.blocks(printing=True)
            pipe.write(b"cat\r\n" * 100 + b"half a")
            assert next(blocks) == ["cat"] * 100
            pipe.write(b" line\n")
            assert next(blocks) == ["half a line"]


def test_results_are_not_appended_to_the_input(models, corpus):
    before = corpus.read_bytes()
    with corpus.open("ab") as same, started("embed", models["encoder"], corpus, stdout=same) as child:
        assert child.wait(PATIENCE) == 1
        assert b"also the output" in child.stderr.read()
    assert corpus.read_bytes() == before


def test_a_terminal_is_answered_line_by_line(models):
    keyboard, screen = pty.openpty()
    with started("embed", models["encoder"], stdin=screen, stdout=screen, stderr=screen) as child:
        read_until(keyboard, b"Ctrl-D")
        for line in (b"cat\n", b"dog\n"):
            os.write(keyboard, line)
            read_until(keyboard, b"...")
        os.write(keyboard, b"\x04")
        assert child.wait(PATIENCE) == 0
    os.close(keyboard)
    os.close(screen)


def test_the_demo_offline_runs_its_first_half(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    with started("demo", env=offline) as child:
        out, err = child.communicate(timeout=PATIENCE)
    nearest = {record["word"]: record["nearest"] for record in map(json.loads, out.splitlines())}
    assert child.returncode == 0
    assert {"day", "year", "week"} & set(nearest["month"])
    assert b"needs a network connection" in err.splitlines()[-1]
