from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.protocols import Array, ConvexFamily, DecisionRule, LossFamily, Panel, Sample, Smooth, Space, Trait, Witness
from deccal_builtins.auditors.panels import best_witness, panel_of
from deccal_builtins.auditors.sharp import sharp_policy
from deccal_builtins.auditors.within import policies_within
from deccal_builtins.loss_families.sets import declares


@frozen
class Gradient:
    """Gradient ascent on the gap over the decision maker's own loss. Quick, and with no bound.

    On the ball it searches sharp rules. On another convex family the decision maker's loss stays
    inside the family. On a family of members alone it tries every member.
    """

    restarts: int = field(default=3, validator=[validators.ge(1), validators.le(1000)])
    """How many starting points are climbed."""
    steps: int = field(default=30, validator=validators.ge(0))
    """How many steps each takes."""
    scaled: bool = True
    """Let rules see a constant and the extra columns, and on the ball be as sharp as the data allow.

    False keeps to the paper's class, with ‖r(a)‖ ≤ R₁ and the rule's own β.
    """
    components: int = field(default=32, validator=validators.ge(1))
    """How many principal components of p(x) a scaled rule sees on the ball."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"members"})

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        if isinstance(family, ConvexFamily):
            panel = Panel(family, space, [])
            policies = self.policies(sample, space, family, rule, rng)
        else:
            panel = panel_of(family, sample, space, rng)
            policies = panel.policies(sample)
        return best_witness(panel.worst, sample, policies, rule)

    def policies(
        self, sample: Sample, space: Space, family: ConvexFamily, rule: DecisionRule, rng: Generator
    ) -> list[Array]:
        """The decision makers at whom the climbs end, each (actions, m + e + 1)."""
        if self.scaled and declares(family, "ball"):
            logits = sharp_policy(sample, family.actions, self.restarts, self.steps, self.components, rng)
            return [-logits / (rule.beta if isinstance(rule, Smooth) else 1.0)]
        return list(policies_within(sample, space, family, rule, rng, self.restarts, self.steps, free=self.scaled))
