"""The one runner. A model says how to prepare, compute and decode, and this does the rest, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.inference.inputs import item_count
from fastnn.inference.preparing import Prepare, Prepared, for_inference
from fastnn.inference.streams import Batching, compute_batches
from fastnn.support.progress import counting
from fastnn.text.batch import Batch
from fastnn.text.windows import Window

R = TypeVar("R")


class Outputs:
    """What `forward` returned for the batches, end to end. It is computed as it is taken."""

    def __init__(self, blocks: Iterator[Any]) -> None:
        self._blocks = blocks
        self._rest: Any = ()

    def rows(self, count: int) -> Array:
        """The next rows, one or more, where `forward` returns arrays."""
        parts = list(self.parts(count))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def values(self, count: int) -> list[Any]:
        """The next values, where `forward` returns lists."""
        return list(chain.from_iterable(self.parts(count)))

    def parts(self, count: int) -> Iterator[Any]:
        """The next rows or values, as the batches divide them."""
        while count:
            if not len(self._rest):
                self._rest = next(self._blocks)
            part, self._rest = self._rest[:count], self._rest[count:]
            count -= len(part)
            yield part


Decode = Callable[[Prepared, Outputs], R]


@dataclass(slots=True)
class Pipeline(Generic[R]):
    """One kind of call, such as tagging.

    `prepare` tokenises a chunk of items and cuts them into windows. `forward` computes a batch of windows,
    perhaps on another thread. `decode` takes all of a chunk's outputs, and makes its results from them.
    """

    prepare: Prepare
    forward: Callable[[Batch], Any]
    decode: Decode[R]
    batching: Batching
    compound: bool = False  # whether an item may be a pair or a list of words


def run(
    pipeline: Pipeline[R], items: Iterable[Any], progress: bool | None = False, total: int | None = None
) -> Iterator[R]:
    """The results of consecutive chunks of the items. `total` is their number, where they have no length."""
    chunks = for_inference(pipeline.prepare, items, pipeline.compound)
    requests = ((prepared, pipeline.decode) for prepared in chunks)
    with counting(total or item_count(items), progress) as bar:
        for prepared, results in run_requests(pipeline.forward, pipeline.batching, requests):
            bar.advance(len(prepared.items))
            yield results


def run_each(pipeline: Pipeline[list[R]], items: Iterable[Any], progress: bool | None = False) -> list[R]:
    """A result for each item."""
    return list(chain.from_iterable(run(pipeline, items, progress)))


def run_requests(
    forward: Callable[[Batch], Any], batching: Batching, requests: Iterable[tuple[Prepared, Decode[R]]]
) -> Iterator[tuple[Prepared, R]]:
    """Each request with its results. Requests share batches, whether they come from one caller or many.

    If `requests` raises, those that came before are still answered.
    """
    queue = _Queue(iter(requests))
    outputs = Outputs(compute_batches(forward, queue.windows(), batching))
    while queue.undecoded or queue.admit():
        prepared, decode = queue.undecoded.popleft()
        yield prepared, decode(prepared, outputs)
    if queue.failure:
        raise queue.failure


class _Queue(Generic[R]):
    """Requests on their way through. Batching reads ahead of decoding."""

    def __init__(self, requests: Iterator[tuple[Prepared, Decode[R]]]) -> None:
        self._requests = requests
        self._unbatched: deque[Window] = deque()
        self.undecoded: deque[tuple[Prepared, Decode[R]]] = deque()
        self.failure: Exception | None = None

    def admit(self) -> bool:
        """Takes in the next request, if there is one."""
        try:
            request = None if self.failure else next(self._requests, None)
        except Exception as error:
            request, self.failure = None, error
        if request:
            self.undecoded.append(request)
            self._unbatched += chain.from_iterable(request[0].windows)
        return bool(request)

    def windows(self) -> Iterator[Window]:
        while self._unbatched or self.admit():
            while self._unbatched:
                yield self._unbatched.popleft()
