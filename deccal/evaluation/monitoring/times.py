"""From times as deccal holds them, back to the user's own type and to text."""

import datetime
import sys

import numpy as np

from deccal.core import inputs
from deccal.data.calendar import is_dated
from deccal.data.numbered import SPELLINGS, number_of

_EPOCH = datetime.datetime(1970, 1, 1)


def cell_of(column: object, row: int) -> object:
    """One time as the user gave it."""
    if getattr(column, "ndim", 1) != 1 or hasattr(column, "columns"):
        return inputs.array_of(column, "time").ravel()[row]
    cell = getattr(column, "iloc", column)[row]  # type: ignore[index]
    return cell.item() if isinstance(cell, np.number) else cell


def style_of(column: object) -> str:
    """A word for a column's type of time, from which `restored` can make another like it."""
    if not is_dated(column):
        return "number"
    cell = cell_of(column, int(np.isnan(inputs.times(column, "time")).argmin()))
    if type(cell).__name__ == "Timestamp":
        return "pandas-utc" if getattr(cell, "tzinfo", None) else "pandas"
    if isinstance(cell, datetime.datetime):
        return "datetime-utc" if cell.tzinfo else "datetime"
    if isinstance(cell, datetime.date):
        return "date"
    return "numpy" if isinstance(cell, np.datetime64) else "text"


def restored(time: float, style: str) -> object:
    """A time in the type that `style_of` found."""
    if style in SPELLINGS:
        return number_of(time, style)
    if style == "number":
        return int(time) if time.is_integer() else time
    if style == "text":
        return written(time, style)
    moment = _EPOCH + datetime.timedelta(seconds=time)
    moment = moment.replace(tzinfo=datetime.UTC) if style.endswith("-utc") else moment
    if style.startswith("pandas") and "pandas" in sys.modules:
        return sys.modules["pandas"].Timestamp(moment)
    if style == "date":
        return moment.date()
    return np.datetime64(moment) if style == "numpy" else moment


def written(time: float, style: str) -> str:
    """`17`, `2024-03-31` or `2024-03-31 06:00:00`."""
    if style in SPELLINGS:
        return f"{number_of(time, style):07.4f}" if style == "mm.yyyy" else str(number_of(time, style))
    if style == "number":
        return f"{time:.15g}"
    text = str(_EPOCH + datetime.timedelta(seconds=time))
    return f"{text} UTC" if style.endswith("-utc") else text.removesuffix(" 00:00:00")
