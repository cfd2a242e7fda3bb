"""The shape of an ELMo, and its form in options.json."""

from dataclasses import dataclass
from typing import Any

from fastnn.support.arguments import check_choice, check_count
from fastnn.support.errors import InputError, InputTypeError, InputValueError

MAX_LAYERS = 64  # of LSTMs, of highways and of filter widths
MAX_WORD_LENGTH = 1024
MAX_SIZE = 65_536  # of any vector
MAX_WORDS = 2**30


@dataclass(frozen=True, slots=True)
class Characters:
    """Tokens come from a convolution over their bytes."""

    filters: tuple[tuple[int, int], ...] = ((1, 32), (2, 32), (3, 64), (4, 128), (5, 256))  # width, count
    highways: int = 2
    depth: int = 16  # of a character's vector
    length: int = 50  # of a word, with the marks at its two ends
    activation: str = "relu"

    def __post_init__(self) -> None:
        check_count("highways", self.highways, 0, MAX_LAYERS)
        check_count("the size of a character's vector", self.depth, 1, MAX_SIZE)
        check_count("max_characters_per_token", self.length, 3, MAX_WORD_LENGTH)
        try:
            object.__setattr__(self, "filters", tuple((width, count) for width, count in self.filters))
        except (TypeError, ValueError):
            raise InputTypeError(f"filters are (width, count) pairs, not {self.filters!r:.60}") from None
        check_count("the number of filter widths", len(self.filters), 1, MAX_LAYERS)
        for width, count in self.filters:
            check_count("a filter's width", width, 1, self.length)
            check_count("a count of filters", count, 1, MAX_SIZE)
        check_choice("the filters' activation", self.activation, ("relu", "tanh"))


@dataclass(frozen=True, slots=True)
class Words:
    """Tokens come from a table of word vectors."""

    count: int
    width: int
    projected: bool

    def __post_init__(self) -> None:
        check_count("the number of words", self.count, 1, MAX_WORDS)
        check_count("the width of their vectors", self.width, 1, MAX_SIZE)


@dataclass(frozen=True, slots=True)
class Settings:
    tokens: Characters | Words
    layers: int = 2
    cell_size: int = 1024
    projection_size: int = 128
    cell_clip: float | None = 3.0
    projection_clip: float | None = 3.0
    skip_connections: bool = True

    def __post_init__(self) -> None:
        check_count("layers", self.layers, 1, MAX_LAYERS)
        check_count("cell_size", self.cell_size, 1, MAX_SIZE)
        check_count("projection_size", self.projection_size, 1, MAX_SIZE)
        for clip in (self.cell_clip, self.projection_clip):
            if clip is not None and not (isinstance(clip, int | float) and 0 < clip < 1e38):
                raise InputValueError(f"a clip must be a finite number above 0, or None, not {clip!r:.60}")
        if not isinstance(self.skip_connections, bool):
            raise InputTypeError(f"use_skip_connections is true or false, not {self.skip_connections!r}")

    @classmethod
    def from_options(cls, options: dict[str, Any], name: str) -> "Settings":
        """The key n_characters is not read: it is 261 in training and 262 after, for the same weights."""
        try:
            lstm = _Group(options).group("lstm")
            sizes = (lstm["n_layers"], lstm["dim"], lstm["projection_dim"])
            clips = (lstm.get("cell_clip") or None, lstm.get("proj_clip") or None)
            return cls(_tokens(_Group(options)), *sizes, *clips, lstm.get("use_skip_connections", False))
        except _MissingSettingError as error:
            raise InputValueError(
                f"{name} has no setting {error}; check that it is an ELMo's options"
            ) from None
        except InputError as error:
            raise InputValueError(f"{name} has a wrong setting: {error}") from None

    def options(self) -> dict[str, Any]:
        tokens = self.tokens
        lstm = {
            "n_layers": self.layers,
            "dim": self.cell_size,
            "projection_dim": self.projection_size,
            "cell_clip": self.cell_clip,
            "proj_clip": self.projection_clip,
            "use_skip_connections": self.skip_connections,
        }
        if isinstance(tokens, Words):
            table = {"count": tokens.count, "dim": tokens.width, "projected": tokens.projected}
            return {"lstm": lstm, "word_table": table}
        convolution = {
            "filters": tokens.filters,
            "n_highway": tokens.highways,
            "embedding": {"dim": tokens.depth},
            "max_characters_per_token": tokens.length,
            "activation": tokens.activation,
        }
        return {"lstm": lstm, "char_cnn": convolution}


class _MissingSettingError(KeyError):
    """Tells a gap in the file from a KeyError of ours."""


class _Group(dict[str, Any]):
    """A JSON object in options.json."""

    def __missing__(self, key: str) -> Any:
        raise _MissingSettingError(key)

    def group(self, key: str) -> "_Group":
        if not isinstance(self[key], dict):
            raise InputTypeError(f"{key} must be a JSON object, not {self[key]!r:.60}")
        return _Group(self[key])


def _tokens(options: _Group) -> Characters | Words:
    if options.get("word_table"):
        table = options.group("word_table")
        return Words(table["count"], table["dim"], table["projected"])
    cnn = options.group("char_cnn")
    depth, length = cnn.group("embedding")["dim"], cnn["max_characters_per_token"]
    return Characters(cnn["filters"], cnn.get("n_highway", 0), depth, length, cnn["activation"])
