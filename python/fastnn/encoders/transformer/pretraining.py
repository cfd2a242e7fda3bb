"""From plain text to a pre-trained BERT."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from fastnn.backend import choose_precision
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import Model, TrainingOptions, check_options, reading_options
from fastnn.encoders.transformer.encoder import BertEncoder, BertModel
from fastnn.encoders.transformer.masking import Masker
from fastnn.encoders.transformer.new_encoder import Architecture, new_encoder
from fastnn.encoders.transformer.pretraining_heads import PretrainingHeads
from fastnn.encoders.transformer.pretraining_job import PretrainingJob
from fastnn.formats.spool import Spool
from fastnn.nn.module import Module
from fastnn.storage.opening import opens_model
from fastnn.support.errors import InputValueError
from fastnn.support.progress import ProgressBar, progress_bar
from fastnn.text.corpus_holdout import split_documents
from fastnn.text.sentences import Document, read_documents
from fastnn.text.token_file import TokenFile
from fastnn.text.tokens import UNREADABLE_ROWS
from fastnn.training.loop import Validation, fit
from fastnn.training.recipe import Recipe

B = TypeVar("B", bound=BertModel)

MASK_RATE = 0.15
_USUAL_STEPS = 10_000  # by default, a small corpus is repeated towards this many


class PretrainingOptions(TrainingOptions, total=False):
    base: Any
    layers: int
    hidden_size: int
    heads: int
    vocab_size: int
    positions: str
    activation: str
    mask_rate: float
    next_sentence: bool | None


def pretrain(cls: type[B], corpus: Any, options: PretrainingOptions) -> B:
    check_options(options, PretrainingOptions)
    given = Recipe.choose(options)
    rng = np.random.default_rng([given.seed, 2])
    precision = choose_precision(options.get("precision") or "auto", training=True)
    rate, encoding = options.get("mask_rate", MASK_RATE), options.get("encoding", "utf-8")
    if not 0 < rate < 1:
        raise ValueError(f"mask_rate must be above 0 and below 1, not {rate}")
    documents, held = split_documents(corpus, options.get("validation"), given.seed, encoding)
    if options.get("base") is None:
        with progress_bar("vocabulary", None, given.progress, "sentences") as bar:
            encoder, documents = _from_scratch(_counted(documents, bar), options, rng)
        model = cls(encoder, **reading_options(None, options))
    else:
        model = _from_base(cls, options)
        encoder = model.encoder
    heads = PretrainingHeads(encoder.network, encoder.heads, encoder.ties_words, rng)
    heads.masked.decoder.set_precision(precision)
    pairs = _wants_pairs(encoder, options.get("next_sentence"))
    with progress_bar("tokenising", None, given.progress, "sentences") as bar:
        job = _job(model, heads, _counted(documents, bar), rate, pairs)
    validation = None
    if held is not None:
        is_share = isinstance(options["validation"], Real)  # which may be a single document
        held_out = _job(model, heads, iter(held), rate, pairs, "the validation text", is_share)
        validation = Validation(held_out, held_out.metrics, "validation_loss")
    modules: list[Module] = [encoder.network, heads.masked, *[heads.next] * pairs]
    model.history = fit(modules, job, _recipe(options, encoder, len(job)), validation, encoder.constants)
    encoder.heads = heads.stored(with_next=pairs)
    return model


def evaluate(model: BertModel, heads: PretrainingHeads, data: Any, encoding: str) -> dict[str, float]:
    return _job(
        model, heads, read_documents(data, encoding), MASK_RATE, heads.has_next, "the text", True
    ).metrics()


def _counted(documents: Iterable[Document], bar: ProgressBar) -> Iterator[Document]:
    for document in documents:
        yield document
        bar.advance(len(document))


def _shape(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Architecture` that the caller gave."""
    names = (field.name for field in fields(Architecture))
    return {name: options[name] for name in names if options.get(name) is not None}


def _from_base(cls: type[B], options: PretrainingOptions) -> B:
    if fixed := _shape(options).keys() - {"max_length", "lowercase"}:
        raise ValueError(f"{min(fixed)} is fixed by the base; leave one of the two out")
    return _opened(options["base"], cls, options)


@opens_model
def _opened(base: Any, cls: type[B], options: PretrainingOptions) -> B:
    encoder, files = open_encoder(
        base, options.get("lowercase"), training=True, revision=options.get("revision")
    )
    if not isinstance(encoder, BertEncoder) or encoder.tokenizer.mask_id is None:
        raise InputValueError("the base of Bert.train must be a BERT model with a mask token")
    return cls(encoder, **reading_options(base if isinstance(base, Model) else files, options))


def _from_scratch(
    documents: Iterator[Document], options: Mapping[str, Any], rng: np.random.Generator
) -> tuple[BertEncoder, Iterator[Document]]:
    """A new encoder, and the documents to train it on."""
    shape = Architecture(**_shape(options))
    # The vocabulary takes one pass and tokenising another, which a generator or a pipe cannot give.
    kept = Spool(documents)
    if not kept:
        raise ValueError("the corpus has no text")
    return new_encoder(shape, kept, rng), iter(kept)


def _wants_pairs(encoder: BertEncoder, requested: bool | None) -> bool:
    possible = "next_sentence" in encoder.family.heads
    if requested and not possible:
        raise ValueError(f"{encoder.family.class_name} has no next-sentence head; pass next_sentence=False")
    return possible if requested is None else requested


def _job(
    model: BertModel,
    heads: PretrainingHeads,
    documents: Iterator[Document],
    rate: float,
    pairs: bool,
    name: str = "the corpus",
    pairs_optional: bool = False,
) -> PretrainingJob:
    tokenizer = model.encoder.tokenizer
    corpus = TokenFile(documents, tokenizer, model.windowing.room(pairs))
    if len(corpus) == 0:
        raise ValueError(f"{name} has no document of two or more tokens")
    if corpus.unreadable_share >= UNREADABLE_ROWS:
        raise ValueError(
            f"the vocabulary cannot read {corpus.unreadable_share:.0%} of the sentences of {name}; "
            "use a model for its language, or a larger vocab_size"
        )
    if pairs and len(corpus.document(0)) == len(corpus):
        if not pairs_optional:
            raise ValueError(
                f"{name} is a single document, so no sentence can come from another; "
                "put blank lines between documents, or pass next_sentence=False"
            )
        pairs = False
    return PretrainingJob(
        model.encoder.network, heads, Masker(corpus, tokenizer, model.windowing, rate, pairs)
    )


def _recipe(options: Mapping[str, Any], encoder: BertEncoder, passages: int) -> Recipe:
    if options.get("base") is not None:
        return Recipe.choose(options, epochs=3, learning_rate=5e-5)
    epochs = min(math.ceil(_USUAL_STEPS * Recipe().batch_size / passages), 20)
    # Wider and deeper models diverge at lower rates.
    size = encoder.width / 256 * math.sqrt(encoder.network.settings.layers / 4)
    return Recipe.choose(options, epochs=epochs, learning_rate=min(1e-3 / size, 2e-3))
