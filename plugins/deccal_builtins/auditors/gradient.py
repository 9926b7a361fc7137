from collections.abc import Callable

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.protocols import (
    Array,
    ConvexFamily,
    DecisionRule,
    LossFamily,
    Panel,
    Sample,
    Smooth,
    Space,
    Witness,
)
from deccal.protocols.panel import worst_of_set
from deccal_builtins.auditors.sharp import sharp_policy
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families.ball import Ball

_MOMENTUM = 0.8


@frozen
class Gradient:
    """Gradient ascent on the gap over the decision maker's own loss. Quick, and with no bound.

    On the ball it searches sharp rules with fixed costs and context. On another convex family it stays
    inside the family. On a family of members alone it tries every member.
    """

    restarts: int = field(default=3, validator=[validators.ge(1), validators.le(1000)])
    steps: int = field(default=30, validator=validators.ge(0))
    scaled: bool = True
    """On the ball: let rules be as sharp as the data allow, and see a constant and the extra columns.

    False keeps to the paper's class, with ‖r(a)‖ ≤ R₁ and the rule's own β.
    """
    components: int = field(default=32, validator=validators.ge(1))
    """How many principal components of p(x) a scaled rule sees."""

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        if not isinstance(family, ConvexFamily):
            panel = Panel.of(family, space, rng)
            policies = panel.policies(sample)
        else:
            panel = Panel(family, space, [])
            if self.scaled and isinstance(family, Ball):
                logits = sharp_policy(sample, family.actions, self.restarts, self.steps, self.components, rng)
                policies = [-logits / (rule.beta if isinstance(rule, Smooth) else 1.0)]
            else:
                losses = self._within(sample, space, family, rule, rng)
                policies = list(np.pad(losses, ((0, 0), (0, 0), (0, sample.extra.shape[1] + 1))))
        return max((panel.witness(sample, policy, rule) for policy in policies), key=lambda found: found.gap)

    def _within(
        self, sample: Sample, space: Space, family: ConvexFamily, rule: DecisionRule, rng: Generator
    ) -> Array:
        """Projected ascent, all restarts in one array. Returns each restart's best: (restarts, actions, m)."""
        centred = sample.predicted - np.average(sample.predicted, axis=0, weights=sample.weights)
        shape = (self.restarts, family.actions)
        # Each action begins by favouring forecasts like one row's.
        loss = family.worst(-centred[rng.integers(len(sample), size=shape)], space)
        size = float(np.linalg.norm(loss, axis=-1).max()) or 1.0
        loss = _balanced(loss, sample, lambda each: family.project(each, space))
        best, best_gaps, velocity = loss.copy(), np.full(self.restarts, -1.0), np.zeros_like(loss)
        for step in range(self.steps + 1):
            smooth = rule if isinstance(rule, Smooth) else _stand_in(loss, centred, step / max(1, self.steps))
            gaps, slope = gap_and_slope(loss, sample, space, family, rule, smooth)
            best[gaps > best_gaps], best_gaps = loss[gaps > best_gaps], np.maximum(gaps, best_gaps)
            slope /= np.linalg.norm(slope, axis=-1, keepdims=True).max(axis=1, keepdims=True) + 1e-300
            velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * slope
            loss = family.project(loss + size * (1 - step / (self.steps + 1)) * velocity, space)
        return best


def gap_and_slope(
    policy: Array, sample: Sample, space: Space, family: ConvexFamily, rule: DecisionRule, smooth: Smooth
) -> tuple[Array, Array]:
    """The largest gap of each (restarts, actions, m) policy under `rule`, and its gradient under `smooth`."""
    restarts, actions, m = policy.shape
    residual = (sample.observed - sample.predicted) * (sample.weights / sample.weights.sum())[:, None]
    expected = (sample.predicted @ policy.reshape(-1, m).T).reshape(-1, restarts, actions)
    choices = rule.choose(expected)
    errors = (choices.reshape(len(sample), -1).T @ residual).reshape(policy.shape)
    worst = worst_of_set(family, errors, space)
    gaps = (worst * errors).sum(axis=(1, 2))
    # The worst loss is at its optimum, so its own change adds nothing to the gradient.
    gains = (residual @ (worst * np.sign(gaps)[:, None, None]).reshape(-1, m).T).reshape(expected.shape)
    if isinstance(smooth, Quantal) and smooth is not rule:
        choices = smooth.choose(expected)
    slopes = smooth.backward(choices, gains).reshape(len(sample), -1)
    return np.abs(gaps), (slopes.T @ sample.predicted).reshape(policy.shape)


def _balanced(loss: Array, sample: Sample, project: Callable[[Array], Array]) -> Array:
    """Level the actions at the mean forecast. With no fixed costs, one would else win on every row."""
    mean = np.average(sample.predicted, axis=0, weights=sample.weights)
    for _ in range(3):
        lead = loss @ mean
        loss = project(
            loss - (lead - lead.mean(axis=1, keepdims=True))[..., None] * mean / (mean @ mean + 1e-300)
        )
    return loss


def _stand_in(loss: Array, centred: Array, done: float) -> Quantal:
    """A smooth rule to climb on, for one with no derivative. It sharpens as the search goes."""
    spread = float(
        (centred[:500] @ (loss - loss.mean(axis=1, keepdims=True)).reshape(-1, loss.shape[-1]).T).std()
    )
    return Quantal((2 + 8 * done) / spread if spread > 1e-100 else 1.0)
