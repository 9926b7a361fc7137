"""The engine's only way to its rows, so that blocks in memory and on a cluster look alike. Private."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Generic, Protocol, Self, TypeVar, cast

import numpy as np
from numpy.random import Generator

from deccal.base.arrays import Indices, Selection, State, added


class Block(Protocol):
    def __len__(self) -> int: ...
    def take(self, rows: Selection) -> Self: ...
    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self: ...


B = TypeVar("B", bound=Block)
B_co = TypeVar("B_co", bound=Block, covariant=True)
C = TypeVar("C", bound=Block)


class Rows(Protocol[B_co]):
    """Blocks of rows. The functions passed in are pure, and never see an empty block."""

    def total(self, function: Callable[[B_co], State], /) -> State:
        """The sum of `function` over the blocks."""

    def update(self, function: Callable[[B_co], C], /) -> "Rows[C]":
        """New rows, block by block. These rows stay as they are."""

    def draw(self, n: int, rng: Generator, /) -> B_co | None:
        """`n` rows at random, or all if there are fewer, in their order. None if there are none."""


def shares(sizes: Sequence[int], n: int, rng: Generator) -> list[Indices]:
    """Which rows of each block a uniform draw of `n` takes."""
    ends = np.cumsum(sizes)
    chosen = np.arange(ends[-1]) if n >= ends[-1] else np.sort(rng.choice(ends[-1], n, replace=False))
    parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return [part - (end - size) for part, end, size in zip(parts, ends, sizes, strict=True)]


class _Cell(Generic[B]):
    """A block that is computed on first use. It then lets go of its parent, which frees memory early."""

    def __init__(self, make: Callable[[], B | None]) -> None:
        self._make: Callable[[], B | None] | None = make
        self._block: B | None = None

    def get(self) -> B | None:
        if self._make is not None:
            block = self._make()
            self._block, self._make = (block if block is not None and len(block) else None), None
        return self._block

    def then(self, function: Callable[[B], C]) -> "_Cell[C]":
        return _Cell(lambda: None if (block := self.get()) is None else function(block))


class InMemory(Rows[B]):
    def __init__(self, cells: Sequence[_Cell[B]]) -> None:
        self._cells = cells

    @classmethod
    def of(cls, blocks: Iterable[B]) -> "InMemory[B]":
        return cls([_Cell(cast(Callable[[], B], lambda block=block: block)) for block in blocks])

    def _blocks(self) -> list[B]:
        return [block for cell in self._cells if (block := cell.get()) is not None]

    def total(self, function: Callable[[B], State], /) -> State:
        return reduce(added, map(function, self._blocks()), cast(State, {}))

    def update(self, function: Callable[[B], C], /) -> Rows[C]:
        return InMemory([cell.then(function) for cell in self._cells])

    def draw(self, n: int, rng: Generator, /) -> B | None:
        if not (blocks := self._blocks()):
            return None
        taken = shares([len(block) for block in blocks], n, rng)
        return type(blocks[0]).join([block.take(rows) for block, rows in zip(blocks, taken, strict=True) if len(rows)])


def count(rows: Rows[B]) -> int:
    return int(rows.total(lambda block: {"rows": np.array(float(len(block)))}).get("rows", 0))


def drawn(rows: Rows[B], n: int, rng: Generator) -> B:
    """A draw from rows that are known not to be empty."""
    return cast(B, rows.draw(n, rng))
