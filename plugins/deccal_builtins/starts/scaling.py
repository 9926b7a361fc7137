from collections.abc import Sequence

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import Array, Atoms, Parts, State, Trait
from deccal_builtins.starts import logits, members

_RIDGES = (np.inf, 100.0, 10.0, 1.0, 0.1, 0.01)


@frozen
class Scaling:
    """A parametric repair that keeps the forecast's shape.

    For classes, softmax(τ · log(p + floor) + γ · p − δ · log(1 − log p / 3)) and then matrix scaling, fitted on log
    loss. For numbers, a + b · centre + s · (member − centre), fitted on CRPS.
    """

    ridge: float | None = field(default=None, validator=validators.optional(validators.gt(0)))
    """For classes: the penalty on matrix scaling; `inf` leaves the temperature alone. By default, chosen."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "class"})

    def objection(self, parts: Parts, /) -> str | None:
        if (self.ridge is None) == ("class" in parts.traits):
            return "`ridge` is for classes"
        if "number" in parts.traits and "spread" not in parts.traits:
            return "a point forecast has no spread to scale"
        return None

    def candidates(self) -> Sequence["Scaling"]:
        return [self] if self.ridge else [self, *(evolve(self, ridge=ridge) for ridge in _RIDGES)]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        if forecast.kind == "class":
            return logits.fit(forecast.weights, outcomes[:, 0].astype(np.intp), weights, self.ridge or np.inf)
        return members.fit(forecast, outcomes, weights)

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        if forecast.kind == "class":
            return evolve(forecast, weights=logits.apply(state, forecast.weights))
        return members.apply(state, forecast)
