import time
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from attrs import evolve, field, frozen, validators
from numpy.random import Generator

from deccal import PluginError
from deccal.protocols import (
    Array,
    Constrained,
    ConvexFamily,
    DecisionRule,
    LossFamily,
    Sample,
    Space,
    Trait,
    Witness,
    counted,
    require_at_most,
)
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.auditors.panels import best_witness, errors_of, panel_of, witness_of

_VARIABLES = 100_000
_TOLERANCE = 1e-7  # above the solver's, on a problem whose errors have length 1


@frozen
class Exact:
    """The worst loss of the whole family for each decision maker of a finite panel. The bound covers that panel.

    The panel is the family's members and, for a convex family, the decision makers that `gradient` finds.
    A family that gives `constraints` is solved with cvxpy.
    """

    time_limit: float = field(default=60.0, validator=validators.gt(0))
    """Seconds for one search, after which no further decision maker's problem is begun."""
    scaled: bool = True
    """Let the panel's rules have fixed costs and be as `gradient` makes them. False keeps to the paper's class."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"members"})

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        deadline = time.monotonic() + self.time_limit
        if isinstance(family, ConvexFamily) and isinstance(family, Constrained):
            _require_small(family.actions, space)
        panel = panel_of(family, sample, space, rng)
        policies = panel.policies(sample)
        who = f"the family's {counted(len(policies), 'listed member')}"
        if isinstance(family, ConvexFamily):
            if not self.scaled:
                for policy in policies:
                    policy[:, -1] = 0  # the paper's class has no fixed costs
            found = Gradient(scaled=self.scaled).policies(sample, space, family, rule, rng)
            policies = [*found, *policies]
            who = f"{who} and {len(found)} found by gradient ascent"
        over = f"a panel of {counted(len(policies), 'decision maker')} ({who}) under the configured rule"

        if isinstance(family, Constrained) and not isinstance(family, ConvexFamily):
            best, solved = _solved(policies, sample, space, family, rule, deadline)
            if solved < len(policies):
                over = f"only the first {solved} of {over}, as time ran out"
        else:
            best = best_witness(panel.worst, sample, policies, rule)
            best = evolve(best, bound=best.gap)
            if isinstance(family, Constrained):  # the closed form has ranked the panel, so one problem is left
                again, _ = _solved([best.policy], sample, space, family, rule, deadline)
                best = _better(best, again)
        whole = isinstance(family, ConvexFamily | Constrained)
        losses = "every loss of the family" if whole else "every member with as many actions"
        return evolve(best, bound_over=f"{over}, against {losses}")


def _solved(
    policies: Sequence[Array], sample: Sample, space: Space, family: Constrained, rule: DecisionRule, deadline: float
) -> tuple[Witness, int]:
    """The best witness among the policies that there was time for, and how many those are: at least one."""
    solvers = {count: _solver(family, space, count) for count in {len(policy) for policy in policies}}
    found: list[Witness] = []
    for policy in policies:
        if found and time.monotonic() >= deadline:
            break
        (errors,) = errors_of(sample, [policy], rule)
        length = float(np.linalg.norm(errors))
        losses = [solvers[len(policy)](sign * errors / (length or 1)) for sign in (1, -1)]
        best = max((witness_of(loss, policy, errors) for loss in losses), key=lambda each: each.gap)
        found.append(evolve(best, bound=best.gap + _TOLERANCE * max(best.gap, length)))
    return reduce(_better, found), len(found)


def _better(one: Witness, other: Witness) -> Witness:
    """The larger gap, or the first if they agree to the solver's tolerance, with the larger bound."""
    best = other if other.gap > one.gap * (1 + _TOLERANCE) else one
    return evolve(best, bound=max(one.bound or 0.0, other.bound or 0.0))


def _solver(family: Constrained, space: Space, actions: int) -> Callable[[Array], Array]:
    """From (actions, m) errors G to the member r with the largest Σₐ ⟨r(a), Gₐ⟩."""
    _require_small(actions, space)
    import cvxpy

    loss = cvxpy.Variable((actions, space.dimension))
    owner = f"The loss family {type(family).__name__}"
    constraints = list(family.constraints(loss, space))

    def solve(errors: Array) -> Array:
        problem = cvxpy.Problem(cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(errors, loss))), constraints)
        try:
            problem.solve(solver=cvxpy.CLARABEL)
        except (cvxpy.DCPError, cvxpy.SolverError) as error:
            raise PluginError(
                f"{owner} has constraints that cvxpy cannot solve ({str(error).splitlines()[0]}). "
                "Make them convex by cvxpy's rules."
            ) from error
        if problem.status not in (cvxpy.OPTIMAL, cvxpy.OPTIMAL_INACCURATE):
            raise PluginError(
                f"{owner} has constraints that cvxpy finds {problem.status}. "
                "They must allow some loss, and bound its norm or range."
            )
        return np.asarray(loss.value, np.float64)

    return solve


def _require_small(actions: int, space: Space) -> None:
    what = "variables (actions times coordinates) for the auditor 'exact'"
    remedy = "Use fewer actions or coordinates, or the auditor 'gradient'."
    require_at_most(actions * space.dimension, _VARIABLES, what, remedy)
