"""One step of a tracker: its rows are reviewed block by block, and it learns from their sums."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.core.arrays import Array, Indices, State, added
from deccal.core.breaches import Breach, alike_in, widened
from deccal.core.errors import PluginError
from deccal.data.censoring import drawn_above
from deccal.data.keyed import Keyed
from deccal.data.keys import Hashes
from deccal.engine.rounds import checked_state
from deccal.models.stages.start.started import checked_atoms
from deccal.models.stages.tracking import breaches
from deccal.models.stages.tracking.due import Due
from deccal.models.stages.tracking.track import Following, Track, Version
from deccal.protocols import Atoms, Resolved, Review, Tracker, checked

_NEW_WEIGHT = 0.1  # how fast a series' usual weight follows its rows'


@frozen(eq=False)
class Tracking:
    """What all steps of a model share."""

    tracker: Configured
    period: float
    allowed: Breach
    """The breaches to which the support gives way."""


@frozen(eq=False)
class Issued:
    """Some rows of a block with their forecast as it was issued, and with any censored outcome drawn from that."""

    rows: Indices
    forecast: Atoms
    outcomes: Array


@frozen(eq=False)
class Reviewed:
    sums: State
    by_series: Keyed
    """By the series' place: the tracker's terms, and then the counts of breaches."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(reduce(added, (each.sums for each in parts)), Keyed.join([each.by_series for each in parts]))


def weights_of(time: Array, series: Hashes, weights: Array) -> Keyed:
    """The rows and the weight of each series at each time."""
    return Keyed.of([time, series], np.column_stack([np.ones(len(time)), weights]))


@frozen(eq=False)
class Step:
    tracking: Tracking
    track: Track
    latest: float
    ages: Array
    """Distinct and rising, in periods before `latest`."""
    pooled: Array
    """(ages,): the weight of each period's rows, relative to their series' usual weights."""
    cells: Indices
    """Distinct and rising: an age's place times the number of series, plus a series' place."""
    own: Array
    """(cells,): the weight of each one's rows."""

    @classmethod
    def of(cls, tracking: Tracking, track: Track, weights: Keyed) -> Self:
        """`weights` are as `weights_of` gives them, for all of the step's rows."""
        times = weights.keys[0]
        places = track.places(weights.keys[1])
        rows, masses = weights.sums.T
        track = _noted(track, places, times, rows, masses)
        latest = max(track.versions[-1].time, float(times[-1]))
        ages, age = np.unique(np.rint((latest - times) / tracking.period), return_inverse=True)
        cells, cell = np.unique(age * len(track.series) + places, return_inverse=True)
        pooled = np.bincount(age, masses / track.weights[places])
        return cls(tracking, track, latest, ages, cast(Array, pooled), cells, cast(Array, np.bincount(cell, masses)))

    def review(self, due: Due) -> tuple[Reviewed, list[Issued]]:
        track = self.track
        period = self.tracking.period
        places = track.places(due.series)
        versions = track.as_of(due.origin).clip(0)
        ahead = np.rint((due.time - track.times[versions]) / period).clip(1)
        following = Following(self.tracking.tracker, track, versions, places, ahead)
        resolved = self._resolved(due, places)
        sums = cast(State, {})
        terms = list[Array]()
        issued = list[Issued]()
        for rows, fitted, raw, wide in self._alike(due, following):
            own = following.take(rows)
            outcomes = due.outcomes[rows]
            if due.censored is not None and not np.isnan(due.censored[rows, 0]).all():
                outcomes = _uncensored(evolve(own.apply(wide, raw), support=wide.support), outcomes, due.censored[rows])
            review = _checked_review(own, wide, raw, Resolved(outcomes, *(each[rows] for each in resolved)))
            sums = added(sums, review.sums)
            terms.append(np.hstack([review.terms, breaches.terms(fitted.support, due.outcomes[rows])]))
            issued.append(Issued(rows, evolve(review.issued, support=wide.support), outcomes))
        order = np.concatenate([each.rows for each in issued])
        return Reviewed(sums, Keyed.of([places[order]], np.concatenate(terms))), issued

    def learnt(self, reviewed: Reviewed, origins: Array) -> Track:
        """The track with its next version. Rows have been, or will be, issued at `origins`, which are sorted."""
        track = self.track
        tracker = self.tracking.tracker
        now = track.versions[-1]
        by_series = reviewed.by_series.dense(len(track.series))
        terms, counts = np.hsplit(by_series, [by_series.shape[1] - track.breaches.shape[1]])
        elapsed = float(np.rint((self.latest - now.time) / self.tracking.period))
        state, own = cast(Tracker, tracker.component).learn(now.state, now.own, reviewed.sums, terms, elapsed)
        state = checked_state(state, str(tracker), "learn")
        own = checked(own, now.own.shape, str(tracker), "learn, for the series")
        following_origin = origins[min(int(np.searchsorted(origins, self.latest)), len(origins) - 1)]
        is_origin = bool(following_origin - self.latest < self.tracking.period / 2)
        counts = breaches.faded(track.breaches, elapsed) + counts
        return track.then(Version(self.latest, state, own, counts, is_origin))

    def _resolved(self, due: Due, places: Indices) -> tuple[Array, ...]:
        """The columns of a `Resolved` that follow the outcomes."""
        age = np.rint((self.latest - due.time) / self.tracking.period)
        period = np.searchsorted(self.ages, age)
        own = self.own[np.searchsorted(self.cells, period * len(self.track.series) + places)]
        weights = due.weights / self.track.weights[places]
        return weights, age, weights / self.pooled[period], due.weights / own

    def _alike(self, due: Due, following: Following) -> Iterator[tuple[Indices, Atoms, Atoms, Atoms]]:
        """Rows of one version and one support: their fitted and raw forecasts, and the fitted on that support."""
        flags = breaches.flags(self.track.breaches, following.place) & self.tracking.allowed
        sets = np.column_stack([following.version, flags])
        for positions, all_fitted, all_raw in due.made:
            for own in alike_in(sets[positions]):
                is_all = len(own) == len(positions)
                fitted, raw = (all_fitted, all_raw) if is_all else (all_fitted.take(own), all_raw.take(own))
                support = widened(fitted.support, flags[positions[own[0]]])
                yield positions[own], fitted, raw, evolve(fitted, support=support)


def _noted(track: Track, places: Indices, times: Array, rows: Array, masses: Array) -> Track:
    """With the latest time and the usual weight of each of these series."""
    seen, place = np.unique(places, return_inverse=True)
    usual = track.weights.copy()
    last_seen = track.last_seen.copy()
    mean_weights = np.bincount(place, masses) / np.bincount(place, rows)
    usual[seen] += np.where(usual[seen] > 0, _NEW_WEIGHT, 1) * (mean_weights - usual[seen])
    np.maximum.at(last_seen, places, times)
    return evolve(track, last_seen=last_seen, weights=usual)


def _uncensored(issued: Atoms, outcomes: Array, censored: Array) -> Array:
    least, chances = censored.T
    rows = np.flatnonzero(~np.isnan(least))
    outcomes = outcomes.copy()
    outcomes[rows, 0] = drawn_above(issued.take(rows), least[rows], chances[rows], least[rows])
    return outcomes


def _checked_review(following: Following, fitted: Atoms, raw: Atoms, resolved: Resolved) -> Review:
    owner = str(following.tracker)
    review = cast(Tracker, following.tracker.component).review(*following.rows(fitted, raw), resolved)
    if not isinstance(review, Review):
        raise PluginError(f"The {owner} returned {type(review).__name__}, not a Review, from review.")
    checked_atoms(review.issued, raw, owner)
    checked(review.terms, (len(raw), None), owner, "review, as terms")
    return review
