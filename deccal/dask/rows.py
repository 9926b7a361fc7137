"""The engine's rows, on a cluster: sums and draws come to the driver, and the rows stay on the workers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import numpy as np
from distributed import Client, Future
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, State, added
from deccal.core.errors import DeccalWarning, holding, warn
from deccal.dask.sorting import sorted_parts
from deccal.dask.tasks import TaskBlocks, Work, folded, sent
from deccal.data.rows import B, C, InMemory, Join, Rows, Stack, T, overlaps, shares

_Folded = tuple[T | None, list[DeccalWarning]]
"""A result, and the warnings that arose on the workers while it was made."""


class OnCluster(Rows[B]):
    """Every part is the result of a pure task, never scattered data, so Dask can remake a lost one.

    A part's memory is freed when the last of these objects that holds its future is dropped.
    """

    def __init__(self, client: Client, parts: Sequence[Future], sizes: Sequence[int] | None = None) -> None:
        self._client = client
        self.parts = parts
        self._known_sizes = sizes

    def total(self, function: Callable[[B], State], /) -> State:
        return self.fold(function, _sum) or {}

    def fold(self, function: Callable[[B], T], join: Join[T], /) -> T | None:
        if not self.parts:
            return None
        whole = folded(self._client, partial(_joined, join), self._each(_fold, (function, join)), "deccal-join")
        folded_parts: _Folded[T] = whole.result()
        result, warnings = folded_parts
        for warning in warnings:
            warn(warning)
        return result

    def update(self, function: Callable[[B], C], /) -> "OnCluster[C]":
        return OnCluster(self._client, self._each(_update, function))

    def draw(self, n: int, rng: Generator, /) -> B | None:
        client = self._client
        if not sum(self._sizes):
            return None
        taken = [pair for pair in zip(self.parts, shares(self._sizes, n, rng), strict=True) if len(pair[1])]
        pieces = client.gather(client.map(_take, *zip(*taken, strict=True), key="deccal-draw", pure=False))
        blocks: list[B] = [block for piece in pieces for block in piece]
        return type(blocks[0]).join(blocks)

    def sort(self, key: Callable[[B], Array], stack: Stack[B], /, together: bool = False) -> "OnCluster[B]":
        filled = np.flatnonzero(self._sizes).tolist()
        if not filled:
            return self
        parts = [self.parts[each] for each in filled]
        sizes = [self._sizes[each] for each in filled]
        return OnCluster(self._client, sorted_parts(self._client, parts, sizes, key, stack, together))

    def span(self, rows: slice, /) -> "OnCluster[B]":
        found = overlaps(self._sizes, rows)
        parts = [
            self.parts[place]
            if own == slice(0, self._sizes[place])
            else self._client.submit(_span, self.parts[place], own.start, own.stop, pure=False)
            for place, own in found
        ]
        return OnCluster(self._client, parts, [own.stop - own.start for _, own in found])

    def fetch(self, function: Callable[[Sequence[B]], T], /) -> Iterator[T]:
        """As `Remote.fetch`. A result waits on its worker until it is asked for, and is then freed there."""
        waiting = self._each(_fetch, function)[::-1]
        while waiting:
            yield from waiting.pop().result()

    @property
    def _sizes(self) -> Sequence[int]:
        if self._known_sizes is None:
            self._known_sizes = self._client.gather(self._client.map(len, self.parts, key="deccal-count", pure=False))
        return self._known_sizes

    def _each(self, task: Callable[..., object], work: object) -> list[Future]:
        key = f"deccal-{task.__name__.lstrip('_')}"
        given = [sent(self._client, work)] * len(self.parts)
        return list(self._client.map(task, self.parts, given, key=key, pure=False))


def _fold(part: TaskBlocks[B], work: Work[tuple[Callable[[B], T], Join[T]]]) -> _Folded[T]:
    with holding() as held:
        return InMemory.of(part.blocks).fold(*work.value), held


def _joined(join: Join[T], parts: Sequence[_Folded[T]]) -> _Folded[T]:
    found = [each for each, _ in parts if each is not None]
    return join(found) if found else None, [each for _, held in parts for each in held]


def _sum(states: Sequence[State]) -> State:
    return reduce(added, states)


def _update(part: TaskBlocks[B], work: Work[Callable[[B], C]]) -> TaskBlocks[C]:
    return TaskBlocks([block for block in map(work.value, part.blocks) if len(block)])


def _fetch(part: TaskBlocks[B], work: Work[Callable[[Sequence[B]], T]]) -> list[T]:
    return [work.value(part.blocks)] if part.blocks else []


def _take(part: TaskBlocks[B], rows: Indices) -> list[B]:
    starts = np.cumsum([0, *map(len, part.blocks)])
    pieces = zip(part.blocks, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
    return [block.take(own - start) for block, own, start in pieces if len(own)]


def _span(part: TaskBlocks[B], start: int, stop: int) -> TaskBlocks[B]:
    found = overlaps(list(map(len, part.blocks)), slice(start, stop))
    return TaskBlocks([part.blocks[place].take(own) for place, own in found])
