"""A label, several labels or a number for each text."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from typing_extensions import Unpack

from fastnn import metrics, ops
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.loading import learning_words
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.columns import Column, TextColumns
from fastnn.formats.load_errors import names_its_model, naming_model
from fastnn.formats.tables import Labelled, read_labelled
from fastnn.nn.noise import Noise
from fastnn.progress import prepares, waiting
from fastnn.ranking import best_first
from fastnn.results import Prediction
from fastnn.tasks import heads
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed
from fastnn.tasks.labels import (
    ClassWeight,
    class_weights,
    label_config,
    number_labels,
    require_several,
    stored_labels,
    stored_rows,
)
from fastnn.tasks.losses import binary_losses, sigmoid
from fastnn.tasks.pooling import average_windows
from fastnn.tasks.sequence import SequenceTask, Text, each_text
from fastnn.tasks.source import Source
from fastnn.tensor import Tensor
from fastnn.text.windows import Window
from fastnn.training.loop import Validation

_PROBLEM_TYPES = {
    "single": "single_label_classification",
    "multi": "multi_label_classification",
    "regression": "regression",
}
_THRESHOLD = 0.5


class Classifier(SequenceTask):
    """Labels texts or pairs of texts. `problem` is "single", "multi" (multi-label) or "regression"."""

    kind = "classifier"

    def __init__(
        self, source: Source, head: heads.SequenceHead, labels: list[Any], problem: str, pairs: bool | None
    ) -> None:
        # transformers refuses to call a lone sigmoid single-label.
        problem_type = None if problem == "single" and len(labels) == 1 else _PROBLEM_TYPES[problem]
        super().__init__(source, head, label_config(labels) | {"problem_type": problem_type})
        self.labels, self.problem, self.pairs = labels, problem, pairs

    @classmethod
    @names_its_model
    def load(cls, name_or_path: Any, **options: Unpack[ReadingOptions]) -> "Classifier":
        """Opens a hub name or a folder that has a classification head."""
        source = Source.open(name_or_path, cls.kind, options)
        labels = stored_labels(source, heads.stored_outputs(source, "sequence", "classification"))
        pairs = source.saved.get("pairs")
        head = heads.SequenceHead(source.encoder, len(labels), bool(pairs))
        heads.fill(head, source)
        return cls(source, head, labels, _stored_problem(source), pairs)._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any = None,
        text_column: TextColumns = None,
        label_column: Column | None = None,
        problem: str | None = None,
        class_weight: ClassWeight = None,
        freeze: bool | None = None,
        **options: Unpack[TrainingOptions],
    ) -> "Classifier":
        """Learns from (text, label) rows or a CSV, TSV or JSON Lines file. A text may be a pair.

        `base` is BERT, ELMo or word vectors; None learns word vectors from the data.
        `class_weight` is "balanced" or a dict of labels.
        """
        seed, encoding = head_seed(options), options.get("encoding", "utf-8")
        rows = read_labelled(data, text_column, label_column, encoding, problem)
        labels, pairs = _labels_of(rows), not isinstance(rows.texts[0], str)
        source = Source.open(base, cls.kind, options, training=True)
        source.encoder = learning_words(source.encoder, each_text(rows.texts), freeze, seed)
        with naming_model(base):
            head = heads.SequenceHead(source.encoder, len(labels), pairs, seed)
            same = _stored_problem(source) == rows.problem
            tuned = heads.inherit(
                head, source, "sequence", stored_rows(source, "sequence", labels) if same else None
            )
            model = cls(source, head, labels, rows.problem, pairs)

        if rows.problem == "regression":  # it learns in standard units, whatever those of the targets
            units = float(np.mean(rows.labels)), float(np.std(rows.labels))
            if tuned:
                head.restate(*units)
            head.mean, head.deviation = units
        targets = model._targets(rows)[0]
        weights = model._class_weights(class_weight, targets)
        job, validation = model._job(rows.texts, targets, weights), None
        if (given := options.get("validation")) is not None:
            held = read_labelled(given, text_column, label_column, encoding, rows.problem, name="validation")
            truth = model._targets(held)
            validation = Validation(
                model._job(held.texts, truth[0], weights), partial(model._scores, held.texts, *truth)
            )
        fit_task(model, job, validation, options, freeze, tuned, len(labels))
        head.restate(0.0, 1.0)
        return model

    def predict(self, texts: Text | Iterable[Text], threshold: float = _THRESHOLD) -> Any:
        """A Prediction a text. Multi-label: those above `threshold`, best first. Regression: a float."""
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold}")
        items, alone = self._items(texts)
        scores, labels = self._activate(self._logits(items)), self.labels
        results: list[Any]
        if self.problem == "regression":
            results = (scores[:, 0] if len(labels) == 1 else scores).tolist()
        elif self.problem == "multi":
            results = [
                [Prediction(labels[at], float(row[at])) for at in best_first(row) if row[at] > threshold]
                for row in scores
            ]
        else:
            best = [labels[at] for at in scores.argmax(axis=1).tolist()]
            results = list(map(Prediction, best, scores.max(axis=1).tolist()))
        return results[0] if alone else results

    def probabilities(self, texts: Text | Iterable[Text]) -> Array:
        """float32 (texts, labels), in the order of `labels`."""
        if self.problem == "regression":
            raise ValueError("a regression has no probabilities; call predict")
        return self._activate(self.logits(texts))

    def logits(self, texts: Text | Iterable[Text]) -> Array:
        """The scores before the softmax or sigmoid. A long text's windows are averaged by their tokens."""
        items, alone = self._items(texts)
        logits = self._logits(items)
        return logits[0] if alone else logits

    def evaluate(
        self,
        data: Any,
        text_column: TextColumns = None,
        label_column: Column | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """Each label's "precision/LABEL", "recall/LABEL" and "f1/LABEL", then "accuracy" and "macro_f1".

        A regression gives "mse", "pearson" and "spearman".
        """
        if self.problem == "single" and len(self.labels) == 1:
            raise ValueError("this model gives one score and no choice of labels; evaluate it as a Reranker")
        if self.problem == "regression" and len(self.labels) > 1:
            raise ValueError(
                "this model predicts several numbers and data holds one; score predict's results"
            )
        with waiting("Scoring", progress):
            rows = read_labelled(data, text_column, label_column, encoding, self.problem)
            return self._scores(rows.texts, *self._targets(rows))

    def _items(self, texts: Any) -> tuple[Iterable[Any], bool]:
        """The items of a call, and whether it is for one alone."""
        if (
            self.pairs
            and isinstance(texts, tuple)
            and [isinstance(text, str) for text in texts] == [True, True]
        ):
            return [texts], True
        return runner.as_batch(texts), isinstance(texts, str)

    def _merge(self, logits: Tensor, windows: Sequence[Sequence[Window]]) -> Tensor:
        return average_windows(logits, windows)

    def _activate(self, logits: Array) -> Array:
        if self.problem == "regression" or not logits.size:
            return logits
        rows = np.atleast_2d(logits)
        exclusive = self.problem == "single" and len(self.labels) > 1
        return (current_backend().softmax(rows)[0] if exclusive else sigmoid(rows)).reshape(logits.shape)

    def _targets(self, rows: Labelled) -> tuple[Array, list[Any]]:
        """Numbers, label positions or rows of flags; and the labels after the model's own that they use."""
        if self.problem == "regression":
            return np.array(rows.labels), []
        if self.problem == "single":
            positions, unknown = number_labels(rows.labels, self.labels)
            return np.array([positions[label] for label in rows.labels]), unknown
        positions, unknown = number_labels(chain.from_iterable(rows.labels), self.labels)
        flags = np.zeros((len(rows), len(self.labels) + len(unknown)), bool)
        for row, labels in zip(flags, rows.labels, strict=True):
            row[[positions[label] for label in labels]] = True
        return flags, unknown

    def _scores(self, texts: Sequence[Text], targets: Array, unknown: list[Any]) -> dict[str, float]:
        blocks = map(self._activate, self._counted_logits(texts))
        if self.problem == "regression":
            return metrics.regression_scores(targets, np.concatenate(list(blocks))[:, 0])
        if self.problem == "multi":
            flags = np.concatenate([scores > _THRESHOLD for scores in blocks])
            predicted = np.pad(flags, [(0, 0), (0, len(unknown))])
        else:
            predicted = np.concatenate([scores.argmax(axis=1) for scores in blocks])
        return metrics.classification_scores(targets, predicted, self.labels + unknown)

    def _class_weights(self, choice: ClassWeight, targets: Array) -> Array:
        if self.problem == "regression":
            if choice is not None:
                raise ValueError("a regression has no classes; leave class_weight out")
            return np.ones(1)
        if self.problem == "single":
            return class_weights(choice, self.labels, len(targets) / len(self.labels) / np.bincount(targets))
        counts = targets.sum(axis=0)
        return class_weights(choice, self.labels, np.maximum(len(targets) - counts, 1) / counts)

    def _job(self, texts: Sequence[Text], targets: Array, weights: Array) -> TaskJob:
        count = len(self.labels)
        rows = zip(self._training_windows(texts), targets, strict=True)
        if self.problem == "single":
            examples = (Example(windows, int(at), float(weights[at])) for windows, at in rows if at < count)
        else:
            examples = (Example(windows, np.atleast_1d(row)[:count].tolist(), count) for windows, row in rows)
        return TaskJob(
            examples, partial(self._summed_loss, weights), [self._settings(), self.problem, weights]
        )

    def _summed_loss(self, weights: Array, examples: Sequence[Example], noise: Noise | None) -> Tensor:
        logits = self._training_logits(examples, noise)
        targets = np.array([example.target for example in examples])
        if self.problem == "regression":
            return (((logits - targets) / self.head.deviation) ** 2).sum()
        if self.problem == "multi":
            return binary_losses(logits, targets.astype(np.float32), weights).sum()
        weighted: Tensor = ops.cross_entropy(logits, targets) * weights[targets]
        return weighted.sum()

    def _settings(self) -> dict[str, Any]:
        return {"labels": self.labels, "pairs": self.pairs}


def _stored_problem(source: Source) -> str:
    written = source.encoder.config.get("problem_type")
    return next((problem for problem, name in _PROBLEM_TYPES.items() if name == written), "single")


def _labels_of(rows: Labelled) -> list[Any]:
    if rows.problem == "multi":
        require_several(list({tuple(sorted(labels)) for labels in rows.labels}), "label")
        return sorted(set(chain.from_iterable(rows.labels)))
    distinct = sorted(set(rows.labels))
    require_several(distinct, "label")
    return ["LABEL_0"] if rows.problem == "regression" else distinct
