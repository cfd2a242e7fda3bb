"""A new ELMo for a corpus, and its training."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fastnn.backend import choose_precision
from fastnn.encoders.elmo.corpus import Text
from fastnn.encoders.elmo.encoder import ElmoEncoder
from fastnn.encoders.elmo.language_model import SAMPLES, LanguageModelJob
from fastnn.encoders.elmo.network import ElmoNetwork
from fastnn.encoders.elmo.predictor import WordPredictor
from fastnn.encoders.elmo.settings import Characters, Settings, Words
from fastnn.encoders.elmo.softmax import Softmax
from fastnn.encoders.elmo.token_encoders import WordTable
from fastnn.encoders.elmo.tokenizer import CharacterTokenizer, WordTokenizer
from fastnn.encoders.model import TrainingOptions, check_options, reading_options
from fastnn.encoders.words.encoder import require_readable
from fastnn.encoders.words.vectors import WordVectors
from fastnn.support.arguments import check_count
from fastnn.support.textio import is_path
from fastnn.text.corpus_holdout import split_lines
from fastnn.text.id_corpus import Corpus
from fastnn.text.rarity import MIN_COUNT
from fastnn.text.word_index import WordIndex
from fastnn.text.words import WordSplitter
from fastnn.training.loop import Validation, fit
from fastnn.training.recipe import Recipe

E = TypeVar("E", bound=WordPredictor)


class ElmoOptions(TrainingOptions, total=False):
    """The arguments of `Elmo.train`. None means the default."""

    layers: int | None
    cell_size: int | None
    projection_size: int | None
    embeddings: Any
    filters: Sequence[tuple[int, int]] | None
    highways: int | None
    tokenize: str | None
    min_count: int | None
    max_vocab_size: int | None
    samples: int | None
    sequence_length: int | None


_COUNTS = {"min_count": MIN_COUNT, "max_vocab_size": 100_000, "samples": SAMPLES, "sequence_length": 48}
_RECIPE = {"learning_rate": 5e-3, "warmup": 0.05, "epochs": 1}


def pretrain(cls: type[E], corpus: Corpus, options: ElmoOptions) -> E:
    seed, encoding = Recipe.choose(options).seed, options.get("encoding", "utf-8")
    corpus, held_out = split_lines(corpus, options.get("validation"), seed, encoding)
    elmo, job, recipe = prepare(cls, corpus, options)
    validation = None
    if held_out is not None:
        try:
            checked = elmo.job_for(held_out, encoding)
        except (TypeError, ValueError) as error:  # its reader calls any text "the corpus"
            raise (TypeError if isinstance(error, TypeError) else ValueError)(
                f"validation: {error}"
            ) from None
        validation = Validation(checked, checked.scores)
    network = elmo.encoder.network
    given = isinstance(network.tokens, WordTable) and network.tokens.projection is not None
    frozen = [network.parameters()["tokens.table"]] if given else []
    elmo.history = fit([network, job.softmax], job, recipe, validation, frozen)
    return elmo


def prepare(cls: type[E], corpus: Corpus, options: ElmoOptions) -> tuple[E, LanguageModelJob, Recipe]:
    """The untrained model, its job and the recipe. Arguments are checked before the corpus is read."""
    check_options(options, ElmoOptions)
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    counts = {key: check_count(key, given.get(key, default)) for key, default in _COUNTS.items()}
    recipe = Recipe.choose(options, **_RECIPE)
    choose_precision(given.get("precision", "auto"), training=True)
    spelling = {key: given[key] for key in ("filters", "highways") if key in given}
    sizes = {key: given[key] for key in ("layers", "cell_size", "projection_size") if key in given}
    settings = Settings(Characters(**spelling), **sizes)
    embeddings = _embeddings(given.get("embeddings", "characters"))
    if spelling and embeddings != "characters":
        raise ValueError(f'{min(spelling)}= is for embeddings="characters"; leave it out')
    splitter = WordSplitter(given.get("tokenize", "words"), lowercase=False)

    text = Text.read(
        corpus, splitter, given.get("encoding", "utf-8"), recipe.progress, hide_rare="min_count" not in given
    )
    if isinstance(embeddings, WordVectors):
        require_readable(embeddings, zip(text.words, text.counts.tolist(), strict=True), "embeddings=")
    vocabulary = WordIndex(text.frequent_words(counts["min_count"], counts["max_vocab_size"]), splitter)
    rng = np.random.default_rng(recipe.seed)
    encoder = _encoder(settings, embeddings, vocabulary, splitter.mode, rng)
    softmax = Softmax(vocabulary, settings.projection_size, rng)
    job = LanguageModelJob(encoder, softmax, text, counts["sequence_length"], counts["samples"])
    job.start_from_frequencies()
    # A small corpus needs more passes to make enough steps.
    epochs = min(max(math.ceil(1000 * recipe.step_size / len(job)), 3), 20)
    recipe = Recipe.choose(options, **_RECIPE | {"epochs": epochs})
    return cls(encoder, softmax, **reading_options(None, options)), job, recipe


def _embeddings(choice: Any) -> str | WordVectors:
    if isinstance(choice, str) and choice in ("characters", "words"):
        return choice
    if is_path(choice) and Path(choice).expanduser().exists():
        return WordVectors.load(choice)
    vectors = getattr(choice, "vectors", choice)
    if not isinstance(vectors, WordVectors):
        raise ValueError(
            f'embeddings must be "characters", "words", word vectors or their path, not {choice!r:.80}'
        )
    return vectors


def _encoder(
    settings: Settings,
    embeddings: str | WordVectors,
    vocabulary: WordIndex,
    mode: str,
    rng: np.random.Generator,
) -> ElmoEncoder:
    if isinstance(embeddings, WordVectors):
        table = Words(len(embeddings), embeddings.vector_size, projected=True)
        network = ElmoNetwork(replace(settings, tokens=table), rng)
        network.parameters()["tokens.table"].assign(embeddings.matrix)
        return ElmoEncoder(network, WordTokenizer(mode, WordIndex(embeddings.words, embeddings.splitter)))
    if embeddings == "words":
        table = Words(len(vocabulary.words), settings.projection_size, projected=False)
        return ElmoEncoder(ElmoNetwork(replace(settings, tokens=table), rng), WordTokenizer(mode, vocabulary))
    assert isinstance(settings.tokens, Characters)
    return ElmoEncoder(ElmoNetwork(settings, rng), CharacterTokenizer(mode, settings.tokens.length))
