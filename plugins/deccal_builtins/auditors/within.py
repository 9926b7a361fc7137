"""Projected gradient ascent on the gap, over decision makers whose own loss lies in a convex family."""

from typing import Literal, Protocol, runtime_checkable

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.protocols import (
    Array,
    ConvexFamily,
    DecisionRule,
    Panel,
    Sample,
    Smooth,
    Space,
    at_most,
    checked,
    choices_of,
)
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families.sets import onto_sphere

_MOMENTUM = 0.6
_GROW = 1.3
_SHRINK = 0.5
TIE = 1e-9  # gaps this near, in proportion, are equal: rounding must not steer a search
_SPREAD_ROWS = 500
_DRAWS = 4  # starting points tried for each restart


@runtime_checkable
class SmoothRule(DecisionRule, Smooth, Protocol):
    """A rule to climb on."""


@frozen(eq=False)
class Objective:
    """The gap as a function of the weights on `view`."""

    view: Array  # (n, v): what the rule sees
    residual: Array  # (n, m): φ(y) − p(x), times the row's share of the weight
    space: Space
    family: ConvexFamily

    def expected(self, policy: Array) -> Array:
        """(restarts, actions, v) to (n, restarts, actions)."""
        return _by_row(self.view, policy)

    def gaps(self, choices: Array) -> tuple[Array, Array]:
        """Each restart's gap, and its worst loss, signed so that the gap is positive: (restarts, actions, m)."""
        errors = (choices.reshape(len(choices), -1).T @ self.residual).reshape(*choices.shape[1:], -1)
        worst = Panel(self.family, self.space, []).worst(errors)
        gaps = (worst * errors).sum(axis=(1, 2))
        return np.abs(gaps), worst * np.sign(gaps)[:, None, None]

    def gap_and_slope(self, policy: Array, rule: DecisionRule, smooth: SmoothRule) -> tuple[Array, Array]:
        """The largest gap of each (restarts, actions, v) policy under `rule`, and its gradient under `smooth`."""
        expected = self.expected(policy)
        choices = choices_of(rule, expected)
        gaps, worst = self.gaps(choices)
        # The worst loss is at its optimum, so its own change adds nothing to the gradient.
        gains = _by_row(self.residual, worst)
        slopes = smooth.backward(choices if smooth is rule else smooth.choose(expected), gains)
        slopes = checked(slopes, gains.shape, f"decision rule {type(smooth).__name__}", "backward")
        return gaps, (slopes.reshape(len(slopes), -1).T @ self.view).reshape(policy.shape)


def _by_row(rows: Array, weights: Array) -> Array:
    """(n, v) and (restarts, actions, v) to (n, restarts, actions), laid out so that sums over actions are quick."""
    return np.moveaxis((weights.reshape(-1, weights.shape[-1]) @ rows.T).reshape(*weights.shape[:2], -1), -1, 0)


def residual_of(sample: Sample) -> Array:
    """Rows that sum to E[φ(y) − p(x)]: (n, m)."""
    return np.asarray((sample.observed - sample.predicted) * (sample.weights / sample.weights.sum())[:, None])


def checked_call(family: ConvexFamily, method: Literal["worst", "project"], given: Array, space: Space) -> Array:
    """The family's answer, checked here so that a fault is not blamed on whoever meets it next."""
    return checked(getattr(family, method)(given, space), given.shape, f"loss family {type(family).__name__}", method)


def policies_within(
    sample: Sample,
    space: Space,
    family: ConvexFamily,
    rule: DecisionRule,
    rng: Generator,
    restarts: int,
    steps: int,
    *,
    free: bool,
) -> Array:
    """Each restart's best policy, whose r(a) lie in the family: (restarts, actions, m + e + 1).

    If `free`, each action also has a fixed cost and weights on the extra columns. Else those are zero.
    """
    shares = sample.weights / sample.weights.sum()
    m = space.dimension
    mean = shares @ sample.predicted
    extra_mean = shares @ sample.extra
    centred = sample.predicted - mean
    # The free columns get the forecasts' spread, so that one step size suits all.
    spread = max(float(np.sqrt(shares @ (centred**2).sum(axis=1))), 0.01 * space.radius)
    view = sample.predicted
    if free:
        view = np.c_[centred, spread * (sample.extra - extra_mean), np.full(len(sample), spread)]
    objective = Objective(view, residual_of(sample), space, family)

    starts = _starts(objective, objective.view - shares @ objective.view, restarts * _DRAWS, rng)
    size = float(np.linalg.norm(starts[..., :m], axis=-1).max()) or 1.0
    # The first starts divide the rows at their mean, which is mostly best. Further ones divide them at a row.
    pivots = objective.view[rng.integers(len(sample), size=len(starts))]
    pivots[: 3 * _DRAWS] = shares @ objective.view
    # With one direction to act on, an exact tie would make the actions the same, and leave no slope.
    slack = 1 / rule.beta if isinstance(rule, Smooth) and not free else 0.0
    starts = _levelled(starts, pivots, slack, objective, free)
    gaps, _ = objective.gaps(choices_of(rule, objective.expected(starts)))
    order = np.argsort(-np.round(gaps / (TIE * gaps.max() or 1)), kind="stable")
    best = _climb(objective, starts[order[:restarts]], rule, size, steps)
    if not free:
        return np.pad(best, ((0, 0), (0, 0), (0, sample.extra.shape[1] + 1)))
    best[..., m:] *= spread
    best[..., -1] -= best[..., :-1] @ np.r_[mean, extra_mean]
    return best


def _starts(objective: Objective, centred: Array, count: int, rng: Generator) -> Array:
    """Members whose actions each favour forecasts like one row's: (count, actions, v)."""
    liked = centred[rng.integers(len(centred), size=(count, objective.family.actions))]
    # In half of them, alike means alike in the errors that such forecasts make.
    errors = (liked[::2].reshape(-1, liked.shape[-1]) @ centred.T) @ objective.residual
    liked[::2] = ((errors @ objective.residual.T) @ centred).reshape(liked[::2].shape)
    if objective.family.actions > 1:
        liked -= liked.mean(axis=1, keepdims=True)
    m = objective.space.dimension
    loss = checked_call(objective.family, "worst", -liked[..., :m], objective.space)
    rest = onto_sphere(-liked, float(np.linalg.norm(loss, axis=-1).max()) or 1.0)[..., m:]
    return np.concatenate([loss, rest], axis=-1)


def _levelled(policy: Array, pivots: Array, slack: float, objective: Objective, free: bool) -> Array:
    """Make each policy's actions tie within `slack` at its pivot, (count, v), lest one win on every row."""
    along = np.eye(1, pivots.shape[1], pivots.shape[1] - 1) if free else pivots
    along = along / ((along * pivots).sum(axis=1, keepdims=True) + 1e-300)
    for _ in range(1 if free else 5):
        lead = policy @ pivots[..., None]
        lead -= lead.mean(axis=1, keepdims=True)
        policy = policy - (lead - lead.clip(-slack, slack)) * along[:, None]
        if not free:
            policy = checked_call(objective.family, "project", policy, objective.space)
    return policy


def _climb(objective: Objective, policy: Array, rule: DecisionRule, size: float, steps: int) -> Array:
    """Normalised momentum steps. A restart's step grows while its gap does, and shrinks when it falls."""
    m = objective.space.dimension
    best = policy.copy()
    velocity = np.zeros_like(policy)
    best_gaps = np.full(len(policy), -1.0)
    last = np.zeros(len(policy))
    rates = np.full(len(policy), 0.5)
    for step in range(steps + 1):
        smooth = rule if isinstance(rule, SmoothRule) else _surrogate(objective, policy, step / max(1, steps))
        gaps, slope = objective.gap_and_slope(policy, rule, smooth)
        better = gaps > best_gaps * (1 + TIE)
        best[better] = policy[better]
        best_gaps[better] = gaps[better]
        rates = np.minimum(rates * np.where(gaps >= last * (1 - TIE), _GROW, _SHRINK), 4)
        last = gaps
        steepest = np.linalg.norm(slope, axis=-1).max(axis=1)
        slope /= np.where(steepest * size > TIE * gaps, steepest, np.inf)[:, None, None]
        velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * slope
        policy = policy + size * rates[:, None, None] * velocity
        policy[..., :m] = checked_call(objective.family, "project", policy[..., :m], objective.space)
    return best


def _surrogate(objective: Objective, policy: Array, done: float) -> Quantal:
    """A smooth rule to climb on, for one with no derivative. It sharpens as the search goes."""
    leads = (policy - policy.mean(axis=1, keepdims=True)).reshape(-1, policy.shape[-1])
    spread = float((objective.view[at_most(_SPREAD_ROWS, len(objective.view))] @ leads.T).std(axis=0).mean())
    return Quantal((2 + 8 * done) / spread if spread > 1e-100 else 1.0)
