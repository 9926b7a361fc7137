"""Putting rows through a model's tracker: a fit's own, so that it starts warm, and those of each update."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Configured
from deccal.core.arrays import Array, spans
from deccal.data.batch import Batch, in_memory
from deccal.data.calendar import Calendar
from deccal.data.censoring import as_seen
from deccal.data.rows import Rows, count, drawn
from deccal.data.timeline import in_order, origins_of
from deccal.forecasts.inner import outlooks, selected
from deccal.models.contents import Contents
from deccal.models.fitting.bounds import allowed_breaches
from deccal.models.repair import RowFits
from deccal.models.tracking.due import Made
from deccal.models.tracking.kept import Kept
from deccal.models.tracking.learning import Learner, Onlooker
from deccal.models.tracking.ledger import Ledger, window_of
from deccal.models.tracking.live import Live
from deccal.models.tracking.step import Tracking
from deccal.models.tracking.track import Track

_BLOCK_ROWS = 1024
_WARM_ROWS, _WARM_PERIODS = 20_000, 32  # the latest so many rows warm a tracker, or periods if those are more
_MOST_WARM_ROWS = 200_000
# A step has a fixed cost, so only the latest so many times are learnt one by one.
_WARM_SINGLE_TIMES = 250
_SINGLE_TIMES = 1000


def warmed(contents: Contents, rows: Rows[Batch], sample: Batch) -> Live:
    """What a model that has just been fitted to `rows` keeps for its first update."""
    calendar, total, rng = cast(Calendar, contents.calendar), count(rows), np.random.default_rng(0)
    times = cast(Array, sample.time)
    since = calendar.last - calendar.period * window_of(total / len(np.unique(times)))
    first = float(np.quantile(times, max(0, 1 - _WARM_ROWS / total), method="lower"))
    first = min(first, calendar.last - (_WARM_PERIODS - 0.5) * calendar.period)
    latest = rows.update(lambda block: block.take(cast(Array, block.time) >= first))
    warming = in_memory(as_seen(_as_weighed(drawn(latest, _MOST_WARM_ROWS, rng))))
    track = replayed(contents, None, warming, since, single_times=_WARM_SINGLE_TIMES)
    kept = Kept.of(_as_weighed(sample), total) if total == len(sample) else None
    periods = 1 + float(calendar.last - times.min()) / calendar.period
    return Live(track, Ledger.over(rows, since), kept, tracked_from=calendar.last, fitted_periods=periods)


def _as_weighed(cases: Batch) -> Batch:
    """With the user's own weights, which those of later updates can be set beside."""
    return evolve(cases, weights=cases.weights * cases.weight_unit, weight_unit=1.0)


def replayed(
    contents: Contents,
    track: Track | None,
    rows: Rows[Batch],
    since: float,
    onlooker: Onlooker[Any] | None = None,
    single_times: int = _SINGLE_TIMES,
) -> Track:
    """The track after `rows`, which have the model's own order of classes. One with no origin knew all before it."""
    tracker, period = cast(Configured, contents.pooled.assembly.tracker), cast(Calendar, contents.calendar).period
    rows = in_order(rows.update(lambda block: evolve(block, origin=origins_of(block), ids=block.tracked)))
    forecasts = partial(_forecasts, evolve(contents, live=None, monitor=None, sightings=None))
    if track is None:
        head = drawn(rows.span(slice(0, _BLOCK_ROWS)), _BLOCK_ROWS, np.random.default_rng(0))
        some, fitted, _ = next(forecasts(head))
        track = Track.begin(tracker, fitted, head.outcomes[some], float(cast(Array, head.time)[0] - period))
    tracking = Tracking(tracker, period, allowed_breaches(contents.pooled.assembly.outcome))
    return Learner(tracking, forecasts, single_times).learnt(track, rows, since, onlooker)


def _forecasts(contents: Contents, cases: Batch) -> Iterator[Made]:
    repair = RowFits.of(contents, cases.forecast, cases.known, None if contents.by is None else cases.by)
    for span in spans(len(cases), _BLOCK_ROWS):
        for alike in repair.take(span).alike():
            for positions, outlook in outlooks(selected(cases.forecast, span.start + alike)):
                own = repair.take(rows := span.start + alike[positions])
                if (dealer := own.fits[int(own.which[0])].dealer) is not None:
                    own = evolve(own, known=evolve(own.known, folds=dealer(cases.take(rows))))
                yield rows, *own.fitted(outlook.atoms)
