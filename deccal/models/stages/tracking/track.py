"""A tracker's recent states, so that any row can be forecast again as it was issued."""

from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.core.arrays import Array, Indices, Selection, State
from deccal.core.errors import PluginError
from deccal.data.keys import Hashes
from deccal.engine.rounds import checked_state
from deccal.models.stages.start.started import checked_atoms
from deccal.models.stages.tracking.breaches import COUNTS
from deccal.protocols import Atoms, Migrates, Tracked, Tracker

_FEWEST_VERSIONS = 4
_MOST_VERSIONS = 64
_MOST_LARGE_VERSIONS = 16
_VERSION_CELLS = 2**22  # of the series' numbers in all versions, beyond which they count as large


@frozen(eq=False)
class Version:
    """The tracker once it had learnt all that it was given up to `time`."""

    time: float
    state: State
    own: Array  # (series, c)
    breaches: Array  # (series, ·): see `tracking.breaches`
    is_origin: bool = False  # whether rows are known to have been issued from it


@frozen(eq=False)
class Track:
    versions: tuple[Version, ...]  # the oldest first
    series: Hashes  # sorted
    last_seen: Array  # (series,): each one's latest time
    weights: Array  # (series,): the usual weight of each one's rows
    lag: float = 0.0  # the longest that an outcome has come after its origin, which says how many versions to keep
    lateness: float = 0.0  # and the furthest that it has been wound back, for as many more

    @classmethod
    def begin(cls, tracker: Configured, fitted: Atoms, outcomes: Array, time: float) -> Self:
        state, width = cast(Tracker, tracker.component).begin(fitted, outcomes)
        if not isinstance(width, int | np.integer) or width < 0:
            raise PluginError(f"The {tracker} must return a state and a count of numbers for each series, from begin.")
        breaches = np.zeros((0, outcomes.shape[1] * COUNTS))
        first = Version(time, checked_state(state, str(tracker), "begin"), np.zeros((0, width)), breaches)
        return cls((first,), np.zeros(0, np.uint64), np.zeros(0), np.zeros(0))

    @property
    def breaches(self) -> Array:
        return self.versions[-1].breaches

    @property
    def dimensions(self) -> int:
        """Of the outcomes."""
        return int(self.breaches.shape[1] // COUNTS)

    @property
    def learnt_until(self) -> float:
        return self.versions[-1].time

    def before(self, time: float) -> Self | None:
        """As it was before `time`, if it still has that version and those from which later rows were issued."""
        versions = tuple(each for each in self.versions if each.time < time)
        if not versions or versions[0].time > versions[-1].time - self.lag + self.gap:
            return None
        return evolve(self, versions=versions)

    @property
    def gap(self) -> float:
        """The least time between two versions. A row is at least so much later than the one that it follows."""
        return float(np.diff(self.times).min(initial=np.inf))

    @property
    def times(self) -> Array:
        """Of the versions."""
        return np.array([each.time for each in self.versions])

    def migrated(self, tracker: Configured) -> Self:
        """After loading."""
        if not isinstance(tracker.component, Migrates):
            return self
        versions = []
        for version in self.versions:
            state, own = tracker.component.migrated(version.state, version.own)
            versions.append(evolve(version, state=checked_state(state, str(tracker), "migrated"), own=own))
        return evolve(self, versions=tuple(versions))

    def places(self, series: Hashes) -> Indices:
        """-1 for a series that is new."""
        place = np.searchsorted(self.series, series)
        return np.where(np.append(self.series, np.uint64(0))[place] == series, place, -1)

    def as_of(self, origins: Array) -> Indices:
        """The latest version that knew nothing after each origin, or -1."""
        return np.searchsorted(self.times, origins, side="right") - 1

    def with_series(self, series: Hashes, since: float) -> Self:
        """With a place for each of `series`, and none for those that were last seen before `since`."""
        kept = self.series[self.last_seen >= since]
        if len(kept) == len(self.series) and (self.places(series) >= 0).all():
            return self
        everyone = np.union1d(kept, series)
        old = self.places(everyone)
        versions = tuple(
            evolve(each, own=rows_or_zeros(each.own, old), breaches=rows_or_zeros(each.breaches, old))
            for each in self.versions
        )
        last_seen = np.append(self.last_seen, -np.inf)[old]
        weights = rows_or_zeros(self.weights, old)
        return evolve(self, versions=versions, series=everyone, last_seen=last_seen, weights=weights)

    def then(self, version: Version) -> Self:
        """With a new version, and as many old ones as rows that are still to come may have been issued from."""
        versions = [each for each in self.versions if each.time < version.time] + [version]
        while len(versions) > _FEWEST_VERSIONS and versions[1].time <= version.time - self.lag - self.lateness:
            del versions[0]
        most = min(max(_VERSION_CELLS // (version.own.size + 1), _MOST_LARGE_VERSIONS), _MOST_VERSIONS)
        if len(versions) > most:  # one that is no origin, and is nearest to its neighbours, is missed least
            times = np.array([each.time for each in versions])
            are_origins = [each.is_origin for each in versions[1:-1]]
            del versions[1 + int(np.lexsort((times[2:] - times[:-2], are_origins))[0])]
        return evolve(self, versions=tuple(versions))


@frozen(eq=False)
class Following:
    """Where each of some new rows stands in a track."""

    tracker: Configured
    track: Track
    version: Indices  # -1 for a row from before all versions, which gets the fit's own forecast
    place: Indices
    ahead: Array

    def take(self, rows: Selection) -> Self:
        return evolve(self, version=self.version[rows], place=self.place[rows], ahead=self.ahead[rows])

    def rows(self, fitted: Atoms, raw: Atoms) -> tuple[State, Tracked]:
        """For rows of one version."""
        version = self.track.versions[int(self.version[0])]
        return version.state, Tracked(fitted, raw, rows_or_zeros(version.own, self.place), self.ahead)

    def apply(self, fitted: Atoms, raw: Atoms) -> Atoms:
        atoms = cast(Tracker, self.tracker.component).apply(*self.rows(fitted, raw))
        return checked_atoms(atoms, raw, str(self.tracker))


def rows_or_zeros(table: Array, places: Indices) -> Array:
    """Zeros where the place is -1."""
    found = np.zeros((len(places), *table.shape[1:]))
    found[places >= 0] = table[places[places >= 0]]
    return found
