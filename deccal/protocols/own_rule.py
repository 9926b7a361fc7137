"""How an auditor's witness follows a rule that is not linear."""

from typing import Protocol, runtime_checkable

from deccal.core.arrays import Array, State
from deccal.data.covariates import Covariates


@runtime_checkable
class OwnRule(Protocol):
    """On an auditor. Its samples then have a `context`, and its witnesses may come from `Witness.following`."""

    def choose(self, rule: State, predicted: Array, context: Covariates, /) -> Array:
        """The chances that the witness with this `rule` takes each action, row by row: (n, m) to (n, actions)."""
