"""The pages of the manual, and small versions of the files and models that their snippets name."""

import gzip
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markdown_it import MarkdownIt

import fastnn
from tests.tiny import tiny_bert

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Above a block that no test can run. Readers do not see it.
NOT_RUN = re.compile(r"<!-- not run: \S.* -->")


class Snippet(NamedTuple):
    language: str  # "python" or "sh"
    code: str
    line: int  # of its page, from 0


def parse(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def snippets(page):
    """A page's Python blocks, and the fastnn commands of its shell blocks, in order."""
    tokens = parse(page)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type != "fence" or (before and NOT_RUN.search(before.content)):
            continue
        if token.info in ("python", "py"):
            yield Snippet("python", token.content, token.map[0] + 1)
        elif token.info in ("sh", "bash", "shell"):
            for command in token.content.replace("\\\n", " ").splitlines():
                if re.match(r"([^#]*\| )?fastnn ", command):
                    yield Snippet("sh", command, token.map[0] + 1)


SENTENCES = [
    "The king is a man who rules the land.",
    "The queen is a woman who rules the land.",
    "The bank of the river was steep.",
    "A cat and a dog sat in the park.",
    "The ferry from Paris to Berlin had a late delivery.",
]
REVIEWS = [("A fine film", "good"), ("A joy to watch", "good"), ("A dull plot", "bad"), ("Avoid it", "bad")]
TAGGED = [
    [("Anna", "B-PER"), ("lives", "O"), ("in", "O"), ("Paris", "B-LOC")],
    [("Berlin", "B-LOC"), ("is", "O"), ("large", "O")],
]


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def word_vectors(width):
    words = dict.fromkeys(re.findall(r"\w+", lines(SENTENCES).lower()))
    rng = np.random.default_rng(0)
    return lines(" ".join([word, *map(str, rng.standard_normal(width).round(3))]) for word in words)


CORPUS = lines(SENTENCES * 5)
DOCUMENTS = lines([lines(SENTENCES), lines(reversed(SENTENCES))])
TABLE = lines(["text,label", *map(",".join, REVIEWS)])
FILES = {
    "corpus.txt": CORPUS,
    "corpus.txt.gz": CORPUS,
    "more.txt": CORPUS,
    "documents.txt": DOCUMENTS,
    "held-out.txt": DOCUMENTS,
    "tickets.txt": lines(SENTENCES),
    "reviews.csv": TABLE,
    "held-out.csv": TABLE,
    "train.conll": lines(lines(map("\t".join, sentence)) for sentence in TAGGED),
    "glove.6B.100d.txt": word_vectors(100),
}


def write_files(folder):
    for name, text in FILES.items():
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def labelled(*labels):
    return {"id2label": dict(enumerate(labels)), "label2id": {label: at for at, label in enumerate(labels)}}


# The heads and the settings of each base-size checkpoint's stand-in.
STAND_INS = {
    "google-bert/bert-base-uncased": (None, {"num_hidden_layers": 12, "num_attention_heads": 12}),
    "dslim/bert-base-NER": ({"token": 3}, labelled("O", "B-LOC", "I-LOC")),
    "distilbert/distilbert-base-cased-distilled-squad": ({"span": 2}, {}),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        {"summary": 48, "sequence": 2},
        labelled("NEGATIVE", "POSITIVE"),
    ),
}


def write_stand_in(folder, name):
    """A folder that has the name of a hub model is opened in its place."""
    heads, config = STAND_INS[name]
    path = folder / name
    path.mkdir(parents=True)
    tiny_bert(path, heads=heads, config=config, width=48, positions=512)
    if heads is None:  # training adds the heads for masked words and next sentences
        fastnn.Bert.train(SENTENCES, base=path, max_steps=1).save(folder / "pretrained")
        shutil.rmtree(path)
        (folder / "pretrained").rename(path)
