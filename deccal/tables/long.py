"""Long tables, with a row for each level, sample or class, turned into one row for each forecast."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
import numpy as np
import polars as pl

from deccal.core import limits
from deccal.core.arrays import Mask
from deccal.core.errors import InputError, counted, listed, warn
from deccal.tables import spelling
from deccal.tables.cells import key_cells, read_numbers
from deccal.tables.columns import Columns, Form
from deccal.tables.indexes import dated_index
from deccal.tables.names import Names, is_index
from deccal.tables.periods import periods_hint
from deccal.tables.table import Positions, Table, first

_SCORINGUTILS: dict[str, Form] = {
    "quantile_level": "quantiles",
    "sample_id": "samples",
    "predicted_label": "probabilities",
}
_HUBVERSE: dict[str, Form] = {"quantile": "quantiles", "sample": "samples", "pmf": "probabilities"}
_TELL_APART = "{}, or add a column that tells the two forecasts apart."
_MOST_CELLS = 500_000_000


def long_column(names: Names, columns: Columns) -> str | None:
    """The column that makes this table long, going by the header alone."""
    if columns.long is not None:
        return columns.long
    value = "value" if "output_type" in names else "predicted"
    keys = ["output_type_id"] if "output_type" in names else list(_SCORINGUTILS)
    if columns.form is not None and [names.like(each) for each in columns.forecast] != [names.like(value)]:
        return None
    # Beside a single forecast column, sample_id may well be the id of a specimen.
    if columns.form not in (None, "samples"):
        keys = [key for key in keys if key != "sample_id"]
    return next((key for key in keys if key in names and value in names), None)


def one_row_each(table: Table, columns: Columns) -> tuple[Table, Columns, tuple[str, ...]]:
    """Pivot a long table to one row for each forecast. A wide one is returned as it is.

    Returns:
        The wide table; `columns` with whatever a known long format implies; and the names or globs that find
        the forecast in the wide table.
    """
    names = Names.of(table)
    key = long_column(names, columns)
    if columns.form is not None and columns.long is None:
        _refuse_misreading(names, columns, key)
    if columns.form is None:
        if key == "output_type_id" and "output_type" in names:
            columns = attrs.evolve(columns, form=_only_type(table, names), forecast=("value",))
        elif key in _SCORINGUTILS:
            columns = attrs.evolve(columns, form=_SCORINGUTILS[key], forecast=("predicted",))
        else:
            raise InputError(
                f"Say which columns of {table.name} hold the forecast, with --point, --samples, --quantiles, "
                f"--probabilities, --logits, --normal or --labels. Its columns are {listed(names.names)}."
                f"{periods_hint(names.names)}"
            )
    if key is not None and not columns.outcome and "observed" in names:
        columns = attrs.evolve(columns, outcome=("observed",))
    columns = attrs.evolve(columns, long=key)
    if key is None:
        return table, columns, columns.forecast
    table, wide = _widen(table, columns)
    return table, columns, wide


def _refuse_misreading(names: Names, columns: Columns, key: str | None) -> None:
    """Of a long table: its column of levels named as the forecast, or its quantiles taken for something else."""
    own = long_column(names, Columns())
    if own is not None and any(names.like(each) == names.like(own) for each in columns.forecast):
        raise InputError(
            f"{names.table} is a long table, whose {own!r} labels the values and is no forecast itself. "
            f"Leave --{columns.form} out, or give it only the column of values."
        )
    if key == "quantile_level" and columns.form in ("samples", "probabilities", "logits"):
        raise InputError(
            f"{names.table} has a row for each {key!r}, so it holds quantiles, not {columns.form}. "
            f"Use --quantiles {columns.forecast[0]}, or name another column of labels with --long."
        )


def targets_of(table: Table) -> int | None:
    """The column by which a hub's table tells what is forecast."""
    names = Names.of(table)
    return next((column for name in ("target", "target_variable") for column in names.like(name)), None)


def targets_remedy(table: Table | None) -> str:
    """A sentence to add to a message if the table has several targets, and else nothing."""
    column = None if table is None else targets_of(table)
    if table is None or column is None or table.cells(column).n_unique() < 2:
        return ""
    targets = table.cells(column).unique(maintain_order=True)
    name = table.header[column].strip()
    return f" {table.name} has the targets {listed(targets, 6)}: choose one with --where '{name}={targets[0]}'."


@contextmanager
def naming_targets(table: Table, other: Table | None = None) -> Iterator[None]:
    """Much that goes wrong in a hub's table comes of its having several targets."""
    try:
        yield
    except InputError as error:
        is_plain = other is None and long_column(Names.of(table), Columns()) is None
        remedy = "" if is_plain else targets_remedy(table) or targets_remedy(other)
        raise error.changed(template=error.template + remedy) from None


def _output_types(table: Table, names: Names) -> pl.Series:
    return key_cells(table, names.find("output_type", "the output type")).str.to_lowercase()


def _only_type(table: Table, names: Names) -> Form:
    types = sorted(_output_types(table, names).drop_nulls().unique())
    usable = [each for each in types if each in _HUBVERSE]
    if len(usable) != 1:
        raise InputError(
            f"{table.name} has the output types {listed(types)}. Choose quantile, sample or pmf with "
            "--quantiles value, --samples value or --probabilities value."
        )
    return _HUBVERSE[usable[0]]


def of_output_type(table: Table, form: Form | None) -> Table:
    """The rows of a hubverse table that have this form. Other tables are returned whole."""
    names = Names.of(table)
    if "output_type" not in names or "output_type_id" not in names or not len(table):
        return table
    types = _output_types(table, names)
    wanted = [name for name, each in _HUBVERSE.items() if each == form]
    rows = np.flatnonzero(types.is_in(wanted).fill_null(False).to_numpy())
    if not len(rows):
        raise InputError(
            f"{table.name} has no rows for --{form}: its output types are "
            f"{listed(sorted(types.drop_nulls().unique()))}. Choose a form that it has."
        )
    return table.take(rows)


def number_rows(keys: Sequence[pl.Series], height: int) -> tuple[Positions, Positions]:
    """Number the distinct rows of `keys` as they first appear. Also gives each one's first row."""
    if not keys:
        return np.zeros(height, dtype=np.int64), np.arange(min(1, height))
    frame = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
    firsts = frame.with_row_index("row").select(pl.col("row").min().over(frame.columns)).to_series()
    starts, numbers = np.unique(firsts.to_numpy().astype(np.int64), return_inverse=True)
    return numbers, starts


def _widen(table: Table, columns: Columns) -> tuple[Table, tuple[str, ...]]:
    """One row for each combination of the other columns, and the names of the forecast's new columns."""
    if columns.form in ("point", "normal") or len(columns.forecast) != 1 or len(columns.outcome) > 1:
        raise InputError(
            f"{table.name} is a long table, with a row for each {columns.long!r}. Name its one column of "
            "values with --quantiles, --samples, --probabilities or --logits, and one outcome."
        )
    table = of_output_type(table, columns.form)
    names = Names.of(table)
    key = names.find(columns.long or "", "--long")
    value = names.find(columns.forecast[0], f"--{columns.form}")
    outcome = [column for name in columns.outcome for column in names.like(name) if column != value]
    weights = names.select(columns.sample_weights, "--sample-weights")
    if len(weights) > 1:
        raise InputError(f"{table.name} is a long table, so --sample-weights takes its one column of weights.")
    dropped = {key, value, *weights, *names.like("output_type")}
    dropped |= {column for column, name in enumerate(table.header) if is_index(name)} - set(dated_index(table))
    kept = [column for column in range(len(table.header)) if column not in dropped]
    identifying = [column for column in kept if column not in outcome]
    forecasts, starts = number_rows([key_cells(table, column) for column in identifying], len(table))
    for column in outcome:
        _require_one_outcome(table, column, starts[forecasts])

    values = read_numbers(table, [value])[:, 0]
    keys = _keys(table, key, columns, np.isnan(values))
    is_unlabelled = keys.is_null().to_numpy() & ~np.isnan(values)
    table.refuse_any(key, is_unlabelled, "does not say what the row's value forecasts. Fill it in.")
    rows = np.flatnonzero(keys.is_not_null().to_numpy())
    if not len(rows):
        raise InputError(f"{table.name} has no forecasts: column {names[key]!r} is empty. Check the file.")
    keys = keys.gather(rows)
    forecasts = forecasts[rows]
    _require_distinct(table.take(rows), key, keys, forecasts, [names[column] for column in identifying])

    slots, suffixes = _slots(keys, forecasts, columns)
    limits.require_at_most(
        len(starts) * len(suffixes), _MOST_CELLS, "cells", f"Check that {names[key]!r} is the right column."
    )
    grid = np.full((len(suffixes), len(starts)), np.nan)
    grid[slots, forecasts] = values[rows]
    if columns.form != "samples":
        _report_incomplete(table, names[key], starts, np.bincount(forecasts, minlength=len(starts)), len(suffixes))
    added = {
        f"{columns.forecast[0]}_{suffix}": pl.Series(cells, nan_to_null=True)
        for suffix, cells in zip(suffixes, grid, strict=True)
    }
    wide = tuple(added)
    if weights:
        grid = np.full(grid.shape, np.nan)
        grid[slots, forecasts] = read_numbers(table, weights)[rows, 0]
        for name, cells in zip(weights_in_wide(columns, len(grid)), grid, strict=True):
            added[name] = pl.Series(cells, nan_to_null=True)
    return table.take(starts).keep(kept).extend(added), wide


def weights_in_wide(columns: Columns, members: int) -> tuple[str, ...]:
    """The names of the members' weights, once a long table has been made wide."""
    return tuple(f"{columns.sample_weights[0]}_{member + 1}" for member in range(members))


def _report_incomplete(table: Table, key_name: str, starts: Positions, counts: Positions, expected: int) -> None:
    """Warn of forecasts that lack some level or class, and refuse if all do.

    `starts` are the forecasts' first rows, and `counts` their numbers of rows.
    """
    is_incomplete = (counts > 0) & (counts < expected)
    forecast = first(is_incomplete)
    if forecast is None:
        return
    count = int(is_incomplete.sum())
    if count == np.count_nonzero(counts):
        raise InputError(f"{table.name}: no forecast has every {key_name!r}. Keep the values that all have.")
    remedy = targets_remedy(table) or " To use them, keep only the values that all forecasts have."
    message = (
        f"{table.name}: in {counted(count, 'forecast')}, there is not every {key_name!r} "
        f"(first on {table.line(starts[forecast])}). Such forecasts count as missing.{remedy}"
    )
    warn(message, code="incomplete-forecasts", role="forecast", count=count)


def _keys(table: Table, key: int, columns: Columns, is_blank: Mask) -> pl.Series:
    """Each row's level, sample id or class. NA is a label, unless the row's value `is_blank` too."""
    if columns.form != "quantiles":
        keys = key_cells(table, key)
        return keys.set(spelling.is_missing(keys) & pl.Series(is_blank), None)
    levels = read_numbers(table, [key])[:, 0]
    table.refuse_any(key, (levels < 0) | (levels > 1), "is no quantile level. Write levels from 0 to 1.")
    return pl.Series(levels.round(7 if table.cells(key).dtype == pl.Float32 else 12), nan_to_null=True)


def _slots(keys: pl.Series, forecasts: Positions, columns: Columns) -> tuple[Positions, list[str]]:
    """The new column of each row, and the end of each new column's name."""
    if columns.form == "samples":  # ids need not recur from one forecast to the next
        ranks = pl.DataFrame({"of": forecasts}).select(pl.int_range(pl.len()).over("of"))
        slots = ranks.to_series().to_numpy()
        return slots, [str(member + 1) for member in range(slots.max() + 1)]
    distinct = keys.unique().sort().to_list()
    limits.require_at_most(len(distinct), limits.LEVELS, f"values of {columns.long!r}", "Check that column.")
    if columns.ordered:
        distinct = _in_listed_order(keys, forecasts, columns)
        return keys.replace_strict(distinct, range(len(distinct))).to_numpy().astype(np.int64), distinct
    if columns.form == "quantiles":
        distinct = [f"q{np.format_float_positional(level, trim='0')}" for level in distinct]
    return keys.rank("dense").to_numpy().astype(np.int64) - 1, distinct


def _in_listed_order(keys: pl.Series, forecasts: Positions, columns: Columns) -> list[str]:
    """Ordered classes as the forecasts list them. Numbers have their own order, and so have a model's classes."""
    fullest = keys.filter(forecasts == np.bincount(forecasts).argmax())
    distinct: list[str] = pl.concat([fullest, keys]).unique(maintain_order=True).to_list()
    if columns.classes or keys.cast(pl.Float64, strict=False).null_count() == 0:
        return distinct
    places = keys.replace_strict(distinct, range(len(distinct)))
    steps = pl.DataFrame({"of": forecasts, "place": places}).select(pl.col("place").diff().over("of")).to_series()
    if (steps < 0).any():
        raise InputError(
            f"--ordered takes the order of {listed(distinct)} from the rows of each forecast, and the forecasts do not "
            f"agree on it. Sort the rows by {columns.long!r}, from its lowest class to its highest."
        )
    return distinct


def _require_one_outcome(table: Table, column: int, firsts: Positions) -> None:
    cells = key_cells(table, column)
    row = first(cells.ne_missing(cells.gather(firsts)))
    if row is not None:
        problem = f"differs from the outcome of the same forecast on {table.line(firsts[row])}."
        raise table.refuse(column, row, f"{problem} {_TELL_APART.format('Correct it')}")


def _require_distinct(table: Table, key: int, keys: pl.Series, forecasts: Positions, id_names: list[str]) -> None:
    numbers, starts = number_rows([pl.Series(forecasts), keys], len(table))
    row = first(starts[numbers] != np.arange(len(table)))
    if row is not None:
        problem = f"repeats {table.line(starts[numbers[row]])} for the same {listed(id_names)}."
        raise table.refuse(key, row, f"{problem} {_TELL_APART.format('Remove one')}")
    if keys.n_unique() > 1 and np.bincount(forecasts).max() == 1:
        raise InputError(
            f"{table.name}: no two rows agree in {listed(id_names)}, so each would be a forecast of its own. "
            "Remove the columns that change within a forecast, such as a row number."
        )
