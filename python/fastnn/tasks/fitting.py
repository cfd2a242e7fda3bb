"""From a task's examples to the training loop, with defaults that suit the base and the data."""

import copy
import io
import math
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastnn.autograd.tensor import Tensor
from fastnn.encoders.model import TrainingOptions, check_options
from fastnn.formats.scratch import RaggedFile
from fastnn.inference.naming import numbered
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.tasks.source import Source
from fastnn.tasks.task import Task
from fastnn.text.batch import Batch
from fastnn.text.windows import Window
from fastnn.training.job import Job
from fastnn.training.loop import Validation, fit
from fastnn.training.recipe import Recipe
from fastnn.training.step import concatenate_parts, even_parts

T = TypeVar("T")

_SMALL_DATA = 2000  # examples; below it, smaller batches make more steps
_MOST_EPOCHS = 20
_HIGHEST_WORD_RATE = 1.5e-2


class Example(NamedTuple):
    windows: Sequence[Window]
    target: Any  # numbers, and lists of them
    weight: float = 1.0  # what it adds to the divisor of the mean loss


SummedLoss = Callable[[Sequence[Example], DropoutKeys | None], Tensor]


class TaskJob(Job[Example]):
    """Its examples wait in a temporary file."""

    def __init__(
        self,
        examples: Iterable[Example],
        summed_loss: SummedLoss,
        settings: Any = None,
        splittable: bool = True,
    ) -> None:
        """`settings` is whatever else decides the loss."""
        self._rows = RaggedFile()
        for example in examples:
            self._rows.append(_stored(example))
        self._summed_loss, self.settings, self.splittable = summed_loss, settings, splittable

    def __len__(self) -> int:
        return len(self._rows)

    def draw(self, indices: Sequence[int], rng: np.random.Generator) -> list[Example]:
        return [_restored(self._rows.read(index)) for index in indices]

    def tokens(self, example: Example) -> int:
        return sum(map(len, example.windows))

    def loss(
        self, part: Sequence[Example], whole: Sequence[Example], dropout_keys: DropoutKeys | None
    ) -> Tensor:
        return self._summed_loss(part, dropout_keys) / (sum(example.weight for example in whole) or 1.0)

    def identity(self) -> Any:
        return self._rows.digest(), self.settings


def _stored(example: Example) -> bytes:
    windows = [
        (
            w.ids.shape,
            w.ids.astype(np.int32).tobytes(),
            w.second_at,
            w.text_at,
            w.start,
            w.stop,
            w.own,
            w.weight,
        )
        for w in example.windows
    ]
    pickler = pickle.Pickler(row := io.BytesIO(), protocol=5)
    pickler.fast = True  # equal examples then have equal bytes, whichever objects they share
    pickler.dump((windows, example.target, example.weight))
    return row.getvalue()


def _restored(row: bytes) -> Example:
    windows, target, weight = pickle.loads(row)  # only ever from this process's own unnamed file
    return Example(
        [Window(np.ndarray(shape, np.int32, ids), *rest) for shape, ids, *rest in windows], target, weight
    )


def over_windows(
    forward: Callable[[Batch, DropoutKeys | None], Tensor],
    items: Sequence[Sequence[Window]],
    dropout_keys: DropoutKeys | None,
) -> Tensor:
    """A row for each window of each item. Beyond one part's tokens, time is traded for memory."""
    windows = list(chain.from_iterable(items))
    dropout_keys = dropout_keys.spread(np.array(list(map(len, items)))) if dropout_keys else None

    def run(rows: slice, own: DropoutKeys | None) -> Tensor:
        return forward(Batch(windows[rows]), copy.copy(own))  # a second run must drop the same units

    parts = even_parts(list(map(len, windows)))
    return concatenate_parts(
        [partial(run, part, dropout_keys.select(part) if dropout_keys else None) for part in parts]
    )


def head_seed(options: TrainingOptions) -> int:
    """The seed of new weights."""
    return Recipe.choose(options).seed


def read_examples(read: Callable[..., T], data: Any, options: TrainingOptions) -> tuple[T, T | None]:
    """The examples to train on, and any to validate on. `read` takes data, `encoding=` and `name=`."""
    from fastnn.formats.holdout import split_validation

    check_options(options, TrainingOptions)
    read = partial(read, encoding=options.get("encoding", "utf-8"))
    given = options.get("validation")
    return split_validation(read(data), given, head_seed(options), partial(read, name="validation"))


def validation_on(make_job: Callable[[], TaskJob], metrics: Callable[[], Mapping[str, float]]) -> Validation:
    """Held-out examples. A message about one of them says that it is no training example."""
    with numbered("validation item"):
        return Validation(make_job(), metrics)


def require_bert(source: Source, task: str) -> None:
    if not source.encoder.traits.transformer:
        raise ValueError(f"{task} trains on a BERT base; pass one, such as google-bert/bert-base-uncased")


def fit_task(
    task: Task,
    job: TaskJob,
    validation: Validation | None,
    options: TrainingOptions,
    freeze: bool | None,
    tuned: bool,
    labels: int = 2,
    weighted: bool = False,
) -> None:
    """`tuned` says that the base does this task already, and `weighted` that some labels are favoured."""
    fixed = task.encoder.frozen_parameters(freeze)
    defaults = _defaults(task, len(job), options, bool(fixed), tuned, labels, weighted)
    recipe = Recipe.choose(options, **defaults)
    fixed += task.encoder.constants
    job.settings = job.settings, task.encoder.identity
    task.history = fit([task.encoder.network, task.head], job, recipe, validation, fixed)


def _defaults(
    task: Task,
    examples: int,
    options: TrainingOptions,
    frozen: bool,
    tuned: bool,
    labels: int,
    weighted: bool,
) -> Mapping[str, Any]:
    batch_size = 16 if examples < _SMALL_DATA else 32
    per_epoch = math.ceil(examples / Recipe.choose(options, batch_size=batch_size).step_size)
    if frozen or not task.encoder.traits.transformer:
        # A rare label's few examples are soon learnt by heart, and then no weight helps it.
        rate, steps, epochs = (2e-3, min(100 * labels, 1500), 2) if weighted else (2e-3, 1500, 5)
    else:
        # Narrow models want higher rates, and a new head needs steps in proportion to its labels.
        rate = min(5e-5 * (768 / task.encoder.width) ** 2, 1e-3) * (0.4 if tuned else 1)
        steps, epochs = (100, 1) if tuned else (max(250, 20 * labels), 3 if examples < 50_000 else 2)
        rate *= min(1, (2000 / (epochs * per_epoch)) ** 0.5)
    epochs = min(max(epochs, math.ceil(steps / per_epoch)), _MOST_EPOCHS)
    if not task.encoder.traits.contextual:  # new word vectors have as far to go in a few steps as in many
        rate = min(rate * max(steps / (epochs * per_epoch), 1), _HIGHEST_WORD_RATE)
    return {"batch_size": batch_size, "learning_rate": rate, "epochs": epochs}
