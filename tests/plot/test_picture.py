"""What holds for every plot: plain text, fonts, and no global state."""

import importlib
import io
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest

import fastnn

matplotlib = pytest.importorskip("matplotlib")
font_manager = pytest.importorskip("matplotlib.font_manager")

ODD = {"$x^2$": "$x^2$", r"$\nosuch$ 5% &": r"$\nosuch$ 5% &", "_first": "_first", "a\x1b\0": r"a\x1b\x00"}


def word_map(words):
    return fastnn.plot.words(fastnn.WordVectors(words, np.eye(len(words))), words)


def saved_texts(figure):
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("usetex", [False, True])
def test_text_is_saved_as_it_was_given(bert, usetex):
    odd = list(ODD)
    rows = [("cat", name) for name in odd]
    with matplotlib.rc_context({"text.usetex": usetex, "axes.formatter.use_mathtext": True}):
        grouped = fastnn.plot.words(fastnn.WordVectors(odd, np.eye(4)), {name: [name] for name in odd})
        for figure, times in [
            (grouped, 2),
            (fastnn.plot.history([dict.fromkeys(odd, 0.5)]), 1),
            (fastnn.plot.confusion(fastnn.Classifier.train(rows, epochs=1), rows), 2),
        ]:
            texts = saved_texts(figure)
            assert [texts.count(shown) for shown in ODD.values()] == [times] * 4
            assert not any("mathdefault" in text for text in texts)
        assert {"$", "^", "\\", "_"} <= set(saved_texts(fastnn.plot.attention(bert, r"$x^2$ \ _", head=0)))
        assert matplotlib.rcParams["text.usetex"] == usetex


@pytest.fixture
def only_bundled_fonts(monkeypatch):
    """As if matplotlib had made its cache before any font was installed."""
    manager = font_manager.fontManager
    bundled = [font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(manager, "ttflist", bundled)


def test_chinese_is_drawn_in_a_font_that_the_cache_lacks(only_bundled_fonts):
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("no Chinese font is installed")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # matplotlib warns of each character that it cannot draw
        figure = word_map(["北京", "上海", "cat"])
        for kind in ("png", "pdf", "svg"):
            figure.savefig(io.BytesIO(), format=kind)
    assert "北京" in saved_texts(figure)


def test_a_missing_font_is_named(only_bundled_fonts, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(UserWarning) as caught:
        word_map(["北京", "cat"])
    assert all(part in str(caught[0].message) for part in ("京北", "Noto Sans CJK", "fonts-noto-cjk"))


def test_a_notebook_gets_a_png_and_nothing_global_changes():
    script = """
import sys, matplotlib, fastnn
before = repr(dict.items(matplotlib.rcParams))
assert fastnn.plot.history([{"loss": 1.0}])._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules and before == repr(dict.items(matplotlib.rcParams))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "fastnn.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        importlib.import_module("fastnn.plot")
