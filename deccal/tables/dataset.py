"""From a table and the roles of its columns to arrays."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import attrs
import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.core import limits
from deccal.core.errors import InputError, listed
from deccal.data.context import Kind, kind_of
from deccal.data.totals import Sums
from deccal.tables.cells import read_keys, read_numbers, spells_numbers
from deccal.tables.classes import Seen, distinct_labels, read_labels
from deccal.tables.columns import Columns, ContextColumn
from deccal.tables.forecasts import find_forecast, read_forecast
from deccal.tables.join import join_outcomes, name_outcomes
from deccal.tables.long import long_column, naming_targets, one_row_each
from deccal.tables.names import Names, fold
from deccal.tables.roles import read_optional_roles, read_past_roles, read_required_roles, required_roles
from deccal.tables.source import Source
from deccal.tables.table import Floats, Labels, Table
from deccal.tables.times import read_times, spells_dates

_TOTALS = ("total", "totals", "grand_total", "sum")
_TIMED = (pl.Date, pl.Datetime, pl.Duration)


@attrs.frozen(eq=False, kw_only=True)
class Dataset:
    """A table's arrays, all with one entry for each row of `table`.

    `values` is (n,) or (n, d) for a point, (n, k) or (n, k, d) for samples, (n, len(levels)) for
    quantiles, (n, len(classes)) for probabilities and logits, and (n, 2) for a normal's mean and sd.
    """

    table: Table  # with one row for each forecast
    columns: Columns  # settled: what a model should remember
    names: tuple[str, ...]  # of the columns that the forecast was read from
    values: Floats
    levels: tuple[float, ...]
    classes: tuple[str, ...]
    known: Mapping[str, Any]  # the keywords of `Model.predict`
    keywords: Mapping[str, Any] = attrs.field(factory=dict)  # those of `calibrate` and `audit`
    outcomes: Floats | Labels | None = None

    def parameter(self, name: str) -> Floats:
        """Any other column as numbers, such as a cost that differs by row."""
        column = Names(self.table.name, self.table.header).find(name, "a parameter of the loss")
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
    """Forecasts with their outcomes, for a fit or an audit. `on` pairs columns of the first table with the second's."""
    if not len(table):
        raise InputError(f"{table.name} has column names but no rows. Check that it was exported in full.")
    if outcomes_from is not None:
        columns = name_outcomes(outcomes_from, columns)
    with naming_targets(table, outcomes_from):
        table, columns, wide = one_row_each(table, columns)
        if outcomes_from is not None:
            table = join_outcomes(table, outcomes_from, columns, on or {})
    names = Names(table.name, table.header)
    if not columns.outcome:
        raise InputError(
            f"Name the outcome's column with --outcome, or a table that has it with --outcomes-from. "
            f"{table.name} has {listed(names.names)}."
        )
    outcome = names.select(columns.outcome, "--outcome", named(names, attrs.evolve(columns, outcome=())))
    columns = attrs.evolve(columns, outcome=tuple(names[column] for column in outcome))
    _refuse_label_of_totals(table, outcome)
    labels = distinct_labels(table, outcome[0]) if columns.has_classes and not columns.classes else ()
    data = _forecasts(table, names, columns, wide, labels)

    outcomes: Floats | Labels
    if columns.has_classes:
        outcomes = read_labels(table, outcome[0], data.classes)
        used = np.array([label is not None for label in outcomes])
    else:
        numbers = read_numbers(table, outcome)
        outcomes = numbers if len(outcome) > 1 else numbers[:, 0]
        used = np.isnan(numbers).sum(axis=1) == 0
    blank = np.isnan(data.values).reshape(len(table), -1)
    used &= ~(blank.all(axis=1) if columns.form == "samples" else blank.any(axis=1))
    return attrs.evolve(
        data, outcomes=outcomes, keywords={**data.known, **read_past_roles(table, names, columns, used)}
    )


def extract_forecasts(table: Table, columns: Columns, labels: Sequence[str] = ()) -> Dataset:
    """Forecasts alone, to predict or decide. The outcome, weight, time, origin and group may be absent.

    `labels` are the classes to expect, where `columns` has not settled them.
    """
    with naming_targets(table):
        table, columns, wide = one_row_each(table, columns)
    data = _forecasts(table, names := Names(table.name, table.header), columns, wide, labels)
    return attrs.evolve(data, known={**data.known, **read_optional_roles(table, names, columns)})


def stream_forecasts(
    source: Source, columns: Columns, rows: int | None = None, labels: Sequence[str] = ()
) -> Iterator[Dataset]:
    """`extract_forecasts` on each batch. A long table is one batch, as its rows may be in any order."""
    is_long = long_column(Names(source.name, source.header), columns) is not None
    sums = None
    for table, following in pairwise(chain([source.read()] if is_long else source.batches(rows), [None])):
        assert table is not None
        data = extract_forecasts(table, columns, labels)
        columns, sums = data.columns, data.sums(sums)
        if following is None:
            refuse_totals(sums, table)
        yield data


def refuse_totals(sums: Sums | None, table: Table) -> None:
    """`table` is any part of the one that was summed."""
    if sums is not None and (line := sums.line_of_totals()) is not None:
        place = attrs.evolve(table, lines=np.array([line])).place(0)
        remedy = "Remove it, or leave it out with --where COLUMN!=LABEL."
        raise InputError(f"{place}: this row is the sum of all the others, and no forecast. {remedy}", code="totals")


def named(names: Names, columns: Columns) -> set[int]:
    """The columns that have been given a role by name, which no glob may take."""
    given = [*columns.forecast, *columns.outcome, *columns.insisted, *(each.name for each in columns.context)]
    given += chain.from_iterable(columns.roles.values())
    return {column for name in given for column in names.like(name)}


def _forecasts(table: Table, names: Names, columns: Columns, wide: tuple[str, ...], labels: Seen) -> Dataset:
    in_wide = attrs.evolve(columns, forecast=wide)
    context = _context(table, names, in_wide)
    in_wide = attrs.evolve(in_wide, context=tuple(context))
    layout = find_forecast(names, in_wide, named(names, in_wide), labels)
    known = [name for keyword in required_roles() for name in columns.of(keyword)]
    inputs = {*layout.positions, *context.values(), *(column for name in known for column in names.like(name))}
    for name in columns.outcome:
        if any(names[column] == name for column in inputs.intersection(names.like(name))):
            *others, last = ["--context", *(f"--{role.flag}" for role in required_roles().values())]
            raise InputError(
                f"Column {name!r} of {table.name} is the outcome, so it cannot also be in the forecast, "
                f"{', '.join(others)} or {last}: it is unknown when a forecast is made."
            )
    cells = {each.name: _values(table, column, each.kind) for each, column in context.items()}
    return Dataset(
        table=table,
        columns=attrs.evolve(layout.columns, forecast=columns.forecast) if columns.long else layout.columns,
        names=tuple(names[column] for column in layout.positions),
        values=read_forecast(table, layout),
        levels=layout.levels,
        classes=tuple(each.label for each in layout.columns.classes),
        known={"context": cells or None, **read_required_roles(table, names, columns)},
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
    return {ContextColumn(each.name, each.kind or kind_of(_values(table, at))): at for at, each in found.items()}


def _values(table: Table, column: int, kind: Kind | None = None) -> NDArray[Any]:
    """A context column as a data frame would hold it, unless its kind is settled otherwise."""
    dtype = table.cells(column).dtype
    is_spelt = kind is None and dtype == pl.String and (spells_numbers(table, column) or spells_dates(table, column))
    if kind == "numeric" or is_spelt or (kind is None and (dtype.is_numeric() or dtype in _TIMED)):
        return table.cells(column).to_numpy() if dtype == pl.Duration else read_times(table, column)
    return read_keys(table, column)


def _refuse_label_of_totals(table: Table, outcome: Sequence[int]) -> None:
    """A last row so labelled may hold means, or sum subtotals too, and then its numbers do not show it."""
    filled = np.flatnonzero(np.any([cells.tail(50).is_not_null().to_numpy() for cells in table.frame], axis=0))
    if len(table) < 3 or not len(filled):
        return
    row = max(0, len(table) - 50) + int(filled[-1])
    for column, cell in enumerate(table.frame.row(row)):
        is_total = isinstance(cell, str) and fold(cell).rstrip(":") in _TOTALS and column not in outcome
        if is_total and (table.cells(column) == cell).sum() == 1:
            raise table.refuse(column, row, "marks a row of totals, which is no forecast. Remove the row.")
