"""Outcomes from a second table, matched on the columns that the two share."""

from collections.abc import Mapping

import attrs
import numpy as np
import polars as pl

from deccal.core.errors import InputError, counted, listed, warn
from deccal.tables.cells import key_cells, read_numbers
from deccal.tables.columns import Columns
from deccal.tables.long import number_rows, of_output_type, targets_of, targets_remedy
from deccal.tables.names import Names, fold, is_index
from deccal.tables.table import Table, first
from deccal.tables.times import read_times

_USUAL_OUTCOMES = ("oracle_value", "observation", "observed", "value")


def name_outcomes(observed: Table, columns: Columns) -> Columns:
    """Settle which columns of the second table are the outcome."""
    names = Names(observed.name, observed.header)
    wanted = columns.outcome or [name for name in _USUAL_OUTCOMES if name in names][:1]
    if not wanted:
        raise InputError(f"Name the outcome in {observed.name} with --outcome. It has {listed(names.names)}.")
    return attrs.evolve(columns, outcome=tuple(names[each] for each in names.select(wanted, "--outcome")))


def join_outcomes(table: Table, observed: Table, columns: Columns, on: Mapping[str, str]) -> Table:
    """`table` with the outcome's columns added. Rows that find no outcome have it missing."""
    names, theirs = Names(table.name, table.header), Names(observed.name, observed.header)
    if clash := [name for name in columns.outcome if name in names]:
        raise InputError(
            f"Both {table.name} and {observed.name} have the outcome {listed(clash)}. "
            "Leave out --outcomes-from, or remove the column from the forecasts."
        )
    apart = {fold(name) for name in (*on, *on.values(), "as_of")}
    alike = (name for name in theirs.names if name in names and not is_index(name) and fold(name) not in apart)
    if not (shared := {**{name: name for name in alike}, **on}):
        raise InputError(
            f"{table.name} and {observed.name} share no column on which to match rows. "
            "Pair those that identify an outcome, such as a place and a date, with --on FORECAST_COL=TRUTH_COL."
        )
    observed = of_output_type(observed, columns.form)
    for column in theirs.like("as_of"):  # the latest version first
        versions = pl.Series(read_times(observed, column), nan_to_null=True)
        observed = observed.take(versions.arg_sort(descending=True, nulls_last=True).to_numpy())
    observed, values = _outcomes(observed, theirs, columns)
    keys = [
        pl.concat([key_cells(observed, theirs.find(other, "--on")), key_cells(table, names.find(own, "--on"))])
        for own, other in shared.items()
    ]
    numbers, starts = number_rows(keys, len(observed) + len(table))
    firsts, matches = np.split(starts[numbers], [len(observed)])
    is_blank = np.all([key.is_null().to_numpy() for key in keys], axis=0)
    is_rival = ~is_blank[: len(observed)]
    for column in theirs.like("as_of"):  # an outcome may differ from an earlier version of itself
        is_rival &= key_cells(observed, column).eq_missing(key_cells(observed, column).gather(firsts)).to_numpy()
    for name, cells in values.items():
        differs = cells.ne_missing(cells.gather(firsts)).to_numpy() & is_rival
        if (row := first(differs)) is not None:
            raise InputError(
                f"{observed.place(row)}: {name!r} differs from {observed.line(firsts[row])} for the same "
                f"{listed(shared)}. Remove one, or pair the column that tells them apart "
                "with the forecasts' own, as in --on target_end_date=date."
            )
    unmatched = (matches >= len(observed)) | is_blank[len(observed) :]
    if (row := first(unmatched)) is not None:
        example = ", ".join(f"{name} {key[len(observed) + row]!r}" for name, key in zip(shared, keys, strict=True))
        message = (
            f"{observed.name} has no outcome for {unmatched.sum():,} of {counted(len(table), 'forecast')}, "
            f"such as {table.place(row)} ({example}). Check that both tables spell these alike."
        )
        if unmatched.all():
            raise InputError(message)
        warn(message, code="no-outcome", role="outcomes", count=int(unmatched.sum()), total=len(table))
    if (target := targets_of(table)) is not None:
        met = pl.DataFrame({"outcome": matches, "target": key_cells(table, target)}).filter(~unmatched).unique()
        if met["outcome"].is_duplicated().any():
            warn(f"Forecasts of several targets meet one outcome.{targets_remedy(table)}", code="several-targets")
    rows = pl.Series(matches).set(pl.Series(unmatched), None)
    return table.extend({name: cells.gather(rows) for name, cells in values.items()})


def _outcomes(observed: Table, names: Names, columns: Columns) -> tuple[Table, dict[str, pl.Series]]:
    """Read here, since the second table has its own decimal mark and its own lines."""
    found = [names.find(name, "--outcome") for name in columns.outcome]
    if not columns.has_classes:
        numbers = (pl.Series(cells, nan_to_null=True) for cells in read_numbers(observed, found).T)
        return observed, dict(zip(columns.outcome, numbers, strict=True))
    if fold(columns.outcome[0]) == "oracle_value" and "output_type_id" in names:
        # The hubverse marks the class that occurred with a 1.
        observed = observed.take(np.flatnonzero(read_numbers(observed, found)[:, 0] == 1))
        found = [names.find("output_type_id", "the class")]
    return observed, {columns.outcome[0]: key_cells(observed, found[0])}
