"""Putting rows through a model's tracker: a fit's own, so that it starts warm, and those of each update."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly, Configured
from deccal.core.arrays import Array, spans
from deccal.data.batch import Batch, in_memory
from deccal.data.calendar import Calendar
from deccal.data.censoring import as_seen
from deccal.data.rows import Rows, count, drawn
from deccal.data.timeline import in_order, origins_of, span_of
from deccal.forecasts.inner import atom_blocks, selected
from deccal.models.stages.by import fit_of_each, fits_in
from deccal.models.stages.coding import out_of_fold
from deccal.models.stages.support import allowed_breaches
from deccal.models.stages.tracking.due import Made
from deccal.models.stages.tracking.learning import Learner, Onlooker
from deccal.models.stages.tracking.live import Live, window_start
from deccal.models.stages.tracking.schedule import Refit, Schedule
from deccal.models.stages.tracking.step import Tracking
from deccal.models.stages.tracking.track import Track
from deccal.protocols import Fit

_BLOCK_ROWS = 1024
_WARM_ROWS = 20_000  # the latest so many rows of numbers warm a tracker,
_WARM_PERIODS = 32  # or so many periods if those are more
_MOST_WARM_ROWS = 200_000
# A step has a fixed cost, so only the latest so many times are learnt one by one.
_WARM_SINGLE_TIMES = 250
_FEWEST_SINGLE_TIMES = 64
_SINGLE_TIMES = 1000


def warmed(fit: Fit, assembly: Assembly, rows: Rows[Batch], sample: Batch) -> Live:
    """What a model keeps for its first update, once the stages before the tracker have been `fit` to `rows`."""
    calendar = cast(Calendar, sample.calendar)
    total = count(rows)
    rng = np.random.default_rng(0)
    times = cast(Array, sample.time)
    since = window_start(calendar, total / len(np.unique(times)))
    first = float(np.quantile(times, max(0, 1 - _WARM_ROWS / _work(sample) / total), method="lower"))
    first = min(first, calendar.last - (_WARM_PERIODS - 0.5) * calendar.period)
    latest = rows.update(lambda block: block.take(cast(Array, block.time) >= first))
    warming = in_memory(as_seen(_as_weighed(drawn(latest, _MOST_WARM_ROWS, rng))))
    single_times = max(_FEWEST_SINGLE_TIMES, _WARM_SINGLE_TIMES // _work(sample))
    track = Replay(fit, assembly, calendar, is_warm_up=True, single_times=single_times).learnt(None, warming, since)
    periods = 1 + float(calendar.last - times.min()) / calendar.period
    tracker = cast(Configured, assembly.tracker)
    start = cast(tuple[float, float], span_of(rows))[0]
    schedule = Schedule(
        start, calendar.last, total, total / periods, (Refit(-np.inf, calendar.last),), last_fitted=calendar.last
    )
    return Live(tracker, track, schedule, tracked_from=calendar.last, fitted_periods=periods)


def _work(batch: Batch) -> int:
    """How many rows of numbers take a tracker as long as one of these. Each dimension's scenarios must be sorted."""
    return 2 * batch.forecast.domain.dimensions - 1 if batch.kind.has_size else 1


def _as_weighed(batch: Batch) -> Batch:
    """With the user's own weights, which those of later updates can be set beside."""
    return evolve(batch, weights=batch.weights * batch.weight_unit, weight_unit=1.0)


@frozen(eq=False)
class Replay:
    fit: Fit
    """Of the stages before the tracker."""
    assembly: Assembly
    calendar: Calendar
    is_warm_up: bool = False
    """Whether the rows are the fit's own, and so must be forecast out of fold."""
    single_times: int = _SINGLE_TIMES

    @property
    def tracker(self) -> Configured:
        return cast(Configured, self.assembly.tracker)

    def learnt(
        self, track: Track | None, rows: Rows[Batch], since: float, onlooker: Onlooker[Any] | None = None
    ) -> Track:
        """The track after `rows`, with the model's own order of classes. One with no origin knew all before it."""
        tracker = self.tracker
        period = self.calendar.period
        rows = in_order(rows.update(lambda block: evolve(block, origin=origins_of(block), ids=block.tracked)))
        if track is None:
            head = drawn(rows.span(slice(0, _BLOCK_ROWS)), _BLOCK_ROWS, np.random.default_rng(0))
            some, fitted, _ = next(self._forecasts(head))
            track = Track.begin(tracker, fitted, head.outcomes[some], float(cast(Array, head.time)[0] - period))
        tracking = Tracking(tracker, period, allowed_breaches(self.assembly.outcome))
        return Learner(tracking, self._forecasts, self.single_times).learnt(track, rows, since, onlooker)

    def _forecasts(self, batch: Batch) -> Iterator[Made]:
        batch = self.fit.marked(batch)
        fits = fits_in(self.fit)
        for span in spans(len(batch), _BLOCK_ROWS):
            for alike in batch.take(span).alike():
                for positions, raw in atom_blocks(selected(batch.forecast, span.start + alike)):
                    rows = span.start + alike[positions]
                    own = batch.take(rows)
                    if self.is_warm_up:
                        own = out_of_fold(fits[fit_of_each(own)[0]], own)
                    yield rows, self.fit.predict(raw, own), raw
