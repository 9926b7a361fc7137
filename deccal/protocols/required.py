"""The six kinds of component that make a fit, and the least that each must do.

A component is a frozen attrs class whose fields are its options. All that it learns is a `State`,
which is handed back to it on use; so a saved model is names, options and arrays.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.core.atoms import Atoms
from deccal.deciding.losses import Loss
from deccal.protocols.space import Embedding, Space
from deccal.protocols.values import Sample, Witness


@runtime_checkable
class FeatureMap(Protocol):
    """Outcomes to an embedding. For a kernel, subclass `deccal.Kernel` instead."""

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        """Learn from (n, d) outcomes with (n,) weights.

        Points of weight zero are where the forecasts put mass: cover them, but take no statistics
        from them. Every class is among the points.
        """

    def bind(self, state: State, /) -> Embedding:
        """The embedding that `state` describes."""


@runtime_checkable
class LossFamily(Protocol):
    """A set of losses."""

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """All of the family's losses, or a spread of them if there are too many."""


@runtime_checkable
class DecisionRule(Protocol):
    """How a decision maker acts on expected losses."""

    def choose(self, expected: Array, /) -> Array:
        """Expected losses to probabilities of actions, along the last axis: (..., actions) twice."""


@runtime_checkable
class Auditor(Protocol):
    """Searches for the decision maker who is misled most."""

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        """The worst decision maker that can be found on `sample`."""


@runtime_checkable
class Patcher(Protocol):
    """Changes the forecast so that a witness is no longer misled."""

    def moments(self, block: Sample, choices: Array, /) -> State:
        """Sums over a block of rows, given the witness's (n, actions) choices. They must add over blocks."""

    def solve(self, sums: State, witness: Witness, epsilon: float | None, /) -> State:
        """The patch, from the moments of all rows. `epsilon` is the tolerance, if the user gave one."""

    def apply(self, patch: State, predicted: Array, choices: Array, /) -> Array:
        """The patched coordinates, (n, m), before projection. Works row by row."""


@runtime_checkable
class Start(Protocol):
    """Makes a better forecast for the rounds to begin from."""

    def candidates(self) -> Sequence["Start"]:
        """The settings for the engine to choose among on held-out rows, each of this same class."""

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        """Learn from forecasts with their (n, d) outcomes and (n,) weights."""

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        """The better forecast, row by row. Its centre and scale are the frame that the rounds work in."""
