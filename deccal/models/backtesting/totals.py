"""A backtest in which each decision is for the total of a path."""

from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.core.errors import InputError
from deccal.core.gathering import among
from deccal.data.along_paths import PERIODS, as_totals
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.dating import horizons_of
from deccal.data.path_steps import steps_along_paths
from deccal.data.rows import Rows
from deccal.data.surveying import calendar_of
from deccal.data.timeline import origins_of
from deccal.forecasts.ensembles import Point
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import quantiles_of, totals_where_whole
from deccal.forecasts.paths.layout import Layout, Places

_SAMPLE_ROWS = 10_000


@frozen
class Periods:
    """How rows are placed on their paths. It is settled before there is a model, since the rival needs paths too."""

    calendar: Calendar
    first: float
    """The shortest horizon."""

    @classmethod
    def of(cls, rows: Rows[Batch], like: Batch) -> Self:
        placed = rows.update(lambda block: block.take(~np.isnan(cast(Array, block.time) + origins_of(block))))
        has_paths = like.origin is not None and like.kind.has_size and not like.kind.is_vector
        sample = placed.draw(_SAMPLE_ROWS, np.random.default_rng(0)) if has_paths else None
        if sample is None:
            message = "A total is over the numbers that were forecast from one origin. Give numbers, with their origin."
            raise InputError(message, code="no-paths", role="origin")
        calendar = cast(Calendar, calendar_of(placed, sample))
        first = placed.fold(lambda block: horizons_of(calendar, block).min(), np.min)
        return cls(calendar, float(cast(float, first)))

    def units(self, batch: Batch) -> Batch:
        """A row for each of a block's paths."""
        return PathsInBlock.of(batch, self).totals(batch)


@frozen(eq=False)
class PathsInBlock:
    """The paths of a block, which holds each of them whole."""

    layout: Layout
    path: Indices  # (n,): each row's

    @classmethod
    def of(cls, batch: Batch, periods: Periods) -> Self:
        time = cast(Array, batch.time)
        origin = cast(Array, batch.origin)
        count = len(batch)
        calendar = periods.calendar
        period = np.where(np.isnan(time + origin), -1, steps_along_paths(calendar, batch) - periods.first)
        series = next((each for each in (batch.series, batch.by) if each is not None), np.full(count, None))
        period = period.clip(max=2**31).astype(np.intp)
        places = Places(series, origin, period, np.zeros(count, np.intp), np.zeros(count), (), calendar.dated)
        with among(batch.row):
            return cls(Layout.of(places, batch.beside[PERIODS]), places.paths()[0])

    def totals(self, rows: Batch) -> Batch:
        """A row for each path. Its raw forecast is the sum of the medians, which is all that a rival has."""
        medians = self.layout.sums(quantiles_of(rows.forecast, np.array([0.5]))[:, 0, 0])
        return evolve(as_totals(rows, self.layout), forecast=Point(medians))

    def forecast(self, rows: Indices, issued: Forecast) -> tuple[Indices, Forecast]:
        """From the forecast of some rows, their paths and the forecast of each one's total."""
        lengths = self.layout.lengths[self.path[rows]]
        totals, own = totals_where_whole(issued, np.where(lengths > 0, lengths, np.nan))
        return self.path[rows[own.heads]], totals
