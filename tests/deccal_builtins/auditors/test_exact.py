import subprocess
import sys

import cvxpy
import numpy as np
import pytest
from attrs import frozen

import deccal
from deccal_builtins.auditors import Exact, Gradient
from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families import Ball
from family_worlds import class_sample, class_space, misleading, true_gap

RNG = np.random.default_rng(0)
SAMPLE = class_sample(RNG.dirichlet(np.ones(3), 80), RNG.integers(3, size=80), RNG.uniform(1, 2, 80))
TABLES = RNG.normal(size=(5, 2, 3))
TABLES -= TABLES.mean(axis=2, keepdims=True)  # a norm leaves constants out
TABLES /= np.linalg.norm(TABLES, axis=2).max(axis=1)[:, None, None]


@frozen
class Listed:
    """A third party's family: members and nothing else."""

    def members(self, space, rng, /):
        return [deccal.Loss.from_matrix(table) for table in TABLES]


@frozen
class Described(Listed):
    """One that cvxpy alone can optimise over."""

    describe: object

    def constraints(self, loss, space, /):
        return self.describe(loss)


ROUND = Described(lambda loss: [cvxpy.norm(loss, 2, axis=1) <= 2])


def errors_by(rule):
    return np.array([SAMPLE.errors(rule.choose(SAMPLE.predicted @ table.T)) for table in TABLES])


def search(family, rule=Quantal(10.0), auditor=Exact()):  # noqa: B008
    return auditor.search(SAMPLE, class_space(3), family, rule, np.random.default_rng(0))


@pytest.mark.parametrize("rule", [Quantal(10.0), BestResponse()])
def test_the_solver_equals_the_closed_form_on_the_ball(rule):
    witness, truth = search(ROUND, rule), 2 * np.linalg.norm(errors_by(rule), axis=2).sum(axis=1).max()
    assert witness.gap == pytest.approx(truth, rel=1e-6)
    assert truth <= witness.bound <= truth * (1 + 1e-6)
    assert witness.gap == pytest.approx(true_gap(witness, SAMPLE, rule))
    assert "a panel of 5 decision makers" in witness.bound_over


def test_on_the_built_in_ball_it_has_the_closed_form_and_beats_every_member():
    family, rule, space = Ball(2.0, 3), Quantal(10.0), class_space(3)
    witness = search(family, rule)

    def closed_form(policy):
        return 2 * np.linalg.norm(SAMPLE.errors(rule.choose(SAMPLE.expected(policy))), axis=1).sum()

    assert witness.gap == pytest.approx(closed_form(witness.policy), rel=1e-9)
    assert witness.bound == pytest.approx(witness.gap, rel=1e-6)
    members = family.members(space, np.random.default_rng(0))
    assert witness.bound >= max(closed_form(space.coefficients(member)) for member in members)


@pytest.mark.parametrize("sign", [1, -1])
def test_both_signs_are_solved_for_a_family_that_is_not_symmetric(sign):
    family = Described(lambda loss: [sign * loss >= 0, cvxpy.norm(loss, 2, axis=1) <= 1])
    errors = errors_by(Quantal(10.0))
    truth = np.linalg.norm(np.maximum([errors, -errors], 0), axis=3).sum(axis=2).max()
    assert search(family).gap == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("auditor", [Exact(), Gradient()])
def test_a_list_of_members_gets_its_best_pair(auditor):
    truth = np.abs(np.einsum("lam,pam->lp", TABLES, errors_by(Quantal(10.0)))).max()
    assert search(Listed(), auditor=auditor).gap == pytest.approx(truth)
    config = {"loss_family": Listed(), "auditor": auditor, "start": {"name": "as-given"}, "rounds": {"max": 3}}
    summary = deccal.calibrate(*misleading("class"), config=config).summary
    assert summary.score < 0.95 * summary.raw_score


def test_a_time_out_narrows_the_claim_to_what_was_solved():
    witness = search(ROUND, auditor=Exact(time_limit=1e-9))
    assert witness.bound_over.startswith("only the first 1 of a panel of 5")
    assert "time ran out" in witness.bound_over
    assert witness.bound == pytest.approx(2 * np.linalg.norm(errors_by(Quantal(10.0))[0], axis=1).sum())


@pytest.mark.parametrize(
    ("describe", "words"),
    [
        (lambda loss: [loss >= 0], "unbounded"),
        (lambda loss: [loss >= 1, loss <= 0], "infeasible"),
        (lambda loss: [cvxpy.sum_squares(loss) >= 1], "Make them convex"),
    ],
)
def test_unsound_constraints_name_the_family(describe, words):
    with pytest.raises(deccal.PluginError, match=f"Described.*{words}"):
        search(Described(describe))


def test_too_large_a_problem_is_refused():
    sample = class_sample(np.full((2, 200), 1 / 200), [0, 1])
    with pytest.raises(deccal.DeccalError, match=r"200,000 variables .* limit of 100,000"):
        Exact().search(sample, class_space(200), Ball(actions=1000), Quantal(), np.random.default_rng(0))


@pytest.mark.slow
def test_cvxpy_is_imported_on_use_only():
    code = "import sys, deccal; deccal.Registry().auditors.entry('milp'); sys.exit('cvxpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
