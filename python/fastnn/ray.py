"""Predictions over a Ray Data set. Ray and Arrow are imported only where a batch is computed."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fastnn
from fastnn.backend.kernels import Array
from fastnn.inference.naming import among
from fastnn.support.textio import is_path

_CALL_OPTIONS = ("activation", "normalize", "prompt", "query", "question", "threshold", "top_k")


class _Task(NamedTuple):
    columns: tuple[str, ...]  # that it reads by default
    compute: Callable[..., Any]  # from the model, a list for each column and options, to an Arrow array
    output: str = "prediction"


class Predict:
    """Runs any model in `dataset.map_batches(Predict, fn_constructor_args=(model,))`, and adds one column.

    `model` is a hub name, a path that every node sees, or a loaded model. `text_column` names the
    input, or the two of a pair. `output_column` is "prediction", or "embedding" for vectors.
    `options` go to the model's call (`threshold`, `top_k`, `normalize`, `prompt`, `activation`)
    or to `fastnn.load`. A `question=` or `query=` goes with every row, in place of that column.
    """

    def __init__(
        self,
        model: Any,
        *,
        text_column: str | Sequence[str] | None = None,
        output_column: str | None = None,
        **options: Any,
    ) -> None:
        _use_assigned_cpus()
        call = {name: options.pop(name) for name in _CALL_OPTIONS if name in options}
        model = _opened(model, options)
        named = (text_column,) if isinstance(text_column, str) else tuple(text_column or ())
        task = _task_of(model, pairs=len(named) == 2)
        self._fixed = [call.pop(task.columns[0])] if task.columns[0] in call else []
        if unused := call.keys() - inspect.signature(task.compute).parameters.keys():
            raise TypeError(f"{min(unused)}= does not apply to this {type(model).__name__}; leave it out")
        usual = task.columns[len(self._fixed) :]
        if named and len(named) != len(usual):
            raise ValueError(
                f"text_column names {len(named)} of the columns, but this {type(model).__name__} "
                f"reads {len(usual)}, such as {', '.join(map(repr, usual))}"
            )
        self._columns, self._columns_named = named or usual, bool(named)
        self._output = output_column or task.output
        self._compute = partial(task.compute, model, **call)

    def __call__(self, batch: Any) -> Any:
        """An Arrow table of the batch and its results. A row with a missing text gets a null."""
        import pyarrow as pa

        table = _as_table(batch)
        if self._output in table.column_names:
            raise ValueError(f"the data has a column {self._output!r} already; choose another output_column=")
        names, present = self._columns_in(table.column_names), np.ones(len(table), bool)
        for name in names:
            table = _with_texts(table, name)
            present &= table[name].is_valid().to_numpy()
        texts = [table[name].filter(present).to_pylist() for name in names]
        with among(np.flatnonzero(present).tolist()):
            results = self._compute(*([text] * len(texts[0]) for text in self._fixed), *texts)
        return table.append_column(self._output, results.take(pa.array(present.cumsum() - 1, mask=~present)))

    def _columns_in(self, found: Sequence[str]) -> Sequence[str]:
        if not self._columns_named and len(found) == len(self._columns) == 1:
            return found
        if missing := [name for name in self._columns if name not in found]:
            raise ValueError(
                f"the data has no column {missing[0]!r}; its columns are {', '.join(map(repr, found)):.200}. "
                f"Name {'the one' if len(self._columns) == 1 else 'the two'} to read with text_column="
            )
        return self._columns


def _use_assigned_cpus() -> None:
    """Ray's own OMP_NUM_THREADS gives way to one that the node was started with."""
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized() and (context := ray.get_runtime_context()).worker.mode == ray.WORKER_MODE:
        fastnn.set_threads(max(1, int(context.get_assigned_resources().get("CPU", 1))))


def _opened(model: Any, options: dict[str, Any]) -> Any:
    if unread := options.keys() & {"query_prompt", "document_prompt"}:
        raise TypeError(f"{min(unread)}= does not apply to a column of texts; pass prompt=")
    if is_path(model):
        model = fastnn.load(model, **options)
    elif options:
        raise TypeError(f"{min(options)}= does not apply to a model that is loaded; pass it to load")
    if isinstance(model, fastnn.Word2Vec | fastnn.WordVectors | fastnn.Elmo):
        return fastnn.Embedder.load(model)
    return model


def _task_of(model: Any, pairs: bool) -> _Task:
    """`pairs` settles what a published classifier does not tell."""
    match getattr(model, "kind", None):
        case "classifier":
            pairs = pairs if model.pairs is None else model.pairs
            return _Task(("text", "text_pair") if pairs else ("text",), _classify)
        case "tagger":
            return _Task(("text",), _tag)
        case "answerer":
            return _Task(("question", "context"), _answer)
        case "embedder":
            return _Task(("text",), _embed, "embedding")
        case "reranker":
            return _Task(("query", "text"), _rerank)
        case "bert":
            return _Task(("text",), _fill_masks)
    raise TypeError(f"expected a fastnn model, or the name or path of one, not a {type(model).__name__}")


def _as_table(batch: Any) -> Any:
    import pyarrow as pa

    if isinstance(batch, pa.Table):
        return batch
    from ray.data.block import BlockAccessor  # which knows what to do with columns of arrays and objects

    return BlockAccessor.for_block(BlockAccessor.batch_to_block(batch)).to_arrow()


def _with_texts(table: Any, name: str) -> Any:
    """Checks a column's type. One without a value has lost it on the way through NumPy or pandas."""
    import pyarrow as pa

    column = table[name]
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind in (pa.string(), pa.large_string()):
        return table
    if kind == pa.string_view():  # which Arrow cannot filter
        return table.set_column(table.column_names.index(name), name, column.cast(pa.large_string()))
    if not all(column.is_null(nan_is_null=True).to_pylist()):
        raise TypeError(f"the column {name!r} holds {kind}, not text; cast it, or name another text_column=")
    return table.set_column(table.column_names.index(name), name, pa.nulls(len(table), pa.string()))


def _classify(
    model: Any, texts: list[Any], seconds: list[str] | None = None, threshold: float | None = None
) -> Any:
    import pyarrow as pa

    results = model.predict(texts if seconds is None else zip(texts, seconds, strict=True), threshold)
    if model.problem == "regression":
        return pa.array(results, pa.float32() if len(model.labels) == 1 else pa.list_(pa.float32()))
    prediction = _record(fastnn.Prediction, label=pa.array(model.labels).type)
    return pa.array(results, pa.list_(prediction) if model.problem == "multi" else prediction)


def _tag(model: Any, texts: list[str]) -> Any:
    import pyarrow as pa

    return pa.array(model.predict(texts), pa.list_(_record(fastnn.Entity)))


def _answer(model: Any, questions: list[str], contexts: list[str], top_k: int | None = None) -> Any:
    import pyarrow as pa

    answer = _record(fastnn.Answer)
    return pa.array(model.answer(questions, contexts, top_k), answer if top_k is None else pa.list_(answer))


def _embed(model: Any, texts: list[str], normalize: bool | None = None, prompt: str | None = None) -> Any:
    import pyarrow as pa

    vectors: Array = model.encode(texts, normalize, prompt)
    # Not lists of a fixed size, whose nulls many readers of Parquet refuse.
    return pa.ListArray.from_arrays(np.arange(len(texts) + 1) * model.width, vectors.ravel())


def _rerank(model: Any, queries: list[str], texts: list[str], activation: str | None = None) -> Any:
    import pyarrow as pa

    return pa.array(model.score(zip(queries, texts, strict=True), activation), pa.float32())


def _fill_masks(model: Any, texts: list[str], top_k: int = 5) -> Any:
    import pyarrow as pa

    masked = [at for at, text in enumerate(texts) if model.has_mask(text)]
    with among(masked):
        guesses = dict(zip(masked, model.fill_mask([texts[at] for at in masked], top_k), strict=True))
    kind = pa.list_(pa.list_(_record(fastnn.Prediction)))
    return pa.array([guesses.get(at, []) for at in range(len(texts))], kind)


def _record(result: Any, **types: Any) -> Any:
    """The Arrow type of a class of results, so that it does not depend on what a batch holds."""
    import pyarrow as pa

    types = {"start": pa.int64(), "end": pa.int64(), "score": pa.float64()} | types
    return pa.struct([(name, types.get(name, pa.string())) for name in result._fields])
