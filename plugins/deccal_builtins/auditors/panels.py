"""A family's members as decision makers, and each one's errors."""

from collections.abc import Callable, Sequence

from numpy.random import Generator

from deccal.protocols import Array, DecisionRule, LossFamily, Panel, Sample, Space, Witness, choices_of, require_at_most
from deccal_builtins.auditors.within import TIE, residual_of

_CHOICES = 10**8


def panel_of(family: LossFamily, sample: Sample, space: Space, rng: Generator) -> Panel:
    """The family's members, if a search can use them."""
    panel = Panel.of(family, space, rng)
    choices = max(map(len, panel.losses)) * len(sample)
    require_at_most(choices, _CHOICES, "rows times actions", "Give the family fewer actions.")
    return panel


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
