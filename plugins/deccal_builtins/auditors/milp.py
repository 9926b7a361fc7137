import time
from functools import partial

import numpy as np
from attrs import evolve, field, frozen, validators
from numpy.random import Generator

from deccal import ConfigError
from deccal.protocols import (
    Array,
    ConvexFamily,
    DecisionRule,
    LossFamily,
    Panel,
    Parts,
    Sample,
    Smooth,
    Space,
    Witness,
    counted,
    require_at_most,
    summed_by,
)
from deccal_builtins.auditors.groups import View, bisected, distinct_codes, principal_axes
from deccal_builtins.auditors.intervals import best_intervals, cuts_of
from deccal_builtins.auditors.panels import best_witness
from deccal_builtins.auditors.program import TOLERANCE, Program, support_of
from deccal_builtins.auditors.within import residual_of

_SMALL = 32  # groups × (actions − 1) up to which the whole program is tried unasked
_CONSTRAINTS = 20_000
_COORDINATES = 2048
_COMPONENTS = 4  # of p(x), when features are taken one at a time
_APART = 1e-6
_DECISIVE = 40.0  # a lead in logits at which a smooth rule is a best response, up to rounding
_CUT_SHORT = "the search stopped early, so the bound may be loose: raise auditor.time_limit"
_NEEDS = "it needs a convex family, while `exact` covers every rule of a family that is a list of members"


@frozen
class Milp:
    """The largest gap over all best-response rules on grouped forecasts, with a bound over those rules.

    A small sample is solved whole, as a mixed-integer program. On a larger one a rule looks at one feature
    at a time, which is solved exactly at any size, unless `features` asks for more.
    """

    time_limit: float = field(default=10.0, validator=validators.gt(0))
    """Seconds for one search. When they run out, the best witness and bound so far are returned."""
    features: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    """How many features a rule sees at once. By default all on a small sample, and else 1."""
    groups: int = field(default=32, validator=[validators.ge(2), validators.le(1000)])
    """The most groups of rows. Beyond this many distinct forecasts, near ones must take the same action."""
    margin: float = field(default=1e-5, validator=[validators.ge(1e-6), validators.lt(1)])
    """With several features: the least lead of the best action, for weights and features in [−1, 1]."""

    def objection(self, parts: Parts, /) -> str | None:
        return None if isinstance(parts.family, ConvexFamily) else _NEEDS

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        if not isinstance(family, ConvexFamily):
            raise ConfigError(f"The auditor 'milp' cannot work with {type(family).__name__}: {_NEEDS}.")
        require_at_most(
            min(len(sample), space.dimension + sample.extra.shape[1]),
            _COORDINATES,
            "coordinates and extra columns for the auditor 'milp'",
            "Use fewer, or the auditor 'gradient'.",
        )
        work = _Search(self, sample, space, family, rule, time.monotonic() + self.time_limit)
        distinct = int(distinct_codes(np.c_[sample.predicted, sample.extra]).max()) + 1
        if self.features is None:
            is_easy = distinct * (family.actions - 1) <= _SMALL or distinct <= family.actions
            jointly = is_easy and distinct <= self.groups
        else:
            jointly = self.features > 1
        return work.jointly(rng) if jointly else work.one_at_a_time()


@frozen(eq=False)
class _IntervalRule:
    """The best rule on one feature."""

    gap: float
    view: View
    weights: Array  # (actions, 2), on [feature, 1]
    grouped: bool  # whether distinct values had to take the same action


@frozen(eq=False)
class _Search:
    options: Milp
    sample: Sample
    space: Space
    family: ConvexFamily
    rule: DecisionRule
    deadline: float

    def one_at_a_time(self) -> Witness:
        """Each leading component of the forecast, and each extra column, by dynamic programming."""
        sample = self.sample
        m = self.space.dimension
        components = principal_axes(sample.predicted)[:, :_COMPONENTS]
        varied = np.flatnonzero(np.ptp(sample.extra, axis=0))
        axes = np.zeros((m + sample.extra.shape[1], max(1, components.shape[1] + len(varied))))
        axes[:m, : components.shape[1]] = components
        axes[m + varied, components.shape[1] + np.arange(len(varied))] = 1
        residual = residual_of(sample)
        found: list[_IntervalRule] = []
        for axis in axes.T:
            if found and time.monotonic() >= self.deadline:
                break
            view = View.along(sample, axis[:, None])
            found.append(self._intervals(view, residual, _APART))
        best = max(found, key=lambda each: each.gap)
        over = (
            f"best-response rules with {counted(self.family.actions, 'action')} that see one feature "
            f"({counted(components.shape[1], 'principal component')} of the forecast, "
            f"{counted(len(varied), 'extra column')}) and change action only between its groups of near values, "
            f"at most {self.options.groups}"
        )
        if len(found) < axes.shape[1]:
            over += f"; time ran out, so only the first {len(found)} of the features"
        return self._witness([(best.view, best.weights)], best.grouped, best.gap, over)

    def jointly(self, rng: Generator) -> Witness:
        """Several features at once, by a mixed-integer program on groups of rows."""
        sample = self.sample
        options = self.options
        actions = self.family.actions
        spread = float(np.linalg.norm(sample.predicted.std(axis=0)))
        # The forecast counts as much as one extra column, unless it varies by rounding alone.
        size = 1 / spread if spread > 1e-9 * self.space.radius else 0.0
        scales = np.r_[np.full(self.space.dimension, size), np.ones(sample.extra.shape[1])]
        columns = np.c_[sample.predicted, sample.extra]
        every = scales[:, None] * principal_axes(columns * scales)
        if every.shape[1] < 2:
            return self.one_at_a_time()
        view = View.along(sample, every[:, : options.features])
        residual = residual_of(sample)
        group = distinct_codes(columns)
        grouped = bool(group.max() >= options.groups)
        if grouped:
            group = bisected(view.values, options.groups)
        require_at_most(
            (group.max() + 1) * actions * (actions - 1),
            _CONSTRAINTS,
            "constraints (groups times pairs of actions) for the auditor 'milp'",
            "Lower auditor.groups or loss_family.actions, or set auditor.features = 1.",
        )
        sizes = np.bincount(group)
        means = summed_by(group, view.values, len(sizes)) / sizes[:, None]
        lead = View(view.values[:, :1], view.axes[:, :1], view.offset[:1])
        line = self._intervals(lead, residual, options.margin).weights
        start = np.c_[line[:, :1], np.zeros((actions, means.shape[1] - 1)), line[:, 1]]
        program = Program(means, summed_by(group, residual, len(sizes)), self.family, self.space, options.margin)
        solution = program.solve(start, self.deadline, rng)

        seen = "the whole forecast and any extra columns"
        if means.shape[1] < every.shape[1]:
            seen = f"the {means.shape[1]} leading principal components of the forecast and any extra columns"
        rows = f"the means of {len(means)} groups of near rows" if grouped else "every row"
        over = (
            f"best-response rules with {counted(actions, 'action')} that see {seen}, applied to {rows}, "
            f"whose best action leads by a margin of {options.margin:g}; "
            + ("solved to optimality" if solution.closed else _CUT_SHORT)
        )
        bound = solution.bound * (1 + TOLERANCE)
        return self._witness([(view, solution.weights), (view, start)], grouped, bound, over)

    def _intervals(self, view: View, residual: Array, apart: float) -> _IntervalRule:
        values = view.values[:, 0]
        cuts = cuts_of(values, self.options.groups, apart)
        support = partial(support_of, self.family, space=self.space)
        gap, weights = best_intervals(values, cuts, residual, self.family.actions, support)
        possible_cuts = np.sum(np.diff(np.sort(values)) > apart)
        return _IntervalRule(gap, view, weights, grouped=bool(possible_cuts > len(cuts)))

    def _witness(self, rules: list[tuple[View, Array]], grouped: bool, bound: float, over: str) -> Witness:
        """The best of `rules`, measured on the rows themselves under the configured rule."""
        policies = [self._sharpened(view.policy(weights), grouped) for view, weights in rules]
        best = best_witness(Panel(self.family, self.space, []).worst, self.sample, policies, self.rule)
        # The rows can show more than their groups do, and a larger bound is still a bound.
        return evolve(best, bound=max(bound, best.gap), bound_over=over)

    def _sharpened(self, policy: Array, grouped: bool) -> Array:
        """Scale a best response so that a smooth rule follows it: on every row, or if grouped on nine in ten."""
        if len(policy) < 2:
            return policy
        lowest = np.partition(self.sample.expected(policy), 1, axis=1)
        lead = max(float(np.quantile(lowest[:, 1] - lowest[:, 0], 0.1 if grouped else 0)), _APART / 10)
        return policy * _DECISIVE / lead / (self.rule.beta if isinstance(self.rule, Smooth) else 1.0)
