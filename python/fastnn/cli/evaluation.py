"""The evaluate command: a model's scores on held-out data, or its mistakes."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import fastnn
from fastnn.cli.options import DATA, PROMPTS, flag
from fastnn.cli.output import Output, Record
from fastnn.cli.parser import Request
from fastnn.support.metrics import Report, Tally
from fastnn.text.tags import marks_entities, stretches


def evaluate(request: Request) -> None:
    model = request.load(fastnn, *PROMPTS)
    has_labels = hasattr(model, "mistakes")
    if "mistakes" in request.given:
        if not has_labels:
            raise TypeError(f"--mistakes is for a Classifier or a Tagger, not a {type(model).__name__}")
        rows = _tagged_rows(marks_entities(model.labels)) if model.kind == "tagger" else _labelled_rows
        found = _call(request, model, model.mistakes)
        Output(request, ["score", "expected", "predicted", "text"], rows).write(m._asdict() for m in found)
        return
    if has_labels:
        report = _call(request, model, model._evaluate)
    else:
        report = Report(
            _call(request, model, getattr(model, "evaluate", None) or _word_scorer(model, request))
        )
    output, scores = Output(request, ["metric", "value"], dict.items), report.scores
    if output.is_table and report.tally:
        Output(request, ["label", "count", "precision", "recall", "f1"]).write(_worst_first(report.tally))
        print()
        scores = {name: score for name, score in scores.items() if "/" not in name}
    output.write([scores])


def _call(request: Request, model: Any, scorer: Callable[..., Any]) -> Any:
    options, accepted = request.pick(*DATA), inspect.signature(scorer).parameters.keys()
    if unused := options.keys() - accepted:
        raise TypeError(
            f"{flag(min(unused))} does not apply to the {type(model).__name__} in {request.given['model']}"
        )
    if "progress" in accepted:
        options["progress"] = request.progress
    with request.waiting():
        return scorer(request.given["data"], **options)


def _word_scorer(vectors: "fastnn.WordVectors", request: Request) -> Any:
    from fastnn.encoders.words.word_questions import kind_of_questions

    kind = kind_of_questions(request.given["data"], request.given.get("encoding", "utf-8"))
    if kind not in ("analogies", "pairs"):
        raise ValueError(
            f"{request.given['data']} holds neither analogies (four words a line) "
            "nor word pairs (two words and a score), which is what word vectors are scored on"
        )
    return vectors.evaluate_analogies if kind == "analogies" else vectors.evaluate_pairs


def _worst_first(tally: Tally) -> list[Record]:
    rows = [
        {"label": "word" if label == "" else str(label), "count": tally.true[label], **tally.of(label)}
        for label in tally.true | tally.predicted
    ]
    return sorted(rows, key=lambda row: (row["f1"], -row["count"], row["label"]))


def _labelled_rows(mistake: Record) -> Iterator[list[Any]]:
    cells = (mistake[key] for key in ("score", "expected", "predicted", "text"))
    yield [" | ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell for cell in cells]


def _tagged_rows(entities: bool) -> Callable[[Record], Iterator[list[Any]]]:
    """Each side shows only the entities, or the tagged words, that the other side lacks."""

    def rows(mistake: Record) -> Iterator[list[Any]]:
        words = mistake["text"].split(" ")
        sides = [stretches(mistake[key], entities) for key in ("expected", "predicted")]
        shared = set(sides[0]) & set(sides[1])
        own = ([stretch for stretch in side if stretch not in shared] for side in sides)
        shown = (", ".join(f"{' '.join(words[a:b])} [{label}]" for label, a, b in side) for side in own)
        yield [mistake["score"], *shown, mistake["text"]]

    return rows
