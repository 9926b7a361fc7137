"""Times as counts of periods."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, first
from deccal.core.errors import ROW_FIRST, InputError

_DAY = 86_400  # seconds
_MONTH = 365.2425 / 12 * _DAY
_FAR = {True: (300, 1100), False: (200, 2000)}  # an odd gap and an absurd one: in days for dates, else in periods
_FEWEST_PERIODS = 24  # which are never far
_ALIKE = 0.15  # gaps within this share of the usual one are one period: months, or days around a change of clocks


@frozen
class Calendar:
    dated: bool
    """Whether times are dates, held as seconds since 1970, and not plain numbers."""
    period: float
    last: float
    """The latest time whose outcome was learnt."""
    longest_gap: float = 0.0
    """Between two times that were learnt. 0 while there has been only one, and so no period to measure."""

    @classmethod
    def of(cls, time: Array, origin: Array | None, dated: bool, last: float) -> Self:
        """The period is the usual gap between two times."""
        gaps = np.diff(np.unique(time))
        longest = float(gaps.max(initial=0))
        if not len(gaps):
            gaps = np.ones(1) if origin is None else np.diff(np.unique(np.r_[time, origin]))
        usual = gaps[np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < _ALIKE]
        period = float(usual.mean())
        months = round(period / _MONTH)
        is_monthly = dated and months and abs(period / months / _MONTH - 1) < _ALIKE and (usual % (7 * _DAY)).any()
        return cls(dated, months * _MONTH if is_monthly else period, last, longest)

    def horizons(self, time: Array, origin: Array | None) -> Array:
        """How many periods each time lies after its origin, or else after the last time learnt: at least 1."""
        since = self.last if origin is None else np.where(np.isnan(origin), self.last, origin)
        return np.asarray(np.maximum(np.rint((time - since) / self.period), 1))

    def after(self, time: Array, counts: Indices, origin: Array | None) -> Self:
        """Having learnt `counts` rows at each of these rising times. One that is absurdly far ahead is refused."""
        times = np.unique(np.r_[self.last, time[time > self.last]])
        if not self.longest_gap:
            return self.of(np.r_[self.last, time], origin, self.dated, float(times[-1]))
        gaps = np.diff(times)
        odd, absurd = (
            max(each * (_DAY if self.dated else self.period), _FEWEST_PERIODS * self.period, 2 * self.longest_gap)
            for each in _FAR[self.dated]
        )
        # A few rows that stand far apart from the rest of their own batch are a slip. A whole batch may follow a pause.
        apart = (gaps > odd) & (np.cumsum(counts[::-1])[::-1][time > self.last] < counts.sum() / 2)
        far = apart | (gaps > absurd)
        if far.any():
            raise InputError(
                f"{ROW_FIRST} has a time that lies {gaps[far][0] / self.period:,.0f} periods after any before it. Is "
                "its year mistyped? Correct it or, if the pause is real, calibrate a new model.",
                first(time >= times[1:][far][0]),
                code="far-ahead",
                role="time",
            )
        return evolve(self, last=float(times[-1]), longest_gap=float(gaps.max(initial=self.longest_gap)))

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
