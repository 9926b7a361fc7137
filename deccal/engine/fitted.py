"""A fit: a start, an embedding and stages of rounds. And the forecasts that it gives."""

from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly, Part
from deccal.base.arrays import Array, State
from deccal.base.errors import PluginError
from deccal.engine.context import Context, Extra
from deccal.engine.rounds import Chain, Embedded, Engine, checked_state
from deccal.engine.summary import Summary
from deccal.protocols import Embedding, Space, Start
from deccal.protocols.space import checked
from deccal.values.atoms import Atoms
from deccal.values.distribution import LEAST_PROBABILITY
from deccal.values.domain import Domain
from deccal.values.support import Support

Stage = tuple[Chain, ...]
"""Chains whose results are averaged."""


@frozen(eq=False)
class Started:
    """A fitted start, and which parts of its frame the rounds may work in."""

    part: Part
    state: State
    shifts: bool
    scales: bool

    @classmethod
    def fit(cls, part: Part, raw: Atoms, outcomes: Array, weights: Array, frames: tuple[bool, bool]) -> "Started":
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


def in_frame(frame: Atoms, outcomes: Array) -> Array:
    return np.asarray((outcomes - frame.centre) / frame.scale)


def embedded(space: Space, frame: Atoms, outcomes: Array, extra: Array, weights: Array) -> Embedded:
    return Embedded(space.average(frame.values, frame.weights), in_frame(frame, outcomes), extra, weights)


def expanded(space: Space, frame: Atoms, predicted: Array) -> Atoms:
    return evolve(frame, values=space.anchors[None], weights=space.expand(predicted))


def possible(atoms: Atoms, support: Support | None) -> Atoms:
    """On leaving the frame: outcomes are moved onto the support, and no class is ruled out."""
    if atoms.kind != "class":
        return evolve(atoms, support=support)
    if (atoms.weights == 0).any():
        return evolve(atoms, weights=np.where(atoms.weights == 0, LEAST_PROBABILITY, atoms.weights))
    return atoms


def space_of(assembly: Assembly, domain: Domain, state: State) -> Space:
    embedding, owner = assembly.feature_map.bind(state), str(assembly.parts["feature_map"])
    if not isinstance(embedding, Embedding):
        raise PluginError(f"The {owner} returned {type(embedding).__name__}, not an Embedding, from bind.")
    return Space(embedding, domain, owner)


def fit_space(
    assembly: Assembly, outcomes: Array, weights: Array, forecasts: list[Atoms], rng: np.random.Generator
) -> State:
    """Fit the feature map to outcomes in the forecasts' frame, covering the forecasts' own points too."""
    points = np.concatenate([each.points(max(2048, len(outcomes) // 2), rng) for each in forecasts])
    all_weights = np.r_[weights / weights.mean(), np.zeros(len(points))]
    state = assembly.feature_map.fit(np.r_[outcomes, points], all_weights, rng)
    return checked_state(state, str(assembly.parts["feature_map"]), "fit")


@frozen(eq=False, slots=False)
class Fitted:
    assembly: Assembly
    domain: Domain
    summary: Summary
    started: Started | None = None
    """None: the forecast is returned as given."""
    support: Support | None = None
    reach: Array | None = None
    """(2, d): the least and greatest mean of the calibration forecasts."""
    extra: Extra = Extra()  # noqa: RUF009
    embedding: State | None = None
    stages: tuple[Stage, ...] = ()
    probes: Array | None = None
    """(j, d): errors of the start's mean, in the frame, with which to test whether the kernel holds a loss."""

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.assembly, space_of(self.assembly, self.domain, self.embedding or {}))

    def coordinates(self, raw: Atoms, frame: Atoms, context: Context) -> Array:
        """p(x) after every stage: (n, m)."""
        predicted = self.engine.space.average(frame.values, frame.weights)
        extra = self.extra.encode(raw, context)
        for stage in self.stages:
            predicted = np.mean([self.engine.replay(chain, predicted, extra) for chain in stage], axis=0)
        return predicted

    def predict(self, raw: Atoms, context: Context) -> Atoms:
        if self.started is None:
            return possible(raw, None)
        if not self.stages:
            return possible(self.started.apply(raw), self.support)
        frame = self.started.framed(raw)
        return possible(expanded(self.engine.space, frame, self.coordinates(raw, frame, context)), self.support)
