"""How data is read: the inspect command, and the line that train prints."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

from fastnn.cli.messages import remark
from fastnn.cli.options import flag
from fastnn.cli.output import Output, Record
from fastnn.cli.parser import Request
from fastnn.formats.conll import read_tagged
from fastnn.formats.layout import LOGGER, Layout
from fastnn.formats.squad import read_questions
from fastnn.formats.tables import read_labelled, read_pairs
from fastnn.support.progress import making_way
from fastnn.text.sentences import read_documents
from fastnn.text.tags import entity_spans, marks_entities

_EXAMPLES, _SHOWN_LABELS, _SHOWN_CHARACTERS = 3, 30, 300


def inspect(request: Request) -> None:
    task = request.given["task"]
    read, accepted = _READERS[task]
    options = request.pick("text_column", "label_column", "tag_column", "problem")
    if unused := options.keys() - accepted:
        raise TypeError(f"{flag(min(unused))} does not apply to --task {task}")
    layouts: list[Layout] = []
    with request.waiting(), _watching(lambda layout, _: layouts.append(layout)):
        found = read(request.given["data"], **options, **request.pick("encoding"))
    how = {"layout": "plain text", "columns": {}, "ignored": []}
    if layouts:
        how = {"layout": layouts[0].name, "columns": layouts[0].columns, "ignored": layouts[0].ignored}
    origins = layouts[0].origins() if layouts else {}
    Output(request, [request.given["data"], ""], partial(_rows, origins)).write([how | found])


@contextmanager
def telling_layouts(request: Request) -> Iterator[None]:
    """Tells a terminal in one line how the data is read. A folder's first file stands for all."""
    told: list[str] = []

    def tell(layout: Layout, line: str) -> None:
        if not told or layout.source == request.given.get("validation"):
            told.append(line)
            with making_way():
                remark(line)

    with _watching(tell):
        yield


@contextmanager
def _watching(on_read: Callable[[Layout, str], None]) -> Iterator[None]:
    class Watcher(logging.Handler):
        def emit(self, record: Any) -> None:
            on_read(record.layout, record.getMessage())

    logger, watcher = logging.getLogger(LOGGER), Watcher()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(watcher)
    try:
        yield
    finally:
        logger.removeHandler(watcher)
        logger.setLevel(level)


def _rows(origins: dict[str, str], record: Record) -> Iterator[list[str]]:
    yield ["layout", record["layout"]]
    yield from map(list, origins.items())
    if record["ignored"]:
        yield ["ignored", ", ".join(record["ignored"])]
    if "problem" in record:
        yield ["problem", record["problem"]]
    if "range" in record:
        yield ["scores", "from {:g} to {:g}".format(*record["range"])]
    yield ["examples", f"{record['count']:,}"]
    counts = list(record.get("counts", {}).items())
    yield from ([f"  {label}", f"{count:,}"] for label, count in counts[:_SHOWN_LABELS])
    if rarer := counts[_SHOWN_LABELS:]:
        yield [f"  {len(rarer):,} others", f"{rarer[-1][1]:,} to {rarer[0][1]:,} each"]
    for number, example in enumerate(record["examples"], 1):
        if "tags" in example:
            example = {"words": " ".join(map("{}/{}".format, example["words"], example["tags"]))}
        for key, value in example.items():
            yield [f"{number}. {key}", f"{value!s:.{_SHOWN_CHARACTERS}}"]


def _summary(count: int, examples: Iterator[Record], labels: Iterator[Any] | None = None) -> Record:
    counts = {} if labels is None else {"counts": dict(Counter(map(str, labels)).most_common())}
    return {"count": count, **counts, "examples": list(islice(examples, _EXAMPLES))}


def _labelled(data: str, **options: Any) -> Record:
    rows = read_labelled(data, **options)
    examples = ({"text": text, "label": label} for text, label in zip(rows.texts, rows.labels, strict=True))
    if rows.problem == "regression":
        span = [min(rows.labels), max(rows.labels)]
        return {"problem": rows.problem, "range": span} | _summary(len(rows), examples)
    labels = chain.from_iterable(rows.labels) if rows.problem == "multi" else iter(rows.labels)
    return {"problem": rows.problem} | _summary(len(rows), examples, labels)


def _pairs(data: str, **options: Any) -> Record:
    rows = read_pairs(data, **options)
    key, values = ("score", rows.scores) if rows.scores else ("negatives", rows.negatives)
    examples = (
        {"text": pair} | ({} if value is None else {key: value})
        for pair, value in zip(rows.texts, values or repeat(None), strict=False)
    )
    if not rows.scores:
        return _summary(len(rows), examples)
    grades = (f"{score:g}" for score in rows.scores) if len(set(rows.scores)) <= 10 else None
    return {"range": [min(rows.scores), max(rows.scores)]} | _summary(len(rows), examples, grades)


def _tagged(data: str, **options: Any) -> Record:
    """Counts entities by their type, or words by their tag."""
    sentences = read_tagged(data, **options)
    labels = (tag for _, tags in sentences for tag in tags)
    if marks_entities(tag for _, tags in sentences for tag in tags):
        labels = (label or "word" for _, tags in sentences for label, _, _ in entity_spans(tags))
    return _summary(len(sentences), (sentence._asdict() for sentence in sentences), labels)


def _questions(data: str, **options: Any) -> Record:
    questions = read_questions(data, **options)
    examples = (row._asdict() | {"answers": [answer.text for answer in row.answers]} for row in questions)
    return _summary(
        len(questions), examples, ("answered" if row.answers else "no answer" for row in questions)
    )


def _corpus(data: str, **options: Any) -> Record:
    """Counts sentences."""
    sentences = chain.from_iterable(read_documents(data, **options))
    first = list(islice(sentences, _EXAMPLES))
    return _summary(len(first) + sum(1 for _ in sentences), ({"text": text} for text in first))


_COLUMNS = {"text_column", "label_column"}
_READERS: dict[str, tuple[Callable[..., Record], set[str]]] = {
    "classifier": (_labelled, _COLUMNS | {"problem"}),
    "tagger": (_tagged, {"tag_column"}),
    "answerer": (_questions, set()),
    **dict.fromkeys(["embedder", "reranker"], (_pairs, _COLUMNS)),
    **dict.fromkeys(["word2vec", "elmo", "bert"], (_corpus, set())),
}
