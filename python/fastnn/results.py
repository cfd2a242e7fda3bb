"""What the tasks return. Offsets count characters of the caller's string."""

from typing import Any, NamedTuple


class Prediction(NamedTuple):
    """A label, or a word for a mask, and its probability."""

    label: str | int | float
    score: float


class Entity(NamedTuple):
    """A labelled stretch of a text: `text[entity.start:entity.end] == entity.text`."""

    label: str
    start: int
    end: int
    text: str
    score: float


class Answer(NamedTuple):
    """The stretch of a context that answers a question."""

    text: str
    start: int
    end: int
    score: float


class Mistake(NamedTuple):
    """An example that a model gets wrong, and how sure the model is of its wrong answer."""

    text: str | tuple[str, str]
    expected: Any
    predicted: Any
    score: float


class Hit(NamedTuple):
    """The position of a search result among the candidates, and its score."""

    index: int  # type: ignore[assignment]  # hides tuple.index on purpose
    score: float
