"""The protocol behind which lies all that is particular to orders of stock."""

from collections.abc import Iterable, Mapping
from typing import Protocol, cast

from deccal.core.arrays import Array, Indices
from deccal.core.built_ins import built_in
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook

EXPLANATIONS = ("p_short", "expected_shortage", "expected_leftover")
"""The columns that `Solver.explain` gives."""


class Solver(Protocol):
    """Chooses a loss's actions where not every action is allowed, and says how they serve the demand.

    A loss may bring its own as `solver=`. Otherwise the built-in one serves any loss that has a `Stock`, a target
    or a budget. Actions are passed as numbers on a continuum, and else as positions in `loss.actions`.
    """

    def candidates(self, outlook: Outlook, loss: Loss, /) -> Array:
        """On a continuum, a few allowed actions among which the best lies: (n, j). Ties go to the first."""

    def choose(self, outlook: Outlook, loss: Loss, scores: Array, /) -> Indices:
        """Of listed actions with these expected losses or risks, (n, actions), the best that is allowed: (n,)."""

    def allocate(self, blocks: Iterable[tuple[Indices, Outlook]], count: int, loss: Loss, /) -> Mapping[str, Array]:
        """Decide together `count` rows that a limit joins, given blocks of them with their positions.

        It gives `action`, `expected_loss` and the limit's own columns, each (count,) and NaN for rows in no block.
        """

    def supply(self, loss: Loss, chosen: Array, /) -> Array:
        """How much demand each row's action can meet: (n,)."""

    def wanted(self, outlook: Outlook, loss: Loss, /) -> Array:
        """The stock that a `Stock`'s costs and the targets call for, in any amount: (n,). −∞ if there are neither."""

    def explain(self, outlook: Outlook, supply: Array, /) -> Array:
        """The chance that an (n,) supply falls short, the expected shortage and the expected leftover: (n, 3)."""

    def service(self, outlook: Outlook, supply: Array, /) -> Array:
        """The chance that an (n,) supply suffices, the expected shortage and the expected demand: (n, 3)."""


def solver_of(loss: Loss) -> Solver:
    """The loss's own solver, or else the built-in one."""
    return cast(Solver, built_in("SOLVER")) if loss.solver is None else loss.solver
