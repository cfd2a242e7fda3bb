import pytest

import fastnn
from fastnn.cli import demo
from fastnn.cli.docstrings import read_docstrings, source_files


def test_docstrings_are_read_without_running_the_module(tmp_path):
    source = '"""Top."""\nraise SystemExit\nclass A:\n def _b(self):\n  """One\n  line.\n\n  More."""\n'
    (tmp_path / "m.py").write_text(source)
    found = [(d.name, d.summary, d.is_public) for d in read_docstrings("m", tmp_path / "m.py")]
    assert found == [("m", "Top.", True), ("m.A._b", "One line.", False)]


def test_only_the_standard_library_is_read():
    files = source_files()
    assert {"shutil", "json", "email.message"} <= files.keys()
    assert not any({"site-packages", "test"} & set(name.split(".")) for name in files)


def test_the_demo_finds_copytree(run, monkeypatch):
    try:
        fastnn.Embedder.load(demo.MINILM)
    except OSError as error:
        pytest.skip(str(error))
    some = {name: source_files()[name] for name in ("shutil", "os", "random", "calendar")}
    monkeypatch.setattr(demo, "source_files", lambda: some)
    best = next(record for record in run("demo").records if "question" in record)
    assert (best["question"], best["name"]) == ("how do I copy a directory tree?", "shutil.copytree")
