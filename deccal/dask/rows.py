"""The engine's rows, on a cluster: sums and draws come to the driver, and the rows stay where they are."""

import operator
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Generic, TypeVar, cast

import attrs
import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from distributed import Client, Future
from numpy.random import Generator

from deccal.base.arrays import Indices, State, added, spans
from deccal.base.errors import InputError
from deccal.data.rows import B, C, Rows, shares
from deccal.forecasts.given import Given
from deccal.forecasts.inner import bytes_of

_FAN_IN = 16
_T = TypeVar("_T")


@attrs.frozen(eq=False)
class TaskBlocks(Generic[B]):
    """The blocks that one task works through. None is empty."""

    blocks: Sequence[B]

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def __sizeof__(self) -> int:
        """Dask places tasks and spills to disk by this figure."""
        return sum(map(_bytes, self.blocks))


class OnCluster(Rows[B]):
    """Every part is the result of a pure task, never scattered data, so Dask can remake a lost one.

    A part's memory is freed when the last of these objects that holds its future is dropped.
    """

    def __init__(self, client: Client, parts: Sequence[Future]) -> None:
        self._client, self._parts = client, parts
        self._sizes: list[int] | None = None

    def total(self, function: Callable[[B], State], /) -> State:
        return cast(State, folded(self._client, _sum, self._each(_total, function), "deccal-sum").result())

    def update(self, function: Callable[[B], C], /) -> "OnCluster[C]":
        return OnCluster(self._client, self._each(_update, function))

    def draw(self, n: int, rng: Generator, /) -> B | None:
        client = self._client
        if self._sizes is None:
            self._sizes = client.gather(client.map(len, self._parts, key="deccal-count", pure=False))
        if not sum(self._sizes):
            return None
        taken = [pair for pair in zip(self._parts, shares(self._sizes, n, rng), strict=True) if len(pair[1])]
        pieces = client.gather(client.map(_take, *zip(*taken, strict=True), key="deccal-draw", pure=False))
        blocks: list[B] = reduce(operator.iadd, pieces, [])
        return type(blocks[0]).join(blocks)

    def _each(self, task: Callable[[TaskBlocks[B], bytes], object], function: object) -> list[Future]:
        # As a task of its own, the function travels once to each worker and not once for each part.
        sent = self._client.submit(bytes, pickled(function), pure=False)
        key = f"deccal-{task.__name__.lstrip('_')}"
        return list(self._client.map(task, self._parts, [sent] * len(self._parts), key=key, pure=False))


def folded(client: Client, join: Callable[[Sequence[_T]], _T], futures: Sequence[Future], key: str) -> Future:
    """Join on the workers, in a fixed order, so that rounding does not depend on which finishes first."""
    while len(futures) > 1:
        groups = [list(futures[span]) for span in spans(len(futures), _FAN_IN)]
        futures = client.map(join, groups, key=key, pure=False)
    return futures[0]


def pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"A component or loss cannot be sent to the workers: {error}. "
            "Keep open files, locks and connections out of it."
        ) from error


def _total(part: TaskBlocks[B], sent: bytes) -> State:
    return reduce(added, map(pickle.loads(sent), part.blocks), {})


def _sum(states: Sequence[State]) -> State:
    return reduce(added, states)


def _update(part: TaskBlocks[B], sent: bytes) -> TaskBlocks[B]:
    return TaskBlocks([block for block in map(pickle.loads(sent), part.blocks) if len(block)])


def _take(part: TaskBlocks[B], rows: Indices) -> list[B]:
    starts = np.cumsum([0, *map(len, part.blocks)])
    pieces = zip(part.blocks, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
    return [block.take(own - start) for block, own, start in pieces if len(own)]


def _bytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Given):
        return bytes_of(value)
    if isinstance(value, Mapping):
        return sum(map(_bytes, value.values()))
    if attrs.has(kind := type(value)):
        return sum(_bytes(getattr(value, name)) for name in attrs.fields_dict(kind))
    return 0
