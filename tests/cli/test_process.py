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


def test_a_closed_pipe_ends_it_quietly(models, corpus):
    with started("embed", models["encoder"], corpus) as child:
        child.stdout.close()
        assert (child.wait(PATIENCE), child.stderr.read()) == (141, b"")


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
