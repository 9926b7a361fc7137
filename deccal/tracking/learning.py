"""Rows with their outcomes, put through a tracker in the order in which they became known.

All that passes from the rows to the tracker is sums: for the pool, and for each series.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Generic, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.base import limits
from deccal.base.arrays import Array, Indices, State, added
from deccal.base.errors import PluginError
from deccal.data.cases import Cases
from deccal.data.keyed import Keyed, keyed
from deccal.data.keys import Hashes
from deccal.data.rows import Join, Rows, T
from deccal.data.timeline import Timeline
from deccal.engine.rounds import checked_state
from deccal.fitting.started import checked_atoms
from deccal.forecasts.piece import Mixture
from deccal.protocols import Resolved, Review, Tracker, checked
from deccal.tracking.due import Due, Forecasts, Made, steps_of
from deccal.tracking.track import Following, Track, Version
from deccal.values.atoms import joined

_NEW_WEIGHT = 0.1  # how fast a series' usual weight follows its rows'
_CELLS = 2**15  # pairs of a time and a series that are summed at once, unless one period has more


@frozen
class Onlooker(Generic[T]):
    """Sees the rows with their forecasts as issued. The raw forecast is then their `before`."""

    look: Callable[[Cases], T]
    join: Join[T]
    note: Callable[[T], object]
    """Is told what was seen of whole periods, in their order."""


@frozen(eq=False)
class Learner:
    tracker: Configured
    forecasts: Forecasts
    period: float

    def learnt(self, track: Track, rows: Rows[Cases], since: float, onlooker: Onlooker[Any] | None) -> Track:
        """`rows` are in order of time, and each has an origin. Series that were last seen before `since` are let go."""
        timeline = cast(Timeline, Timeline.over(rows))
        track = track.with_series(cast(Hashes, rows.fold(lambda block: _united([block.tracked]), _united)), since)
        limits.require_series(len(track.series))
        track = evolve(track, lag=max(track.lag, timeline.lag))
        times, counts = timeline.times, timeline.counts
        for step, due in steps_of(rows, timeline, self.forecasts):
            track = self._stepped(_noted(track, due), due, times[step], counts[step], onlooker)
        return track

    def _stepped(
        self, track: Track, rows: Rows[Due], times: Array, counts: Indices, onlooker: Onlooker[Any] | None
    ) -> Track:
        now, count = track.versions[-1], len(track.series)
        step, sums, terms = _Step(self, track, max(now.time, float(times[-1]))), cast(State, {}), 0.0
        look, join = (onlooker.look, onlooker.join) if onlooker else (None, None)
        for span in _periods(step.ages(times), counts, count):
            own = rows.span(span)
            found = cast(_Reviewed, own.fold(partial(step.review, step.shares(own), look), partial(_joined, join)))
            sums, terms = added(sums, found.sums), found.terms.dense(count) + terms  # type: ignore[assignment]
            if onlooker:
                onlooker.note(found.seen)
        elapsed, owner = float(np.rint((step.latest - now.time) / self.period)), str(self.tracker)
        state, each = cast(Tracker, self.tracker.component).learn(now.state, now.own, sums, cast(Array, terms), elapsed)
        each = checked(each, now.own.shape, owner, "learn, for the series")
        return track.then(Version(step.latest, checked_state(state, owner, "learn"), each))


def _united(series: Sequence[Hashes]) -> Hashes:
    limits.require_series(len(found := np.unique(np.concatenate(series))))
    return found


def _noted(track: Track, rows: Rows[Due]) -> Track:
    """With the times and weights of these rows' series."""
    blank = evolve(track, versions=())

    def sums(block: Due) -> Keyed:
        cases = block.cases
        figures = np.column_stack([np.ones(len(cases)), cases.weights])
        return Keyed.of([blank.places(cases.tracked)], figures, -cast(Array, cases.time)[:, None])

    found, usual, last_seen = keyed(rows, sums), track.weights.copy(), track.last_seen.copy()
    (places,), (seen, weight) = found.keys, found.sums.T
    usual[places] += np.where(usual[places] > 0, _NEW_WEIGHT, 1) * (weight / seen - usual[places])
    last_seen[places] = np.maximum(last_seen[places], -found.least[:, 0])
    return evolve(track, last_seen=last_seen, weights=usual)


def _periods(ages: Array, counts: Indices, series: int) -> Iterator[slice]:
    """A step's rows, some whole periods at a time. `ages` and `counts` are of its times."""
    firsts, cells = np.flatnonzero(np.diff(ages, prepend=np.inf)), np.minimum(counts, series)
    batch = (np.cumsum(cells) - cells)[firsts] // _CELLS
    starts = (np.cumsum(counts) - counts)[firsts[np.diff(batch, prepend=-1) > 0]]
    return (slice(*each) for each in pairwise([*starts.tolist(), int(counts.sum())]))


@frozen(eq=False)
class _Reviewed:
    sums: State
    terms: Keyed  # by the series' place
    seen: Any = None  # by an onlooker


def _joined(join: Join[Any] | None, parts: Sequence[_Reviewed]) -> _Reviewed:
    sums, terms = reduce(added, (each.sums for each in parts)), Keyed.join([each.terms for each in parts])
    return _Reviewed(sums, terms, join([each.seen for each in parts]) if join else None)


@frozen(eq=False)
class _Shares:
    """What the rows of each period weigh together, in all and in each series."""

    ages: Array  # distinct and rising
    pooled: Array  # (ages,), relative to each series' usual weight
    cells: Indices  # distinct and rising: the age's place times the number of series, plus the series' place
    own: Array  # (cells,)


@frozen(eq=False)
class _Step:
    learner: Learner
    track: Track
    latest: float

    def ages(self, times: Array) -> Array:
        return np.rint((self.latest - times) / self.learner.period)

    def shares(self, rows: Rows[Due]) -> _Shares:
        track, latest, period = evolve(self.track, versions=()), self.latest, self.learner.period

        def sums(block: Due) -> Keyed:
            ages = np.rint((latest - cast(Array, block.cases.time)) / period)
            return Keyed.of([ages, track.places(block.cases.tracked)], block.cases.weights[:, None])

        found = keyed(rows, sums)
        (ages, stamp), places, own = np.unique(found.keys[0], return_inverse=True), found.keys[1], found.sums[:, 0]
        pooled = np.asarray(np.bincount(stamp, own / track.weights[places]), np.float64)
        return _Shares(ages, pooled, stamp * len(track.series) + places, own)

    def review(self, shares: _Shares, look: Callable[[Cases], object] | None, block: Due) -> _Reviewed:
        cases, track, learner = block.cases, self.track, self.learner
        time, places = cast(Array, cases.time), track.places(cases.tracked)
        versions, age = track.as_of(cast(Array, cases.origin)).clip(0), self.ages(time)
        ahead = np.rint((time - np.array([each.time for each in track.versions])[versions]) / learner.period).clip(1)
        weights, stamp = cases.weights / track.weights[places], np.searchsorted(shares.ages, age)
        own = shares.own[np.searchsorted(shares.cells, stamp * len(track.series) + places)]
        columns = cases.outcomes, weights, age, weights / shares.pooled[stamp], cases.weights / own
        following = Following(learner.tracker, track, versions, places, ahead)
        made = learner.forecasts(cases) if block.made is None else block.made
        at, reviews = zip(*(each for some in made for each in _reviews(following, columns, some)), strict=True)
        rows = np.concatenate(at)
        terms = Keyed.of([places[rows]], np.concatenate([each.terms for each in reviews]))
        found = _Reviewed(reduce(added, (each.sums for each in reviews)), terms)
        if look is None:
            return found
        cases, issued = cases.take(rows), joined([each.issued for each in reviews])
        cases = evolve(cases, forecast=Mixture(cases.forecast.domain, issued), before=cases.forecast)
        return evolve(found, seen=look(cases))


def _reviews(following: Following, resolved: Sequence[Array], made: Made) -> Iterator[tuple[Indices, Review]]:
    """One for the rows of each version. `resolved` are the columns of a `Resolved`."""
    tracker, owner = cast(Tracker, following.tracker.component), str(following.tracker)
    positions, fitted, raw = made
    for version in np.unique(versions := following.version[positions]):
        at = positions[own := versions == version]
        given = (fitted, raw) if own.all() else (fitted.take(own), raw.take(own))
        review = tracker.review(*following.take(at).rows(*given), Resolved(*(each[at] for each in resolved)))
        if not isinstance(review, Review):
            raise PluginError(f"The {owner} returned {type(review).__name__}, not a Review, from review.")
        checked_atoms(review.issued, given[1], owner)
        checked(review.terms, (len(at), None), owner, "review, as terms")
        yield at, review
