"""Dates that come as numbers: 202401, 202452, 20240131, and 1.2024, which is what a reader makes of 01.2024.

Such numbers jump at the turn of the year, so none may pass for a count of steps. Each shape is read or refused.
"""

import datetime

import numpy as np

from deccal.core.arrays import Array, Mask

SPELLINGS = {"yyyymmdd": "20240131", "yyyymm": "202401", "yyyyww": "202452", "mm.yyyy": "01.2024"}
UNREAD = {
    "yyyyq": ("quarters", "2024-Q1"),
    "yyyyddd": ("days of the year", "2024-01-31"),
    "yyyymmddhh": ("hours", "2024-01-31 14:00"),
    "ww.yyyy": ("weeks", "2024-W05"),
    "yyyy.ww": ("months or weeks", "2024-01 or 2024-W05"),
}
"""Shapes that are refused: what each seems to count, and how to write that."""
_YEARS = (1900, 2099)
_WEEKS = 53
# The digits that follow the year, and the least and the most that they count. Thirteen periods may be a fiscal year
# or a quarter's weeks, so they get the shape of months, which refuses them. Some calendars have a week 0.
_AFTER_THE_YEAR = {"yyyymm": (2, 1, 13), "yyyyww": (2, 0, _WEEKS), "yyyyq": (1, 1, 4), "yyyyddd": (3, 1, 366)}


def has_shape(numbers: Array, shape: str) -> Mask:
    """Whether each number looks like one of `SPELLINGS` or `UNREAD`, though it may be no real date."""
    if shape == "yyyymmddhh":
        return has_shape(numbers // 100, "yyyymmdd") & np.isin(numbers % 100, np.arange(25))
    if shape == "ww.yyyy":
        return _is_year_and_count(np.round(numbers % 1 * 10_000, 4), numbers // 1, 1, _WEEKS)
    if shape == "yyyy.ww":
        return _is_year_and_count(numbers // 1, np.round(numbers % 1 * 100, 4), 1, _WEEKS)
    if shape in _AFTER_THE_YEAR:
        digits, least, most = _AFTER_THE_YEAR[shape]
        return _is_year_and_count(numbers // 10**digits, numbers % 10**digits, least, most)
    return np.isfinite(seconds_of(numbers, shape))


def _is_year_and_count(year: Array, count: Array, least: int, most: int) -> Mask:
    return np.isin(year, np.arange(_YEARS[0], _YEARS[1] + 1)) & np.isin(count, np.arange(least, most + 1))


def _mondays(numbers: Array) -> Array:
    """Of ISO weeks. The first has 4 January in it, and each belongs to the year of its Thursday."""
    is_shaped = has_shape(numbers, "yyyyww")
    year, week = np.divmod(np.where(is_shaped, numbers, 0).astype(np.int64), 100)
    years = (year - 1970).astype("M8[Y]")
    days = np.busday_offset(years.astype("M8[D]") + 3, 0, "backward", weekmask="Mon") + 7 * (week - 1)
    is_week = is_shaped & ((days + 3).astype("M8[Y]") == years)
    return np.where(is_week, days.astype("M8[s]").astype(np.int64), np.nan)


def seconds_of(numbers: Array, spelling: str) -> Array:
    """Since 1970. NaN for a number that is no date in this spelling."""
    if spelling == "yyyyww":
        return _mondays(numbers)
    scaled = np.nan_to_num(numbers).clip(0, 1e9) * (10_000 if spelling == "mm.yyyy" else 1)
    digits = np.rint(scaled).astype(np.int64)
    if spelling == "mm.yyyy":
        digits = digits % 10_000 * 100 + digits // 10_000 % 100
    if spelling != "yyyymmdd":
        digits = digits * 100 + 1
    year = digits // 10_000
    month = digits // 100 % 100
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (digits % 100 - 1)
    is_date = (year >= _YEARS[0]) & (year <= _YEARS[1]) & (month >= 1) & (month <= 12)
    is_date &= (days.astype("M8[M]") == months) & (np.abs(scaled - np.rint(scaled)) < 1e-6)
    if spelling == "mm.yyyy":
        is_date &= numbers < 13
    return np.where(is_date, days.astype("M8[s]").astype(np.int64), np.nan)


def spellings_of(numbers: Array) -> frozenset[str]:
    """Those in which every number that is not missing is a date."""
    known = np.unique(numbers[~np.isnan(numbers)])
    return frozenset(each for each in SPELLINGS if not np.isnan(seconds_of(known, each)).any())


def number_of(seconds: float, spelling: str) -> float:
    """A date as the user wrote it."""
    year, month, day = map(int, str(np.datetime64(int(seconds), "s").astype("M8[D]")).split("-"))
    if spelling == "yyyyww":
        iso = datetime.date(year, month, day).isocalendar()
        return iso.year * 100 + iso.week
    if spelling == "mm.yyyy":
        return float(f"{month}.{year}")
    return year * 100 + month if spelling == "yyyymm" else year * 10_000 + month * 100 + day
