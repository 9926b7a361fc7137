"""Which of an update's rows are new, which repeat earlier ones, and which correct them."""

from collections import Counter, defaultdict
from typing import Literal, NamedTuple

import numpy as np
from attrs import define, field

from deccal.core.arrays import Indices, Mask
from deccal.core.errors import ROW_FIRST, InputError
from deccal.data.keys import Hashes
from deccal.models.history.index import Index, at_times

_LARGELY = 0.5
_NEARLY_ALL = 0.8


@define(eq=False)
class Matched:
    is_kept: Mask
    """(n,): the rows to be learnt."""
    repeated: int = 0
    restated: int = 0
    replaced: dict[int, int] = field(factory=dict)
    """From the position of each earlier row that is corrected, to that of the new row that takes its place."""


class _Row(NamedTuple):
    is_new: bool
    position: int
    origin: float
    forecast: int
    contents: int


def matched(new: Index, old: Index, batches: Indices, has_series: bool, is_identified: bool) -> Matched:
    """`old` are earlier rows of the same times, and `batches` the number of the call in which each came."""
    found = Matched(np.ones(len(new), bool))
    if new.id.any():
        _by_keys(found, new, new.id, old, old.id, np.arange(len(new)), use_origins=False)
        unknown = np.flatnonzero(found.is_kept & ~np.isin(new.id, old.id))
        if is_identified and not old.id.all():  # the earlier rows came without ids
            keys = np.where(old.id == 0, old.keys(has_series), np.uint64(0))
            new_keys = new.keys(has_series)
            _by_keys(found, new, new_keys, old, keys, unknown[np.isin(new_keys[unknown], keys)])
    elif is_identified:
        _by_keys(found, new, new.keys(has_series), old, old.keys(has_series), np.arange(len(new)))
    else:
        _by_batches(found, new, old, batches)
    return found


def _by_keys(
    found: Matched, new: Index, keys: Hashes, old: Index, old_keys: Hashes, rows: Indices, use_origins: bool = True
) -> None:
    """A row takes the place of those with its key, and with its origin if both have one."""
    if not len(old) and use_origins and new.are_distinct:
        return
    distinct, counts = np.unique(keys[rows], return_counts=True)
    rows = rows[np.isin(keys[rows], np.r_[distinct[counts > 1], old_keys])]
    successors = dict[int, int]()
    standing = defaultdict[int, list[_Row]](list)
    for key, row in _rows(old, old_keys, np.flatnonzero(np.isin(old_keys, keys[rows])), is_new=False):
        standing[key].append(row)
    for key, row in _rows(new, keys, rows, is_new=True):
        # A comparison with a missing origin is false.
        same = [each for each in standing[key] if not (use_origins and abs(each.origin - row.origin) > 0)]
        if any(each.contents == row.contents for each in same):
            found.is_kept[row.position] = False
            found.repeated += 1
            continue
        found.restated += bool(same)
        for each in [each for each in same if each.forecast == row.forecast] or same:
            standing[key].remove(each)
            if each.is_new:
                found.is_kept[each.position] = False
                successors[each.position] = row.position
            else:
                found.replaced[each.position] = row.position
        standing[key].append(row)
    for earlier, position in found.replaced.items():
        while position in successors:
            position = successors[position]
        found.replaced[earlier] = position


def _rows(index: Index, keys: Hashes, positions: Indices, is_new: bool) -> list[tuple[int, _Row]]:
    # A row that an id has moved to another time or series has changed.
    columns = (keys, index.origin, index.forecast, index.contents ^ index.place)
    cells = zip(positions.tolist(), *(each[positions].tolist() for each in columns), strict=True)
    return [(key, _Row(is_new, position, *rest)) for position, key, *rest in cells]


def _by_batches(found: Matched, new: Index, old: Index, batches: Indices) -> None:
    """A time's rows are a resend if they include all that an earlier batch gave for it."""
    earlier = defaultdict[float, dict[int, list[int]]](dict)
    for position, (time, batch) in enumerate(zip(old.time.tolist(), batches.tolist(), strict=True)):
        earlier[time].setdefault(batch, []).append(position)
    given = defaultdict[float, list[int]](list)
    for position in np.flatnonzero(np.isin(new.time, old.time)).tolist():
        given[float(new.time[position])].append(position)

    for time, positions in given.items():
        rest = np.array(positions)
        others = []
        for batch in earlier[time].values():
            is_repeat = _among(*_comparable(new.take(rest), old.take(np.array(batch)), "contents"))
            if is_repeat.sum() == len(batch):
                found.is_kept[rest[is_repeat]] = False
                found.repeated += len(batch)
                rest = rest[~is_repeat]
            else:
                others.append(batch)
        for batch in others:
            _refuse_corrections(new.take(rest), old.take(np.array(batch)))


def _refuse_corrections(new: Index, old: Index) -> None:
    """Where forecasts take few values, some are bound to come again, and so only a repeat of nearly all counts."""
    forecasts, earlier = _comparable(new, old, "forecast")
    is_repeat = _among(forecasts, earlier)
    are_distinctive = len(np.unique(earlier)) > _NEARLY_ALL * len(old)
    if is_repeat.sum() > _LARGELY * len(new) and (are_distinctive or is_repeat.sum() > _NEARLY_ALL * len(old)):
        raise InputError(
            f"{ROW_FIRST} and most others of its time have forecasts that an earlier batch gave, so they may be "
            "corrections, but nothing tells the rows apart. Name a column that does as `id` (--id), here and in the "
            "fit. Or undo that update, and give the corrected rows whole.",
            int(new.row[is_repeat.argmax()]),
            code="ambiguous-rows",
            role="id",
        )


def _comparable(new: Index, old: Index, part: Literal["contents", "forecast"]) -> tuple[Hashes, Hashes]:
    """That hash of each side's rows, with their series and time; and with their origin, if both sides have one."""
    has_origins = not (np.isnan(new.origin).any() or np.isnan(old.origin).any())

    def hashes(index: Index) -> Hashes:
        own: Hashes = getattr(index, part) ^ index.place
        return at_times(own, index.origin) if has_origins else own

    return hashes(new), hashes(old)


def _among(hashes: Hashes, earlier: Hashes) -> Mask:
    """Each earlier one accounts for at most one."""
    left = Counter(earlier.tolist())
    found = np.zeros(len(hashes), bool)
    for position, each in enumerate(hashes.tolist()):
        found[position] = left[each] > 0
        left[each] -= 1
    return found
