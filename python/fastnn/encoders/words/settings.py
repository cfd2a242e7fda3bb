"""The settings of a word2vec model, and their limits."""

from dataclasses import dataclass

from fastnn.support.arguments import check_choice, check_count, check_number
from fastnn.support.errors import InputValueError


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
    hide_rare: bool = False  # whether a new word must also be in three examples, as it must by default

    def __post_init__(self) -> None:
        check_choice("architecture", self.architecture, ("skipgram", "cbow"))
        check_choice("objective", self.objective, ("negative", "hierarchical"))
        if self.objective == "negative" and self.negative == 0:
            raise InputValueError(
                'negative=0 would train nothing; raise it, or pass objective="hierarchical"'
            )
        check_count("vector_size", self.vector_size, 1, 10_000)
        check_count("window", self.window, 1, 1 << 30)
        check_count("negative", self.negative, 0, 1_000)
        check_count("min_count", self.min_count, 0)
        check_count("frozen", self.frozen, 0)
        for name, least in (("max_vocab_size", 1), ("seed", 0)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        if self.phrase_threshold is not None:
            check_number("phrase_threshold", self.phrase_threshold, 0, 1)
        check_number("sample", self.sample, 0, 1)
        check_number("noise_exponent", self.noise_exponent, -2, 2)
        check_number("learning_rate", self.learning_rate, 1e-12, 1e12)
