"""A stable sort of rows that stay on the workers: a sample sort.

Splitters from a sample of the keys give each row its part of the result. The rows then move there in a few stages, so
that no task holds many rows and the number of tasks grows little faster than the table.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Generic, cast

import numpy as np
from attrs import frozen
from distributed import Client, Future

from deccal.core.arrays import Array, Indices
from deccal.dask.tasks import TASK_ROWS, TaskBlocks, Work, bytes_in, sent
from deccal.data.rows import B, Stack, sorted_blocks

_FAN_OUT = 8
_SAMPLED = 32  # rows for each part of the result
_FEWEST_PARTS = 16  # where rows of one key stay together, since work on each key as a whole is dear


@frozen(eq=False)
class _Order(Generic[B]):
    """The arguments of `Rows.sort`."""

    key: Callable[[B], Array]
    stack: Stack[B]
    together: bool

    def ranks(self, part: TaskBlocks[B], start: int) -> np.ndarray:
        """Each row's key and then its position, as a complex number: NumPy orders those by one and then the other."""
        positions = 0 if self.together else np.arange(start, start + len(part))
        return np.asarray(np.concatenate([self.key(block) for block in part.blocks]) + 1j * positions)


@frozen(eq=False)
class _Routed(Generic[B]):
    """Rows on their way, with the part of the result that each belongs to."""

    block: B
    part: Indices

    def __len__(self) -> int:
        return len(self.part)

    def __sizeof__(self) -> int:
        return bytes_in(self)


@frozen(eq=False)
class _Bucket:
    """All rows for the parts from `begin` up to `end`, as futures of `_Routed`."""

    begin: int
    end: int
    pieces: Sequence[Future]
    sizes: Sequence[int] = ()  # of the pieces, once they have been counted


def sorted_parts(
    client: Client,
    parts: Sequence[Future],
    sizes: Sequence[int],
    key: Callable[[B], Array],
    stack: Stack[B],
    together: bool,
) -> list[Future]:
    """As `Rows.sort`, of parts that are not empty."""
    total = sum(sizes)
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    count = math.ceil(total / TASK_ROWS)
    if together:
        count = max(count, _FEWEST_PARTS)
    order = sent(client, _Order(key, stack, together))
    options = {"order": order, "pure": False}

    samples = client.map(_sample, parts, starts, share=_SAMPLED * count / total, key="deccal-sample", **options)
    sample = np.sort(np.concatenate(client.gather(samples)))
    splitters = np.unique(sample[np.arange(1, count) * len(sample) // count])

    routed = client.map(_routed, parts, starts, splitters=sent(client, splitters), key="deccal-route", **options)
    buckets = [_Bucket(0, len(splitters) + 1, routed, sizes)]
    del routed  # each stage lets go of the last one's rows
    while any(bucket.end - bucket.begin > 1 for bucket in buckets):
        buckets = _counted(client, [narrow for bucket in buckets for narrow in _narrowed(client, bucket, order)])
    pieces = [list(bucket.pieces) for bucket in buckets if bucket.pieces]
    return list(client.map(_sorted, pieces, key="deccal-sort", **options))


def _narrowed(client: Client, bucket: _Bucket, order: Future) -> list[_Bucket]:
    """One stage: a bucket's rows are split among a few narrower buckets."""
    if bucket.end - bucket.begin == 1 or not bucket.pieces:
        return [_Bucket(bucket.begin, bucket.begin + 1, bucket.pieces)]
    cuts = np.unique(np.linspace(bucket.begin, bucket.end, _FAN_OUT + 1).astype(int)).tolist()
    sizes = np.array(bucket.sizes)
    tasks = (np.cumsum(sizes) - sizes) // (_FAN_OUT * TASK_ROWS)  # the task that splits each piece
    groups = [[bucket.pieces[at] for at in np.flatnonzero(tasks == task).tolist()] for task in np.unique(tasks)]
    split = client.map(_split, groups, cuts=cuts, order=order, key="deccal-split", pure=False)
    narrower = []
    for position, (begin, end) in enumerate(pairwise(cuts)):
        pieces = client.map(operator.getitem, split, [position] * len(split), key="deccal-move", pure=False, priority=1)
        narrower.append(_Bucket(begin, end, pieces))
    return narrower


def _counted(client: Client, buckets: Sequence[_Bucket]) -> list[_Bucket]:
    """With their sizes, and without empty pieces."""
    every = [piece for bucket in buckets for piece in bucket.pieces]
    size_of = dict(zip(every, client.gather(client.map(len, every, pure=False)), strict=True))
    counted = []
    for bucket in buckets:
        pieces = [piece for piece in bucket.pieces if size_of[piece]]
        counted.append(_Bucket(bucket.begin, bucket.end, pieces, [size_of[piece] for piece in pieces]))
    return counted


def _sample(part: TaskBlocks[B], start: int, share: float, order: Work[_Order[B]]) -> np.ndarray:
    rows = np.random.default_rng(start).permutation(len(part))[: math.ceil(share * len(part))]
    return order.value.ranks(part, start)[rows]


def _routed(part: TaskBlocks[B], start: int, splitters: Work[np.ndarray], order: Work[_Order[B]]) -> _Routed[B]:
    destinations = np.searchsorted(splitters.value, order.value.ranks(part, start), side="right")
    return _Routed(cast(B, order.value.stack(part.blocks)), destinations)


def _split(pieces: Sequence[_Routed[B]], cuts: Sequence[int], order: Work[_Order[B]]) -> list[_Routed[B]]:
    block = cast(B, order.value.stack([piece.block for piece in pieces]))
    part = np.concatenate([piece.part for piece in pieces])
    ranges = (np.flatnonzero((part >= begin) & (part < end)) for begin, end in pairwise(cuts))
    return [_Routed(block.take(rows), part[rows]) for rows in ranges]


def _sorted(pieces: Sequence[_Routed[B]], order: Work[_Order[B]]) -> TaskBlocks[B]:
    blocks = [piece.block for piece in pieces]
    return TaskBlocks(sorted_blocks(blocks, order.value.key, order.value.stack, order.value.together))
