"""Questions with their contexts and answers, from SQuAD JSON or from Python values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from fastnn.formats.cells import is_blank, literal, plain
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout
from fastnn.formats.spool import Spool

_LEVELS = ("data", "paragraphs", "qas")
_MAX_ANSWER_NESTING = 4
_PRINTED = ("[]", "['", '["', "[{", "{'", '{"')
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=\w+)?\)", re.DOTALL)
_START = re.compile(r"(-?[0-9]{1,18})(\.0)?")


class Reference(NamedTuple):
    """A true answer: `context[start:end] == text`. Both are None if the context lacks that text."""

    text: str
    start: int | None
    end: int | None


class Question(NamedTuple):
    """A question without answers is one that its context does not answer.

    The first answer always lies in the context. Later ones that do not serve for scoring alone.
    """

    question: str
    context: str
    answers: tuple[Reference, ...]


def read_questions(data: Any, encoding: str = "utf-8", name: str = "data") -> Sequence[Question]:
    """Reads SQuAD 1.1, 2.0 or CMRC JSON, any table, (question, context, answer) tuples or dicts.

    An answer is a string, a list of them, None, or SQuAD's `text` and `answer_start`. A start that
    misses its text moves to the nearest place where the text occurs. Errors call Python values by `name`.
    """
    container = Container([data] if isinstance(data, Mapping) else data, encoding, name)
    name, items = container.name, container.items()
    if is_written := container.kind in ("text", "binary") and container.table.is_written:
        items = ((number, _from_cells(row)) for number, row in items)
    top = list(islice(items, 2))
    numbered = len(top) > 1 or container.kind != "json"
    found = (_questions(item, container.place(n) if numbered else name) for n, item in chain(top, items))
    questions = Spool(chain.from_iterable(found))
    if not questions:
        raise ValueError(f"{name} holds no questions")
    columns = {"text": '"question", "context"', "answers": '"answers"'}
    layout = Layout("a table" if is_written else "SQuAD's objects", name, container.place, (), columns)
    layout.announce(len(questions), "questions")
    return questions


def _from_cells(row: dict[str, str]) -> dict[str, Any]:
    """A row of CSV, whose answers may be a printed list or dict."""

    def value(key: str, cell: str) -> Any:
        if not key.strip().lower().startswith("answer"):
            return cell or None
        return literal(_NUMPY_ARRAY.sub(r"\1", cell)) if cell[:2] in _PRINTED else cell or None

    return {key: value(key, cell) for key, cell in row.items()}


def _questions(
    item: Any, place: str, context: Any = None, levels: tuple[str, ...] = _LEVELS
) -> Iterator[Question]:
    if isinstance(item, list | tuple) and len(item) == 3:
        item = dict(zip(("question", "context", "answers"), item, strict=True))
    if not isinstance(item, Mapping):
        raise TypeError(f"{place}: expected (question, context, answer) or a dict, got {item!r:.60}")
    fields = {str(key).strip().lower(): value for key, value in item.items()}
    context = fields.get("context", fields.get("context_text", context))
    for depth, level in enumerate(levels, 1):
        if isinstance(fields.get(level), list):
            for number, inner in enumerate(fields[level]):
                yield from _questions(inner, f"{place}, {level}[{number}]", context, levels[depth:])
            return

    question = fields.get("question", fields.get("query_text"))
    if not isinstance(question, str) or not isinstance(context, str):
        raise ValueError(f'{place}: needs a "question" and a "context", both strings')
    if fields.get("is_impossible") in (True, "true", "True"):
        yield Question(question, context, ())
        return
    if "answers" not in fields and "answer" not in fields:
        raise ValueError(f'{place}: has no "answers"; give an empty list if the context holds none')
    given = _answers(fields.get("answers", fields.get("answer")), fields.get("answer_start"), place)
    answers = [_locate(text, start, context) for text, start in given if text.strip()]
    if answers and all(answer.start is None for answer in answers):
        raise ValueError(
            f"{place}: the answer {answers[0].text!r:.60} is not in its context; copy it from there"
        )
    yield Question(question, context, tuple(sorted(answers, key=lambda answer: answer.start is None)))


def _answers(value: Any, start: Any, place: str, depth: int = 0) -> list[tuple[str, int | None]]:
    value, start = plain(value), plain(start)
    if is_blank(value):
        return []
    match value:
        case str() | int() | float() if start is None:  # CMRC has answers that are numbers
            return [(str(value), None)]
        case str() | int() | float():
            if not (whole := _START.fullmatch(str(start))):
                raise ValueError(f"{place}: answer_start must be a whole number, not {start!r:.60}")
            return [(str(value), int(whole[1]))]
        case {"text": text} if depth < _MAX_ANSWER_NESTING:
            return _answers(text, value.get("answer_start", value.get("start")), place, depth + 1)
        case [str(text), int(offset)] if isinstance(value, tuple):
            return [(text, offset)]
        case [*several] if depth < _MAX_ANSWER_NESTING:
            starts = (
                start if isinstance(start, list) and len(start) == len(several) else [None] * len(several)
            )
            pairs = zip(several, starts, strict=True)
            return [one for pair in pairs for one in _answers(*pair, place, depth + 1)]
    raise TypeError(f'{place}: an answer is a string or has "text" and "answer_start", not {value!r:.60}')


def _locate(text: str, start: int | None, context: str) -> Reference:
    if start is None:  # "5" is more likely the word than a part of "1952"
        whole_word = re.search(rf"(?<!\w){re.escape(text.strip())}(?!\w)", context)
        start = whole_word.start() if whole_word else 0
    start = min(max(start, 0), len(context)) + len(text) - len(text.lstrip())
    text = text.strip()
    places = [at for at in (context.rfind(text, 0, start + len(text)), context.find(text, start)) if at >= 0]
    if not places:
        return Reference(text, None, None)
    nearest = min(places, key=lambda at: abs(at - start))
    return Reference(text, nearest, nearest + len(text))
