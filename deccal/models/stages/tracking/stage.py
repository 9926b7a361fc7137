"""The stage that follows the drift since the fit, by the config's tracker."""

from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.data.batch import Batch, sample_of
from deccal.data.calendar import Calendar
from deccal.models.stages.support import BREACHES
from deccal.models.stages.tracking import breaches
from deccal.models.stages.tracking.live import Live
from deccal.models.stages.tracking.replaying import warmed
from deccal.models.stages.tracking.track import Following
from deccal.protocols import Fit, Inner, Task

_VERSION = "version"  # the mark of each row's place among the track's versions, or -1 if it is from before them all
_PLACE = "the series' place in the track"
_AHEAD = "periods beyond the version"


@frozen
class TrackingStage:
    """A fit without time has no state here until its first update."""

    state_class: ClassVar = Live
    is_passive: ClassVar = True  # but for the rows that it marks

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Live | None]:
        fit = inner(task)
        assembly = task.need(Assembly)
        if task.sample.calendar is None or assembly.tracker is None:
            return fit, None
        task.progress("warming the tracker")
        return fit, warmed(fit, assembly, task.rows, sample_of(task.rows, np.random.default_rng(0)))

    def mark(self, live: Live, batch: Batch, inner: Fit, /) -> Batch:
        """Each row is forecast from the latest state that its origin allows, and that knew nothing of its own time."""
        calendar = batch.calendar
        if live.tracked_from is None or calendar is None:
            return inner.marked(batch)
        time = _times(live, calendar, batch)
        just_before = np.nextafter(time, -np.inf)
        origins = just_before if batch.origin is None else np.fmin(batch.origin, just_before)
        version = np.where(time > live.tracked_from, live.track.as_of(origins), -1)
        if len(batch) and (version < 0).all():
            return inner.marked(batch)
        ahead = np.ones(len(batch))
        if calendar.longest_gap:
            ahead = np.rint((time - live.track.times[version]) / calendar.period).clip(1)
        places = live.track.places(batch.tracked)
        marks = {**batch.marks, _VERSION: version}
        flags = breaches.flags(live.track.breaches, places)
        if flags.any():
            marks[BREACHES] = flags
        beside = {**batch.beside, _PLACE: cast(Array, places), _AHEAD: ahead}
        return inner.marked(evolve(batch, marks=marks, beside=beside))

    def apply(self, live: Live, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms | Averaged:
        if not is_followed(batch):
            return inner.averaged(raw, batch)
        fitted = inner.predict(raw, batch)
        places = cast(Indices, batch.beside[_PLACE])
        following = Following(
            live.tracker, live.track, batch.marks[_VERSION], places, cast(Array, batch.beside[_AHEAD])
        )
        return batch.kind.possible(following.apply(fitted, raw), fitted.support)


def is_at_work(batch: Batch) -> bool:
    """Whether the tracker serves any of these marked rows, or of those that were marked with them."""
    return _VERSION in batch.marks


def is_followed(batch: Batch) -> bool:
    """Whether the tracker serves the first row, and so all that have its marks."""
    return is_at_work(batch) and bool(batch.marks[_VERSION][0] >= 0)


def knows_series(batch: Batch) -> Mask:
    """Whether the tracker has seen each marked row's series: (n,)."""
    return np.asarray(batch.beside[_PLACE] >= 0) if is_at_work(batch) else np.zeros(len(batch), bool)


def _times(live: Live, calendar: Calendar, batch: Batch) -> Array:
    """Without a time, a model that is being updated forecasts the next period.

    A fresh fit may be meant for any later one, so its rows are taken to lie as far ahead as its history is long.
    """
    unknown = calendar.last + calendar.period * (1 if live.last else live.fitted_periods)
    return np.full(len(batch), unknown) if batch.time is None else np.nan_to_num(batch.time, nan=unknown)
