import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import deccal
from deccal_builtins.auditors import Milp, program
from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families import Ball, Bounded, Monotone
from family_worlds import class_sample, class_space, misleading, number_sample, true_gap

GAPS = {
    Ball: lambda errors: np.linalg.norm(errors, axis=1).sum(),
    Bounded: lambda errors: max(errors.clip(0).sum(), (-errors).clip(0).sum()),
    Monotone: lambda errors: max(np.linalg.norm((s * errors).clip(0), axis=1).sum() for s in (1, -1)),
}


def is_best_response(points, taken, actions):
    """Whether some costs within ±100,000, fixed ones included, make each row's action the best by 1."""
    view, rows = np.c_[points, np.ones(len(points))], []
    for row, own in zip(view, taken, strict=True):
        rows += [np.kron(np.eye(actions)[own] - np.eye(actions)[b], row) for b in range(actions) if b != own]
    return linprog(np.zeros(len(rows[0])), rows, -np.ones(len(rows)), bounds=(-1e5, 1e5)).status == 0


def brute_force(sample, family):
    """The largest gap over every assignment of rows to actions that is a best response."""
    actions = family.actions
    every = [(0, *rest) for rest in itertools.product(range(actions), repeat=len(sample) - 1)]
    gaps = [GAPS[type(family)](sample.errors(np.eye(actions)[list(taken)])) for taken in every]
    return next(gaps[i] for i in np.argsort(gaps)[::-1] if is_best_response(sample.predicted, every[i], actions))


def scattered(n, seed, classes=3):
    rng = np.random.default_rng(seed)
    return class_sample(rng.dirichlet(np.ones(classes), n), rng.integers(classes, size=n), rng.uniform(1, 2, n))


def search(sample, space, family, rule=None, **options):
    return Milp(**options).search(sample, space, family, rule or BestResponse(), np.random.default_rng(0))


def assert_solved(witness, truth):
    assert witness.gap == pytest.approx(truth, rel=1e-6)
    assert truth * (1 - 1e-9) <= witness.bound <= truth * (1 + 1e-4)


@pytest.fixture
def no_guesses(monkeypatch):
    """Leave the finding to the solver, and not only the proof."""
    monkeypatch.setattr(program, "_TRIED_RULES", 0)
    monkeypatch.setattr(program, "_LISTED", 0)


@pytest.mark.usefixtures("no_guesses")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("family", "n"), [(Bounded(actions=2), 9), (Ball(actions=2), 8), (Bounded(actions=3), 6)])
@pytest.mark.slow
def test_it_equals_brute_force(family, n, seed):
    sample = scattered(n, seed)
    witness = search(sample, class_space(3), family)
    assert_solved(witness, brute_force(sample, family))
    assert "solved to optimality" in witness.bound_over


def test_it_equals_brute_force_on_numbers_for_a_family_that_is_not_symmetric():
    (sample, space), rule = number_sample(7), Quantal(1.0)
    witness = search(sample, space, Monotone(actions=2), rule)
    assert_solved(witness, brute_force(sample, Monotone(actions=2)))
    assert witness.gap == pytest.approx(true_gap(witness, sample, rule))


@pytest.mark.parametrize("apart", [0, pytest.param(1e-8, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", [Bounded(actions=2), Ball(actions=2)])
def test_near_duplicates_with_opposite_errors_are_not_told_apart(family, apart):
    rng = np.random.default_rng(3)
    forecasts = rng.dirichlet(np.full(3, 2), 4)
    sample = class_sample(np.r_[forecasts, forecasts + apart * np.array([1, -1, 0])], [0, 0, 2, 0, 1, 1, 1, 2])
    assert_solved(search(sample, class_space(3), family), brute_force(sample, family))


def test_the_margin_decides_whether_near_forecasts_are_told_apart():
    forecasts = np.array([[0.4, 0.4, 0.2], [0.4001, 0.3999, 0.2], [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]])
    sample, family = class_sample(forecasts, [0, 1, 2, 1]), Bounded(actions=2)
    assert_solved(search(sample, class_space(3), family), brute_force(sample, family))
    merged = class_sample(forecasts[[0, 0, 2, 3]], [0, 1, 2, 1])
    wide = search(sample, class_space(3), family, margin=1e-2)
    assert wide.gap == pytest.approx(brute_force(merged, family), abs=1e-4)
    assert wide.gap < 0.9 * brute_force(sample, family)


@pytest.mark.parametrize("actions", [2, 3, 8])
def test_on_one_feature_it_equals_every_choice_of_thresholds(actions):
    sample = scattered(12, actions, classes=2)
    rank = np.argsort(np.argsort(sample.predicted[:, 0]))
    truth = max(
        GAPS[Ball](sample.errors(np.eye(actions)[np.searchsorted(cuts, rank, side="right")]))
        for cuts in itertools.combinations(range(1, 12), actions - 1)
    )
    assert_solved(search(sample, class_space(2), Ball(actions=actions), Quantal()), truth)


@pytest.mark.parametrize(("classes", "n", "actions"), [(3, 9, 2), (12, 12, 2), (7, 7, 3)])
def test_with_its_first_guesses_it_still_equals_brute_force(classes, n, actions):
    sample, family = scattered(n, 2, classes), Ball(actions=actions)
    assert_solved(search(sample, class_space(classes), family), brute_force(sample, family))


def test_with_an_action_for_each_forecast_no_errors_cancel():
    sample = scattered(8, 0)
    assert_solved(search(sample, class_space(3), Ball()), GAPS[Ball](sample.errors(np.eye(8))))


def test_many_rows_are_grouped_and_the_bound_says_so():
    sample, rule = scattered(500, 0, classes=4), Quantal()
    witness = search(sample, class_space(4), Bounded(actions=2), rule, features=2, groups=8)
    assert "2 leading principal components" in witness.bound_over
    assert "the means of 8 groups" in witness.bound_over
    assert 0 < witness.gap == pytest.approx(true_gap(witness, sample, rule))


@pytest.mark.parametrize("time_limit", [1e-9, pytest.param(0.5, marks=pytest.mark.slow)])
def test_a_time_out_keeps_true_bounds_and_is_not_called_optimal(time_limit):
    sample, family = scattered(150, 0), Bounded(actions=6)
    witness = search(sample, class_space(3), family, features=2, groups=150, time_limit=time_limit)
    assert "stopped early" in witness.bound_over
    assert "optimal" not in witness.bound_over
    assert 0 < witness.gap == pytest.approx(true_gap(witness, sample, BestResponse()))
    assert 1.1 * witness.gap < witness.bound <= 1.0001 * GAPS[Bounded](sample.errors(np.eye(150)))


def test_a_time_out_between_features_names_those_covered():
    witness = search(*number_sample(extra=2), Ball(), time_limit=1e-9)
    assert witness.bound_over.endswith("time ran out, so only the first 1 of the features")


def test_too_large_a_problem_is_refused():
    with pytest.raises(deccal.DeccalError, match=r"constraints .* limit of 20,000.*auditor.features = 1"):
        search(scattered(100, 0), class_space(3), Ball(actions=40), features=2)


def test_a_list_of_members_is_refused_at_assembly():
    config = {"auditor": {"name": "milp"}, "loss_family": {"name": "newsvendor"}}
    with pytest.raises(deccal.ConfigError, match=r"'milp'.*'newsvendor'.*auditor.name = 'exact'"):
        deccal.audit(*misleading("number", 20), config=config)


@pytest.mark.filterwarnings("ignore:.*outside the calibration range")
@pytest.mark.parametrize("name", ["exact", "milp"])
@pytest.mark.slow
def test_it_drives_calibration_and_an_audit_by_config_alone(name):
    config = {"auditor": {"name": name, "time_limit": 30}, "start": {"name": "as-given"}, "rounds": {"max": 3}}
    report = deccal.calibrate(*misleading("number", 400), config=config).audit(*misleading("number", 400, 1))
    assert report.before.miscalibrated
    assert report.gap < report.before.gap / 2
