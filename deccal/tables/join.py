"""Outcomes from a second table, matched on the columns that the two share."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from deccal.core.arrays import Mask
from deccal.core.errors import InputError, counted, listed, warn
from deccal.tables.cells import key_cells, read_numbers
from deccal.tables.columns import Columns
from deccal.tables.long import number_rows, of_output_type, targets_of, targets_remedy
from deccal.tables.names import Names, fold, is_index
from deccal.tables.table import Positions, Table, first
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
    """A left join of forecasts with their outcomes.

    Args:
        table: The forecasts, one to a row.
        observed: The outcomes. If it has a column `as_of`, the latest version of each is taken.
        columns: Its `outcome` names columns of `observed`, as `name_outcomes` settles them.
        on: Columns to match beside those that the tables share, from their names in `table` to those in `observed`.

    Returns:
        `table` with the outcome's columns added. Rows that find no outcome have it missing, with a warning.
    """
    names = Names(table.name, table.header)
    theirs = Names(observed.name, observed.header)
    shared = _join_columns(names, theirs, columns, on)
    observed = of_output_type(observed, columns.form)
    for column in theirs.like("as_of"):  # the latest version first
        versions = pl.Series(read_times(observed, column), nan_to_null=True)
        observed = observed.take(versions.arg_sort(descending=True, nulls_last=True).to_numpy())
    observed, values = _outcomes(observed, theirs, columns)

    # With the forecasts' keys beneath the outcomes', the first row that has a forecast's key is its outcome, if any.
    keys = [
        pl.concat([key_cells(observed, theirs.find(other, "--on")), key_cells(table, names.find(own, "--on"))])
        for own, other in shared.items()
    ]
    numbers, starts = number_rows(keys, len(observed) + len(table))
    firsts, matches = np.split(starts[numbers], [len(observed)])
    has_no_key = np.all([key.is_null().to_numpy() for key in keys], axis=0)
    _refuse_conflicts(observed, values, firsts, ~has_no_key[: len(observed)], list(shared))

    unmatched = (matches >= len(observed)) | has_no_key[len(observed) :]
    own_keys = {name: key[len(observed) :] for name, key in zip(shared, keys, strict=True)}
    _report_unmatched(table, observed.name, unmatched, own_keys)
    _warn_of_several_targets(table, matches, unmatched)
    rows = pl.Series(matches).set(pl.Series(unmatched), None)
    return table.extend({name: cells.gather(rows) for name, cells in values.items()})


def _join_columns(names: Names, theirs: Names, columns: Columns, on: Mapping[str, str]) -> dict[str, str]:
    """From each name among the forecasts to its name among the outcomes."""
    in_both = [name for name in columns.outcome if name in names]
    if in_both:
        raise InputError(
            f"Both {names.table} and {theirs.table} have the outcome {listed(in_both)}. "
            "Leave out --outcomes-from, or remove the column from the forecasts."
        )
    excluded = {fold(name) for name in (*on, *on.values(), "as_of")}
    shared = {
        name: name for name in theirs.names if name in names and not is_index(name) and fold(name) not in excluded
    }
    shared.update(on)
    if not shared:
        raise InputError(
            f"{names.table} and {theirs.table} share no column on which to match rows. "
            "Pair those that identify an outcome, such as a place and a date, with --on FORECAST_COL=TRUTH_COL."
        )
    return shared


def _refuse_conflicts(
    observed: Table, values: Mapping[str, pl.Series], firsts: Positions, has_key: Mask, key_names: Sequence[str]
) -> None:
    """Refuse two outcomes for one key. `firsts` is, for each row, the first row that has its key."""
    must_agree = has_key
    for column in Names(observed.name, observed.header).like("as_of"):  # an earlier version may differ
        versions = key_cells(observed, column)
        must_agree = must_agree & versions.eq_missing(versions.gather(firsts)).to_numpy()
    for name, cells in values.items():
        row = first(cells.ne_missing(cells.gather(firsts)).to_numpy() & must_agree)
        if row is not None:
            raise InputError(
                f"{observed.place(row)}: {name!r} differs from {observed.line(firsts[row])} for the same "
                f"{listed(key_names)}. Remove one, or pair the column that tells them apart "
                "with the forecasts' own, as in --on target_end_date=date."
            )


def _report_unmatched(table: Table, observed_name: str, unmatched: Mask, keys: Mapping[str, pl.Series]) -> None:
    """Warn if some forecasts have no outcome, and refuse if none has."""
    row = first(unmatched)
    if row is None:
        return
    example = ", ".join(f"{name} {key[row]!r}" for name, key in keys.items())
    message = (
        f"{observed_name} has no outcome for {unmatched.sum():,} of {counted(len(table), 'forecast')}, "
        f"such as {table.place(row)} ({example}). Check that both tables spell these alike."
    )
    if unmatched.all():
        raise InputError(message)
    warn(message, code="no-outcome", role="outcomes", count=int(unmatched.sum()), total=len(table))


def _warn_of_several_targets(table: Table, matches: Positions, unmatched: Mask) -> None:
    target = targets_of(table)
    if target is None:
        return
    pairs = pl.DataFrame({"outcome": matches, "target": key_cells(table, target)}).filter(~unmatched).unique()
    if pairs["outcome"].is_duplicated().any():
        warn(f"Forecasts of several targets meet one outcome.{targets_remedy(table)}", code="several-targets")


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
