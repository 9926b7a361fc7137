"""How a patcher repairs a forecast by the weights of its own atoms."""

from typing import Protocol, runtime_checkable

from deccal.core.arrays import Array, State
from deccal.core.atoms import Atoms


@runtime_checkable
class Reweights(Protocol):
    """On a patcher, for the rounds that are aimed at a decision maker's promise.

    There a forecast's `values`, (n, k, m), are a few coordinates of each atom, such as the loss of the row's action.
    Their mean is 0 in each row, and their variance is 1 on average.
    """

    def fit_weights(self, forecast: Atoms, outcomes: Array, weights: Array, choices: Array, /) -> State:
        """The patch, from the outcomes' (n, m) coordinates, (n,) weights of rows and (n, actions) choices."""

    def reweight(self, patch: State, forecast: Atoms, choices: Array, /) -> Array:
        """A positive factor for each atom's weight, on any scale: (n, k). Works row by row."""
