"""Outcomes from a second table, matched on the columns that the two share."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from deccal.core.arrays import Mask
from deccal.core.errors import InputError, counted, listed, warn
from deccal.tables.cells import key_cells, read_numbers
from deccal.tables.columns import Columns
from deccal.tables.join_keys import key_pairs, require_own_outcomes, shares_outcomes, stacked_keys
from deccal.tables.label_sets import set_cells
from deccal.tables.long import number_rows, of_output_type, targets_of, targets_remedy
from deccal.tables.names import Names, fold
from deccal.tables.periods import periods_hint
from deccal.tables.table import Positions, Table, first
from deccal.tables.times import read_times

_USUAL_OUTCOMES = ("oracle_value", "observation", "observed", "value")
_OBSERVED = "_observed"


def name_outcomes(observed: Table, columns: Columns) -> Columns:
    """Settle which columns of the second table are the outcome."""
    names = Names.of(observed)
    wanted = [name if name in names else _as_observed(name, names) for name in columns.outcome]
    wanted = wanted or [name for name in _USUAL_OUTCOMES if name in names][:1]
    if not wanted:
        raise InputError(
            f"Name the outcome in {observed.name} with --outcome. "
            f"It has {listed(names.names)}.{periods_hint(names.names)}"
        )
    return attrs.evolve(columns, outcome=tuple(names[each] for each in names.select(wanted, "--outcome")))


def join_outcomes(table: Table, observed: Table, columns: Columns, on: Mapping[str, str]) -> tuple[Table, Columns]:
    """A left join of forecasts with their outcomes.

    Args:
        table: The forecasts, one to a row.
        observed: The outcomes. If it has a column `as_of`, the latest version of each is taken.
        columns: Its `outcome` names columns of `observed`, as `name_outcomes` settles them.
        on: Columns to match beside those that the tables share, from their names in `table` to those in `observed`.

    Returns:
        `table` with the outcome's columns added, and `columns` with their names there. Rows that find no outcome
        have it missing, with a warning.
    """
    names = Names.of(table)
    theirs = Names.of(observed)
    added = _added_names(names, theirs, columns)
    pairs = key_pairs(table, observed, columns, on)
    observed = of_output_type(observed, columns.form)
    for column in theirs.like("as_of"):  # the latest version first
        versions = pl.Series(read_times(observed, column), nan_to_null=True)
        observed = observed.take(versions.arg_sort(descending=True, nulls_last=True).to_numpy())
    observed, values = _outcomes(observed, theirs, columns)

    # With the forecasts' keys beneath the outcomes', the first row that has a forecast's key is its outcome, if any.
    keys = [stacked_keys(table, own, observed, other) for own, other in pairs.items()]
    numbers, starts = number_rows(keys, len(observed) + len(table))
    firsts, matches = np.split(starts[numbers], [len(observed)])
    has_no_key = np.all([key.is_null().to_numpy() for key in keys], axis=0)
    _refuse_conflicts(observed, values, firsts, ~has_no_key[: len(observed)], [names[own] for own in pairs])

    unmatched = (matches >= len(observed)) | has_no_key[len(observed) :]
    rows = pl.Series(matches).set(pl.Series(unmatched), None)
    require_own_outcomes(table, observed, columns, pairs, rows)
    _report_unmatched(table, observed.name, unmatched, {names[own]: own for own in pairs})
    target = targets_of(table)
    if target is not None and shares_outcomes(key_cells(table, target), rows):
        warn(f"Forecasts of several targets meet one outcome.{targets_remedy(table)}", code="several-targets")
    joined = table.extend({name: cells.gather(rows) for name, cells in zip(added, values.values(), strict=True)})
    return joined, attrs.evolve(columns, outcome=added)


def _as_observed(name: str, theirs: Names) -> str:
    """An outcome that a model remembers under the name from `_added_names`, as the second table calls it."""
    plain = name.removesuffix(_OBSERVED)
    return plain if plain in theirs else name


def _added_names(names: Names, theirs: Names, columns: Columns) -> tuple[str, ...]:
    """The outcome's names beside the forecasts. darts and sktime call a forecast after what it forecasts."""
    forecast = set(map(fold, columns.forecast))
    added = tuple(name + _OBSERVED if name in names and fold(name) in forecast else name for name in columns.outcome)
    in_both = [name for name in added if name in names]
    if in_both:
        raise InputError(
            f"Both {names.table} and {theirs.table} have the outcome {listed(in_both)}. "
            "Leave out --outcomes-from, or remove the column from the forecasts."
        )
    return added


def _refuse_conflicts(
    observed: Table, values: Mapping[str, pl.Series], firsts: Positions, has_key: Mask, key_names: Sequence[str]
) -> None:
    """Refuse two outcomes for one key. `firsts` is, for each row, the first row that has its key."""
    must_agree = has_key
    for column in Names.of(observed).like("as_of"):  # an earlier version may differ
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


def _report_unmatched(table: Table, observed_name: str, unmatched: Mask, keys: Mapping[str, int]) -> None:
    """Warn if some forecasts have no outcome, and refuse if none has."""
    row = first(unmatched)
    if row is None:
        return
    example = ", ".join(f"{name} {key_cells(table, column)[row]!r}" for name, column in keys.items())
    message = (
        f"{observed_name} has no outcome for {unmatched.sum():,} of {counted(len(table), 'forecast')}, "
        f"such as {table.place(row)} ({example}). Check that both tables spell these alike."
    )
    if unmatched.all():
        raise InputError(message)
    warn(message, code="no-outcome", role="outcomes", count=int(unmatched.sum()), total=len(table))


def _outcomes(observed: Table, names: Names, columns: Columns) -> tuple[Table, dict[str, pl.Series]]:
    """Read here, since the second table has its own decimal mark and its own lines."""
    found = [names.find(name, "--outcome") for name in columns.outcome]
    if columns.form == "labels":
        cells = [set_cells(observed, found[0])] if len(found) == 1 else [key_cells(observed, each) for each in found]
        return observed, dict(zip(columns.outcome, cells, strict=True))
    if not columns.has_classes:
        numbers = (pl.Series(cells, nan_to_null=True) for cells in read_numbers(observed, found).T)
        return observed, dict(zip(columns.outcome, numbers, strict=True))
    if fold(columns.outcome[0]) == "oracle_value" and "output_type_id" in names:
        # The hubverse marks the class that occurred with a 1.
        observed = observed.take(np.flatnonzero(read_numbers(observed, found)[:, 0] == 1))
        found = [names.find("output_type_id", "the class")]
    return observed, {columns.outcome[0]: key_cells(observed, found[0])}
