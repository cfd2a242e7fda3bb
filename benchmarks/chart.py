"""Draws the README's table of ratios as docs/speed.svg. Needs matplotlib."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
ROW = re.compile(r"^\| (.+) \| (.+) \| ([\d.]+) \|$", re.MULTILINE)
SAME_BYTES = {"svg.hashsalt": "fastnn", "svg.fonttype": "none"}


def draw(readme):
    jobs, peers, ratios = zip(*ROW.findall(readme), strict=True)
    figure = Figure(figsize=(8, 0.6 + 0.42 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(range(len(jobs)), list(map(float, ratios)), height=0.6, color="#2a6f97")
    axes.bar_label(bars, [f"{ratio}x" for ratio in ratios], padding=4, fontweight="bold")
    labels = [f"{job}\nagainst {peer}" for job, peer in zip(jobs, peers, strict=True)]
    axes.set_yticks(range(len(jobs)), labels, fontsize=9)
    axes.axvline(1, color="#e07a2f", linewidth=1.5)
    axes.set_xticks([1], ["the peer"])
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context(SAME_BYTES):
        figure = draw((ROOT / "README.md").read_text(encoding="utf-8"))
        figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None, "Creator": None})
