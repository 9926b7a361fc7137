"""The columns on which forecasts are matched with outcomes, and whether they are enough to tell whose each one is."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import polars as pl

from deccal.core.errors import InputError, listed
from deccal.tables.cells import key_cells
from deccal.tables.classes import FLAGS
from deccal.tables.columns import Columns
from deccal.tables.indexes import dated_index
from deccal.tables.names import Names, fold, is_index
from deccal.tables.periods import periods_hint
from deccal.tables.spelling import is_number, tidy
from deccal.tables.table import Table
from deccal.tables.times import has_zone, holds_dates, read_times

Pairs = dict[int, int]
"""From a column of the forecasts to its column among the outcomes."""

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_LIKE_STEPS = 2  # the most by which the steps of two columns of dates differ, if both count days, weeks or months


def key_pairs(table: Table, observed: Table, columns: Columns, on: Mapping[str, str]) -> Pairs:
    """The columns that both tables have, those that `on` pairs, and an unnamed index of dates."""
    names = Names.of(table)
    theirs = Names.of(observed)
    excluded = {fold(name) for name in (*on, *on.values(), *columns.outcome, "as_of")}
    excluded |= {fold(each[column]) for each in (names, theirs) for column in each.unnamed}
    shared = {
        name: name for name in theirs.names if name in names and not is_index(name) and fold(name) not in excluded
    }
    pairs = {names.find(own, "--on"): theirs.find(other, "--on") for own, other in {**shared, **on}.items()}
    if not _has_dates(table, pairs):
        pairs |= _index_pairs(table, observed, columns, pairs)
    if not pairs:
        raise InputError(
            f"{table.name} and {observed.name} share no column on which to match rows. "
            "Pair those that identify an outcome, such as a place and a date, with --on FORECAST_COL=TRUTH_COL. "
            f"The first has {listed(names.names)}, and the second {listed(theirs.names)}.{periods_hint(names.names)}"
        )
    return pairs


def stacked_keys(table: Table, own: int, observed: Table, other: int) -> pl.Series:
    """The outcomes' keys and then the forecasts', equal where they match. Dates match however they are spelled."""
    sides = ((observed, other), (table, own))
    text = pl.concat(key_cells(*side) for side in sides)
    if not all(holds_dates(*side) for side in sides) or has_zone(*sides[0]) != has_zone(*sides[1]):
        return text
    try:
        times = [pl.Series(read_times(*side)) for side in sides]
    except InputError:  # 01/02/2024 still matches its like, whichever day it is
        return text
    steps = [np.diff(each.drop_nulls().unique().sort().to_physical().to_numpy()) for each in times]
    if not all(map(len, steps)):
        return text
    shorter, longer = sorted(each.min() for each in steps)
    # A month is read as its first day, but its outcome is not that day's.
    return pl.concat(times) if longer < _LIKE_STEPS * shorter else text


def require_own_outcomes(table: Table, observed: Table, columns: Columns, pairs: Pairs, rows: pl.Series) -> None:
    """Refuse a join that gives forecasts the outcome of another series or time.

    Args:
        table: The n forecasts.
        observed: The outcomes.
        columns: The roles.
        pairs: What the rows were matched on.
        rows: (n,): each forecast's row of `observed`, or null.
    """
    names = Names.of(table)
    series = _columns_named(names, columns.series)
    opening = f"{table.name} and {observed.name} are matched only on {listed(names[own] for own in pairs)}"
    for own, other in _unpaired_labels(table, observed, columns, pairs):
        labels = key_cells(table, own)
        differs = (labels != key_cells(observed, other).gather(rows)).any()
        if differs and (own in series or shares_outcomes(labels, rows)):
            raise InputError(
                f"{opening}, so forecasts for one {names[own]!r} would get another's outcomes. "
                f"Match on that too, with --on {names[own]}={Names.of(observed)[other]}."
            )
    times = [] if _has_dates(table, pairs) else _columns_named(names, columns.of("time"))
    for own in (*series, *times):
        if own not in pairs and shares_outcomes(key_cells(table, own), rows):
            if own in series:
                remedy = "If they are rival forecasts of one thing, name the column with --by, not --series."
            else:
                remedy = "If it is not the outcome's time, leave out --time."
            raise InputError(
                f"{opening}, so forecasts that differ in {names[own]!r} would all get one outcome. Add that column "
                f"to {observed.name}, or pair it with --on {names[own]}=COLUMN, where COLUMN is one of "
                f"{listed(Names.of(observed).names)}. {remedy}"
            )


def shares_outcomes(labels: pl.Series, rows: pl.Series) -> bool:
    """Whether forecasts with different `labels` have one of the outcomes' `rows`. Both are (n,)."""
    return bool(pl.DataFrame({"row": rows, "label": labels}).drop_nulls().unique()["row"].is_duplicated().any())


def _columns_named(names: Names, given: Collection[str]) -> list[int]:
    return [column for name in given for column in names.like(name)]


def _has_dates(table: Table, pairs: Pairs) -> bool:
    return any(holds_dates(table, own) for own in pairs)


def _index_pairs(table: Table, observed: Table, columns: Columns, taken: Pairs) -> Pairs:
    """An unnamed index of dates goes with the other table's dates, and its other levels with the other index's."""
    names = Names.of(table)
    own_index = dated_index(table)
    other_index = dated_index(observed)
    if not own_index and not other_index:
        return {}
    time = _columns_named(names, columns.of("time"))
    own = _only_dates(table, time or own_index, _columns_named(names, columns.of("origin")))
    other = _only_dates(observed, other_index, Names.of(observed).like("as_of"))
    if own is None or other is None or not (own in own_index or other in other_index):
        return {}
    own_levels = [column for column in own_index if column != own and column not in taken]
    other_levels = [column for column in other_index if column != other and column not in taken.values()]
    levels = dict(zip(own_levels, other_levels, strict=True)) if len(own_levels) == len(other_levels) else {}
    return {**levels, own: other}


def _only_dates(table: Table, among: Collection[int], spared: Collection[int]) -> int | None:
    """The one column of dates `among` these, or in the whole table if none is given. None if there is not just one."""
    found = [each for each in among or range(len(table.header)) if each not in spared and holds_dates(table, each)]
    return found[0] if len(found) == 1 else None


def _unpaired_labels(table: Table, observed: Table, columns: Columns, pairs: Pairs) -> Iterator[tuple[int, int]]:
    """Columns that are one key under two names: all of the second's labels are among the first's.

    Numbers, dates and flags show nothing, since unrelated columns share them.
    """
    used = {*pairs.values(), *_columns_named(Names.of(observed), columns.outcome)}
    for other, cells in enumerate(observed.frame):
        if other in used or cells.dtype not in _TEXT:
            continue
        labels = cells.cast(pl.String).unique().str.strip_chars()
        plain = tidy(labels)
        labels = labels.filter(plain.is_not_null() & ~is_number(plain) & ~plain.is_in(list(FLAGS)))
        if labels.is_empty() or holds_dates(observed, other):
            continue
        for own, known in enumerate(table.frame):
            is_free = own not in pairs and known.dtype in _TEXT
            if is_free and labels.is_in(known.cast(pl.String).str.strip_chars().implode()).all():
                yield own, other
