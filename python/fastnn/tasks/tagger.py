"""A tag for each word: named entities, parts of speech and the like."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from typing_extensions import Unpack

from fastnn import metrics, ops
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.loading import learning_words
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.conll import Tagged, read_tagged
from fastnn.formats.load_errors import names_its_model, naming_model
from fastnn.formats.spool import Spool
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
    require_several,
    stored_labels,
    stored_rows,
)
from fastnn.tasks.losses import margin_losses
from fastnn.tasks.source import Source
from fastnn.tasks.spans import words_of
from fastnn.tasks.tagged_words import Taught, align, by_character, in_bio, spread_tags, tag_set
from fastnn.tasks.task import Task
from fastnn.tasks.window_head import TagHead, tag_head
from fastnn.tensor import Tensor
from fastnn.text import tags as schemes
from fastnn.text.batch import Batch
from fastnn.text.tokens import Tokens
from fastnn.text.windows import Window
from fastnn.text.words import has_chinese
from fastnn.training.loop import Validation

_LOSSES = {"cross-entropy": ops.cross_entropy, "max-margin": margin_losses}


class Tagger(Task):
    """Tags whole words, in valid sequences only. On BERT, each mark and Chinese character is a word."""

    kind = "tagger"
    head: TagHead

    def __init__(self, source: Source, head: TagHead, labels: list[str], inside_opens: bool) -> None:
        super().__init__(source, head, label_config(labels))
        self.labels, self._inside_opens = labels, inside_opens
        self._decoder = schemes.TagDecoder(labels, inside_opens)
        self._by_character: bool = source.saved.get("by_character", False)

    @classmethod
    @names_its_model
    def load(cls, name_or_path: Any, **options: Unpack[ReadingOptions]) -> "Tagger":
        """Opens a hub name or a folder that has a head for tokens."""
        source = Source.open(name_or_path, cls.kind, options)
        labels = stored_labels(source, heads.stored_outputs(source, "token", "tagging"))
        head = tag_head(source, len(labels), {})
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
        inherits_shape = all(value is None for value in shape.values())
        with naming_model(base if inherits_shape else None):
            head = tag_head(source, len(labels), shape, seed)
        with naming_model(base):
            tuned = heads.inherit(head, source, "token", stored_rows(source, "token", labels))
            model = cls(source, head, labels, inside_opens=False)
        if chinese := {len(word) for words, _ in sentences for word in words if has_chinese(word)}:
            model._by_character = chinese == {1} and not heads.is_bert(model.encoder)

        counts = np.array([taught[label] for label in labels])
        weights = class_weights(class_weight, labels, counts.mean() / counts)
        job, validation = model._job(sentences, read, loss, weights), None
        if (given := options.get("validation")) is not None:
            held = model._comparable(read_tagged(given, tag_column, encoding, name="validation"))
            held_job = model._job(held, spread_tags(model.encoder.tokenizer, held), loss, weights)
            validation = Validation(held_job, partial(model._scores, held))
        fit_task(model, job, validation, options, freeze, tuned, len(labels))
        return model

    def predict(self, texts: str | Iterable[str]) -> Any:
        """The entities of each text. Where tags are plain, such as parts of speech, each word is one.

        An entity's score is the mean probability of its words' tags.
        """
        results: list[list[Entity]] = []
        for chunk in runner.text_chunks(texts):
            tokens = self._tokenize(chunk, spans=True)
            if self._by_character:  # as its training data was
                tokens = by_character(self.encoder.tokenizer, chunk, tokens)
            words = list(map(words_of, tokens))
            decoded = self._decode(tokens, [firsts for firsts, _, _ in words])
            for text, (_, starts, ends), (tags, scores) in zip(chunk, words, decoded, strict=True):
                results.append(self._entities(text, starts.data, ends.data, tags, scores))
        return results[0] if isinstance(texts, str) else results

    def tag(self, words: Iterable[str]) -> list[str]:
        """One tag for each word of one sentence. Entities come in BIO."""
        if isinstance(words, str):
            raise TypeError("tag takes a list of words; for a string, call predict")
        return self.tag_sentences([list(runner.as_batch(words))])[0]

    def tag_sentences(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """`tag` for many lists of words, which is faster than one at a time."""
        results = []
        for chunk in runner.chunks(sentences):
            if any(isinstance(words, str) for words in chunk):
                raise TypeError("tag_sentences takes lists of words; for strings, call predict")
            read = align(self.encoder.tokenizer, chunk)
            tokens = [row.tokens for row in read]
            runner.warn_if_unreadable(self.encoder.tokenizer, list(map(" ".join, chunk)), tokens)
            firsts = [row.firsts[row.deciding] for row in read]
            decoded = self._decode(tokens, firsts)
            for words, row, starts, (tags, _) in zip(chunk, read, firsts, decoded, strict=True):
                tags += [schemes.OUTSIDE] * (len(starts) - len(tags))  # of truncated text
                if len(tags) > len(words):  # a word takes the tag of its first part
                    owners = row.owners[row.deciding]
                    tags = [tags[at] for at in owners.searchsorted(np.arange(len(words))).data]
                results.append(schemes.to_bio(tags) if self._decoder.marks_entities else tags)
        return results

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

    def _windows(self, ids: Array, firsts: Array) -> list[tuple[Window, Array, slice]]:
        """Each window, the places in it of the words that it speaks for, and which of `firsts` those are."""
        windows = []
        for window in self.windowing.single(ids, overlap=self.windowing.room() // 4):
            if len(firsts) and window.own == (0, len(ids)):  # the usual case needs no search
                return [(window, firsts + window.text_at if window.text_at else firsts, slice(None))]
            words = slice(*firsts.searchsorted(window.own).tolist())
            if words.start < words.stop:
                windows.append((window, firsts[words] + (window.text_at - window.start), words))
        return windows

    def _logits(self, batch: Batch, places: Sequence[Array], noise: Noise | None = None) -> Tensor:
        rows = np.concatenate(places) + batch.offsets[:-1].repeat(list(map(len, places)))
        return self.head(self.encoder, batch, rows.astype(np.int32), noise)

    def _decode(
        self, tokens: Sequence[Tokens], firsts: Sequence[Array]
    ) -> Iterator[tuple[list[str], Sequence[float]]]:
        """For each text, the tags and their probabilities of the words that start at the tokens `firsts`."""
        texts = list(map(self._windows, (row.ids for row in tokens), firsts))
        places = (own for text in texts for _, own, _ in text)
        blocks = [np.empty((0, len(self.labels)), np.float32)]
        for batch in runner.batches([[window for window, _, _ in text] for text in texts]):
            blocks.append(self._logits(batch, [next(places) for _ in batch.windows]).data)
        logits = np.concatenate(blocks)
        counts = [sum(len(own) for _, own, _ in text) for text in texts]
        path = self._decoder.decode(logits, counts)
        tags = [self.labels[at] for at in path.data]
        scores = current_backend().softmax(logits)[0][np.arange(len(path)), path].data
        for start, end in pairwise(accumulate(counts, initial=0)):
            yield tags[start:end], scores[start:end]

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
        chunks = runner.counted_chunks((words for words, _ in sentences), len(sentences))
        found: Spool[list[str]] = Spool(chain.from_iterable(map(self.tag_sentences, chunks)))
        right = Counter(
            map(str.__eq__, chain.from_iterable(tags for _, tags in sentences), chain.from_iterable(found))
        )
        scores = {"accuracy": right[True] / right.total()}
        if self._decoder.marks_entities:
            true = (schemes.entity_spans(tags) for _, tags in sentences)
            scores |= metrics.entity_scores(true, map(schemes.entity_spans, found))
        return scores

    def _job(self, sentences: Sequence[Tagged], read: Sequence[Taught], loss: str, weights: Array) -> TaskJob:
        self._require_readable((" ".join(words) for words, _ in sentences), len(sentences))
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
            for window, places, words in self._windows(ids, firsts):
                own = targets[words]
                yield Example([window], (places.tolist(), own.tolist()), float(weights[own].sum()))

    def _summed_loss(
        self, loss: str, weights: Array, examples: Sequence[Example], noise: Noise | None
    ) -> Tensor:
        places, parts = zip(*(example.target for example in examples), strict=True)
        logits = self._logits(Batch([example.windows[0] for example in examples]), places, noise)
        targets = np.concatenate(parts)
        weighted: Tensor = _LOSSES[loss](logits, targets) * weights[targets]
        return weighted.sum()

    def _settings(self) -> dict[str, Any]:
        return {
            "inside_opens": self._inside_opens,
            "by_character": self._by_character,
            **getattr(self.head, "shape", {}),
        }
