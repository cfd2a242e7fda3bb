"""The manual's snippets run, their assertions hold, and its links lead somewhere.

A page's snippets run in order, in a folder that holds only the files of `tests.manual`.
"""

import ast
import re
import shlex
import subprocess
import sys
from functools import cache
from itertools import count, pairwise
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import get_hf_file_metadata, hf_hub_url

import fastnn
from tests.manual import PAGES, ROOT, STAND_INS, Snippet, parse, snippets, write_files, write_stand_in

PEERS = {"gensim", "sentence_transformers", "torch", "transformers"}
HUB_NAME = re.compile(r"(?<![\w./-])[\w-]+/\w+(?:-\w+)+(?![\w./-])")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def imports(snippet):
    return set(re.findall(r"^\s*(?:from|import) (\w+)", snippet.code, re.MULTILINE))


def cases():
    """Base-size checkpoints have tiny stand-ins. A page that names one runs again, as a large test."""
    for page in PAGES:
        if not (found := list(snippets(page))):
            continue
        marks = [pytest.mark.peer] if any(imports(snippet) & PEERS for snippet in found) else []
        large = {name for snippet in found for name in HUB_NAME.findall(snippet.code)} & STAND_INS.keys()
        yield pytest.param(page, large, marks=marks, id=name_of(page))
        if large:
            yield pytest.param(
                page, set(), marks=[*marks, pytest.mark.large], id=f"{name_of(page)}-published"
            )


@cache
def hub_answers():
    try:
        get_hf_file_metadata(hf_hub_url("sentence-transformers/all-MiniLM-L6-v2", "config.json"), timeout=10)
    except Exception:  # the types of network errors vary with the client's version
        return False
    return True


class Unenforced(ast.NodeTransformer):
    """A stand-in's answers mean nothing, so assertions about them only have to run."""

    def visit_Assert(self, node):
        return ast.copy_location(ast.Expr(node.test), node)


def run_python(snippet, page, names, enforce=True):
    tree = ast.parse("\n" * snippet.line + snippet.code, page)  # so that a traceback shows the page's lines
    exec(compile(tree if enforce else Unenforced().visit(tree), page, "exec"), names)


def run_command(command):
    script = f'set -o pipefail; fastnn() {{ {shlex.quote(sys.executable)} -m fastnn "$@"; }}; {command}'
    done = subprocess.run(["bash", "-c", script], input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ray", None)  # a block that would start a cluster must be marked
    write_files(tmp_path)
    threads = fastnn.get_threads()
    yield tmp_path
    fastnn.set_threads(threads)


@pytest.mark.parametrize(("page", "stand_ins"), list(cases()))
def test_snippets(page, stand_ins, folder):
    for name in stand_ins:
        write_stand_in(folder, name)
    names = {"__name__": "snippet"}
    for snippet in snippets(page):
        for package in imports(snippet) & {*PEERS, "sklearn", "matplotlib"}:
            pytest.importorskip(package)
        models = set(HUB_NAME.findall(snippet.code))
        if models - stand_ins and not hub_answers():
            pytest.skip(f"needs {min(models - stand_ins)} from the Hugging Face hub")
        if snippet.language == "sh":
            run_command(snippet.code)
        else:
            run_python(snippet, page, names, enforce=not models & stand_ins)


def test_only_marked_blocks_and_other_programs_are_left_out(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nfirst\n```\n\n<!-- not run: needs a cluster -->\n```python\nsecond\n```\n\n"
        "```sh\npip install fastnn .\n# echo | fastnn tag\necho a | fastnn \\\ninfo\n```\n"
    )
    assert [snippet.code for snippet in snippets(page)] == ["first\n", "echo a | fastnn  info"]


def test_a_wrong_snippet_fails():
    with pytest.raises(AssertionError):
        run_python(Snippet("python", "assert 1 == 2", 0), "page.md", {})
    with pytest.raises(ZeroDivisionError):
        run_python(Snippet("python", "assert 1 / 0", 0), "page.md", {}, enforce=False)
    with pytest.raises(AssertionError, match="nonsense"):
        run_command("fastnn nonsense | cat")


def anchors(page):
    """As GitHub makes them from headings."""
    found = set()
    for opening, heading in pairwise(parse(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            found.add(next(name for n in count() if (name := f"{slug}-{n}" if n else slug) not in found))
    return found


def leads_somewhere(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"], ids=name_of)
def test_relative_links_resolve(page):
    parts = [part for token in parse(page) for part in token.children or ()]
    links = [urlsplit(url) for part in parts if (url := part.attrs.get("href") or part.attrs.get("src"))]
    assert [link.geturl() for link in links if not link.scheme and not leads_somewhere(page, link)] == []


def test_the_readmes_classifier_also_works_on_other_sentences(folder):
    if not hub_answers():
        pytest.skip("needs the Hugging Face hub")
    names = {}
    run_python(
        next(each for each in snippets(ROOT / "README.md") if each.language == "python"), "README.md", names
    )
    others = {
        "billing": ["Why did the price go up?", "The bill is too high", "Can I get my cash back?"],
        "delivery": ["When will it get here?", "Can I track my shipment?", "It was sent to the wrong house"],
    }
    for label, texts in others.items():
        assert [found.label for found in names["classifier"].predict(texts)] == [label] * len(texts)
