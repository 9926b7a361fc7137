"""Rows with their outcomes, put through a tracker in the order in which they became known."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.base.arrays import Array, Indices, State, added, summed_by
from deccal.base.errors import PluginError
from deccal.data.cases import Cases
from deccal.data.keys import series_ids
from deccal.engine.rounds import checked_state
from deccal.fitting.started import checked_atoms
from deccal.protocols import Atoms, Resolved, Review, Tracker, checked
from deccal.tracking.track import Following, Track, Version

Forecasts = Callable[[slice], Iterable[tuple[Indices, Atoms, Atoms]]]
"""For a stretch of the rows, in blocks: their positions, their fitted forecast and their raw one."""

_MOST_STEPS = 100
_NEW_WEIGHT = 0.1  # how fast a series' usual weight follows its rows'


@frozen(eq=False)
class Issued:
    rows: Indices
    forecast: Atoms


def learnt(
    track: Track,
    tracker: Configured,
    cases: Cases,
    forecasts: Forecasts,
    period: float,
    since: float,
    issued: Callable[[Issued], object],
) -> Track:
    """`cases` are in order of time, and each has an origin. `issued` is told each row's forecast as it was issued.

    Series that were last seen before `since` are let go.
    """
    time, origin = cast(Array, cases.time), cast(Array, cases.origin)
    track = track.with_series(series := series_ids(cases.series, cases.by, len(cases)), since)
    places = track.places(series)
    track = evolve(track, lag=max(track.lag, float((time - origin).max())))
    for rows in _steps(time, origin):
        track, resolved = _resolved(track, cases, rows, places[rows], period)
        versions = track.as_of(origin[rows]).clip(0)
        ahead = (time[rows] - np.array([each.time for each in track.versions])[versions]) / period
        following = Following(tracker, track, versions, places[rows], np.rint(ahead).clip(1))
        sums: State = {}
        terms, codes = [], []
        for at, review in _reviews(following, resolved, forecasts(rows), rows.start):
            issued(Issued(at + rows.start, review.issued))
            sums = added(sums, review.sums)
            terms.append(review.terms)
            codes.append(following.place[at])
        now = track.versions[-1]
        latest, by_series = (
            max(now.time, time[rows.stop - 1]),
            summed_by(np.concatenate(codes), np.concatenate(terms), len(track.series)),
        )
        state, own = cast(Tracker, tracker.component).learn(
            now.state, now.own, sums, by_series, float(np.rint((latest - now.time) / period))
        )
        own = checked(own, now.own.shape, str(tracker), "learn, for the series")
        track = track.then(Version(float(latest), checked_state(state, str(tracker), "learn"), own))
    return track


def _steps(time: Array, origin: Array) -> Iterator[slice]:
    """A step ends wherever a later row was issued, so that one call for many periods is like a call for each."""
    ends = np.unique(np.r_[np.searchsorted(time, np.unique(origin), side="right"), len(time)])
    ends = ends[ends > 0][::-1][:: -(-len(ends) // _MOST_STEPS)][::-1]
    return (slice(*each) for each in pairwise([0, *ends.tolist()]))


def _resolved(track: Track, cases: Cases, rows: slice, places: Indices, period: float) -> tuple[Track, Resolved]:
    """One step's outcomes; and the track, having noted their series' times and weights."""
    time, weights, count = cast(Array, cases.time)[rows], cases.weights[rows], len(track.series)
    seen = np.bincount(places, minlength=count)
    mean = np.bincount(places, weights, count) / seen.clip(1)
    usual = track.weights + np.where(track.weights > 0, _NEW_WEIGHT, 1) * (seen > 0) * (mean - track.weights)
    last_seen = track.last_seen.copy()
    np.maximum.at(last_seen, places, time)
    weights, age = weights / usual[places], np.rint((max(time[-1], track.versions[-1].time) - time) / period)
    stamp = np.unique(age, return_inverse=True)[1]
    own_stamp = np.unique(stamp * count + places, return_inverse=True)[1]
    shares = (weights / np.bincount(each, weights)[each] for each in (stamp, own_stamp))
    return evolve(track, last_seen=last_seen, weights=usual), Resolved(cases.outcomes[rows], weights, age, *shares)


def _reviews(
    following: Following, resolved: Resolved, blocks: Iterable[tuple[Indices, Atoms, Atoms]], first: int
) -> Iterator[tuple[Indices, Review]]:
    tracker, owner = cast(Tracker, following.tracker.component), str(following.tracker)
    for positions, fitted, raw in blocks:
        versions = following.version[positions - first]
        for version in np.unique(versions):
            at = positions[own := versions == version] - first
            given = (fitted, raw) if own.all() else (fitted.take(own), raw.take(own))
            came = Resolved(
                *(
                    each[at]
                    for each in (resolved.outcomes, resolved.weights, resolved.age, resolved.share, resolved.own_share)
                )
            )
            review = tracker.review(*following.take(at).rows(*given), came)
            if not isinstance(review, Review):
                raise PluginError(f"The {owner} returned {type(review).__name__}, not a Review, from review.")
            checked_atoms(review.issued, given[1], owner)
            checked(review.terms, (len(at), None), owner, "review, as terms")
            yield at, review
