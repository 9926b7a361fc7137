"""A start that has been fitted."""

from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.core.arrays import Array, Indices, State
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.errors import PluginError
from deccal.engine.rounds import checked_state
from deccal.models.stages.series.frames import SeriesFrames
from deccal.protocols import Blends, Covariates, SeesRows, Start
from deccal.protocols.space import checked


@frozen(eq=False)
class Started:
    """A fitted start, and which parts of its frame the rounds may work in."""

    part: Configured
    state: State
    shifts: bool
    scales: bool
    series_frames: SeriesFrames | None = None
    """If the start works on each series in that series' own frame."""
    peers: "tuple[Started, ...]" = ()
    """Starts that did about as well, and are averaged with this one."""

    @property
    def sees_rows(self) -> bool:
        return any(each._seeing for each in (self, *self.peers))

    @property
    def places_series(self) -> bool:
        """Whether it may give each series a level of its own."""
        return self.sees_rows or any(each.series_frames for each in (self, *self.peers))

    @property
    def is_mixture(self) -> bool:
        """Whether it has peers that could not be blended into it."""
        return len(self._blended[0]) > 1

    @cached_property
    def _seeing(self) -> bool:
        """Of this start alone. A protocol is too slow to test for each block."""
        return isinstance(self.part.component, SeesRows)

    def apply(self, raw: Atoms, rows: Covariates) -> Atoms:
        return self.averaged(raw, rows).atoms

    def averaged(self, raw: Atoms, rows: Covariates) -> Averaged:
        members, counts = self._blended
        head, *peers = members
        parts = [head._alone(raw, rows), *(each.apply(raw, rows) for each in peers)]
        return Averaged(parts, [count / sum(counts) for count in counts])

    @cached_property
    def _blended(self) -> tuple[list["Started"], list[int]]:
        """This start and its peers, in as few as they can be made; and how many each of those stands for."""
        members = [evolve(self, peers=())]  # a copy, or the cache would make a cycle
        counts = [1]
        for peer in self.peers:
            for place, each in enumerate(members):
                state = each._blend(peer, 1 / (counts[place] + 1))
                if state is not None:
                    members[place] = evolve(each, state=state)
                    counts[place] += 1
                    break
            else:
                members.append(peer)
                counts.append(1)
        return members, counts

    def _blend(self, peer: "Started", share: float) -> State | None:
        start = self.part.component
        if self.series_frames or peer.series_frames or not isinstance(start, Blends):
            return None
        return start.blend_fits(self.state, peer.part.component, peer.state, share)

    def _alone(self, raw: Atoms, rows: Covariates) -> Atoms:
        if self.series_frames is None:
            return self._checked(raw, rows)
        placement = self.series_frames.place(raw, cast(Indices, rows.series))
        return placement.outside(self._checked(placement.inside(raw, self.series_frames.floor), rows))

    def _checked(self, raw: Atoms, rows: Covariates) -> Atoms:
        if self._seeing:
            atoms = cast(SeesRows, self.part.component).apply_rows(self.state, raw, rows)
        else:
            atoms = cast(Start, self.part.component).apply(self.state, raw)
        return checked_atoms(atoms, raw, str(self.part))

    def framed(self, atoms: Atoms) -> Atoms:
        """A forecast that this start has made, in as much of its frame as the rounds may work in."""
        if not self.scales:
            return atoms.flat()
        if self.shifts or not atoms.centre.any():
            return atoms
        values = atoms.values + (atoms.centre / atoms.scale)[:, None]
        return evolve(atoms, values=values, centre=np.zeros_like(atoms.centre))


def learn(part: Configured, raw: Atoms, outcomes: Array, weights: Array, rows: Covariates) -> State:
    start = cast(Start, part.component)
    given = (raw, outcomes, weights / weights.mean())
    state = start.fit_rows(*given, rows) if isinstance(start, SeesRows) else start.fit(*given)
    return checked_state(state, str(part), "fit")


def checked_atoms(atoms: object, raw: Atoms, owner: str) -> Atoms:
    """What a component's `apply` made of `raw`, if it is a forecast of the same rows."""
    if not isinstance(atoms, Atoms):
        raise PluginError(f"The {owner} returned {type(atoms).__name__}, not Atoms, from apply.")
    n, d = raw.centre.shape
    k = checked(atoms.weights, (n, None), owner, "apply, as weights").shape[1]
    checked(atoms.values, (1 if len(atoms.values) == 1 else n, k, d), owner, "apply, as values")
    checked(atoms.centre, (n, d), owner, "apply, as the centre")
    if not (checked(atoms.scale, (n, d), owner, "apply, as the scale") > 0).all():
        raise PluginError(f"The {owner} returned a scale that is not positive, from apply.")
    return atoms
