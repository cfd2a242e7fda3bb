"""The commands that give one result for each line: classify, tag, fill-mask and answer."""

from collections.abc import Iterator
from itertools import chain, count
from typing import Any

import fastnn
from fastnn.caller import warn
from fastnn.cli.lines import Lines
from fastnn.cli.output import Marked, Output, Record
from fastnn.cli.parser import Request
from fastnn.inference.naming import item_name
from fastnn.results import Answer, Prediction

_CONTEXT_SHOWN = 60  # characters on each side of an answer


def classify(request: Request) -> None:
    def rows(record: Record) -> list[list[Any]]:
        found = record.get("labels", [record]) or [{}]
        return [
            [item.get("label"), item.get("score"), record["text"] if item is found[0] else None]
            for item in found
        ]

    output, numbers = Output(request, ["label", "score", "text"], rows), count(1)
    with Lines(request) as lines:
        model = request.load(fastnn.Classifier)
        for block in lines.blocks(printing=True):
            texts: list[Any] = block
            if request.given.get("pairs", model.pairs):
                texts = [_pair(line, f"{lines.name}, line {next(numbers)}") for line in block]
            with lines.naming():
                results = zip(block, model.predict(texts, **request.pick("threshold")), strict=True)
            output.write({"text": text, **_classified(model, result)} for text, result in results)


def _pair(line: str, place: str) -> tuple[str, str]:
    if line.strip() and line.count("\t") != 1:
        raise ValueError(f"{place}: a pair is two texts with one tab between them")
    first, _, second = line.partition("\t")
    return first, second


def _classified(model: "fastnn.Classifier", result: Any) -> Record:
    if model.problem == "single":
        return dict(result._asdict()) if result else dict.fromkeys(Prediction._fields)
    if model.problem == "multi":
        return {"labels": _records(result)}
    if isinstance(result, list):  # a regression with several outputs
        return {"labels": _records(map(Prediction, model.labels, result))}
    return {"score": result}


def tag(request: Request) -> None:
    output = Output(request, ["text"], lambda record: [[Marked(record["text"], record["entities"])]])
    with Lines(request) as lines:
        model = request.load(fastnn.Tagger)
        for block in lines.blocks(printing=True):
            with lines.naming():
                results = zip(block, model.predict(block), strict=True)
            output.write({"text": text, "entities": _records(found)} for text, found in results)


def fill_mask(request: Request) -> None:
    def rows(record: Record) -> Iterator[list[Any]]:
        masks: list[list[Record]] = record["masks"] or [[]]
        for number, guesses in enumerate(masks):
            listed = ", ".join(f"{guess['label']} {guess['score']:.2f}" for guess in guesses)
            yield [None if number else record["text"], listed]

    output = Output(request, ["text", "guesses"], rows)
    with Lines(request) as lines:
        model = request.load(fastnn.Bert)
        for block in lines.blocks(printing=True):
            masked = [at for at, text in enumerate(block) if model.has_mask(text)]
            with lines.naming(masked):
                found = model.fill_mask([block[at] for at in masked], **request.pick("top_k"))
            guesses = {block[at]: masks for at, masks in zip(masked, found, strict=True)}
            if bare := [at for at, text in enumerate(block) if text.strip() and text not in guesses]:
                with lines.naming():
                    warn(f"there is no [MASK] to guess in {item_name(bare)}")
            output.write(
                {"text": text, "masks": list(map(_records, guesses.get(text, [])))} for text in block
            )


def answer(request: Request) -> None:
    output = Output(request, ["answer", "score", "context"], _answer_rows)
    with Lines(request) as lines:
        model = request.load(fastnn.Answerer, "no_answer")
        blocks = lines.blocks(printing="whole" not in request.given)
        if "whole" in request.given:
            blocks = iter([["\n".join(chain.from_iterable(blocks))]])
        for block in blocks:
            with request.waiting() if "whole" in request.given else lines.naming():
                results = model.answer(request.given["question"], block, **request.pick("top_k"))
            output.write(map(_answered, block, results))


def _answered(context: str, result: Any) -> Record:
    if isinstance(result, list):
        return {"answers": _records(result), "context": context}
    return {**(result._asdict() if result else dict.fromkeys(Answer._fields)), "context": context}


def _answer_rows(record: Record) -> Iterator[list[Any]]:
    context = record["context"]
    for found in record.get("answers", [record]) or [{}]:
        if found.get("text") is None:
            yield ["(none)", None, context[: 2 * _CONTEXT_SHOWN]]
            continue
        start, end = max(found["start"] - _CONTEXT_SHOWN, 0), found["end"] + _CONTEXT_SHOWN
        before = "..." * (start > 0) + context[start : found["start"]]
        shown = before + context[found["start"] : end] + "..." * (end < len(context))
        mark = {"start": len(before), "end": len(before) + len(found["text"])}
        yield [found["text"], found["score"], Marked(shown, [mark])]


def _records(results: Any) -> list[Record]:
    return [result._asdict() for result in results]
