"""Times as counts of periods."""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.base.arrays import Array
from deccal.base.errors import InputError
from deccal.values import inputs

_MONTH = 365.2425 / 12 * 86_400  # seconds
_ALIKE = 0.15  # gaps within this share of the usual one are one period: months, or days around a change of clocks


@frozen
class Calendar:
    dated: bool
    """Whether times are dates, held as seconds since 1970, and not plain numbers."""
    period: float
    last: float
    """The latest time whose outcome was learnt."""

    @classmethod
    def of(cls, time: Array, origin: Array | None, dated: bool, last: float) -> Self:
        """The period is the usual gap between two times."""
        gaps = np.diff(np.unique(time))
        if not len(gaps):
            gaps = np.ones(1) if origin is None else np.diff(np.unique(np.r_[time, origin]))
        usual = gaps[np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < _ALIKE]
        period = float(usual.mean())
        months = round(period / _MONTH)
        is_monthly = dated and months and abs(period / months / _MONTH - 1) < _ALIKE and (usual % (7 * 86_400)).any()
        return cls(dated, months * _MONTH if is_monthly else period, last)

    def horizons(self, time: Array, origin: Array | None) -> Array:
        """How many periods each time lies after its origin, or else after the last time learnt: at least 1."""
        since = self.last if origin is None else np.where(np.isnan(origin), self.last, origin)
        return np.asarray(np.maximum(np.rint((time - since) / self.period), 1))

    def require_alike(self, dated: bool | None, role: str = "time") -> None:
        if dated is not None and dated != self.dated:
            given, learnt = ("dates", "numbers") if dated else ("numbers", "dates")
            message = f"The {role} is given as {given}, and the model learnt times that are {learnt}. Give {learnt}."
            raise InputError(message, code="unlike-times", role=role)


def is_dated(times: object) -> bool | None:
    """Whether a column that `inputs.times` can read holds dates. None if it holds nothing."""
    cells = inputs.array_of(times, "time").ravel()
    cell = next((each for each in cells if not inputs.is_missing(each)), None)
    if cell is None:
        return None
    return isinstance(cell, str | np.datetime64) or hasattr(cell, "year")
