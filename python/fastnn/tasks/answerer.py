"""The stretch of a context that answers a question."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import or_
from typing import Any, overload

import numpy as np
from typing_extensions import Unpack

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import SpanHead
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.squad import Question, read_questions
from fastnn.inference.inputs import as_pairs
from fastnn.inference.naming import Single
from fastnn.inference.preparing import Prepared, for_training, tokenize
from fastnn.inference.runner import Outputs, Pipeline, run, run_each
from fastnn.inference.stitching import best_tokens
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.results import Answer
from fastnn.storage.opening import opening, opens_model
from fastnn.support import metrics
from fastnn.support.caller import warn
from fastnn.support.progress import prepares, waiting
from fastnn.tasks import heads
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, read_examples, validation_on
from fastnn.tasks.source import Source
from fastnn.tasks.spans import best_answers
from fastnn.tasks.task import Task
from fastnn.text.batch import Batch, split_like

# Published models learnt on these windows, and know little of later positions.
_WINDOW, _OVERLAP = 384, 128
_LONGEST_ANSWER = 30
_SQUAD_2 = re.compile(r"squad[-_ ]?v?2", re.IGNORECASE)
# The "datasets" entry of a card's front matter. Its prose may name data sets that the model never saw.
_CARD_DATA = re.compile(r"---\n(?:(?!---).*\n)*?datasets:(.*(?:\n(?:- | ).*)*)")
_CARD_START = 100_000  # characters


class Answerer(Task):
    """Extractive question answering.

    `no_answer` tells whether the model may find none, and `longest_answer` is in words.
    """

    kind = "answerer"
    head: SpanHead

    def __init__(self, source: Source, head: SpanHead, no_answer: bool) -> None:
        super().__init__(
            source, head, {"no_answer": no_answer}, min(_WINDOW, source.encoder.max_length or _WINDOW)
        )
        self.windowing.require_offsets()
        self.no_answer = no_answer
        self.longest_answer: int = source.saved.get("longest_answer", _LONGEST_ANSWER)

    @classmethod
    @opens_model
    def load(
        cls, name_or_path: Any, *, no_answer: bool | None = None, **options: Unpack[ReadingOptions]
    ) -> "Answerer":
        """Opens a hub name or a folder that has a head for answers.

        Published checkpoints do not say whether they learnt "no answer", so `no_answer=None` takes
        that to hold for those whose config.json, or whose model card's list of data sets, mentions SQuAD 2.
        """
        source = Source.open(name_or_path, cls.kind, options)
        heads.stored_outputs(source, "span", "question answering")
        head = source.encoder.span_head()
        heads.fill(head, source)
        if no_answer is None:
            no_answer = (
                source.saved["no_answer"] if "no_answer" in source.saved else _learnt_no_answer(source)
            )
        return cls(source, head, bool(no_answer))._prepared()

    @classmethod
    @prepares
    def train(
        cls, data: Any, *, base: Any, freeze: bool | None = None, **options: Unpack[TrainingOptions]
    ) -> "Answerer":
        """Learns from SQuAD JSON or (question, context, answer) rows. None teaches it "no answer"."""
        questions, held = read_examples(read_questions, data, options)
        if not any(question.answers for question in questions):
            raise ValueError("no question in the data has an answer; training needs some that do")
        with opening(base):
            source = Source.open(base, cls.kind, options, training=True)
            head = source.encoder.span_head(head_seed(options))
            tuned = heads.inherit(head, source, "span", [0, 1])
            model = cls(source, head, not all(question.answers for question in questions))

        (job, lengths), validation = model._job(questions), None
        model.longest_answer = max(model.longest_answer, int(np.percentile(lengths, 99, method="higher")))
        if held:
            validation = validation_on(lambda: model._job(held)[0], partial(model._scores, held))
        fit_task(model, job, validation, options, freeze, tuned)
        return model

    @overload
    def answer(  # type: ignore[overload-overlap]
        self, question: str, context: str, top_k: None = None, *, progress: bool = False
    ) -> Answer | None: ...

    @overload
    def answer(  # type: ignore[overload-overlap]
        self, question: str, context: str, top_k: int, *, progress: bool = False
    ) -> list[Answer]: ...

    @overload
    def answer(
        self, question: Iterable[str], context: Iterable[str], top_k: None = None, *, progress: bool = False
    ) -> list[Answer | None]: ...

    @overload
    def answer(
        self, question: Iterable[str], context: Iterable[str], top_k: int, *, progress: bool = False
    ) -> list[list[Answer]]: ...

    def answer(
        self,
        question: str | Iterable[str],
        context: str | Iterable[str],
        top_k: int | None = None,
        *,
        progress: bool = False,
    ) -> Any:
        """An Answer of whole words, or None. With `top_k`, a list of the best, which is empty for no answer.

        Lists of questions and of contexts give a list of results, and a string goes with every item.
        """
        pairs = as_pairs(question, context)
        found = run_each(self._pipeline(1 if top_k is None else top_k), pairs, progress)
        results = [next(iter(answers), None) if top_k is None else answers for answers in found]
        return results[0] if isinstance(pairs, Single) else results

    def evaluate(self, data: Any, encoding: str = "utf-8", progress: bool | None = None) -> dict[str, float]:
        """SQuAD's "exact_match" and "f1"."""
        with waiting("Scoring", progress):
            questions = read_questions(data, encoding)
            if not self.no_answer and (count := sum(not question.answers for question in questions)):
                warn(
                    f"the data has questions without an answer ({count:,} of {len(questions):,}), but the "
                    "model always gives one; load it with no_answer=True if it has learnt to give none"
                )
            return self._scores(questions)

    def _pipeline(self, count: int) -> Pipeline[list[list[Answer]]]:
        decode = partial(self._decode, count)
        return Pipeline(self._prepare, self._forward, decode, self.encoder.traits.batching, compound=True)

    def _prepare(self, pairs: Sequence[tuple[str, str]]) -> Prepared:
        """Each context's tokens, and its windows with the question in front."""
        questions, lost = tokenize(self.encoder.tokenizer, [question for question, _ in pairs])
        contexts, also_lost = tokenize(self.encoder.tokenizer, [context for _, context in pairs], spans=True)
        overlap = min(_OVERLAP, (self.windowing.room(pair=True) - 1) // 3)
        windows = [
            self.windowing.pair(question.ids, context.ids, overlap)
            for question, context in zip(questions, contexts, strict=True)
        ]
        return Prepared(pairs, windows, list(map(or_, lost, also_lost)), contexts)

    def _forward(self, batch: Batch) -> list[Array]:
        """For each window, the logits of its first token and then of its own part of the context."""
        places = [np.concatenate([[0], np.arange(*window.own_places)]) for window in batch.windows]
        return split_like(self.head(self.encoder, batch, batch.rows(places)).data, places)

    def _decode(self, count: int, prepared: Prepared, outputs: Outputs) -> list[list[Answer]]:
        results = []
        for (_, text), tokens, windows in zip(prepared.items, prepared.tokens, prepared.windows, strict=True):
            parts = outputs.values(len(windows))
            # The window that holds the answer is the one that believes least in none.
            nothing = min((part[0] for part in parts), key=lambda ends: ends[0] + ends[1])
            logits = best_tokens(windows, [part[1:] for part in parts])
            results.append(
                best_answers(text, tokens, logits, nothing, self.no_answer, self.longest_answer, count)
            )
        return results

    def _scores(self, questions: Sequence[Question]) -> dict[str, float]:
        found = chain.from_iterable(run(self._pipeline(1), _pairs(questions), total=len(questions)))
        return metrics.answer_scores(
            ([answer.text for answer in question.answers] for question in questions),
            (answers[0].text if answers else None for answers in found),
        )

    def _job(self, questions: Sequence[Question]) -> tuple[TaskJob, list[int]]:
        """The examples to train on, and the length of each answer in words."""
        lengths: list[int] = []
        return TaskJob(self._examples(questions, lengths), self._summed_loss), lengths

    def _examples(self, questions: Sequence[Question], lengths: list[int]) -> Iterator[Example]:
        """One for each window. An end outside a window points at [CLS]. Adds to the answers' `lengths`."""
        chunks = for_training(self._prepare, _pairs(questions), len(questions))
        read = (row for chunk in chunks for row in zip(chunk.tokens, chunk.windows, strict=True))
        for question, (tokens, own) in zip(questions, read, strict=True):
            ends = (-1, -1)
            if question.answers:
                assert tokens.spans is not None and tokens.word_starts is not None
                _, start, end = question.answers[0]
                first = int(np.searchsorted(tokens.spans[:, 1], start or 0, side="right"))
                ends = first, max(first, int(np.searchsorted(tokens.spans[:, 0], end or 0)) - 1)
                lengths.append(int(tokens.word_starts[first : ends[1] + 1].sum()))
            for window in own:
                target = [
                    window.text_at + at - window.start if window.start <= at < window.stop else 0
                    for at in ends
                ]
                yield Example([window], target, 2)

    def _summed_loss(self, examples: Sequence[Example], dropout_keys: DropoutKeys | None) -> Tensor:
        batch = Batch([example.windows[0] for example in examples])
        longest = int(batch.lengths.max())
        places = (batch.owners * longest + batch.positions).astype(np.int32)
        padded = ops.scatter_rows(
            self.head(self.encoder, batch, None, dropout_keys), places, len(batch) * longest
        )
        outside = np.where(np.arange(longest) < batch.lengths[:, None], 0, -np.inf)
        logits = padded.reshape(len(batch), longest, 2).swapaxes(1, 2) + outside[:, None]
        targets = np.ravel([example.target for example in examples])
        return ops.cross_entropy(logits.reshape(-1, longest), targets).sum()

    def _facts(self) -> dict[str, Any]:
        return {"no_answer": self.no_answer, **super()._facts()}

    def _settings(self) -> dict[str, Any]:
        return {"no_answer": self.no_answer, "longest_answer": self.longest_answer}


def _pairs(questions: Sequence[Question]) -> Iterator[tuple[str, str]]:
    return ((each.question, each.context) for each in questions)


def _learnt_no_answer(source: Source) -> bool:
    """From the model's files alone, so that a copy under another name answers alike."""
    config, files = source.encoder.config, source.files
    if isinstance(stated := config.get("no_answer"), bool):
        return stated
    if _SQUAD_2.search(str([config.get(key) for key in ("_name_or_path", "finetuning_task")])):
        return True
    if files is None:
        return False
    # The first release went by such a name and fetched no card. Offline, its cache has only the name to tell.
    named = _SQUAD_2.search(files.name.rpartition("/")[2])
    if not (card := (files.lenient if named else files).find("README.md")):
        return files.is_unknown("README.md")
    with card.open(encoding="utf-8-sig", errors="replace") as text:
        listed = _CARD_DATA.match(text.read(_CARD_START))
    return bool(listed and _SQUAD_2.search(listed[1]))
