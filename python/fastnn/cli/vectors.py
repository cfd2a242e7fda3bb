"""The commands on the vectors of texts: embed and search."""

import heapq
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

import fastnn
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.cli.lines import Input
from fastnn.cli.messages import remark
from fastnn.cli.options import PROMPTS
from fastnn.cli.output import Output, Record, json_line, write_lines
from fastnn.cli.parser import Request
from fastnn.cli.results import check_output, deliver, open_input
from fastnn.cli.stored_vectors import StoredVectors, write_npy
from fastnn.inference.naming import numbered
from fastnn.inference.search import nearest

_TOP_K = 10
_CANDIDATES = 100


def embed(request: Request) -> None:
    path, options = request.given.get("output"), request.pick("normalize")
    with open_input(request) as source:
        check_output(request, source, ".npy")
        model = request.load(fastnn.Embedder)
        source.choose_texts(pairs=False)
        if "prompt" in request.given:
            model.prompts = {"document": request.given["prompt"]}

        def encode(texts: list[str]) -> Array:
            return np.asarray(model.encode_document(texts, **options))

        def named(texts: list[str]) -> Array:
            with source.naming():
                return encode(texts)

        output = Output(request, ["vector", "text"], _vector_rows)
        if path is not None and Path(path).suffix.lower() == ".npy":
            rows = write_npy(path, map(named, source.blocks(printing=False)), model.width)
        elif path is None and source.table is None:
            for block in source.blocks(printing=True):
                _print_vectors(output, block, named(block))
            return
        else:
            deliver(request, source, ["vector"], lambda texts: list(zip(_decimals(encode(texts)))), output)
            return
    remark(f"Saved an array of shape ({rows}, {model.width}) to {path}")


def _decimals(vectors: Array) -> list[list[float]]:
    """The rows, with only the digits that float32 needs."""
    lines = current_backend().format_rows(vectors).splitlines() if len(vectors) else []
    return [list(map(float, line.split())) for line in lines]


def _print_vectors(output: Output, texts: list[str], vectors: Array) -> None:
    if output.is_table or not np.isfinite(vectors).all():
        rows = zip(texts, vectors.tolist(), strict=True)
        output.write({"text": text, "vector": vector} for text, vector in rows)
        return
    # The kernel writes floats many times faster than Python, and with only the digits that float32 needs.
    numbers = current_backend().format_rows(vectors).replace(b" ", b", ").splitlines()
    starts = (json_line({"text": text}).removesuffix(b"}\n") for text in texts)
    write_lines(b'%b, "vector": [%b]}\n' % row for row in zip(starts, numbers, strict=True))


def _vector_rows(record: Record) -> list[list[str]]:
    return [[" ".join(f"{value:7.4f}" for value in record["vector"][:4]) + " ...", record["text"]]]


def search(request: Request) -> None:
    given = request.given
    top_k = given.get("top_k", _TOP_K)
    if "candidates" in given and "rerank" not in given:
        raise ValueError("--candidates is the number of lines for --rerank to read; name a reranker too")
    with open_input(request) as lines:
        lines.choose_texts(pairs=False)
        model = request.load(fastnn.Embedder, *PROMPTS)
        reranker = None
        if "rerank" in given:
            reranker = fastnn.Reranker.load(given["rerank"], **request.pick("precision", "long_text"))
        kept = max(top_k, given.get("candidates", _CANDIDATES)) if reranker else top_k
        stored = StoredVectors(given["vectors"]) if "vectors" in given else None
        best = heapq.nlargest(kept, _hits(request, model, lines, stored, kept), itemgetter("score"))
    if stored is not None:
        with request.waiting():
            stored.check(model, {hit["index"]: hit["text"] for hit in best}, lines.name)
    if reranker:
        with request.waiting(), numbered(lines.unit, [hit["line"] for hit in best]):
            ranked = reranker.rank(given["query"], [hit["text"] for hit in best], top_k)
        best = [best[hit.index] | {"score": hit.score} for hit in ranked]
    Output(request, ["line", "score", "text"]).write(best)


def _hits(
    request: Request, model: "fastnn.Embedder", lines: Input, stored: StoredVectors | None, count: int
) -> Iterator[Record]:
    """The best lines of each block. Blank lines are counted, but never found."""
    query = model.encode_query([request.given["query"]])
    metric = request.given.get("metric", model.similarity_fn_name)
    start = 0
    for block in lines.blocks(printing=False):
        rows = [row for row, text in enumerate(block, start) if text.strip()]
        texts = [block[row - start] for row in rows]
        start += len(block)
        if stored is not None and start > len(stored):
            continue  # only to count the lines for the error
        with lines.naming(row - start for row in rows):  # counted back from the end of the block
            vectors = model.encode_document(texts) if stored is None else stored.take(rows, texts)
        [(found, scores)] = nearest(query, vectors, count, metric)
        for at, score in zip(found.tolist(), scores.tolist(), strict=True):
            line = lines.numbers[rows[at] - start]
            yield {"index": rows[at], "line": line, "score": score, "text": texts[at]}
    if stored is not None and start != len(stored):
        raise ValueError(
            f"{stored.path} has {len(stored):,} rows, but {lines.name} has {start:,} lines; "
            "run fastnn embed again"
        )
