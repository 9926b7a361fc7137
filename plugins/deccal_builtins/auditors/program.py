"""All best responses to several features at once, as a mixed-integer linear program.

Binary z(g, a) says that group g takes action a, which big-M constraints tie to a rule's weights. The product
z(g, a) · ⟨r(a), e(g)⟩ is linearised exactly. Where a family's constraints are not linear, r is held by
supporting planes, and more are added until the optimum is a true gap.
"""

import time
import warnings

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.protocols import Array, Constrained, ConvexFamily, Indices, Space
from deccal_builtins.auditors.within import checked_call
from deccal_builtins.loss_families.sets import Constraints, Variable

TOLERANCE = 1e-6  # of the sum of the groups' own gaps
_TRIED_RULES = 512
_FIRST_PLANES = 128
_LISTED = 2**14


@frozen(eq=False)
class Solution:
    weights: Array  # (actions, q + 1), on [features, 1]
    gap: float
    bound: float
    closed: bool  # whether the bound meets the gap


@frozen(eq=False)
class Program:
    features: Array  # (groups, q), in [−1, 1]
    errors: Array  # (groups, m): each group's part of E[φ(y) − p(x)]
    family: ConvexFamily
    space: Space
    margin: float

    def solve(self, start: Array, deadline: float, rng: Generator) -> Solution:
        """The best rule for a gap of either sign, which is no worse than the weights `start`."""
        total = float(np.abs([self._support(self.errors), self._support(-self.errors)]).max(axis=0).sum())
        if not total:
            return Solution(start, 0.0, 0.0, True)
        sides = [evolve(self, errors=sign * self.errors / total) for sign in (1, -1)]
        bounds, fits = zip(*(side._unconstrained() for side in sides), strict=True)
        rules = np.concatenate([start[None], self._decisive(np.concatenate([*fits, self._voronoi(rng)]))])
        rules = rules[_first_of_each(np.array([self._cells(each) for each in rules]))]
        gaps = np.array([[side._gap(weights) for weights in rules] for side in sides])
        weights = rules[gaps.max(axis=0).argmax()]
        gap = float(gaps.max())
        bound = 0.0
        for done, (side, own, loose) in enumerate(zip(sides, gaps, bounds, strict=True)):
            until = time.monotonic() + (deadline - time.monotonic()) / (2 - done)
            weights, gap, tight = side._improve(weights, gap, loose, rules[np.argsort(-own)], until)
            bound = max(bound, tight, gap)
        return Solution(weights, gap * total, bound * total, bound <= gap + TOLERANCE)

    def _unconstrained(self) -> tuple[float, Array]:
        """A bound over all ways to give groups actions, and a rule fitted to the best, if they can be listed.

        With as many features as groups any way is a best response, and this spares the solver its worst case.
        """
        groups, q = self.features.shape
        actions = self.family.actions
        if max(actions, 2) ** (groups - 1) > _LISTED:  # as if each group had an action of its own
            return float(self._support(self.errors).sum()), np.zeros((0, actions, q + 1))
        # A subset of groups is a number in base 2, and a way to give them actions is one in base `actions`.
        bits = 2 ** np.arange(groups)
        of_subset = self._support((np.arange(2**groups)[:, None] // bits % 2) @ self.errors)
        ways = np.arange(actions ** (groups - 1))[:, None] // actions ** np.arange(groups) % actions
        cells = ways[:, None] == np.arange(actions)[:, None]
        gaps = of_subset[cells @ bits].sum(axis=1)
        fit = np.linalg.lstsq(np.c_[self.features, np.ones(groups)], -1.0 * cells[gaps.argmax()].T, rcond=None)
        return float(gaps.max()), fit[0].T[None]

    def _improve(
        self, weights: Array, gap: float, bound: float, tried: Array, until: float
    ) -> tuple[Array, float, float]:
        """For gaps of this sign: better weights, their gap, and a tighter bound."""
        cells = np.concatenate([self._cells(each) for each in tried])
        cells = cells[_first_of_each(cells)][:_FIRST_PLANES]
        while bound > gap + TOLERANCE and time.monotonic() < until:
            found, relaxed, optimal = self._relaxed(cells, until)
            bound = min(bound, relaxed)
            if found is not None and self._gap(found) > gap:
                weights = found
                gap = self._gap(found)
            if found is None or not optimal:
                break
            new = [cell for cell in self._cells(found) if not (cells == cell).all(axis=1).any()]
            if not new:
                break
            cells = np.r_[cells, new]
        return weights, gap, bound

    def _relaxed(self, cells: Array, until: float) -> tuple[Array | None, float, bool]:
        """One solve: any weights found, an upper bound, and whether it finished."""
        import cvxpy

        groups, q = self.features.shape
        actions = self.family.actions
        weights = cvxpy.Variable((actions, q + 1), bounds=[-1, 1])
        taken = cvxpy.Variable((groups, actions), boolean=True)
        gained = cvxpy.Variable((groups, actions))
        view = np.c_[self.features, np.ones(groups)]
        expected = view @ weights.T
        big = 2 * np.abs(view).sum(axis=1) + self.margin
        gains, held = self._gains(cells)
        most = np.tile(self._support(self.errors)[:, None], actions)
        least = np.tile(self._support(-self.errors)[:, None], actions)  # negated
        constraints = [
            *held,
            cvxpy.sum(taken, axis=1) == 1,
            # Actions are interchangeable, so number them in the order of their first group.
            taken <= np.tri(groups, actions),
            gained <= cvxpy.multiply(most, taken),
            gained <= gains + cvxpy.multiply(least, 1 - taken),
        ]
        constraints += [
            expected[:, a] + self.margin <= expected[:, b] + cvxpy.multiply(big, 1 - taken[:, a])
            for a in range(actions)
            for b in range(actions)
            if a != b
        ]
        problem = cvxpy.Problem(cvxpy.Minimize(-cvxpy.sum(gained)), constraints)
        settings = {"mip_rel_gap": 0.0, "mip_abs_gap": TOLERANCE / 4, "mip_feasibility_tolerance": 1e-8}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # a time-out, which we report
            try:
                problem.solve(solver=cvxpy.HIGHS, time_limit=max(until - time.monotonic(), 1e-3), **settings)
            except cvxpy.SolverError:
                return None, np.inf, False
        if problem.status not in (cvxpy.OPTIMAL, cvxpy.USER_LIMIT):
            return None, np.inf, False
        # After a time-out the weights may be infeasible. That is harmless: their gap is always recomputed.
        dual = -float(problem.solver_stats.extra_stats.mip_dual_bound)
        return weights.value, dual if np.isfinite(dual) else np.inf, problem.status == cvxpy.OPTIMAL

    def _gains(self, cells: Array) -> tuple[Variable, Constraints]:
        """⟨r(a), e(g)⟩, (groups, actions), and linear constraints that every member meets."""
        import cvxpy

        if isinstance(self.family, Constrained):
            loss = cvxpy.Variable((self.family.actions, self.space.dimension))
            own = list(self.family.constraints(loss, self.space))
            linear = cvxpy.constraints.Inequality | cvxpy.constraints.Equality
            if all(isinstance(each, linear) and each.expr.is_affine() for each in own):
                return self.errors @ loss.T, own
        left, sizes, _ = np.linalg.svd(self.errors, full_matrices=False)
        spanned = left[:, sizes > 1e-10 * sizes[0]]  # only r's part in the errors' span matters
        loss = cvxpy.Variable((spanned.shape[1], self.family.actions))
        planes = np.r_[cells, np.eye(len(spanned)), -np.eye(len(spanned))]
        most = np.tile(self._support(planes @ self.errors)[:, None], self.family.actions)
        return spanned @ loss, [(planes @ spanned) @ loss <= most]

    def _voronoi(self, rng: Generator) -> Array:
        """Rules that take the action of the nearest of some points, as first guesses: (rules, actions, q + 1)."""
        groups, q = self.features.shape
        actions = self.family.actions
        picks = rng.permuted(np.tile(np.arange(max(groups, actions)), (_TRIED_RULES, 1)), axis=1)
        points = self.features[picks[:, :actions] % groups]
        points[1::2] += 0.3 * rng.standard_normal((_TRIED_RULES // 2, actions, q))
        rules = np.concatenate([-2 * points, (points**2).sum(axis=-1, keepdims=True)], axis=-1)
        rules[..., -1] += picks[:, :actions] >= groups  # spare actions must not tie with the others
        return np.asarray(rules)

    def _decisive(self, rules: Array) -> Array:
        """The rules that keep the margin once scaled into the box. Others may tell groups apart by rounding."""
        if self.family.actions == 1:
            return rules
        lowest = np.sort(rules @ np.c_[self.features, np.ones(len(self.features))].T, axis=1)
        sizes = np.ptp(rules, axis=1).max(axis=1) / 2
        return np.asarray(rules[(lowest[:, 1] - lowest[:, 0]).min(axis=1) > self.margin * sizes])

    def _cells(self, weights: Array) -> Array:
        """Which groups take each action, by a real argmin: (actions, groups) of 0 and 1."""
        best = (self.features @ weights[:, :-1].T + weights[:, -1]).argmin(axis=1)
        return np.asarray(best == np.arange(len(weights))[:, None], np.float64)

    def _gap(self, weights: Array) -> float:
        return float(self._support(self._cells(weights) @ self.errors).sum())

    def _support(self, errors: Array) -> Array:
        return support_of(self.family, errors, self.space)


def _first_of_each(rows: Array) -> Indices:
    """Where each distinct row first occurs, in order."""
    return np.sort(np.unique(rows, axis=0, return_index=True)[1])


def support_of(family: ConvexFamily, errors: Array, space: Space) -> Array:
    """The family's support function, the largest ⟨r, G⟩, for each error G: (..., m) to (...)."""
    return np.asarray((checked_call(family, "worst", errors, space) * errors).sum(axis=-1))
