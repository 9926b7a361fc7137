"""Rows with their outcomes, put through a tracker in the order in which they became known."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core import limits
from deccal.core.arrays import Array, Indices
from deccal.core.atoms import joined
from deccal.data.batch import Batch
from deccal.data.keyed import keyed
from deccal.data.keys import Hashes
from deccal.data.rows import Join, Rows, T
from deccal.data.timeline import Timeline
from deccal.forecasts.piece import Mixture
from deccal.models.stages.tracking.due import Due, Forecasts, steps_of
from deccal.models.stages.tracking.step import Issued, Reviewed, Step, Tracking, weights_of
from deccal.models.stages.tracking.track import Track

_Seen = Any  # by an onlooker


@frozen
class Onlooker(Generic[T]):
    """Sees the rows with their forecasts as issued. The raw forecast is then their `before`."""

    look: Callable[[Batch], T]
    join: Join[T]
    note: Callable[[T], object]
    """Is told what was seen of whole periods, in their order."""


@frozen(eq=False)
class Learner:
    tracking: Tracking
    forecasts: Forecasts
    single_times: int
    """How many of the latest times are learnt one by one."""

    def learnt(self, track: Track, rows: Rows[Batch], since: float, onlooker: Onlooker[Any] | None) -> Track:
        """`rows` are in order of time, and each has an origin. Series that were last seen before `since` are let go."""
        timeline = cast(Timeline, Timeline.over(rows))
        track = track.with_series(cast(Hashes, rows.fold(lambda block: _united([block.tracked]), _united)), since)
        limits.require_series(len(track.series))
        track = evolve(track, lag=max(track.lag, timeline.lag))
        # Rows that are forecast after this call will have its last time as their origin.
        origins = np.union1d(timeline.origins, timeline.times[-1:])
        look, join = (onlooker.look, onlooker.join) if onlooker else (None, None)
        for steps in steps_of(timeline, len(track.series), self.single_times, track.dimensions):
            own = rows.span(slice(steps[0].start, steps[-1].stop))
            if len(steps) == 1:
                track, seen = self._large_step(track, own, origins, look, join)
            else:
                whole = own.sort(lambda block: np.zeros(len(block)), Batch.stack, together=True)
                work = partial(self._small_steps, track, steps, origins, look)
                track, seen = cast(tuple[Track, _Seen], whole.fold(work, lambda parts: parts[0]))
            if onlooker:
                onlooker.note(seen)
        return track

    def _large_step(
        self,
        track: Track,
        rows: Rows[Batch],
        origins: Array,
        look: Callable[[Batch], _Seen] | None,
        join: Join[_Seen] | None,
    ) -> tuple[Track, _Seen]:
        """All that passes from the rows to the tracker is sums: for the pool, and for each series."""
        weights = keyed(rows, lambda block: weights_of(cast(Array, block.time), block.tracked, block.weights))
        step = Step.of(self.tracking, track, weights)
        forecasts = self.forecasts

        def review(block: Batch) -> tuple[Reviewed, _Seen]:
            reviewed, issued = step.review(Due.of(block, forecasts))
            return reviewed, look and look(_as_issued(block, issued))

        def together(parts: Sequence[tuple[Reviewed, _Seen]]) -> tuple[Reviewed, _Seen]:
            return Reviewed.join([each[0] for each in parts]), join and join([each[1] for each in parts])

        reviewed, seen = cast(tuple[Reviewed, _Seen], rows.fold(review, together))
        return step.learnt(reviewed, origins), seen

    def _small_steps(
        self, track: Track, steps: Sequence[slice], origins: Array, look: Callable[[Batch], _Seen] | None, batch: Batch
    ) -> tuple[Track, _Seen]:
        """These run where their rows lie, which spares a cluster a round trip for each."""
        due = Due.of(batch, self.forecasts)
        all_issued = list[Issued]()
        for rows in steps:
            first = rows.start - steps[0].start
            own = due.span(slice(first, rows.stop - steps[0].start))
            step = Step.of(self.tracking, track, weights_of(own.time, own.series, own.weights))
            reviewed, issued = step.review(own)
            track = step.learnt(reviewed, origins)
            all_issued += [evolve(each, rows=first + each.rows) for each in issued]
        return track, look and look(_as_issued(batch, all_issued))


def _united(series: Sequence[Hashes]) -> Hashes:
    found = np.unique(np.concatenate(series))
    limits.require_series(len(found))
    return found


def _as_issued(batch: Batch, issued: Sequence[Issued]) -> Batch:
    rows: Indices = np.concatenate([each.rows for each in issued])
    batch = batch.take(rows)
    forecast = Mixture(batch.forecast.domain, joined([each.forecast for each in issued]))
    outcomes = np.concatenate([each.outcomes for each in issued])
    return evolve(batch, forecast=forecast, before=batch.forecast, outcomes=outcomes)
