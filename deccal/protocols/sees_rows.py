"""The protocol by which a start asks for what is known of each row."""

from typing import Protocol, runtime_checkable

from deccal.core.arrays import Array, State
from deccal.core.atoms import Atoms
from deccal.data.covariates import Covariates


@runtime_checkable
class SeesRows(Protocol):
    """On a start. deccal then calls these in place of `fit` and `apply`."""

    def fit_rows(self, forecast: Atoms, outcomes: Array, weights: Array, rows: Covariates, /) -> State:
        """As `fit`. Learn once for each of `rows.folds`, without that fold's rows."""

    def apply_rows(self, state: State, forecast: Atoms, rows: Covariates, /) -> Atoms:
        """As `apply`. A row with a fold gets what was learnt without that fold: all that follows learns from it."""
