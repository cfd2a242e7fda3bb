"""The commands that print one short table: info, evaluate and similar."""

import inspect
import platform
from typing import Any

import fastnn
from fastnn import backend
from fastnn.cli.options import DATA, PROMPTS, flag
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


def evaluate(request: Request) -> None:
    name, options = request.given["model"], request.pick(*DATA)
    model = request.load(fastnn, *PROMPTS)
    scorer = model.evaluate if hasattr(model, "evaluate") else _word_scorer(model, request)
    accepted = inspect.signature(scorer).parameters.keys()
    if unused := options.keys() - accepted:
        raise TypeError(f"{flag(min(unused))} does not apply to the {type(model).__name__} in {name}")
    if "progress" in accepted:
        options["progress"] = request.progress
    with request.waiting():
        scores = scorer(request.given["data"], **options)
    Output(request, ["metric", "value"], dict.items).write([scores])


def _word_scorer(vectors: "fastnn.WordVectors", request: Request) -> Any:
    from fastnn.formats.word_questions import kind_of_questions

    kind = kind_of_questions(request.given["data"], request.given.get("encoding", "utf-8"))
    if kind not in ("analogies", "pairs"):
        raise ValueError(
            f"{request.given['data']} holds neither analogies (four words a line) "
            "nor word pairs (two words and a score), which is what word vectors are scored on"
        )
    return vectors.evaluate_analogies if kind == "analogies" else vectors.evaluate_pairs


def similar(request: Request) -> None:
    vectors = request.load_vectors()
    with request.waiting():
        found = vectors.most_similar(**request.pick("positive", "negative", "topn", "restrict_vocab"))
    Output(request, ["word", "score"]).write({"word": word, "score": score} for word, score in found)
