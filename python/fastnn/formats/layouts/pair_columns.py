"""A table of pairs of texts, with a score for each, hard negatives, or neither."""

import re
from collections.abc import Sequence
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import as_list, is_blank, is_number, truth
from fastnn.formats.columns import Choice
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request

_MATCHING = re.compile(
    r"(is|are)?(duplicate|dup|relevant|match|similar|paraphrase|same|related|correct)e?s?"
    r"|(sim|similarity|relatedness|relevance)score|relatedness"
)
_NLI = re.compile(r"(not.?)?entail(ment|s|ed)?|neutral|contradict(ion|s|ory)?|蕴含|中立|矛盾", re.IGNORECASE)
_VERDICT = re.compile(
    rf"{_NLI.pattern}|yes|no|true|false|y|n|t|f|right|wrong|(in)?correct|accept(ed)?|reject(ed)?"
    r"|high|medium|low|same|different|good|bad|pos(itive)?|neg(ative)?"
    r"|(not.?|non.?|no.|dis|ir|un|mis)?(similar|relevant|duplicate|match|paraphrase|related)|不?(相似|相关|匹配)",
    re.IGNORECASE,
)
_JUDGING = re.compile(r"label|judge?ment|verdict|^(class|target|gold)$")
_SHAPES = "(text, text), (text, text, score) or (query, positive, negative, ...)"
_MOST_CLASSES, _LONGEST_CLASS, _HIGHEST_SCORE = 10, 20, 100


def read(container: Container, request: Request) -> Layout:
    choice = Choice(container.table, request, pairs=True)
    if not choice.table.columns:
        _by_order(choice)
    elif len(choice.texts) <= 2:
        _by_name(choice)
    if choice.labels and choice.texts[2:]:
        raise ValueError(
            f"{container.name} has both scores and negatives; pass label_column= to read the scored pairs, "
            "or text_column= with three columns to read the triplets, but not both"
        )
    if not choice.texts[2:]:
        return choice.layout("a table of pairs", "score")
    positions = choice.texts[2:]
    return choice.layout("a table of triplets", "negatives", lambda cells: texts_in(cells, positions))


def texts_in(cells: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    """The texts in some cells of a row, each of which holds a text, a list of texts, or nothing."""
    found = []
    for cell in (cells[at] for at in positions if at < len(cells)):
        is_prose = isinstance(cell, str) and not re.match(r"""\[\s*['"\]]""", cell)
        several = None if is_prose else as_list(cell)
        found += [cell] if several is None else several
    return [text for text in found if not is_blank(text)]


def _by_order(choice: Choice) -> None:
    width = choice.width
    if choice.texts:
        if not choice.labels and not choice.texts[2:]:
            # Before the texts, numbers that never repeat are those of the rows.
            others = [at for at in range(width) if at not in choice.texts]
            _refuse_unused_verdicts(choice, [at for at in others if at or _repeats_or_has_points(choice, at)])
        return
    triplets = not choice.labels and width > 2 and all(_holds_texts(choice, at) for at in range(2, width))
    choice.require_one_width(_SHAPES, triplets or width == 3 or (width == 2 and not choice.labels))
    if triplets:
        _refuse_class_names(choice)
    elif width == 3 and not choice.labels:
        choice.labels = [2]
        _refuse_nli_classes(choice)
    choice.texts = [at for at in range(width) if at not in choice.labels]


def _by_name(choice: Choice) -> None:
    score_given = bool(choice.labels)
    choice.take_named_texts(singles=False)
    choice.labels = choice.labels or _named_score(choice)
    rest = choice.free()
    half_a_pair = sum(choice.keys[at][-1] in "12" for at in rest) == 1
    if not choice.texts and choice.labels and len(rest) == 2 and not half_a_pair:
        choice.texts = rest
    if not choice.texts:
        ids = [at for at, name in enumerate(choice.table.columns) if names.names_ids(name)]
        problem = 'no columns "text1" and "text2"'
        if len(ids) > 1 and not rest:
            problem = "ids where the texts should be"
        raise choice.unsettled(problem, "text_column= with two names (three for triplets)")
    if not score_given:
        choice.texts += _named_negatives(choice)
        if choice.labels:
            _refuse_nli_classes(choice)
        elif not choice.texts[2:]:
            free = [at for at in choice.free() if not names.NEGATIVE.fullmatch(choice.keys[at])]
            _refuse_unused_verdicts(choice, free)


def _is_score(cell: str) -> bool:
    return is_number(cell) or truth(cell) is not None


def _named_score(choice: Choice) -> list[int]:
    named = choice.named((*names.SCORES, *names.LABELS))
    named = named or [at for at in choice.free() if _MATCHING.fullmatch(choice.keys[at])]
    if len(named) > 1:
        named = [at for at in named if choice.holds(at, _is_score)] or named
    return choice.one_of(named, "score")


def _named_negatives(choice: Choice) -> list[int]:
    named = [at for at in choice.free() if names.NEGATIVE.fullmatch(choice.keys[at])]
    worded = [at for at in named if _holds_texts(choice, at)]
    if numeric := [at for at in named if at not in worded and any(map(is_number, choice.values(at)))]:
        raise ValueError(
            f"{choice.table.name} has numbers in the column {choice.table.heading(numeric[0])}; pass it as "
            "label_column= if they are scores, or third in text_column= if they are negative texts"
        )
    second = choice.keys[choice.texts[1]]
    if not worded and not choice.labels and second[-1:] == "2" and second[:-1] + "3" in choice.keys:
        raise choice.unsettled(
            'no column "negative", but a third text', "text_column= with all three (or remove it)"
        )
    return named if worded else []


def _holds_texts(choice: Choice, at: int) -> bool:
    """Whether most filled cells are words or lists of them. So "n/a" among scores stays a faulty score."""
    values = choice.values(at)
    worded = (
        cell for cell in values if (any(map(str.isalpha, cell)) or cell == "[]") and not is_number(cell)
    )
    count = sum(values[cell] for cell in worded if cell.lower() not in ("true", "false"))
    return count > (values.total() - values[""]) / 2


def _refuse_nli_classes(choice: Choice) -> None:
    """NLI data numbers its classes from 0, which entails. As scores, they would teach the opposite."""
    [at], table = choice.labels, choice.table
    if table.columns and choice.keys[at] not in names.LABELS:
        return
    values = choice.values(at).keys() - {"", "-1"}
    if not table.columns:  # premises are statements, unlike the queries that have such grades
        firsts = choice.values(0)
        statements = sum(count for text, count in firsts.items() if text.rstrip().endswith((".", "。")))
        are_classes = values == {"0", "1", "2"} and 2 * statements > firsts.total()
    else:
        first, values = choice.keys[choice.texts[0]], {value.removesuffix(".0") for value in values}
        if first == "premise":
            are_classes = values <= {"0", "1", "2"} or values == {"1", "2", "3"}
        else:
            are_classes = "2" in values and values <= {"0", "1", "2"} and first not in names.QUERIES
        class_names = table.class_names.get(table.columns[at], ())
        are_classes = are_classes or any(map(_NLI.fullmatch, [*values, *class_names]))
    if are_classes:
        raise ValueError(
            f"{table.name}: the column {table.heading(at)} looks like NLI's classes, where 0 is entailment "
            f"and 2 contradiction; replace them with scores, or pass label_column={table.heading(at)} "
            "if they are scores already, higher for closer pairs"
        )


def _repeats_or_has_points(choice: Choice, at: int) -> bool:
    return any(count > 1 or not cell.isdecimal() for cell, count in choice.values(at).items())


def _refuse_unused_verdicts(choice: Choice, unused: list[int]) -> None:
    """Training on judged pairs as if they all matched would go wrong in silence."""

    def judges(cell: str) -> bool:
        if is_number(cell):
            return not abs(float(cell.replace(",", "."))) > _HIGHEST_SCORE
        return truth(cell) is not None or bool(_VERDICT.fullmatch(cell))

    for at in unused:
        values = choice.values(at)
        is_judged = 2 * sum(values[cell] for cell in values if judges(cell)) > values.total() - values[""]
        if is_judged or (choice.keys and _JUDGING.search(choice.keys[at])):
            heading = choice.table.heading(at)
            raise ValueError(
                f'{choice.table.name} has no column "score", but {heading} may judge the pairs; '
                f"pass label_column={heading} if it holds their scores, or remove it if all pairs match"
            )


def _refuse_class_names(choice: Choice) -> None:
    """Stops at (a, b, "entailment"), whose label would be learnt as a text unlike a."""
    thirds, rows = choice.values(2), choice.table.rows
    if "" in thirds or any(len(third) > _LONGEST_CLASS or third[0] == "[" for third in thirds):
        return
    pairs = {(str(cells[0]), str(cells[1])) for _, cells in rows}
    few = len(thirds) <= min(_MOST_CLASSES, len(pairs) / 2)
    if all(map(_VERDICT.fullmatch, thirds)) or (few and thirds.keys().isdisjoint(b for _, b in pairs)):
        raise ValueError(
            f"{choice.table.name}: third values such as {max(thirds)!r} look like class names; "
            "replace them with scores, or pass text_column=(0, 1, 2) if they are negatives"
        )
