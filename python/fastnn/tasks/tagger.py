"""A tag for each word: named entities, parts of speech and the like."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import TagHead
from fastnn.encoders.loading import learning_words
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.conll import Tagged, read_tagged
from fastnn.inference.inputs import as_batch
from fastnn.inference.naming import Single, blaming
from fastnn.inference.preparing import Prepared, find_unreadable, tokenize
from fastnn.inference.runner import Outputs, Pipeline, run, run_each
from fastnn.inference.stitching import place_count
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.results import Entity, Mistake
from fastnn.storage.opening import opening, opens_model
from fastnn.support.arguments import check_choice
from fastnn.support.metrics import Report
from fastnn.support.progress import prepares, waiting
from fastnn.tasks import heads
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, read_examples, validation_on
from fastnn.tasks.labels import (
    ClassWeight,
    class_weights,
    label_config,
    logit_margins,
    require_several,
    stored_labels,
    stored_rows,
)
from fastnn.tasks.losses import margin_losses
from fastnn.tasks.source import Source
from fastnn.tasks.spans import words_of
from fastnn.tasks.tag_paths import best_paths
from fastnn.tasks.tagged_words import (
    TaggedTokens,
    by_character,
    in_bio,
    read_words,
    segmented,
    spread_tags,
    tag_set,
)
from fastnn.tasks.tagger_scores import Path, find_mistakes, in_model_spelling, report
from fastnn.tasks.task import Task
from fastnn.text import tags as schemes
from fastnn.text.batch import Batch
from fastnn.text.segmentation import Segmentation
from fastnn.text.segmentation_learning import learn_segmentation
from fastnn.text.windows import Window, Windowing

_LOSSES = {"cross-entropy": ops.cross_entropy, "max-margin": margin_losses}
# For encoders with no limit. Windows overlap by more than the window network's reach, so they change no tag.
_UNSEEN_WINDOW = 2048


class Tagger(Task):
    """Tags whole words, in valid sequences only. It splits text into words as its training data was split."""

    kind = "tagger"
    head: TagHead

    def __init__(self, source: Source, head: TagHead, labels: list[str], inside_opens: bool) -> None:
        super().__init__(source, head, label_config(labels))
        self.windowing.require_offsets()
        self.labels, self._inside_opens = labels, inside_opens
        self._decoder = schemes.TagDecoder(labels, inside_opens)
        self._by_character: bool = source.saved.get("by_character", False)
        rules = source.saved.get("segmentation")  # published checkpoints and format version 1 have none
        self._segmentation = None if rules is None else Segmentation.from_settings(rules)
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
        check_choice("loss", loss, _LOSSES)
        seed = head_seed(options)
        sentences, held = read_examples(partial(read_tagged, tag_column=tag_column), data, options)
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
        model._segmentation = learn_segmentation(words for words, _ in sentences)

        counts = np.array([taught[label] for label in labels])
        # Were O no commoner than any other tag, most of the entities found would be false.
        balanced = (counts.mean() / counts) ** (0.5 if model._decoder.marks_entities else 1)
        weights = class_weights(class_weight, labels, balanced)
        job, validation = model._job(read, loss, weights), None
        if held:
            truth = in_model_spelling(held, labels)
            validation = validation_on(
                lambda: model._job(spread_tags(model.encoder.tokenizer, truth), loss, weights),
                lambda: model._report(truth).scores,
            )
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
        return [tags for tags, _ in self._tag_words(sentences, progress)]

    def evaluate(
        self,
        data: Any,
        tag_column: str | int | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """The "accuracy" by word and, where tags mark entities, their "precision", "recall" and "f1".

        Each type of entity also has its "precision/TYPE", "recall/TYPE" and "f1/TYPE".
        """
        with waiting("Scoring", progress):
            return self._evaluate(data, tag_column, encoding).scores

    def mistakes(
        self,
        data: Any,
        tag_column: str | int | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> list[Mistake]:
        """A `Mistake` for each sentence with a wrong tag, the surest first.

        Its text is the words with spaces between them, and `expected` and `predicted` have a tag for each.
        The score is the probability of the surest wrong tag.
        """
        with waiting("Scoring", progress):
            sentences = in_model_spelling(read_tagged(data, tag_column, encoding), self.labels)
            paths = self._tag_words((words for words, _ in sentences), total=len(sentences))
            return sorted(find_mistakes(sentences, paths), key=lambda mistake: -mistake.score)

    def _evaluate(self, data: Any, tag_column: str | int | None = None, encoding: str = "utf-8") -> Report:
        return self._report(in_model_spelling(read_tagged(data, tag_column, encoding), self.labels))

    def _report(self, sentences: Sequence[Tagged]) -> Report:
        paths = self._tag_words((words for words, _ in sentences), total=len(sentences))
        return report(sentences, paths, self._decoder.marks_entities)

    def _tag_words(
        self, sentences: Iterable[Sequence[str]], progress: bool = False, total: int | None = None
    ) -> Iterator[Path]:
        batching = self.encoder.traits.batching
        pipeline = Pipeline(self._prepare_words, self._forward, self._decode_tags, batching, compound=True)
        return chain.from_iterable(run(pipeline, sentences, progress, total))

    def _prepare_texts(self, texts: Sequence[str]) -> Prepared:
        tokenizer = self.encoder.tokenizer
        if self._segmentation:
            tokens = segmented(tokenizer, self._segmentation, texts, not self._decoder.marks_entities)
            unreadable = find_unreadable(tokenizer, texts, tokens)
        else:
            tokens, unreadable = tokenize(tokenizer, texts, spans=True)
            tokens = by_character(tokenizer, texts, tokens) if self._by_character else tokens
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

    def _paths(self, prepared: Prepared, outputs: Outputs) -> Iterator[Path]:
        """For each text, its words' tags and their probabilities."""
        counts = list(map(place_count, prepared.windows))
        for path, scores in best_paths(self._decoder, outputs, counts):
            yield [self.labels[at] for at in path.data], scores.data

    def _decode_entities(self, prepared: Prepared, outputs: Outputs) -> list[list[Entity]]:
        texts = zip(prepared.items, prepared.tokens, self._paths(prepared, outputs), strict=True)
        return [
            self._entities(text, starts.data, ends.data, *path) for text, (_, starts, ends), path in texts
        ]

    def _decode_tags(self, prepared: Prepared, outputs: Outputs) -> list[Path]:
        results: list[Path] = []
        sentences = zip(prepared.items, prepared.tokens, self._paths(prepared, outputs), strict=True)
        for words, row, (tags, scores) in sentences:
            owners = row.owners[row.deciding]
            if unread := len(owners) - len(tags):  # of truncated text
                tags, scores = tags + [schemes.OUTSIDE] * unread, [*scores] + [0.0] * unread
            if len(tags) > len(words):  # a word takes the tag of its first part
                firsts = owners.searchsorted(np.arange(len(words))).data
                tags, scores = [tags[at] for at in firsts], [scores[at] for at in firsts]
            results.append((schemes.to_bio(tags) if self._decoder.marks_entities else tags, scores))
        return results

    def _entities(
        self, text: str, starts: Sequence[int], ends: Sequence[int], tags: list[str], scores: Sequence[float]
    ) -> list[Entity]:
        entities = []
        for label, first, stop in schemes.stretches(tags, self._decoder.marks_entities):
            start, end = starts[first], ends[stop - 1]
            entities.append(
                Entity(label, start, end, text[start:end], sum(scores[first:stop]) / (stop - first))
            )
        return entities

    def _job(self, read: Sequence[TaggedTokens], loss: str, weights: Array) -> TaskJob:
        return TaskJob(
            self._examples(read, weights),
            partial(self._summed_loss, loss, weights),
            [self._settings(), self.labels, loss, weights],
        )

    def _examples(self, read: Iterable[TaggedTokens], weights: Array) -> Iterator[Example]:
        """One for each window. Tags that the model lacks, in held-out data, take no part."""
        numbers = {label: at for at, label in enumerate(self.labels)}
        for index, (ids, firsts, tags) in enumerate(read):
            targets = np.array([numbers.get(tag, -1) for tag in tags])
            firsts, targets = firsts[targets >= 0], targets[targets >= 0]
            with blaming(index):
                windows = self._windows(ids, firsts)
            for window in windows:
                own = targets[slice(*firsts.searchsorted(window.own))]
                places = np.asarray(window.places).tolist()
                yield Example([window], (places, own.tolist()), int(np.count_nonzero(weights[own])))

    def _summed_loss(
        self, loss: str, weights: Array, examples: Sequence[Example], dropout_keys: DropoutKeys | None
    ) -> Tensor:
        places, parts = zip(*(example.target for example in examples), strict=True)
        batch, targets = Batch([example.windows[0] for example in examples]), np.concatenate(parts)
        logits = self.head(self.encoder, batch, batch.rows(places), dropout_keys) - logit_margins(weights)
        losses: Tensor = _LOSSES[loss](logits, targets) * (weights[targets] > 0)
        return losses.sum()

    def _facts(self) -> dict[str, Any]:
        return {"labels": self.labels, **super()._facts()}

    def _settings(self) -> dict[str, Any]:
        return {
            "inside_opens": self._inside_opens,
            "by_character": self._by_character,
            "segmentation": self._segmentation and self._segmentation.settings(),
            **self.head.settings(),
        }
