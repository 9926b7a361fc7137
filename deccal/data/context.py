"""Context columns: how they are read from the user's table, and the one rule for their kind."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Selection
from deccal.core.errors import InputError, about, listed, nearest
from deccal.data.keys import keys_of

_CATEGORICAL = ("categor", "enum", "dictionary")  # how pandas, polars and Arrow begin the names of such types

Kind = Literal["numeric", "categorical"]
Column = Array | NDArray[np.object_]
"""Numbers with NaN where missing, or each category's `label_key` with None where missing."""
Context = Mapping[str, Column]


def take(context: Context, rows: Selection) -> Context:
    return {name: values[rows] for name, values in context.items()}


def read_context(table: object, count: int, only: Sequence[str] | None = None) -> Context:
    """From a data frame, a mapping of columns, one column or a 2-D array. `only` picks columns by name."""
    columns = columns_of(table)
    if only is not None:
        if len(only) == 1 == len(columns) and "0" in (*only, *columns):  # one of the two had no name
            columns = dict(zip(only, columns.values(), strict=True))
        if list(only) == [str(place) for place in range(len(only))] and 0 < len(only) < len(columns):
            raise InputError(f"The context had {len(only)} columns at calibration, and has {len(columns)}. Pass those.")
        absent = [name for name in only if name not in columns]
        if absent:
            raise InputError(
                f"The model was calibrated with the context {listed(only)}, and {absent[0]!r} is not among "
                f"{listed(columns)}.{nearest(absent[0], columns)} Pass those columns as `context`."
            )
        columns = {name: columns[name] for name in only}
    limits.require_at_most(len(columns), limits.CONTEXT_COLUMNS, "context columns", "Keep those that matter.")
    context = {}
    for name, values in columns.items():
        with about("context", name):
            context[name] = _column(values, f"The context column {name!r}")
        inputs.require_rows(len(context[name]), count, f"the context column {name!r}")
    return context


def columns_of(table: object) -> dict[str, object]:
    if table is None:
        return {}
    if isinstance(table, Mapping):
        inputs.require_aligned({f"the context column {key!r}": inputs.index_of(each) for key, each in table.items()})
        return {str(name): values for name, values in table.items()}
    names = inputs.names_of(table)
    if len(set(names)) < len(names):
        raise InputError(f"The context has two columns of one name: {listed(names)}. Rename one.")
    if hasattr(table, "columns") and hasattr(table, "shape"):  # a frame of pandas, polars or Arrow
        frame = cast(Mapping[object, object], table)
        labels = getattr(table, "column_names", None) or table.columns
        return {_name(label): _cells(frame[label]) for label in labels}
    if hasattr(table, "to_numpy") and len(getattr(table, "shape", [0])) == 1:  # one of their columns
        return {_name(getattr(table, "name", None)): _cells(table)}
    array = inputs.array_of(table, "The context")
    if array.ndim not in (1, 2):
        raise InputError(f"The context must be a table with a row for each forecast, not of shape {array.shape}.")
    return {str(place): values for place, values in enumerate(array.T if array.ndim == 2 else [array])}


def _name(label: object) -> str:
    return "0" if label in (None, "") else str(label)


def _cells(column: object) -> object:
    """Categories stay categories, even of numbers. Other columns are left for `kind_of` to judge."""
    dtype = getattr(column, "dtype", getattr(column, "type", None))
    if isinstance(dtype, np.dtype) or not str(dtype).lower().startswith(_CATEGORICAL):
        return column
    listing = getattr(column, "to_pylist", None) or cast(Any, column).to_list  # an array would round large numbers
    return keys_of(np.fromiter(listing(), object), "A context column")


def as_categories(table: object, names: Collection[str]) -> object:
    """With these columns as categories, whatever they hold: a model keeps the kinds that it was fitted with."""
    columns = columns_of(table) if names else {}
    if not any(name in columns for name in names):
        return table
    return columns | {name: keys_of(columns[name], f"The context column {name!r}") for name in names if name in columns}


def kind_of(cells: NDArray[np.generic]) -> Kind:
    """Numbers and dates are numeric. Text and booleans are categories."""
    if cells.dtype.kind != "O":
        return "categorical" if cells.dtype.kind in "USb" else "numeric"
    sorts = _sorts(cells)
    is_numbers = all(issubclass(sort, Number) and not issubclass(sort, bool) for sort in sorts)
    return "numeric" if is_numbers or all(map(_is_time, sorts)) else "categorical"


def _is_time(sort: type) -> bool:
    return issubclass(sort, datetime.date | np.datetime64) or hasattr(sort, "to_timestamp")  # a pandas period


def _sorts(cells: NDArray[np.generic]) -> set[type]:
    return {type(cell) for cell in cells.tolist() if not inputs.is_missing(cell)} if cells.dtype == object else set()


def _column(values: object, what: str) -> Column:
    array = inputs.column(inputs.array_of(values, what), what)
    if kind_of(array) == "categorical":
        return keys_of(array, what)
    is_time = array.dtype.kind in "mM" or any(map(_is_time, _sorts(array)))
    return inputs.times(array, what) if is_time else inputs.numbers(array, what)
