"""A start that has been fitted."""

from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Configured
from deccal.base.errors import PluginError
from deccal.engine.rounds import checked_state
from deccal.protocols import Array, Atoms, Start, State, checked


@frozen(eq=False)
class Started:
    """A fitted start, and which parts of its frame the rounds may work in."""

    part: Configured
    state: State
    shifts: bool
    scales: bool

    @classmethod
    def fit(cls, part: Configured, raw: Atoms, outcomes: Array, weights: Array, frames: tuple[bool, bool]) -> "Started":
        state = cast(Start, part.component).fit(raw, outcomes, weights / weights.mean())
        return cls(part, checked_state(state, str(part), "fit"), *frames)

    def apply(self, raw: Atoms) -> Atoms:
        atoms, owner = cast(Start, self.part.component).apply(self.state, raw), str(self.part)
        if not isinstance(atoms, Atoms):
            raise PluginError(f"The {owner} returned {type(atoms).__name__}, not Atoms, from apply.")
        n, d = raw.centre.shape
        k = checked(atoms.weights, (n, None), owner, "apply, as weights").shape[1]
        checked(atoms.values, (1 if len(atoms.values) == 1 else n, k, d), owner, "apply, as values")
        checked(atoms.centre, (n, d), owner, "apply, as the centre")
        if not (checked(atoms.scale, (n, d), owner, "apply, as the scale") > 0).all():
            raise PluginError(f"The {owner} returned a scale that is not positive, from apply.")
        return atoms

    def framed(self, raw: Atoms) -> Atoms:
        """The start's forecast, in as much of its frame as is allowed."""
        atoms = self.apply(raw)
        if not self.scales:
            return atoms.flat()
        if self.shifts or not atoms.centre.any():
            return atoms
        values = atoms.values + (atoms.centre / atoms.scale)[:, None]
        return evolve(atoms, values=values, centre=np.zeros_like(atoms.centre))
