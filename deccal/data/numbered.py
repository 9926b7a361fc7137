"""Dates that come as numbers: 202401, 20240131, and 1.2024, which is what a reader makes of 01.2024."""

import numpy as np

from deccal.core.arrays import Array

SPELLINGS = {"yyyymmdd": "20240131", "yyyymm": "202401", "mm.yyyy": "01.2024"}
_YEARS = (1900, 2099)


def seconds_of(numbers: Array, spelling: str) -> Array:
    """Since 1970. NaN for a number that is no date in this spelling."""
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
    if spelling == "mm.yyyy":
        return float(f"{month}.{year}")
    return year * 100 + month if spelling == "yyyymm" else year * 10_000 + month * 100 + day
