"""Any loss family as arrays, for auditors: its decision makers, and its worst loss for given errors."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array
from deccal.core.errors import ConfigError, PluginError
from deccal.deciding.losses import Loss
from deccal.protocols.optional import ConvexFamily, HasRadius
from deccal.protocols.required import DecisionRule, LossFamily
from deccal.protocols.space import Space, checked
from deccal.protocols.values import Sample, Witness


def members_of(family: LossFamily, space: Space, rng: Generator) -> Sequence[Loss]:
    members = family.members(space, rng)
    if not isinstance(members, Sequence) or not members or not all(isinstance(m, Loss) for m in members):
        raise PluginError(f"The loss family {type(family).__name__} must return a list of at least one Loss.")
    return members


def worst_of_set(family: ConvexFamily, errors: Array, space: Space) -> Array:
    """The member with the largest gap of either sign: (..., actions, m) twice."""
    owner = f"loss family {type(family).__name__}"
    over, under = (checked(family.worst(e, space), errors.shape, owner, "worst") for e in (errors, -errors))
    gains = (over * errors).sum(axis=(-2, -1), keepdims=True)
    return np.where(gains >= -(under * errors).sum(axis=(-2, -1), keepdims=True), over, under)


@frozen(eq=False)
class Panel:
    """A family's members in a space."""

    family: LossFamily | ConvexFamily
    space: Space
    losses: Sequence[Array]
    """Each is (actions, m + 1): r and the intercepts, scaled into the family's radius."""

    @classmethod
    def of(cls, family: LossFamily, space: Space, rng: Generator) -> "Panel":
        """Translate the family's members."""
        losses = []
        for member in members_of(family, space, rng):
            if any(values.ndim for values in member.parameters.values()):
                raise ConfigError(
                    f"The loss {member.name!r} differs by row, and a config's loss family serves all rows alike. "
                    "Give the family one number for each cost, and pass this loss to audit(losses=...) or decide."
                )
            loss = space.coefficients(member)
            if isinstance(family, ConvexFamily):
                loss = np.c_[family.project(loss[:, :-1], space), loss[:, -1]]
            else:
                loss = _scaled(loss, family.radius if isinstance(family, HasRadius) else 1.0)
            losses.append(loss)
        return cls(family, space, losses)

    def policies(self, sample: Sample) -> list[Array]:
        """Each member as a policy that ignores the sample's extra columns: (actions, m + e + 1)."""
        width = sample.extra.shape[1]
        return [np.c_[loss[:, :-1], np.zeros((len(loss), width)), loss[:, -1]] for loss in self.losses]

    def worst(self, errors: Array) -> Array:
        """The family's loss with the largest gap against (actions, m) errors: (actions, m)."""
        if isinstance(self.family, ConvexFamily):
            return worst_of_set(self.family, errors, self.space)
        alike = [loss[:, :-1] for loss in self.losses if len(loss) == len(errors)]
        return max(alike, key=lambda loss: abs(float((loss * errors).sum())))

    def witness(self, sample: Sample, policy: Array, rule: DecisionRule) -> Witness:
        """The decision maker who follows `policy`, with the loss that misleads them most."""
        errors = sample.errors(choices_of(rule, sample.expected(policy)))
        loss = self.worst(errors)
        return Witness(loss, policy, abs(float((loss * errors).sum())))


def _scaled(loss: Array, radius: float) -> Array:
    """A loss, (actions, m + 1), whose longest r has this norm, unless it does not depend on the outcome."""
    norm = np.linalg.norm(loss[:, :-1], axis=1).max()
    return np.asarray(loss * radius / norm) if norm > 1e-9 * np.abs(loss).max() else loss


def choices_of(rule: DecisionRule, expected: Array) -> Array:
    """The rule's chances for these expected losses, checked: (n, actions) twice."""
    return checked(rule.choose(expected), expected.shape, f"decision rule {type(rule).__name__}", "choose")
