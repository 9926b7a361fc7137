"""A stable sort of rows that stay on the workers.

Marks from a sample of the keys give each row its part of the result. The rows then move there in a few stages, so that
no task holds many rows and the number of tasks grows little faster than the table.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Generic

import numpy as np
from attrs import frozen
from distributed import Client, Future

from deccal.core.arrays import Array, Indices
from deccal.dask.tasks import TASK_ROWS, TaskBlocks, bytes_in, sent
from deccal.data.rows import B, Stack, sorted_blocks

_FAN_OUT = 8
_MARKED = 32  # sampled rows for each part of the result
_FEWEST_PARTS = 16  # where rows of one key stay together, since work on each key as a whole is dear


@frozen(eq=False)
class _Bound(Generic[B]):
    """Rows on their way, with the part of the result that each belongs to."""

    block: B
    part: Indices

    def __len__(self) -> int:
        return len(self.part)

    def __sizeof__(self) -> int:
        return bytes_in(self)


def sorted_parts(
    client: Client,
    parts: Sequence[Future],
    sizes: Sequence[int],
    key: Callable[[B], Array],
    stack: Stack[B],
    together: bool,
) -> list[Future]:
    """As `Rows.sort`, of parts that are not empty."""
    total, starts = sum(sizes), np.cumsum([0, *sizes[:-1]]).tolist()
    count = max(-(-total // TASK_ROWS), _FEWEST_PARTS * together)
    tools = {"tools": sent(client, (key, stack, together)), "pure": False}
    samples = client.map(_sample, parts, starts, share=_MARKED * count / total, key="deccal-marks", **tools)
    sample = np.sort(np.concatenate(client.gather(samples)))
    marks = np.unique(sample[np.arange(1, count) * len(sample) // count])
    bound = client.map(_bound, parts, starts, marks=sent(client, marks), key="deccal-bind", **tools)
    ranges = [(0, len(marks) + 1, list(zip(bound, sizes, strict=True)))]
    del bound  # each stage lets go of the last one's rows
    while any(end - begin > 1 for begin, end, _ in ranges):
        moved = [each for own in ranges for each in _moved(client, *own, tools)]
        lengths = iter(client.gather(client.map(len, [each for *_, own in moved for each in own], pure=False)))
        ranges = [(begin, end, [(each, size) for each in own if (size := next(lengths))]) for begin, end, own in moved]
    pieces = [[each for each, _ in own] for *_, own in ranges if own]
    return list(client.map(_sorted, pieces, key="deccal-sort", **tools))


def _moved(
    client: Client, begin: int, end: int, pieces: Sequence[tuple[Future, int]], tools: dict[str, object]
) -> list[tuple[int, int, list[Future]]]:
    """One stage: the rows for the parts from `begin` to `end` are split among a few narrower ranges."""
    if end - begin == 1 or not pieces:
        return [(begin, begin + 1, [each for each, _ in pieces])]
    cuts = np.unique(np.linspace(begin, end, _FAN_OUT + 1).astype(int)).tolist()
    sizes = np.array([size for _, size in pieces])
    task = (np.cumsum(sizes) - sizes) // (_FAN_OUT * TASK_ROWS)
    groups = [[pieces[place][0] for place in np.flatnonzero(task == each).tolist()] for each in np.unique(task)]
    split = client.map(_split, groups, cuts=cuts, key="deccal-split", **tools)
    return [
        (*ends, client.map(operator.getitem, split, [place] * len(split), key="deccal-move", pure=False, priority=1))
        for place, ends in enumerate(pairwise(cuts))
    ]


_Tools = tuple[Callable[[B], Array], Stack[B], bool]


def _ranks(part: TaskBlocks[B], start: int, tools: _Tools[B]) -> np.ndarray:
    """Each row's key and then its position, as a complex number: NumPy orders those by one and then the other."""
    key, _, together = tools
    positions = 0 if together else np.arange(start, start + len(part))
    return np.asarray(np.concatenate([key(each) for each in part.blocks]) + 1j * positions)


def _sample(part: TaskBlocks[B], start: int, share: float, tools: _Tools[B]) -> np.ndarray:
    rows = np.random.default_rng(start).permutation(len(part))[: int(np.ceil(share * len(part)))]
    return _ranks(part, start, tools)[rows]


def _bound(part: TaskBlocks[B], start: int, marks: np.ndarray, tools: _Tools[B]) -> _Bound[B]:
    return _Bound(tools[1](part.blocks), np.searchsorted(marks, _ranks(part, start, tools), side="right"))


def _split(pieces: Sequence[_Bound[B]], cuts: Sequence[int], tools: _Tools[B]) -> list[_Bound[B]]:
    block, part = tools[1]([each.block for each in pieces]), np.concatenate([each.part for each in pieces])
    ranges = (np.flatnonzero((part >= begin) & (part < end)) for begin, end in pairwise(cuts))
    return [_Bound(block.take(rows), part[rows]) for rows in ranges]


def _sorted(pieces: Sequence[_Bound[B]], tools: _Tools[B]) -> TaskBlocks[B]:
    return TaskBlocks(sorted_blocks([each.block for each in pieces], *tools))
