"""Finding the rules by which some sentences were split into words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from fastnn.formats.spool import Spool
from fastnn.support.chinese import CHINESE
from fastnn.text.folding import fold
from fastnn.text.segmentation import (
    ADDRESS,
    DIGIT,
    IDEOGRAPH,
    INITIALS,
    KANA,
    KINDS,
    LETTER,
    LONGEST_CHINESE_WORD,
    Segmentation,
    shape_of,
)

_SAMPLED_WORDS = 300_000
_FEWEST_EXAMPLES = 3  # a saved model holds no word of one or two examples
_CLITICS = ("n't", "'s", "'m", "'re", "'ve", "'ll", "'d", "'t")
_USUAL_ABBREVIATIONS = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Jr.", "Inc.", "Corp.", "Ltd.", "vs.")
_USUAL_JOINS = ("a'a", "0.0")  # don't and 3.14, where the data shows neither
_MARK = re.compile(r"[^a0中あ ]")
_ABBREVIATION = re.compile(r"[A-Za-z]{1,6}\.")
_WITH_UNIT = re.compile(rf"[\d.]*\d[{CHINESE}]")
_CHINESE_WORD = re.compile(rf"[{CHINESE}]{{1,{LONGEST_CHINESE_WORD}}}")

Pairs = Counter[tuple[str, str]]  # of neighbouring words


def learn_segmentation(sentences: Iterable[Sequence[str]]) -> Segmentation:
    """The rules that the first few hundred thousand words follow."""
    sample = Spool(_first_words(sentences))
    counts = Counter(word for words in sample for word in words)
    examples = Counter(word for words in sample for word in set(words))
    pairs = Counter(pair for words in sample for pair in pairwise(words) if _is_telling(*pair))
    common = sorted(word for word, count in examples.items() if count >= _FEWEST_EXAMPLES)
    apart, clitics = _apart(counts, pairs), _clitics(counts)
    patterns = {"addresses": ADDRESS, "initials": INITIALS}
    return Segmentation(
        apart=apart,
        joins=() if LETTER in apart else _joins(sample, clitics),
        clitics=clitics,
        abbreviations=_abbreviations(counts, pairs, common),
        patterns=tuple(
            name for name, rule in patterns.items() if any(map(re.compile(rule).fullmatch, counts))
        ),
        units=_units(counts, pairs),
        chinese_words=() if IDEOGRAPH in apart else tuple(filter(_CHINESE_WORD.fullmatch, common)),
    )


def _first_words(sentences: Iterable[Sequence[str]]) -> Iterator[list[str]]:
    room = _SAMPLED_WORDS
    for words in sentences:
        yield list(map(fold, words[:room]))
        if (room := room - len(words)) <= 0:
            return


def _is_telling(first: str, second: str) -> bool:
    """Whether two neighbouring words could have been one under other rules."""
    return second == "." or first[-1:].isdecimal() or len(first) == len(second) == 1


def _apart(counts: Counter[str], pairs: Pairs) -> tuple[str, ...]:
    """The kinds of character that stand alone, even beside their like."""
    shapes: Counter[str] = Counter()
    for word, count in counts.items():
        shapes[shape_of(word)] += count
    in_runs = {kind: sum(count for shape, count in shapes.items() if kind * 2 in shape) for kind in KINDS}
    beside = Counter(shape_of(first) for first, second in pairs if shape_of(first) == shape_of(second))
    apart = {
        kind for kind in KINDS if shapes[kind] > 50 * in_runs[kind] and (beside[kind] or kind == IDEOGRAPH)
    }
    if not apart - {DIGIT}:  # as in "rooms 3 4"
        return ()
    if apart & {LETTER, DIGIT}:  # the data has a character a word, so kinds that it lacks go the same way
        apart |= {kind for kind in KINDS if not in_runs[kind]}
    elif IDEOGRAPH in apart and not in_runs[KANA]:
        apart.add(KANA)
    return tuple(sorted(apart))


def _clitics(counts: Counter[str]) -> tuple[str, ...]:
    """Those that the data splits off. One that it never shows goes as most of the others do."""
    lead: Counter[str] = Counter()  # how much more often each stands alone than at the end of a word
    for word, count in counts.items():
        if "'" in word and (clitic := next(filter(word.lower().endswith, _CLITICS), None)):
            lead[clitic] += count if len(word) == len(clitic) else -count
    split = [clitic for clitic in _CLITICS if lead.get(clitic, lead.total()) > 0]
    unused = "n't" if lead["'t"] > max(lead["n't"], 0) else "'t"  # don|'t or do|n't
    return tuple(clitic for clitic in split if clitic != unused)


def _abbreviations(counts: Counter[str], pairs: Pairs, common: Iterable[str]) -> tuple[str, ...]:
    """The words that keep their full stop. A usual one that the data lacks goes as the others do."""
    words = {*filter(_ABBREVIATION.fullmatch, common), *_USUAL_ABBREVIATIONS}
    lead = {word: counts[word] - pairs[word[:-1], "."] for word in words}
    usual = sum(lead[word] for word in _USUAL_ABBREVIATIONS)
    return tuple(sorted(word for word in words if (lead[word] or usual) > 0))


def _joins(sample: Iterable[Sequence[str]], clitics: Sequence[str]) -> tuple[str, ...]:
    """The surroundings in which a mark is more often part of a word than a word of its own."""
    joined: Counter[str] = Counter()
    alone: Counter[str] = Counter()
    is_fixed = re.compile("|".join([ADDRESS, INITIALS, *clitics]), re.IGNORECASE).fullmatch
    for words in sample:
        shapes = shape_of(" ".join(["", "", *("a" if is_fixed(word) else word for word in words), "", ""]))
        shapes = shapes.replace("m", LETTER)
        for found in _MARK.finditer(shapes):
            before, left, mark, right, after = list(shapes[found.start() - 2 : found.end() + 2])
            if left == right == " ":
                alone.update(_contexts(before, mark, after) | _contexts(" ", mark, after))
                alone.update(_contexts(before, mark, " ") - _contexts(before, mark, after))
            else:
                joined.update(_contexts(left, mark, right))
            if _MARK.match(following := after if right == " " else right):
                (alone if right == " " else joined)[mark + following] += 1
    # A mark that stands alone mostly had spaces around it, and those of "1,000" are never in doubt.
    weights = {join: 9 if join[::2] == "00" else 2 if " " not in join else 1 for join in joined}
    usual = {join for join in _USUAL_JOINS if not alone[join]}
    return tuple(sorted(usual | {join for join in joined if weights[join] * joined[join] > alone[join]}))


def _contexts(left: str, mark: str, right: str) -> set[str]:
    """The rule that would join a mark to these neighbours, if either is a letter or a digit."""
    left, right = (side if side in (LETTER, DIGIT) else " " for side in (left, right))
    return set() if left == right == " " else {left + mark + right}


def _units(counts: Counter[str], pairs: Pairs) -> tuple[str, ...]:
    """The Chinese characters that are more often part of a number than the word after one."""
    lead: Counter[str] = Counter()
    for word in filter(_WITH_UNIT.fullmatch, counts):
        lead[word[-1]] += counts[word]
    for (first, second), count in pairs.items():
        if first[-1:].isdecimal() and second[:1] in lead:
            lead[second[0]] -= count
    return tuple(sorted(+lead))
