"""The stretch of a context that answers a question."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import Unpack

from fastnn import metrics, ops
from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.load_errors import names_its_model, naming_model
from fastnn.formats.squad import Question, read_questions
from fastnn.nn.noise import Noise
from fastnn.progress import prepares, waiting
from fastnn.results import Answer
from fastnn.tasks import heads
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, require_bert
from fastnn.tasks.source import Source
from fastnn.tasks.spans import best_answers, own_rows, stitch
from fastnn.tasks.task import Task
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch, split_like
from fastnn.text.tokens import Tokens
from fastnn.text.windows import Window
from fastnn.training.loop import Validation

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
    head: heads.SpanHead

    def __init__(self, source: Source, head: heads.SpanHead, no_answer: bool) -> None:
        super().__init__(source, head, {}, min(_WINDOW, source.encoder.max_length or _WINDOW))
        self.no_answer = no_answer
        self.longest_answer: int = source.saved.get("longest_answer", _LONGEST_ANSWER)

    @classmethod
    @names_its_model
    def load(
        cls, name_or_path: Any, *, no_answer: bool | None = None, **options: Unpack[ReadingOptions]
    ) -> "Answerer":
        """Opens a hub name or a folder that has a head for answers.

        Published checkpoints do not say whether they learnt "no answer", so `no_answer=None` takes
        that to hold for those whose name, or whose model card's list of data sets, mentions SQuAD 2.
        """
        source = Source.open(name_or_path, cls.kind, options)
        heads.stored_outputs(source, "span", "question answering")
        head = heads.SpanHead(source.encoder)
        heads.fill(head, source)
        if no_answer is None:
            no_answer = source.saved["no_answer"] if "no_answer" in source.saved else _learnt_squad_2(source)
        return cls(source, head, bool(no_answer))._prepared()

    @classmethod
    @prepares
    def train(
        cls, data: Any, *, base: Any, freeze: bool | None = None, **options: Unpack[TrainingOptions]
    ) -> "Answerer":
        """Learns from SQuAD JSON or (question, context, answer) rows. None teaches it "no answer"."""
        seed, encoding = head_seed(options), options.get("encoding", "utf-8")
        questions = read_questions(data, encoding)
        if not any(question.answers for question in questions):
            raise ValueError("no question in the data has an answer; training needs some that do")
        source = Source.open(base, cls.kind, options, training=True)
        require_bert(source, "an Answerer")
        with naming_model(base):
            head = heads.SpanHead(source.encoder, seed)
            tuned = heads.inherit(head, source, "span", [0, 1])
            model = cls(source, head, not all(question.answers for question in questions))

        (job, lengths), validation = model._job(questions), None
        model.longest_answer = max(model.longest_answer, int(np.percentile(lengths, 99, method="higher")))
        if (given := options.get("validation")) is not None:
            held = read_questions(given, encoding, name="validation")
            validation = Validation(model._job(held)[0], partial(model._scores, held))
        fit_task(model, job, validation, options, freeze, tuned)
        return model

    def answer(
        self, question: str | Iterable[str], context: str | Iterable[str], top_k: int | None = None
    ) -> Any:
        """An Answer of whole words, or None. With `top_k`, a list of the best, which is empty for no answer.

        Lists of questions and of contexts give a list of results, and a string goes with every item.
        """
        found = self._answers(runner.as_pairs(question, context), 1 if top_k is None else top_k)
        results = [next(iter(answers), None) if top_k is None else answers for answers in found]
        return results[0] if isinstance(question, str) and isinstance(context, str) else results

    def evaluate(self, data: Any, encoding: str = "utf-8", progress: bool | None = None) -> dict[str, float]:
        """SQuAD's "exact_match" and "f1"."""
        with waiting("Scoring", progress):
            return self._scores(read_questions(data, encoding))

    def _read(
        self, pairs: Sequence[tuple[str, str]], training: bool = False
    ) -> tuple[list[Tokens], list[list[Window]]]:
        """The tokens of each context, and its windows with the question in front."""
        questions = self._tokenize([question for question, _ in pairs], training=training)
        contexts = self._tokenize([context for _, context in pairs], spans=True, training=training)
        overlap = min(_OVERLAP, (self.windowing.room(pair=True) - 1) // 3)
        return contexts, [
            self.windowing.pair(question.ids, context.ids, overlap)
            for question, context in zip(questions, contexts, strict=True)
        ]

    def _answers(self, pairs: Iterable[tuple[str, str]], count: int) -> Iterator[list[Answer]]:
        for chunk in runner.chunks(pairs):
            contexts, windows = self._read(chunk)
            for (_, text), tokens, own, parts in zip(
                chunk, contexts, windows, runner.run(windows, self._window_logits), strict=True
            ):
                # The window that holds the answer is the one that believes least in none.
                nothing = min((part[0] for part in parts), key=lambda ends: ends[0] + ends[1])
                logits = stitch(own, [part[1:] for part in parts])
                yield best_answers(text, tokens, logits, nothing, self.no_answer, self.longest_answer, count)

    def _window_logits(self, batch: Batch) -> list[Array]:
        """For each window, the logits of its first token and then of its own part of the context."""
        parts = [
            np.concatenate([[offset], own_rows(window) + offset], dtype=np.int32)
            for window, offset in zip(batch.windows, batch.offsets.tolist(), strict=False)
        ]
        logits = self.head(self.encoder, batch, np.concatenate(parts)).data
        return split_like(logits, parts)

    def _scores(self, questions: Sequence[Question]) -> dict[str, float]:
        found = (answers for chunk in _chunks(questions) for answers in self._answers(chunk, 1))
        return metrics.answer_scores(
            ([answer.text for answer in question.answers] for question in questions),
            (answers[0].text if answers else None for answers in found),
        )

    def _job(self, questions: Sequence[Question]) -> tuple[TaskJob, list[int]]:
        """With the lengths of the answers, in words."""
        self._require_readable((each.question for each in questions), len(questions))
        self._require_readable((each.context for each in questions), len(questions))
        lengths: list[int] = []
        return TaskJob(self._examples(questions, lengths), self._summed_loss), lengths

    def _examples(self, questions: Sequence[Question], lengths: list[int]) -> Iterator[Example]:
        """One for each window. An end outside a window points at [CLS]. Adds to the answers' `lengths`."""
        blocks = (self._read(chunk, training=True) for chunk in _chunks(questions))
        read = (row for block in blocks for row in zip(*block, strict=True))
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

    def _summed_loss(self, examples: Sequence[Example], noise: Noise | None) -> Tensor:
        batch = Batch([example.windows[0] for example in examples])
        longest = int(batch.lengths.max())
        places = (batch.owners * longest + batch.positions).astype(np.int32)
        padded = ops.scatter_rows(self.head(self.encoder, batch, None, noise), places, len(batch) * longest)
        outside = np.where(np.arange(longest) < batch.lengths[:, None], 0, -np.inf)
        logits = padded.reshape(len(batch), longest, 2).swapaxes(1, 2) + outside[:, None]
        targets = np.ravel([example.target for example in examples])
        return ops.cross_entropy(logits.reshape(-1, longest), targets).sum()

    def _settings(self) -> dict[str, Any]:
        return {"no_answer": self.no_answer, "longest_answer": self.longest_answer}


def _chunks(questions: Sequence[Question]) -> Iterator[list[tuple[str, str]]]:
    return runner.counted_chunks(((each.question, each.context) for each in questions), len(questions))


def _learnt_squad_2(source: Source) -> bool:
    files = source.files
    names = [source.encoder.config.get(key) for key in ("_name_or_path", "finetuning_task")]
    if _SQUAD_2.search(str([*names, files and files.name.rstrip("/").rpartition("/")[2]])):
        return True
    if not (card := files.find("README.md") if files else None):
        return False
    with card.open(encoding="utf-8-sig", errors="replace") as text:
        listed = _CARD_DATA.match(text.read(_CARD_START))
    return bool(listed and _SQUAD_2.search(listed[1]))
