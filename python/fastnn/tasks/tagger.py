"""A tag for each word: named entities, parts of speech and the like."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn import metrics, ops
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import TagHead
from fastnn.encoders.loading import learning_words
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.conll import Tagged, read_tagged
from fastnn.formats.opening import opening, opens_model
from fastnn.formats.spool import Spool
from fastnn.inference.inputs import as_batch
from fastnn.inference.naming import Single
from fastnn.inference.preparing import Prepared, tokenize
from fastnn.inference.runner import Outputs, Pipeline, run, run_each
from fastnn.inference.stitching import place_count
from fastnn.nn.noise import Noise
from fastnn.progress import prepares, waiting
from fastnn.results import Entity
from fastnn.tasks import heads
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed
from fastnn.tasks.labels import (
    ClassWeight,
    class_weights,
    label_config,
    listed,
    logit_margins,
    require_several,
    stored_labels,
    stored_rows,
)
from fastnn.tasks.losses import margin_losses
from fastnn.tasks.source import Source
from fastnn.tasks.spans import words_of
from fastnn.tasks.tag_paths import best_paths
from fastnn.tasks.tagged_words import Taught, by_character, in_bio, read_words, spread_tags, tag_set
from fastnn.tasks.task import Task
from fastnn.tensor import Tensor
from fastnn.text import tags as schemes
from fastnn.text.batch import Batch
from fastnn.text.chinese import has_chinese
from fastnn.text.windows import Window, Windowing
from fastnn.training.loop import Validation

_LOSSES = {"cross-entropy": ops.cross_entropy, "max-margin": margin_losses}
# For encoders with no limit. Windows overlap by more than the window network's reach, so they change no tag.
_UNSEEN_WINDOW = 2048


class Tagger(Task):
    """Tags whole words, in valid sequences only. On BERT, each mark and Chinese character is a word."""

    kind = "tagger"
    head: TagHead

    def __init__(self, source: Source, head: TagHead, labels: list[str], inside_opens: bool) -> None:
        super().__init__(source, head, label_config(labels))
        self.windowing.require_offsets()
        self.labels, self._inside_opens = labels, inside_opens
        self._decoder = schemes.TagDecoder(labels, inside_opens)
        self._by_character: bool = source.saved.get("by_character", False)
        self._cutting = (
            self.windowing if self.max_length else Windowing(self.windowing.template, _UNSEEN_WINDOW)
        )

    @classmethod
    @opens_model
    def load(cls, name_or_path: Any, **options: Unpack[ReadingOptions]) -> "Tagger":
        """Opens a hub name or a folder that has a head for tokens."""
        source = Source.open(name_or_path, cls.kind, options)
        labels = stored_labels(source, heads.stored_outputs(source, "token", "tagging"))
        head = source.encoder.tag_head(len(labels), {}, source.saved)
        heads.fill(head, source)
        return cls(source, head, labels, source.saved.get("inside_opens", True))._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any = None,
        tag_column: str | int | None = None,
        loss: str = "cross-entropy",
        window_size: int | None = None,
        hidden_size: int | None = None,
        activation: str | None = None,
        class_weight: ClassWeight = None,
        freeze: bool | None = None,
        **options: Unpack[TrainingOptions],
    ) -> "Tagger":
        """Learns from CoNLL, CoNLL-U or (words, tags) pairs. `loss` is "cross-entropy" or "max-margin".

        `base` is BERT, ELMo or word vectors; None learns word vectors from the data. On all but BERT,
        the tagger is a window network: `window_size=5` words in all, `hidden_size=256`, `activation="relu"`.
        """
        if loss not in _LOSSES:
            raise ValueError(f"loss must be one of {', '.join(_LOSSES)}, not {loss!r}")
        seed, encoding = head_seed(options), options.get("encoding", "utf-8")
        sentences = read_tagged(data, tag_column, encoding)
        written = sorted(tag_set(sentences))
        require_several(written, "tag")
        if schemes.marks_entities(written):
            sentences = in_bio(sentences)
        source = Source.open(base, cls.kind, options, training=True)
        source.encoder = learning_words(source.encoder, (words for words, _ in sentences), freeze, seed)
        read = spread_tags(source.encoder.tokenizer, sentences)
        taught = Counter(chain.from_iterable(sentence.tags for sentence in read))
        labels = sorted(taught)
        require_several(labels, "tag")
        shape = {"window_size": window_size, "hidden_size": hidden_size, "activation": activation}
        shape = {name: value for name, value in shape.items() if value is not None}
        with opening(None if shape else base):  # a bad shape is not the base's fault if the caller gave it
            head = source.encoder.tag_head(len(labels), shape, source.saved, seed)
        with opening(base):
            tuned = heads.inherit(head, source, "token", stored_rows(source, "token", labels))
            model = cls(source, head, labels, inside_opens=False)
        if chinese := {len(word) for words, _ in sentences for word in words if has_chinese(word)}:
            model._by_character = chinese == {1} and not model.encoder.traits.transformer

        counts = np.array([taught[label] for label in labels])
        weights = class_weights(class_weight, labels, counts.mean() / counts)
        job, validation = model._job(read, loss, weights), None
        if (given := options.get("validation")) is not None:
            held = model._comparable(read_tagged(given, tag_column, encoding, name="validation"))
            held_job = model._job(spread_tags(model.encoder.tokenizer, held), loss, weights)
            validation = Validation(held_job, partial(model._scores, held))
        fit_task(model, job, validation, options, freeze, tuned, len(labels))
        return model

    @overload
    def predict(self, texts: str, *, progress: bool = False) -> list[Entity]: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, texts: Iterable[str], *, progress: bool = False) -> list[list[Entity]]: ...

    def predict(self, texts: str | Iterable[str], *, progress: bool = False) -> Any:
        """The entities of each text. Where tags are plain, such as parts of speech, each word is one.

        An entity's score is the mean probability of its words' tags.
        """
        batching = self.encoder.traits.batching
        pipeline = Pipeline(self._prepare_texts, self._forward, self._decode_entities, batching)
        results = run_each(pipeline, as_batch(texts), progress)
        return results[0] if isinstance(texts, str) else results

    def tag(self, words: Iterable[str]) -> list[str]:
        """One tag for each word of one sentence. Entities come in BIO."""
        if isinstance(words, str):
            raise TypeError("tag takes a list of words; for a string, call predict")
        return self.tag_sentences(Single([list(as_batch(words))]))[0]

    def tag_sentences(self, sentences: Iterable[Sequence[str]], *, progress: bool = False) -> list[list[str]]:
        """`tag` for many lists of words, which is faster than one at a time."""
        return run_each(self._word_pipeline(), sentences, progress)

    def evaluate(
        self,
        data: Any,
        tag_column: str | int | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """The "accuracy" by word and, where tags mark entities, their "precision", "recall" and "f1"."""
        with waiting("Scoring", progress):
            return self._scores(self._comparable(read_tagged(data, tag_column, encoding)))

    def _word_pipeline(self) -> Pipeline[list[list[str]]]:
        batching = self.encoder.traits.batching
        return Pipeline(self._prepare_words, self._forward, self._decode_tags, batching, compound=True)

    def _prepare_texts(self, texts: Sequence[str]) -> Prepared:
        tokens, unreadable = tokenize(self.encoder.tokenizer, texts, spans=True)
        if self._by_character:  # as its training data was
            tokens = by_character(self.encoder.tokenizer, texts, tokens)
        words = list(map(words_of, tokens))
        windows = [self._windows(row.ids, firsts) for row, (firsts, _, _) in zip(tokens, words, strict=True)]
        return Prepared(texts, windows, unreadable, words)

    def _prepare_words(self, sentences: Sequence[Sequence[str]]) -> Prepared:
        prepared = read_words(self.encoder.tokenizer, sentences)
        prepared.windows = [
            self._windows(row.tokens.ids, row.firsts[row.deciding]) for row in prepared.tokens
        ]
        return prepared

    def _windows(self, ids: Array, firsts: Array) -> list[Window]:
        """The windows that speak for some of the words, which start at the tokens `firsts`."""
        windows = self._cutting.single(ids, overlap=self._cutting.room() // 4)
        for window in windows:
            own = firsts if window.own == (0, len(ids)) else firsts[slice(*firsts.searchsorted(window.own))]
            window.places = own + (window.text_at - window.start)
        return [window for window in windows if place_count([window])]

    def _forward(self, batch: Batch) -> Array:
        return self.head(self.encoder, batch, batch.rows()).data

    def _paths(self, prepared: Prepared, outputs: Outputs) -> Iterator[tuple[list[str], Sequence[float]]]:
        """For each text, its words' tags and their probabilities."""
        counts = list(map(place_count, prepared.windows))
        for path, scores in best_paths(self._decoder, outputs, counts):
            yield [self.labels[at] for at in path.data], scores.data

    def _decode_entities(self, prepared: Prepared, outputs: Outputs) -> list[list[Entity]]:
        texts = zip(prepared.items, prepared.tokens, self._paths(prepared, outputs), strict=True)
        return [
            self._entities(text, starts.data, ends.data, *path) for text, (_, starts, ends), path in texts
        ]

    def _decode_tags(self, prepared: Prepared, outputs: Outputs) -> list[list[str]]:
        results = []
        sentences = zip(prepared.items, prepared.tokens, self._paths(prepared, outputs), strict=True)
        for words, row, (tags, _) in sentences:
            owners = row.owners[row.deciding]
            tags += [schemes.OUTSIDE] * (len(owners) - len(tags))  # of truncated text
            if len(tags) > len(words):  # a word takes the tag of its first part
                tags = [tags[at] for at in owners.searchsorted(np.arange(len(words))).data]
            results.append(schemes.to_bio(tags) if self._decoder.marks_entities else tags)
        return results

    def _entities(
        self, text: str, starts: Sequence[int], ends: Sequence[int], tags: list[str], scores: Sequence[float]
    ) -> list[Entity]:
        if self._decoder.marks_entities:
            spans = schemes.entity_spans(tags)
        else:
            spans = [(tag, at, at + 1) for at, tag in enumerate(tags) if tag != schemes.OUTSIDE]
        entities = []
        for label, first, stop in spans:
            start, end = starts[first], ends[stop - 1]
            entities.append(
                Entity(label, start, end, text[start:end], sum(scores[first:stop]) / (stop - first))
            )
        return entities

    def _comparable(self, sentences: Sequence[Tagged]) -> Sequence[Tagged]:
        """Held-out sentences in the model's own scheme."""
        tags, entities = tag_set(sentences) - {schemes.OUTSIDE}, self._decoder.marks_entities
        if tags and not (schemes.marks_entities(tags) if entities else tags & set(self.labels)):
            raise ValueError(
                f"the data's tags are {listed(sorted(tags))}, but the model's are {listed(self.labels)}; "
                "choose another tag_column="
            )
        return in_bio(sentences) if entities else sentences

    def _scores(self, sentences: Sequence[Tagged]) -> dict[str, float]:
        chunks = run(self._word_pipeline(), (words for words, _ in sentences), total=len(sentences))
        found: Spool[list[str]] = Spool(chain.from_iterable(chunks))
        right = Counter(
            map(str.__eq__, chain.from_iterable(tags for _, tags in sentences), chain.from_iterable(found))
        )
        scores = {"accuracy": right[True] / right.total()}
        if self._decoder.marks_entities:
            true = (schemes.entity_spans(tags) for _, tags in sentences)
            scores |= metrics.entity_scores(true, map(schemes.entity_spans, found))
        return scores

    def _job(self, read: Sequence[Taught], loss: str, weights: Array) -> TaskJob:
        return TaskJob(
            self._examples(read, weights),
            partial(self._summed_loss, loss, weights),
            [self._settings(), self.labels, loss, weights],
        )

    def _examples(self, read: Iterable[Taught], weights: Array) -> Iterator[Example]:
        """One for each window. Tags that the model lacks, in held-out data, take no part."""
        numbers = {label: at for at, label in enumerate(self.labels)}
        for ids, firsts, tags in read:
            targets = np.array([numbers.get(tag, -1) for tag in tags])
            firsts, targets = firsts[targets >= 0], targets[targets >= 0]
            for window in self._windows(ids, firsts):
                own = targets[slice(*firsts.searchsorted(window.own))]
                places = np.asarray(window.places).tolist()
                yield Example([window], (places, own.tolist()), int(np.count_nonzero(weights[own])))

    def _summed_loss(
        self, loss: str, weights: Array, examples: Sequence[Example], noise: Noise | None
    ) -> Tensor:
        places, parts = zip(*(example.target for example in examples), strict=True)
        batch, targets = Batch([example.windows[0] for example in examples]), np.concatenate(parts)
        logits = self.head(self.encoder, batch, batch.rows(places), noise) - logit_margins(weights)
        losses: Tensor = _LOSSES[loss](logits, targets) * (weights[targets] > 0)
        return losses.sum()

    def _facts(self) -> dict[str, Any]:
        return {"labels": self.labels, **super()._facts()}

    def _settings(self) -> dict[str, Any]:
        return {
            "inside_opens": self._inside_opens,
            "by_character": self._by_character,
            **self.head.settings(),
        }
