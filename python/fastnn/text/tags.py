"""Tag schemes: IOB1, BIO, BIOES, BILOU, BMES, and plain tags such as parts of speech."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

OUTSIDE = "O"
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_TAG = re.compile(r"([BIMELSU])(?:[-_](.+))?", re.DOTALL)
# Some checkpoints list labels for positions that are not words.
_FILLERS = {OUTSIDE, "X", "[CLS]", "[SEP]", "[PAD]", "PAD", "<pad>"}

Stretch = tuple[str, int, int]  # an entity's label, first word and end; word segmentation has the label ""


@lru_cache(maxsize=4096)
def _parse(tag: str) -> tuple[str, str]:
    """The role (B, I, E, S or O) and the entity type."""
    match = _TAG.fullmatch(tag)
    return (_ROLES[match[1]], match[2] or "") if match else (OUTSIDE, "")


def marks_entities(tags: Iterable[str]) -> bool:
    """Whether a whole tag set marks entities. The functions below are for those that do."""
    marking = set(tags) - _FILLERS
    return all(map(_TAG.fullmatch, marking)) and any(len(tag) > 1 or tag == "B" for tag in marking)


def entity_spans(tags: Sequence[str]) -> list[Stretch]:
    """The entities of one sentence in any scheme. A tag that continues nothing opens an entity."""
    spans: list[Stretch] = []
    open_label = None
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:  # most are
            open_label = None
            continue
        role, label = _parse(tag)
        if label == open_label and role in "IE":
            spans[-1] = (label, spans[-1][1], position + 1)
        elif role != OUTSIDE:
            spans.append((label, position, position + 1))
        open_label = label if role in "BI" else None
    return spans


def stretches(tags: Sequence[str], entities: bool) -> list[Stretch]:
    """The entities of one sentence or, where tags are plain, each word that is not tagged O."""
    if entities:
        return entity_spans(tags)
    return [(tag, at, at + 1) for at, tag in enumerate(tags) if tag != OUTSIDE]


def to_bio(tags: Sequence[str]) -> list[str]:
    """The same entities, each opened by B- and continued by I-."""
    converted = [OUTSIDE] * len(tags)
    for label, start, end in entity_spans(tags):
        suffix = f"-{label}" if label else ""
        converted[start] = "B" + suffix
        if end > start + 1:
            converted[start + 1 : end] = ["I" + suffix] * (end - start - 1)
    return converted


def inside_tag(tag: str) -> str:
    """The BIO tag that continues `tag`, for spreading a word's tag over its parts."""
    return "I" + tag[1:] if _parse(tag)[0] == "B" else tag


class TagDecoder:
    """Finds the most probable valid sequence of a model's tags.

    With `inside_opens`, I- may open an entity. Published checkpoints need that, since their labels
    do not tell whether they learnt IOB1, where it is the rule. Plain tags are valid in any order.
    """

    def __init__(self, labels: Sequence[str], inside_opens: bool = False) -> None:
        self.labels = list(labels)
        self.marks_entities = marks_entities(labels)
        parsed = [_parse(label) if self.marks_entities else (OUTSIDE, "") for label in labels]
        roles, types = (np.array(column) for column in zip(*parsed, strict=True))
        is_open = np.isin(roles, ["B", "I"])
        continues = np.isin(roles, ["I", "E"]) & np.isin(types, types[roles == "B"])
        if inside_opens and "E" not in roles:
            continues[:] = False
        must_go_on = is_open & np.isin(types, types[roles == "E"])
        extends = is_open[:, None] & continues & (types[:, None] == types)
        self._may_start, self._may_end = ~continues, ~must_go_on
        self._may_follow = extends | (self._may_end[:, None] & self._may_start)  # [previous, next]
        # The few tags that each continuing tag may follow. Any other follows whichever tag ends best.
        most = max(extends.sum(axis=0).max(), 1)
        self._openers = np.array([np.resize(column.nonzero()[0], most) for column in extends.T])

    def decode(
        self, scores: NDArray[np.floating], lengths: Sequence[int], after: int | None = None
    ) -> NDArray[np.intp]:
        """The index of each word's label, from the (words, labels) logits of sentences laid end to end.

        A sentence that is decoded in stretches goes on `after` the last label of the stretch before.
        """
        may_start = self._may_start if after is None else self._may_follow[after]
        path: NDArray[np.intp] = scores.argmax(axis=1)
        limits = np.array([0, *accumulate(filter(None, lengths))])
        firsts, lasts = limits[:-1], limits[1:] - 1
        valid = np.empty(len(path), np.bool_)
        valid[1:] = self._may_follow[path[:-1], path[1:]]
        valid[firsts] = may_start[path[firsts]]
        valid[lasts] &= self._may_end[path[lasts]]
        for sentence in set(limits.searchsorted((~valid).nonzero()[0], side="right").tolist()):
            words = slice(limits[sentence - 1], limits[sentence])
            # The floor keeps an impossible tag ahead of a forbidden one.
            path[words] = self._viterbi(np.maximum(scores[words], -1e9, dtype=np.float64), may_start)
        return path

    def _viterbi(self, scores: NDArray[np.float64], may_start: NDArray[np.bool_]) -> NDArray[np.intp]:
        """A word costs time in proportion to the labels, and not to their square."""
        previous = np.zeros(scores.shape, np.int32)
        totals = np.where(may_start, scores[0], -np.inf)
        every, options = np.arange(len(self.labels)), self._openers.copy()
        ending = np.where(self._may_end, 0, -np.inf)
        for position in range(1, len(scores)):
            options[self._may_start] = (totals + ending).argmax()
            previous[position] = options[every, totals[options].argmax(axis=1)]
            totals = totals[previous[position]] + scores[position]
        path = np.empty(len(scores), np.intp)
        path[-1] = (totals + ending).argmax()
        for position in range(len(scores) - 1, 0, -1):
            path[position - 1] = previous[position, path[position]]
        return path
