"""The decision makers whom a fit is for."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from attrs import frozen

from deccal.assembly.assemble import Assembly
from deccal.assembly.registry import Registry
from deccal.core.limits import require_at_most
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.evaluation.decision_makers import default_makers, named_makers
from deccal.models.stages.promises.stand_ins import StandIn
from deccal.models.stages.promises.teaching import STEPS, stand_ins

_MOST_LOSSES = 100
_ROUGH_STEPS = 250  # default decision makers are only examples, so a rough likeness serves as well


@frozen(eq=False)
class DecisionMakers:
    """The note that names them."""

    stand_ins: tuple[StandIn, ...]
    are_named: bool = False
    """Whether the user named them."""
    losses: Sequence[Loss] | None = None
    """The same as the user gave them, with any costs for each row of the table. A refit has only the stand-ins."""

    @classmethod
    def of(cls, given: Loss | Sequence[Loss], registry: Registry, sample: Batch) -> Self:
        """If none is `given`, those of an audit stand in."""
        named = named_makers(given, sample)
        losses = named or default_makers(registry, sample)
        require_at_most(len(losses), _MOST_LOSSES, "decision makers", "Name only those who matter most.")
        own = [loss.take(sample.row) for loss in losses]
        return cls(
            stand_ins(own, sample, np.random.default_rng(0), STEPS if named else _ROUGH_STEPS), bool(named), losses
        )

    def losses_of(self, batch: Batch) -> list[Loss]:
        if self.losses is None:
            return [each.as_loss(batch.forecast.domain) for each in self.stand_ins]
        return [loss.take(batch.row) for loss in self.losses]


Naming = Callable[[Batch], DecisionMakers]
"""Finds them, given a sample of a fit's rows."""


def keeps_promises(assembly: Assembly) -> bool:
    """The paper's own algorithms hold no rows out, and so have none on which to check a promise."""
    return "promises" in assembly.stages and assembly.rounds.stop != "gap"
