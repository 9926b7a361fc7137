"""From a table and the roles of its columns to arrays."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import attrs
import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.core import limits
from deccal.core.arrays import Mask
from deccal.core.errors import InputError, listed
from deccal.data.context import Kind, kind_of
from deccal.data.totals import Sums
from deccal.tables.cells import read_keys, read_numbers, spells_numbers
from deccal.tables.classes import Seen, distinct_labels, read_labels
from deccal.tables.columns import Columns, ContextColumn
from deccal.tables.forecasts import find_forecast, read_forecast
from deccal.tables.join import join_outcomes, name_outcomes
from deccal.tables.label_sets import labels_in, read_indicators, read_sets
from deccal.tables.long import long_column, naming_targets, one_row_each, weights_in_wide
from deccal.tables.names import Names, fold
from deccal.tables.periods import periods_hint
from deccal.tables.roles import read_optional_roles, read_past_roles, read_required_roles, required_roles
from deccal.tables.source import Source
from deccal.tables.table import Floats, Table, Texts
from deccal.tables.times import read_times, spells_dates

_TOTALS = ("total", "totals", "grand_total", "sum")
_LAST_ROWS = 50  # among which the last that is not blank is looked for
_TIMED = (pl.Date, pl.Datetime, pl.Duration)


@attrs.frozen(eq=False, kw_only=True)
class Dataset:
    """A table's arrays, all with one entry for each row of `table`.

    `values` is (n,) or (n, d) for a point, (n, k) or (n, k, d) for samples, (n, len(levels)) for
    quantiles, (n, len(classes)) for probabilities, logits and labels, and (n, 2) for a normal's mean and sd.
    For vectors the quantiles and the normal have a last axis of d. Weighted samples are (n, k, d + 1), weights last.
    """

    table: Table  # with one row for each forecast
    columns: Columns  # settled: what a model should remember
    names: tuple[str, ...]  # of the columns that the forecast was read from
    values: Floats
    levels: tuple[float, ...]
    classes: tuple[str, ...]
    known: Mapping[str, Any]  # the keywords of `Model.predict`
    keywords: Mapping[str, Any] = attrs.field(factory=dict)  # those of `calibrate` and `audit`
    outcomes: Floats | Texts | None = None

    def parameter(self, name: str) -> Floats:
        """Any other column as numbers, such as a cost that differs by row."""
        column = Names.of(self.table).find(name, "a parameter of the loss")
        return read_numbers(self.table, [column])[:, 0]

    def sums(self, earlier: Sums | None = None) -> Sums | None:
        """Of the forecasts and any numeric outcomes, with those of earlier batches."""
        if not len(self.table):
            return earlier
        parts = [self.values] if self.outcomes is None or self.classes else [self.values, self.outcomes]
        return Sums.of(np.hstack([each.reshape(len(each), -1) for each in parts]), self.table.lines).plus(earlier)


def extract(
    table: Table, columns: Columns, outcomes_from: Table | None = None, on: Mapping[str, str] | None = None
) -> Dataset:
    """Forecasts with their outcomes, for a fit or an audit.

    Args:
        table: Wide, or long with a row for each level, sample or class.
        columns: Which columns play which role.
        outcomes_from: A second table that holds the outcomes, joined on the columns that the two share.
        on: More columns to join on, from their names in `table` to those in `outcomes_from`.

    Returns:
        A dataset with `outcomes` and `keywords`, whose `columns` are settled.

    Example:
        ```python
        data = extract(read_table("past.csv"), Columns(form="point", forecast=("f",), outcome=("y",)))
        model = deccal.calibrate(forecast_of(data), outcomes_of(data), **data.keywords)
        ```
    """
    if not len(table):
        raise InputError(f"{table.name} has column names but no rows. Check that it was exported in full.")
    if outcomes_from is not None:
        columns = name_outcomes(outcomes_from, columns)
    with naming_targets(table, outcomes_from):
        table, columns, wide = one_row_each(table, columns)
        if outcomes_from is not None:
            table, columns = join_outcomes(table, outcomes_from, columns, on or {})
    names = Names.of(table)
    if not columns.outcome:
        raise InputError(
            f"Name the outcome's column with --outcome, or a table that has it with --outcomes-from. "
            f"{table.name} has {listed(names.names)}.{periods_hint(names.names)}"
        )
    outcome = names.select(columns.outcome, "--outcome", named(names, attrs.evolve(columns, outcome=())))
    columns = attrs.evolve(columns, outcome=tuple(names[column] for column in outcome))
    _refuse_label_of_totals(table, outcome)
    labels: Seen = distinct_labels(table, outcome[0]) if columns.has_classes and not columns.classes else ()
    if columns.form == "labels" and len(outcome) == 1 and not columns.classes:
        labels = labels_in(table, outcome[0])
    data = _forecasts(table, names, columns, wide, labels)

    outcome = [outcome[columns.outcome.index(name)] for name in data.columns.outcome]  # in the order of any labels
    outcomes, has_outcome = _read_outcomes(table, outcome, data)
    is_blank = np.isnan(data.values).reshape(len(table), -1)
    # An ensemble may lack some of its members.
    lacks_forecast = is_blank.all(axis=1) if columns.form == "samples" else is_blank.any(axis=1)
    roles = read_past_roles(table, names, columns, has_outcome & ~lacks_forecast)
    return attrs.evolve(data, outcomes=outcomes, keywords={**data.known, **roles})


def extract_forecasts(table: Table, columns: Columns, labels: Sequence[str] = ()) -> Dataset:
    """Forecasts alone, to predict or decide.

    Args:
        table: It may lack the outcome, the roles that only past rows have, and the optional ones.
        columns: Which columns play which role.
        labels: The classes to expect, where `columns` has not settled them.
    """
    with naming_targets(table):
        table, columns, wide = one_row_each(table, columns)
    names = Names.of(table)
    data = _forecasts(table, names, columns, wide, labels)
    return attrs.evolve(data, known={**data.known, **read_optional_roles(table, names, columns)})


def stream_forecasts(
    source: Source, columns: Columns, rows: int | None = None, labels: Sequence[str] = ()
) -> Iterator[Dataset]:
    """`extract_forecasts` on each batch. A long table is one batch, as its rows may be in any order.

    Args:
        source: An open table.
        columns: Which columns play which role. The first batch settles them for the rest.
        rows: How many to a batch. By default that follows from the table's width.
        labels: The classes to expect, where `columns` has not settled them.
    """
    is_long = long_column(Names.of(source), columns) is not None
    tables = [source.read()] if is_long else source.batches(rows)
    sums = None
    # One batch ahead, so that a row of totals is refused before the last batch is handed on.
    for table, following in pairwise(chain(tables, [None])):
        assert table is not None
        data = extract_forecasts(table, columns, labels)
        columns = data.columns
        sums = data.sums(sums)
        if following is None:
            refuse_totals(sums, table)
        yield data


def refuse_totals(sums: Sums | None, table: Table) -> None:
    """Refuse a row that is the sum of the others. `table` is any part of the one that was summed."""
    line = None if sums is None else sums.line_of_totals()
    if line is not None:
        place = attrs.evolve(table, lines=np.array([line])).place(0)
        remedy = "Remove it, or leave it out with --where COLUMN!=LABEL."
        raise InputError(f"{place}: this row is the sum of all the others, and no forecast. {remedy}", code="totals")


def named(names: Names, columns: Columns) -> set[int]:
    """The columns that have been given a role by name, which no glob may take."""
    given = [*columns.forecast, *columns.sample_weights, *columns.outcome, *columns.insisted]
    given += (each.name for each in columns.context)
    given += chain.from_iterable(columns.roles.values())
    return {column for name in given for column in names.like(name)}


def _read_outcomes(table: Table, outcome: Sequence[int], data: Dataset) -> tuple[Floats | Texts, Mask]:
    """The outcomes, (n,) or (n, d), and which rows have a whole one."""
    if data.columns.has_classes:
        labels = read_labels(table, outcome[0], data.classes)
        return labels, np.array([label is not None for label in labels])
    if data.columns.form == "labels":
        if len(outcome) == len(data.classes):
            sets = read_indicators(table, outcome)
        else:
            sets = read_sets(table, outcome[0], data.classes, np.isnan(data.values).sum(axis=1) == 0)
        return sets, np.isnan(sets).sum(axis=1) == 0
    numbers = read_numbers(table, outcome)
    is_whole = np.isnan(numbers).sum(axis=1) == 0
    return (numbers if len(outcome) > 1 else numbers[:, 0]), is_whole


def _forecasts(table: Table, names: Names, columns: Columns, wide: tuple[str, ...], labels: Seen) -> Dataset:
    """What is known when a forecast is made. `wide` are the names or globs that find the forecast in `table`."""
    in_wide = attrs.evolve(columns, forecast=wide)
    if columns.long and columns.sample_weights:
        in_wide = attrs.evolve(in_wide, sample_weights=weights_in_wide(columns, len(wide)))
    context = _context(table, names, in_wide)
    in_wide = attrs.evolve(in_wide, context=tuple(context))
    layout = find_forecast(names, in_wide, named(names, in_wide), labels)
    _refuse_outcome_as_input(names, columns, {*layout.positions, *context.values()})
    cells = {each.name: _values(table, column, each.kind) for each, column in context.items()}
    settled = layout.columns
    if columns.long:
        settled = attrs.evolve(settled, forecast=columns.forecast, sample_weights=columns.sample_weights)
    return Dataset(
        table=table,
        columns=settled,
        names=tuple(names[column] for column in layout.positions),
        values=read_forecast(table, layout),
        levels=layout.levels,
        classes=tuple(each.label for each in layout.columns.classes),
        known={"context": cells or None, **read_required_roles(table, names, columns)},
    )


def _refuse_outcome_as_input(names: Names, columns: Columns, forecast_and_context: set[int]) -> None:
    roles = required_roles()
    role_names = [name for keyword in roles for name in columns.of(keyword)]
    inputs = forecast_and_context | {column for name in role_names for column in names.like(name)}
    for name in columns.outcome:
        if any(names[column] == name for column in inputs.intersection(names.like(name))):
            *flags, last_flag = ["--context", *(f"--{role.flag}" for role in roles.values())]
            raise InputError(
                f"Column {name!r} of {names.table} is the outcome, so it cannot also be in the forecast, "
                f"{', '.join(flags)} or {last_flag}: it is unknown when a forecast is made."
            )


def _context(table: Table, names: Names, columns: Columns) -> dict[ContextColumn, int]:
    """Each context column with its kind settled. One with a kind keeps the name that the model knows."""
    spared = named(names, attrs.evolve(columns, context=()))
    found: dict[int, ContextColumn] = {}
    for each in columns.context:
        for column in names.select([each.name], "--context", spared):
            if each.kind is not None:
                found[column] = ContextColumn(names[column] if names.is_glob(each.name) else each.name, each.kind)
            else:
                found.setdefault(column, ContextColumn(names[column]))
    limits.require_at_most(len(found), limits.CONTEXT_COLUMNS, "context columns", "Select fewer.")
    settled = {}
    for column, each in found.items():
        kind = each.kind or kind_of(_values(table, column))
        settled[ContextColumn(each.name, kind)] = column
    return settled


def _values(table: Table, column: int, kind: Kind | None = None) -> NDArray[Any]:
    """A context column as a data frame would hold it, unless its kind is settled otherwise."""
    dtype = table.cells(column).dtype
    if kind is not None:
        is_numeric = kind == "numeric"
    elif dtype == pl.String:
        is_numeric = spells_numbers(table, column) or spells_dates(table, column)
    else:
        is_numeric = dtype.is_numeric() or dtype in _TIMED
    if not is_numeric:
        return read_keys(table, column)
    return table.cells(column).to_numpy() if dtype == pl.Duration else read_times(table, column, is_context=True)


def _refuse_label_of_totals(table: Table, outcome: Sequence[int]) -> None:
    """A last row so labelled may hold means, or sum subtotals too, and then its numbers do not show it."""
    filled = np.flatnonzero(np.any([cells.tail(_LAST_ROWS).is_not_null().to_numpy() for cells in table.frame], axis=0))
    if len(table) < 3 or not len(filled):
        return
    row = max(0, len(table) - _LAST_ROWS) + int(filled[-1])
    for column, cells in enumerate(table.frame):
        cell = None if cells.dtype.is_nested() else cells[row]
        is_total = isinstance(cell, str) and fold(cell).rstrip(":") in _TOTALS and column not in outcome
        if is_total and (table.cells(column) == cell).sum() == 1:
            raise table.refuse(column, row, "marks a row of totals, which is no forecast. Remove the row.")
