import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.protocols import DecisionRule, LossFamily, Panel, Sample, Space, Witness


@frozen
class Jitter:
    """Try each member of the family, as it is and with random fixed costs on its actions."""

    tries: int = field(default=5, validator=validators.ge(0))
    """How many sets of fixed costs to draw for each member."""

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        panel = Panel.of(family, space, rng)
        found = []
        for policy in panel.policies(sample):
            costs = rng.normal(0, sample.expected(policy).std(), (self.tries, len(policy)))
            for cost in [np.zeros(len(policy)), *costs]:
                jittered = np.c_[policy[:, :-1], policy[:, -1] + cost]  # the last column is the constant
                found.append(panel.witness(sample, jittered, rule))
        return max(found, key=lambda witness: witness.gap)
