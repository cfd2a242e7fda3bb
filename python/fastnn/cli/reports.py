"""The commands that print one short table: info and similar."""

import platform
from typing import Any

import fastnn
from fastnn import backend
from fastnn.cli.output import Output
from fastnn.cli.parser import Request


def info(request: Request) -> None:
    if "model" in request.given:
        model = request.load(fastnn)
        Output(request, ["model", "value"], dict.items).write(
            [{"class": type(model).__name__, **_facts(model)}]
        )
        return
    facts = {
        "version": fastnn.__version__,
        "python": platform.python_version(),
        "instruction_set": backend.instruction_set(),
        "precision": backend.choose_precision("auto"),
        "threads": backend.get_threads(),
    }
    Output(request, ["fastnn", "value"], dict.items).write([facts])


def _facts(model: Any) -> dict[str, Any]:
    if not isinstance(model, fastnn.Word2Vec | fastnn.WordVectors):
        return dict(model._facts())
    vectors = model.vectors if isinstance(model, fastnn.Word2Vec) else model
    size = {"words": len(vectors), "width": vectors.vector_size, "parameters": vectors.matrix.size}
    return {"family": "word vectors", **size}


def similar(request: Request) -> None:
    vectors = request.load_vectors()
    with request.waiting():
        found = vectors.most_similar(**request.pick("positive", "negative", "topn", "restrict_vocab"))
    Output(request, ["word", "score"]).write({"word": word, "score": score} for word, score in found)
