"""A family's members as decision makers, and each one's errors."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from deccal.base import limits
from deccal.base.errors import ConfigError
from deccal.protocols import Array, DecisionRule, LossFamily, Panel, Sample, Space, Witness
from deccal.protocols.panel import choices_of, members_of
from deccal_builtins.auditors.within import TIE, residual_of

_CHOICES = 10**8


def panel_of(family: LossFamily, sample: Sample, space: Space, rng: Generator) -> Panel:
    """The family's members, if a search can use them."""
    for member in members_of(family, space, np.random.default_rng(0)):
        if any(values.ndim for values in member.parameters.values()):
            raise ConfigError(
                f"The loss {member.name!r} differs by row, and a config's loss family serves all rows alike. "
                "Give the family one number for each cost, and pass this loss to audit(losses=...) or decide."
            )
        limits.require_at_most(
            len(member.actions) * len(sample), _CHOICES, "rows times actions", "Give the family fewer actions."
        )
    return Panel.of(family, space, rng)


def errors_of(sample: Sample, policies: Sequence[Array], rule: DecisionRule) -> list[Array]:
    """Each policy's Gₐ: (actions, m)."""
    residual = residual_of(sample)
    return [choices_of(rule, sample.expected(policy)).T @ residual for policy in policies]


def witness_of(loss: Array, policy: Array, errors: Array) -> Witness:
    return Witness(loss, policy, abs(float((loss * errors).sum())))


def best_witness(
    worst: Callable[[Array], Array], sample: Sample, policies: Sequence[Array], rule: DecisionRule
) -> Witness:
    """The first policy with the largest gap. `worst` gives the loss for a policy's errors."""
    pairs = zip(policies, errors_of(sample, policies, rule), strict=True)
    found = [witness_of(worst(errors), policy, errors) for policy, errors in pairs]
    largest = max(witness.gap for witness in found)
    return next(witness for witness in found if witness.gap >= largest * (1 - TIE))
