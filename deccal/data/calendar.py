"""Times as counts of periods."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, first
from deccal.core.errors import ROW_FIRST, InputError
from deccal.data.grids import Grid, usual_gap
from deccal.data.keys import Keys, places_of
from deccal.data.mistyped import far_in_fit, far_in_update


@frozen
class Calendar:
    dated: bool
    """Whether times are dates, held as seconds since 1970, and not plain numbers."""
    period: float
    """The usual gap between the times of all series together."""
    last: float
    """The latest time whose outcome was learnt."""
    longest_gap: float = 0.0
    """Between two times that were learnt. 0 while there has been only one, and so no period to measure."""
    spelling: str = ""
    """How the fit's dates were written, if as numbers."""
    patterns: tuple[tuple[Grid, ...], ...] = ()
    """The commonest first, each as the grids that fit it equally well. With none, times are `period` apart."""
    pattern_of: Mapping[str, int] = field(factory=dict, hash=False)
    """For each series that has another than the commonest."""
    has_origins_between: bool = False
    """Whether the fit's origins fell between times, as a cutoff on the 9th does among months."""
    holidays: tuple[int, ...] = ()
    """Days that every year lacked, such as 1225."""

    @classmethod
    def of(cls, time: Array, origin: Array | None, dated: bool, last: float) -> Self:
        """The period is the usual gap between two times."""
        gaps = np.diff(np.unique(time))
        longest = float(gaps.max(initial=0))
        if not len(gaps):
            gaps = np.ones(1) if origin is None else np.diff(np.unique(np.r_[time, origin]))
        return cls(dated, usual_gap(gaps, dated), last, longest)

    def horizons(self, time: Array, origin: Array | None, series: Keys | None = None) -> Array:
        """How many of its series' times each lies after its origin, or else after the last one learnt: at least 1."""
        since = np.full(len(time), self.last) if origin is None else np.nan_to_num(origin, nan=self.last)
        found = np.full(len(time), np.nan)
        for rows, grids in self.by_pattern(series, len(time)):
            known = rows[~np.isnan(time[rows])]
            found[known] = grids[0].steps(time[known], since[known], self.has_origins_between)
        return np.asarray(np.maximum(found, 1))

    def by_pattern(self, series: Keys | None, count: int) -> Iterator[tuple[Indices, tuple[Grid, ...]]]:
        """The positions of the rows that share a pattern, and its grids. A new series has the commonest."""
        if series is None or not self.pattern_of:
            yield np.arange(count), self.patterns[0] if self.patterns else (Grid(self.period),)
            return
        which = np.array([*self.pattern_of.values(), 0])[places_of(series, self.pattern_of)]
        for each in np.unique(which):
            yield np.flatnonzero(which == each), self.patterns[each]

    def after(self, time: Array, counts: Indices, origin: Array | None) -> Self:
        """Having learnt `counts` rows at each of these rising times. One that seems mistyped is refused."""
        times = np.unique(np.r_[self.last, time[time > self.last]])
        if not self.longest_gap:
            measured = self.of(np.r_[self.last, time], origin, self.dated, float(times[-1]))
            apart = time[far_in_fit(time, counts, measured.period, self.dated) & (time > self.last)]
            if len(apart):
                raise measured._too_far(time, float(apart[0]), times)
            return evolve(self, period=measured.period, last=measured.last, longest_gap=measured.longest_gap)
        far = far_in_update(time, counts, self.last, self.period, self.longest_gap, self.dated)
        if far is not None:
            raise self._too_far(time, far, times)
        return evolve(self, last=float(times[-1]), longest_gap=float(np.diff(times).max(initial=self.longest_gap)))

    def _too_far(self, time: Array, far: float, known: Array) -> InputError:
        periods = (far - known[known < far].max()) / self.period
        return InputError(
            f"{ROW_FIRST} has a time that lies {periods:,.0f} periods after any before it. Is its month or year "
            "mistyped? Correct it. If the pause is real, give the rows before it in an update of their own or, "
            "if that is refused too, calibrate a new model on the rows since the pause.",
            first(time >= far),
            code="far-ahead",
            role="time",
        )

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
