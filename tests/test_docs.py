"""The Python snippets of the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each page, and the optional packages that it needs. A page's snippets run in order, in an empty folder.
PAGES = {
    "docs/building-blocks.md": ["sklearn"],
    "docs/definitions.md": [],
}


@pytest.mark.parametrize("page", PAGES)
def test_snippets(page, tmp_path, monkeypatch):
    for package in PAGES[page]:
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / page).read_text(encoding="utf-8"), {"__name__": "snippet"}
    snippets = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert snippets
    for snippet in snippets:
        padding = "\n" * text.count("\n", 0, snippet.start(1))  # so that a traceback shows the page's lines
        exec(compile(padding + snippet[1], ROOT / page, "exec"), names)
