"""A tour that needs no data file: word vectors and search, on the docstrings of the standard library."""

from time import perf_counter

import fastnn
from fastnn.cli.commands import MINILM
from fastnn.cli.docstrings import Docstring, read_docstrings, source_files
from fastnn.cli.messages import describe, remark, tell
from fastnn.cli.output import Output
from fastnn.cli.parser import Request
from fastnn.support.progress import is_wanted, progress_bar

_WORDS = ["directory", "socket", "thread", "email", "month", "gzip", "color"]
_QUESTIONS = [
    "how do I copy a directory tree?",
    "how can I pick an item from a list by chance?",
    "which day of the week was a given date?",
]
_EPOCHS = 20


def demo(request: Request) -> None:
    files = source_files()
    docstrings: list[Docstring] = []
    with progress_bar("reading Python's source", len(files), request.progress, "files") as bar:
        for module, path in files.items():
            docstrings += read_docstrings(module, path)
            bar.advance()
    _show_neighbours(request, docstrings)
    _show_answers(request, [docstring for docstring in docstrings if docstring.is_public])


def _show_neighbours(request: Request, docstrings: list[Docstring]) -> None:
    tell(f"1. Training word2vec on the {len(docstrings):,} docstrings of Python's standard library.")
    texts = dict.fromkeys(" ".join(docstring.text.split()) for docstring in docstrings)
    started = perf_counter()
    model = fastnn.Word2Vec.train(
        list(texts), vector_size=64, window=8, min_count=10, epochs=_EPOCHS, seed=0, progress=request.progress
    )
    seconds = perf_counter() - started
    tell(f"{_EPOCHS} passes over {sum(model.counts.values()):,} words took {seconds:.1f} s.")
    records = (
        {"word": word, "nearest": [near for near, _ in model.vectors.most_similar(word, topn=6)]}
        for word in _WORDS
        if word in model.vectors
    )
    remark("")
    Output(request, ["word", "nearest"], lambda row: [[row["word"], ", ".join(row["nearest"])]]).write(
        records
    )
    remark("")


def _show_answers(request: Request, docstrings: list[Docstring]) -> None:
    tell(f"2. Searching the public docstrings by meaning, with {MINILM}.")
    try:
        model = fastnn.Embedder.load(MINILM)
    except OSError as error:
        tell(f"This half needs a network connection once, to download that model (90 MB): {describe(error)}")
        return
    started = perf_counter()
    texts = [f"{docstring.name}: {docstring.summary}" for docstring in docstrings]
    vectors = model.encode(texts, progress=is_wanted(request.progress))
    tell(f"Embedding {len(texts):,} of them took {perf_counter() - started:.1f} s.")
    for question in _QUESTIONS:
        remark("")
        remark(f"> {question}")
        hits = [(docstrings[hit.index], hit.score) for hit in model.search(question, vectors, top_k=3)]
        Output(request, ["name", "score", "summary"]).write(
            {"question": question, "name": found.name, "score": round(score, 4), "summary": found.summary}
            for found, score in hits
        )
