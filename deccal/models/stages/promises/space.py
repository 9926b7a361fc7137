"""One decision maker's coordinates, in the form that any auditor and any patcher take.

The coordinates are measured from each row's own forecast, so p(x) is zero in them. After them come indicators of the
band in which the row's action lies, which are known beforehand and so have no error.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, Configured
from deccal.core.domain import Domain
from deccal.core.errors import PluginError
from deccal.deciding.losses import Loss
from deccal.engine.rounds import Embedded, Engine, Round, checked_state
from deccal.models.stages.promises.exponent import InTheExponent
from deccal.protocols import Array, Atoms, ConvexFamily, Panel, Reweights, Space, State, Witness, checked

_KIND = "vector"


@frozen
class _Identity:
    """The embedding of coordinates as themselves."""

    dimension: int

    @property
    def radius(self) -> float:
        """The usual length, since the coordinates are standardised. Nothing is projected onto it."""
        return float(np.sqrt(self.dimension))

    @property
    def anchors(self) -> Array:
        return np.eye(self.dimension + 1, self.dimension)

    def embed(self, outcomes: Array, /) -> Array:
        return outcomes

    def expand(self, predicted: Array, /) -> Array:
        return np.column_stack([predicted, 1 - predicted.sum(axis=1)])

    def project(self, predicted: Array, /) -> Array:
        return predicted


@frozen
class _Family:
    """The decision maker, with one action for each band; and one who may bet on any coordinate, for or against."""

    coordinates: int
    bands: int

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        own = np.c_[np.repeat(np.eye(1, self.coordinates), self.bands, axis=0), -np.eye(self.bands)]
        bets = np.eye(self.coordinates, self.coordinates + self.bands)
        return [space.loss(own, "the decision maker"), space.loss(np.r_[bets, -bets], "a bet on one coordinate")]


@frozen
class _Ball(_Family):
    """Also every loss with ‖r(a)‖ ≤ 1, for an auditor that may know only convex families."""

    actions: int

    def worst(self, errors: Array, space: Space, /) -> Array:
        lengths = np.linalg.norm(errors, axis=-1, keepdims=True)
        return np.asarray(errors / np.where(lengths > 0, lengths, 1))

    def project(self, loss: Array, space: Space, /) -> Array:
        return np.asarray(loss / np.linalg.norm(loss, axis=-1, keepdims=True).clip(1))


@frozen(eq=False, slots=False)
class Parts:
    """The config's auditor, rule and patcher, at work on so many coordinates and bands."""

    assembly: Assembly
    coordinates: int
    bands: int

    @property
    def can_patch(self) -> bool:
        return isinstance(self.assembly.patcher, Reweights) or self._suits("patcher")

    def search(self, rows: Embedded, rng: Generator) -> Witness:
        """An auditor that cannot work here leaves the decision maker's own choices as the witness."""
        if self._suits("auditor"):
            return self._engine_to_search.search(rows, rng)
        engine = self._engine
        sample = engine.sample(rows)
        panel = Panel.of(engine.assembly.family, engine.space, rng)
        return panel.witness(sample, panel.policies(sample)[0], engine.assembly.rule)

    def choices(self, of: Witness | Round, rows: Embedded) -> Array:
        return self._engine.choices(of, rows.predicted, rows.extra, rows.context)

    def patch(self, forecast: Atoms, outcomes: Array, weights: Array, choices: Array) -> State:
        return checked_state(
            self._patcher.fit_weights(forecast, outcomes, weights, choices), self._owner, "fit_weights"
        )

    def factors(self, patch: State, forecast: Atoms, choices: Array) -> Array:
        """By which each atom's weight is multiplied, so that the rows still sum to 1: (n, k)."""
        found = self._patcher.reweight(patch, forecast, choices)
        found = checked(found, forecast.weights.shape, self._owner, "reweight")
        if not (found > 0).all():
            raise PluginError(f"The {self._owner} returned a factor that is not positive, from reweight.")
        return np.asarray(found / np.vecdot(forecast.weights, found)[:, None])

    @cached_property
    def _engine(self) -> Engine:
        return self._engine_with(_Family(self.coordinates, self.bands))

    @cached_property
    def _engine_to_search(self) -> Engine:
        """Unless an auditor says that it takes members, it gets the sort of family that the config gave it."""
        own = self.assembly.family
        if "members" in self.assembly.parts["auditor"].traits or not isinstance(own, ConvexFamily):
            return self._engine
        return self._engine_with(_Ball(self.coordinates, self.bands, own.actions))

    def _engine_with(self, losses: _Family) -> Engine:
        dimension = self.coordinates + self.bands
        family = Configured("loss_family", "decision maker", losses, None)
        features = Configured("feature_map", "coordinates", _Identity(dimension), None)
        parts = {**self.assembly.parts, "loss_family": family, "feature_map": features}
        space = Space(_Identity(dimension), Domain(_KIND, dimension))
        return Engine(evolve(self.assembly, kind=_KIND, parts=parts), space)

    @cached_property
    def _patcher(self) -> Reweights:
        patcher = self.assembly.patcher
        return patcher if isinstance(patcher, Reweights) else InTheExponent(patcher, self._owner)

    @property
    def _owner(self) -> str:
        return str(self.assembly.parts["patcher"])

    def _suits(self, kind: str) -> bool:
        return not self._engine.assembly.complaint(self.assembly.parts[kind])
