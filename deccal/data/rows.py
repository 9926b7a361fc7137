"""A fit's only way to its rows, so that blocks in memory and on a cluster look alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import Generic, Protocol, Self, TypeVar, cast, runtime_checkable

import numpy as np
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Selection, State, added

BLOCK_ROWS = 4096
FAN_IN = 16
"""How many results are joined at once."""


class Block(Protocol):
    def __len__(self) -> int: ...
    def take(self, rows: Selection) -> Self: ...
    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self: ...


B = TypeVar("B", bound=Block)
B_co = TypeVar("B_co", bound=Block, covariant=True)
C = TypeVar("C", bound=Block)
T = TypeVar("T")

Join = Callable[[Sequence[T]], T]
"""One result from several that follow each other. It must not matter how they are bracketed."""
Stack = Callable[[Sequence[B]], Block]
"""One block from several, each of whose rows stays just as it is."""


class Rows(Protocol[B_co]):
    """Blocks of rows. The functions passed in are pure, and never see an empty block."""

    def total(self, function: Callable[[B_co], State], /) -> State:
        """The sum of `function` over the blocks."""

    def fold(self, function: Callable[[B_co], T], join: Join[T], /) -> T | None:
        """As `total`, for results that are joined in another way. None if there are no rows."""

    def update(self, function: Callable[[B_co], C], /) -> "Rows[C]":
        """New rows, block by block. These rows stay as they are."""

    def draw(self, n: int, rng: Generator, /) -> B_co | None:
        """`n` rows at random, or all if there are fewer, in their order. None if there are none."""

    def sort(self, key: Callable[[B_co], Array], stack: Stack[B_co], /, together: bool = False) -> "Rows[B_co]":
        """In order of a finite key. Rows with one key keep their order and, if `together`, share a block."""

    def span(self, rows: slice, /) -> "Rows[B_co]":
        """The rows at these positions."""


@runtime_checkable
class Remote(Protocol[B_co]):
    """Rows that other processes hold, and that may be too many for this one."""

    def fetch(self, function: Callable[[Sequence[B_co]], T], /) -> Iterator[T]:
        """`function` of each run of blocks, worked out where they are. The results come in order, one at a time."""


def shares(sizes: Sequence[int], n: int, rng: Generator) -> list[Indices]:
    """Which rows of each block a uniform draw of `n` takes."""
    ends = np.cumsum(sizes)
    chosen = np.arange(ends[-1]) if n >= ends[-1] else np.sort(rng.choice(ends[-1], n, replace=False))
    parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return [part - (end - size) for part, end, size in zip(parts, ends, sizes, strict=True)]


def overlaps(sizes: Sequence[int], rows: slice) -> list[tuple[int, slice]]:
    """The blocks that hold some of a stretch of rows, and which of their own those are."""
    ends = np.cumsum(sizes, dtype=np.intp)
    starts, stops = (np.clip(each - (ends - sizes), 0, sizes) for each in (rows.start, rows.stop))
    return [(at, slice(int(starts[at]), int(stops[at]))) for at in np.flatnonzero(stops > starts).tolist()]


def sorted_blocks(blocks: Sequence[B], key: Callable[[B], Array], stack: Stack[B], together: bool) -> list[B]:
    """As `Rows.sort`, of blocks that are all at hand."""
    whole = blocks[0] if len(blocks) == 1 else cast(B, stack(blocks))
    keys = key(whole)
    order = np.argsort(keys, kind="stable")
    starts = np.arange(0, len(keys), getattr(whole, "block_rows", BLOCK_ROWS))
    if together:
        starts = np.unique(np.searchsorted(keys[order], keys[order[starts]]))
    return [whole.take(order[begin:end]) for begin, end in pairwise([*starts, len(keys)])]


class _Cell(Generic[B]):
    """A block that is computed on first use. It then lets go of its parent, which frees memory early."""

    def __init__(self, make: Callable[[], B | None]) -> None:
        self._make: Callable[[], B | None] | None = make
        self._block: B | None = None

    def get(self) -> B | None:
        if self._make is not None:
            block = self._make()
            self._block = block if block is not None and len(block) else None
            self._make = None
        return self._block

    def then(self, function: Callable[[B], C]) -> "_Cell[C]":
        def made() -> C | None:
            block = self.get()
            return None if block is None else function(block)

        return _Cell(made)


class InMemory(Rows[B]):
    def __init__(self, cells: Sequence[_Cell[B]]) -> None:
        self._cells = cells

    @classmethod
    def of(cls, blocks: Iterable[B]) -> "InMemory[B]":
        return cls([_Cell(cast(Callable[[], B], lambda block=block: block)) for block in blocks])

    def _blocks(self) -> list[B]:
        blocks = (cell.get() for cell in self._cells)
        return [block for block in blocks if block is not None]

    def total(self, function: Callable[[B], State], /) -> State:
        return reduce(added, map(function, self._blocks()), cast(State, {}))

    def fold(self, function: Callable[[B], T], join: Join[T], /) -> T | None:
        def joined(blocks: Sequence[B]) -> T:
            if len(blocks) == 1:
                return function(blocks[0])
            size = -(-len(blocks) // FAN_IN)
            return join([joined(blocks[begin : begin + size]) for begin in range(0, len(blocks), size)])

        blocks = self._blocks()
        return joined(blocks) if blocks else None

    def sort(self, key: Callable[[B], Array], stack: Stack[B], /, together: bool = False) -> Rows[B]:
        blocks = self._blocks()
        return InMemory.of(sorted_blocks(blocks, key, stack, together)) if blocks else self

    def span(self, rows: slice, /) -> Rows[B]:
        blocks = self._blocks()
        return InMemory.of(blocks[place].take(own) for place, own in overlaps(list(map(len, blocks)), rows))

    def update(self, function: Callable[[B], C], /) -> Rows[C]:
        return InMemory([cell.then(function) for cell in self._cells])

    def draw(self, n: int, rng: Generator, /) -> B | None:
        blocks = self._blocks()
        if not blocks:
            return None
        taken = shares([len(block) for block in blocks], n, rng)
        return type(blocks[0]).join([block.take(rows) for block, rows in zip(blocks, taken, strict=True) if len(rows)])


def count(rows: Rows[B]) -> int:
    return int(rows.total(lambda block: {"rows": np.array(float(len(block)))}).get("rows", 0))


def drawn(rows: Rows[B], n: int, rng: Generator) -> B:
    """A draw from rows that are known not to be empty."""
    return cast(B, rows.draw(n, rng))
