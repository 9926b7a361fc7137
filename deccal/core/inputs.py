"""Turning what users pass (lists, NumPy, pandas, polars) into arrays of our own."""

import datetime
import re
from collections.abc import Mapping
from typing import cast

import numpy as np

from deccal.core import limits
from deccal.core.arrays import Array, Indices, first
from deccal.core.domain import LabelArray, label_key
from deccal.core.errors import ROW, InputError, listed

# Other spellings of a date, each with its ISO form. A span of days, as pandas writes a week, is its first.
_RESPELT = {
    re.compile(r"(\d{4})-(\d\d)"): r"\1-\2-01",
    re.compile(r"((?:19|20)\d\d)(\d\d)"): r"\1-\2-01",
    re.compile(r"(\d\d)\.((?:19|20)\d\d)"): r"\2-\1-01",
    re.compile(r"(\d)\.((?:19|20)\d\d)"): r"\2-0\1-01",
    re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d"): r"\1",
}


def array_of(data: object, what: str) -> LabelArray:
    """`data` as an array of any dtype, which may share its memory."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data.astype(object))
    if isinstance(data, Mapping | set | frozenset) or data is None:
        raise InputError(f"{what} must be a list, an array or a column, not {type(data).__name__}.")
    try:
        array = np.asarray(data.to_numpy() if hasattr(data, "to_numpy") else data)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{what} cannot be read as an array: {error} Give every row the same length, with NaN for gaps."
        ) from error
    # NumPy would turn the NaN in ["cat", nan] into the text "nan".
    return np.array(data, dtype=object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def is_missing(cell: object) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | np.datetime64) and bool(np.isnan(cell))


def numbers(data: object, what: str, *, infinite: bool = False) -> Array:
    """A float64 copy of `data`, with NaN where it is missing."""
    array = array_of(data, what)
    if array.dtype.kind in "OUS":
        cells = array.ravel().tolist()
        values: Array = np.empty(len(cells))
        for position, cell in enumerate(cells):
            try:
                values[position] = np.nan if is_missing(cell) else float(cell)
            except (TypeError, ValueError, OverflowError):
                row = position // (array[0].size if array.ndim > 1 else 1)
                raise InputError(
                    f"{what} must be numbers, but {ROW} holds {cell!r}. Correct it, or mark it as missing.",
                    row,
                    code="not-a-number",
                ) from None
        values = values.reshape(array.shape)
    elif array.dtype.kind in "biuf":
        values = np.array(array, dtype=np.float64, order="C")
    else:
        raise InputError(f"{what} must be real numbers, not {array.dtype}. Convert them first.")
    if infinite:
        return values
    huge = np.atleast_1d(np.abs(values) > limits.MAGNITUDE)
    if huge.any():
        raise InputError(
            f"{what} must be finite and below {limits.MAGNITUDE:g} in size, but {ROW} is not. "
            "Correct it, or mark it as missing.",
            first(huge),
            code="too-large",
        )
    return values


def column(array: LabelArray, what: str) -> LabelArray:
    """(n,) or (n, 1) to (n,)."""
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{what} must be one column, but has shape {array.shape}. Pass one value per row.")
    return array


def categories(data: object, what: str) -> tuple[Indices, list[str], list[object]]:
    """Each row's code, -1 where missing; and for each code its `label_key` and the label as given."""
    array = column(array_of(data, what), what)
    if array.dtype.kind == "O":
        places: dict[object, int] = {}
        try:
            codes = np.array([places.setdefault(cell, len(places)) for cell in array.tolist()], np.intp)
        except TypeError as error:
            raise InputError(f"{what} must hold one label per row: {error}.") from error
        distinct = list(places)
    else:
        found, codes = np.unique(array, return_inverse=True)
        distinct = list(found) if array.dtype.kind in "mM" else found.tolist()
    spelt = [None if is_missing(each) else _key(each) for each in distinct]
    labels = {key: each for key, each in zip(spelt, distinct, strict=True) if key is not None}
    keys = sorted(labels)
    merged = {key: code for code, key in enumerate(keys)}
    recode = np.array([-1 if key is None else merged[key] for key in spelt], np.intp)
    return recode[codes], keys, [labels[key] for key in keys]


def _key(label: object) -> str:
    if isinstance(label, np.datetime64 | datetime.date):
        local = label.replace(tzinfo=None) if isinstance(label, datetime.datetime) else label
        moment = np.datetime64(local.isoformat()) if isinstance(local, datetime.date) else local
        written = str(np.datetime_as_string(moment.astype("M8[us]")))
        # When the clocks go back, an hour comes twice.
        again = " again" if getattr(label, "fold", 0) else ""
        return written.removesuffix(".000000").removesuffix("T00:00:00") + again
    return label_key(label)


def index_of(data: object) -> LabelArray | None:
    """The row labels of a pandas object; nothing else has any."""
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "iloc"):
        return cast(LabelArray, np.asarray(getattr(data, "index")))  # noqa: B009
    return None


def indexes_of(what: str, data: object) -> dict[str, LabelArray | None]:
    """For `require_aligned`: the row labels of one column or frame, or of each column in a mapping."""
    if isinstance(data, Mapping):
        return {f"the {what} column {name!r}": index_of(each) for name, each in data.items()}
    return {what: index_of(data)}


def require_aligned(indexes: Mapping[str, LabelArray | None]) -> None:
    """Refuse pandas inputs whose indexes differ: matching them by position would pair the wrong rows."""
    given = [(what, index) for what, index in indexes.items() if index is not None]
    for what, index in given[1:]:
        if not np.array_equal(index, given[0][1]) and list(map(str, index)) != list(map(str, given[0][1])):
            raise InputError(
                f"The pandas indexes of {given[0][0]} and {what} differ, so their rows may not correspond. "
                "Align them with .loc or .reindex, or pass .to_numpy() to match them by position."
            )


def require_rows(count: int, expected: int, what: str) -> None:
    if count != expected:
        raise InputError(
            f"There are {count:,} rows of {what} for {expected:,} forecasts. Give one for each, in the same order."
        )


def times(data: object, what: str) -> Array:
    """Numbers as they are; dates, times and ISO text as seconds since 1970. NaN where missing."""
    array = column(array_of(data, what), what)
    if array.dtype.kind in "mM":
        return np.where(np.isnat(array), np.nan, array.astype(f"{array.dtype.kind}8[us]").astype(np.int64) / 1e6)
    if array.dtype.kind not in "OU":
        return numbers(array, what)
    cells = array.tolist()
    seconds = dict[object, float]()
    # Python takes the two readings of autumn's repeated hour for equal, though `fold` tells them apart.
    keys = [(cell, "again") if getattr(cell, "fold", 0) else cell for cell in cells]
    for row, (key, cell) in enumerate(zip(keys, cells, strict=True)):
        try:
            if key not in seconds:
                seconds[key] = _seconds(cell)
        except (TypeError, ValueError):
            raise InputError(
                f"{what} must be numbers, dates or ISO text such as 2024-03-31, but {ROW} holds {cell!r}. "
                "Convert it to dates first, stating their format.",
                row,
                code="not-a-time",
            ) from None
    return np.array([seconds[key] for key in keys], np.float64)


def _seconds(cell: object) -> float:
    if is_missing(cell):
        return np.nan
    if hasattr(cell, "to_timestamp"):  # a pandas period
        cell = cell.to_timestamp()
    if isinstance(cell, str):
        cell = datetime.datetime.fromisoformat(_as_iso(cell.strip()))
    if isinstance(cell, datetime.datetime):
        return (cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)).timestamp()
    if isinstance(cell, datetime.date | np.datetime64):
        return float(np.datetime64(cell).astype("M8[us]").astype(np.int64) / 1e6)
    return float(cast(float, cell))


def _as_iso(text: str) -> str:
    for pattern, iso in _RESPELT.items():
        match = pattern.fullmatch(text)
        if match:
            return match.expand(iso)
    return text


def names_of(table: object) -> tuple[str, ...]:
    """A data frame's column names."""
    return tuple(map(str, getattr(table, "columns", ()))) if not hasattr(table, "column_names") else ()


def require_order(names: tuple[str, ...], expected: tuple[str, ...], whose: str) -> None:
    """Columns pair by position, so the same names in another order are a mistake."""
    if names != expected and sorted(names) == sorted(expected):
        raise InputError(
            f"The columns {whose} are in different orders: {listed(names)} and {listed(expected)}. "
            "Put them in one order."
        )
