"""The commands that give one result for each line or row: classify, tag, fill-mask and answer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import fastnn
from fastnn.cli.lines import Lines
from fastnn.cli.output import Marked, Output, Record
from fastnn.cli.parser import Request
from fastnn.cli.results import check_output, deliver, is_flat, open_input
from fastnn.inference.naming import item_name
from fastnn.results import Answer, Prediction
from fastnn.support.caller import warn

_CONTEXT_SHOWN = 60  # characters on each side of an answer


def classify(request: Request) -> None:
    def rows(record: Record) -> list[list[Any]]:
        found = record.get("labels", [record]) or [{}]
        return [
            [item.get("label"), item.get("score"), record["text"] if item is found[0] else None]
            for item in found
        ]

    with open_input(request) as source:
        check_output(request, source)
        model = request.load(fastnn.Classifier)
        source.choose_texts(request.given.get("pairs", model.pairs))
        keys, cells = _classified(model, is_flat(request))

        def compute(texts: list[Any]) -> list[Sequence[Any]]:
            return list(map(cells, model.predict(texts, **request.pick("threshold"))))

        deliver(request, source, keys, compute, Output(request, ["label", "score", "text"], rows))


def _classified(
    model: "fastnn.Classifier", flat: bool
) -> tuple[Sequence[str], Callable[[Any], Sequence[Any]]]:
    """The keys of a text's results, and what makes their values from its prediction."""

    def several(result: Any) -> Sequence[Any]:
        found = result if model.problem == "multi" else list(map(Prediction, model.labels, result))
        if not flat:
            return [_records(found)]
        return ["; ".join(str(each.label) for each in found), "; ".join(f"{each.score:g}" for each in found)]

    if model.problem == "single":
        return Prediction._fields, lambda result: result or (None, None)
    if model.problem == "regression" and len(model.labels) == 1:
        return ["score"], lambda result: [result]
    return ["labels", "scores"] if flat else ["labels"], several


def tag(request: Request) -> None:
    def compute(texts: list[str]) -> list[Sequence[Any]]:
        return [[_records(found)] for found in model.predict(texts)]

    output = Output(request, ["text"], lambda record: [[Marked(record["text"], record["entities"])]])
    with open_input(request) as source:
        check_output(request, source)
        model = request.load(fastnn.Tagger)
        source.choose_texts(pairs=False)
        deliver(request, source, ["entities"], compute, output)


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
