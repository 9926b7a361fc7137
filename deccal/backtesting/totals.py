"""A backtest in which each decision is for the total of a path."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.base.arrays import Indices
from deccal.base.errors import InputError
from deccal.data.along_paths import as_totals
from deccal.data.calendar import Calendar
from deccal.data.cases import Cases
from deccal.forecasts.ensembles import Point
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import quantiles_of, totals_where_whole
from deccal.paths.layout import Layout, Places


@frozen(eq=False)
class Totalled:
    """The paths of a whole history. They are laid out before there is a model, since the rival needs them too."""

    layout: Layout
    path: Indices  # (n,): each row's

    @classmethod
    def of(cls, cases: Cases, periods: object) -> Self:
        if cases.time is None or cases.origin is None or cases.forecast.domain.kind != "number":
            message = "A total is over the numbers that were forecast from one origin. Give numbers, with their origin."
            raise InputError(message, code="no-paths", role="origin")
        placed, count = ~np.isnan(cases.time + cases.origin), len(cases)
        calendar = Calendar.of(cases.time[placed], cases.origin[placed], bool(cases.dated), 0.0)
        horizon = calendar.horizons(cases.time, cases.origin)
        period = np.where(placed, horizon - horizon[placed].min(), -1).clip(max=2**31).astype(np.intp)
        series = next((each for each in (cases.series, cases.by) if each is not None), np.full(count, None))
        places = Places(series, cases.origin, period, np.zeros(count, np.intp), np.zeros(count), (), calendar.dated)
        return cls(Layout.of(places, periods), places.paths()[0])

    def cases(self, rows: Cases) -> Cases:
        """A row for each path. Its raw forecast is the sum of the medians, which is all that a rival has."""
        medians = self.layout.sums(quantiles_of(rows.forecast, np.array([0.5]))[:, 0, 0])
        return evolve(as_totals(rows, self.layout), forecast=Point(medians), row=np.arange(len(medians)))

    def forecast(self, rows: Indices, issued: Forecast) -> tuple[Indices, Forecast]:
        """From the forecast of some rows, their paths and the forecast of each one's total."""
        lengths = self.layout.lengths[self.path[rows]]
        totals, own = totals_where_whole(issued, np.where(lengths > 0, lengths, np.nan))
        return self.path[rows[own.heads]], totals
