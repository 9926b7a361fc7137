from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Domain, Label, Space, Trait, read_matrix
from deccal_builtins.loss_families.sets import MEMBERS, POSITIVE

_ABSTAIN = (0.1, 0.25, 0.4)
_MOST_NAMED = 200  # classes; naming one takes an action for each
_DRAWN_ACTIONS = 3


def _by_label(table: object) -> Mapping[Label, Mapping[Label, float]] | None:
    """Plain data, so that a model can be saved with it."""
    if table is None:
        return None
    if isinstance(table, str | PathLike):
        raise InputError(
            "`costs` must be a table, such as {action: {class: cost}}, not a file's name. "
            "On the command line, write --loss costs.csv."
        )
    matrix = read_matrix(table, None, None)
    rows = zip(matrix.actions, matrix.costs.tolist(), strict=True)
    return {action: dict(zip(matrix.classes, row, strict=True)) for action, row in rows}


@frozen(eq=False)
class CostMatrix:
    """A cost for each action and class.

    With no option, the members are naming the class, with and without abstaining, and random matrices.
    The family `bounded` holds all matrices at once.
    """

    costs: object = field(default=None, converter=_by_label)
    """{action: {class: cost}}, or a data frame as for `Loss.from_matrix`. Classes are matched by label."""
    abstain: float | None = field(default=None, validator=validators.optional(POSITIVE))
    """The cost of one more action, `abstain`. With no `costs`, the others name a class and cost 1 if wrong."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"class"})

    def only(self) -> Loss | None:
        if self.costs is None or self.abstain is not None:
            return None
        return Loss.from_matrix(self.costs, name="cost-matrix")

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        if self.costs is not None:
            stated = Loss.from_matrix(self.costs, name="cost-matrix")
            return [_abstaining(stated.members(space.domain, lambda: space.anchors)[0], self.abstain)]
        classes = space.domain.classes
        naming = Loss(classes, partial(_is_wrong, space.domain), name="cost-matrix")
        if self.abstain is not None:
            return [_abstaining(naming, self.abstain)]
        named = [_abstaining(naming, cost) for cost in (None, *_ABSTAIN)] if len(classes) <= _MOST_NAMED else []
        drawn = enumerate(rng.random((MEMBERS, _DRAWN_ACTIONS, len(classes))), 1)
        random = [
            Loss.from_matrix(each, classes=classes, name=f"cost-matrix member {number}") for number, each in drawn
        ]
        return named + random


def _abstaining(loss: Loss, cost: float | None) -> Loss:
    if cost is None:
        return loss
    if "abstain" in loss.actions:
        raise InputError("There is an action named 'abstain' already. Leave the option `abstain` out.")
    return Loss((*loss.actions, "abstain"), partial(_and_fixed, loss, cost), name=f"{loss.name}:abstain={cost:g}")


def _is_wrong(domain: Domain, outcomes: Array) -> Array:
    return np.asarray(domain.encode(outcomes) != np.arange(len(domain.classes)))


def _and_fixed(loss: Loss, cost: float, outcomes: Array) -> Array:
    return np.column_stack([np.asarray(loss.function(outcomes)), np.full(len(outcomes), cost)])
