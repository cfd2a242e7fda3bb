"""The settings of a word2vec model, and their limits."""

from dataclasses import dataclass
from numbers import Real

from fastnn.arguments import check_count

_LIMITS = {"vector_size": 10_000, "window": 1 << 30, "negative": 1_000}


@dataclass(frozen=True, slots=True)
class Settings:
    """The arguments of `Word2Vec.train` that stay with the model."""

    architecture: str
    objective: str
    vector_size: int
    window: int
    negative: int
    noise_exponent: float
    min_count: int
    max_vocab_size: int | None
    sample: float
    learning_rate: float
    tokenize: str
    lowercase: bool
    phrase_threshold: float | None
    frozen: int  # this many leading words keep their vectors
    seed: int | None

    def __post_init__(self) -> None:
        choices = {"architecture": ("skipgram", "cbow"), "objective": ("negative", "hierarchical")}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"unknown {name}={getattr(self, name)!r}; choose {' or '.join(allowed)}")
        if self.objective == "negative" and self.negative == 0:
            raise ValueError('negative=0 would train nothing; raise it, or pass objective="hierarchical"')
        for name in ("vector_size", "window"):
            check_count(name, getattr(self, name))
        for name in ("negative", "min_count", "frozen"):
            check_count(name, getattr(self, name), 0)
        for name, least in (("max_vocab_size", 1), ("seed", 0)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        for name, limit in _LIMITS.items():
            if getattr(self, name) > limit:
                raise ValueError(f"{name} must be at most {limit:,}, not {getattr(self, name):,}")
        if self.phrase_threshold is not None:
            _check_range("phrase_threshold", self.phrase_threshold, 0, 1)
        _check_range("sample", self.sample, 0, 1)
        _check_range("noise_exponent", self.noise_exponent, -2, 2)
        _check_range("learning_rate", self.learning_rate, 1e-12, 1e12)


def _check_range(name: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must lie between {low:g} and {high:g}, not {value}")
