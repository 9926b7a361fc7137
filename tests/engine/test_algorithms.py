"""The presets against Algorithms 1 and 2 and their theorems, through `deccal.calibrate`."""

import numpy as np
import pytest
from attrs import field, frozen

import deccal
import literal
from deccal import theory
from deccal.models.stages.rounds.chains import Chains
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.patchers.dimfree import DimFree

pytestmark = pytest.mark.filterwarnings("ignore:The rounds stopped at rounds.max")

BETA, R1, ACTIONS = 7.0, 1.5, 3
KERNELS = {
    "min": (1, {"unit": 1.0, "knots": 512}, lambda a: np.minimum(a, a.T)),
    "gaussian": (2, {"scaled": False, "bandwidth": 0.5}, lambda a: np.exp(-2 * ((a[:, None] - a) ** 2).sum(axis=2))),
    "exponential": (2, {"scaled": False}, lambda a: np.exp(a @ a.T)),
}


@frozen(eq=False)
class Recorder:
    """The presets' own auditor, which keeps what it saw and found."""

    seen: list = field(factory=list)

    def search(self, sample, space, family, rule, rng, /):
        witness = Gradient(scaled=False, steps=10).search(sample, space, family, rule, rng)
        self.seen.append((sample, witness))
        return witness


@frozen
class HalfStep(DimFree):
    def solve(self, sums, witness, epsilon, /):
        return {"shifts": super().solve(sums, witness, epsilon)["shifts"] / 2}


def biased(n, d=1, seed=0):
    """Members (n, 2, d) and outcomes (n, d) in [0, 0.7]^d. The members are too low and too narrow."""
    rng = np.random.default_rng(seed)
    signal = rng.uniform(0.05, 0.4, (n, d))
    return signal[:, None] + rng.uniform(-0.05, 0.05, (n, 2, d)), signal + rng.uniform(0, 0.3, (n, d))


def given(members, outcomes):
    if outcomes.shape[1] == 1:
        return deccal.Samples(members[..., 0]), outcomes[:, 0]
    return deccal.Samples(members), outcomes


def fitted(preset, data, epsilon, *, rounds=None, **parts):
    config = {
        "preset": preset,
        "feature_map": {"name": "min", "unit": 1.0, "knots": 24},
        "loss_family": {"radius": R1, "actions": ACTIONS},
        "decision_rule": {"beta": BETA},
        "rounds": {"epsilon": epsilon, **(rounds or {})},
    }
    return deccal.calibrate(*given(*data), config=config | parts)


def squared_error(model, data, calibrated):
    forecast, outcomes = given(*data)
    sample = theory.coordinates(theory.space_of(model), model.predict(forecast) if calibrated else forecast, outcomes)
    return ((sample.observed - sample.predicted) ** 2).sum(axis=1).mean()


def drops(model, data):
    """Each kept round's gap, and how far it lowered the squared error of its rows."""
    kept = [record for record in model.summary.history if record.kept]
    scores = [squared_error(model, data, False), *(record.score for record in kept)]
    return np.array([record.gap for record in kept]), -np.diff(scores)


@pytest.mark.parametrize("preset", ["paper", "zhao"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_engine_equals_the_literal_transcription(kernel, preset):
    (d, options, formula), recorder, n, count = KERNELS[kernel], Recorder(), 40, 6
    members, outcomes = biased(n, d)
    # The min kernel counts from 0. Forecasts on the ball's edge make the projection act.
    members[0], members[1] = 0, 0.707
    outcomes[1] = 0.707
    epsilon = 0.05 if preset == "paper" else 1e-3
    model = fitted(
        preset,
        (members, outcomes),
        epsilon,
        rounds={"max": count},
        feature_map={"name": kernel, **options},
        auditor=recorder,
    )
    assert model.summary.rounds == count

    anchors = np.r_[outcomes, members.reshape(-1, d)]
    gram, seen = formula(anchors), np.arange(n)
    alpha = np.c_[np.zeros((n, n)), np.kron(np.eye(n), [0.5, 0.5])]
    r2 = np.sqrt(np.e if kernel == "exponential" else gram.max())
    embedded, projected = theory.space_of(model).embed(anchors), False
    for (sample, witness), record in zip(recorder.seen, model.summary.history, strict=True):
        assert np.abs(sample.predicted @ embedded.T - alpha @ gram).max() < 1e-6
        assert np.abs(sample.predicted @ sample.predicted.T - alpha @ gram @ alpha.T).max() < 1e-6
        choices = literal.quantal(alpha, embedded @ witness.policy[:, :-1].T, BETA)
        assert record.gap == pytest.approx(R1 * literal.norms(literal.errors(alpha, seen, choices), gram).sum(), 1e-6)
        last = alpha
        if preset == "paper":
            alpha = literal.algorithm_1(alpha, seen, gram, choices, epsilon=epsilon, r1=R1, r2=r2)
        else:
            alpha = literal.algorithm_2(alpha, seen, gram, choices, r2=r2)
        projected |= alpha.sum(axis=1).min() < 1 - 1e-5
    assert projected

    forecast, observed = given(members, outcomes)
    replayed = theory.coordinates(theory.space_of(model), model.predict(forecast), observed)
    assert np.abs(replayed.predicted @ embedded.T - last @ gram).max() < 1e-6


@pytest.mark.parametrize("preset", ["paper", "zhao"])
def test_the_search_stays_inside_the_class(preset):
    model = fitted(preset, biased(300), 0.05)
    ((chain,),) = model._contents.fit.find(Chains).passes
    for step in chain:
        assert step.policy.shape == (ACTIONS, theory.space_of(model).dimension + 1)
        assert not step.policy[:, -1].any()
        assert np.linalg.norm(step.policy, axis=1).max() <= R1 * (1 + 1e-12)


@pytest.mark.parametrize(("preset", "share"), [("paper", 0.75), ("zhao", 1)])
def test_the_rounds_stop_at_the_first_gap_within_the_threshold(preset, share):
    summary = fitted(preset, biased(300), 0.03).summary
    *kept, last = summary.history
    assert summary.stop == "gap"
    assert len(kept) == summary.rounds > 1
    assert min(record.gap for record in kept) > share * 0.03 >= last.gap


def test_a_forecast_within_the_tolerance_is_left_as_given():
    forecast, _ = given(*biased(100))
    model = fitted("paper", biased(100), 5.0)
    assert model.summary.rounds == 0
    assert np.array_equal(model.predict(forecast).coefficients()[0], forecast.coefficients()[0])


@pytest.mark.parametrize(("patcher", "holds"), [(DimFree(), True), (HalfStep(), False)])
@pytest.mark.slow
def test_each_round_of_algorithm_1_makes_its_drop_and_half_a_step_does_not(patcher, holds):
    data, epsilon = biased(300), 0.04
    gaps, drop = drops(fitted("paper", data, epsilon, patcher=patcher), data)
    assert len(gaps) >= 5
    assert (drop >= epsilon * gaps / R1**2 - epsilon**2 / (4 * R1**2) - 1e-12).all() == holds


@pytest.mark.parametrize("epsilon", [0.3, 0.1, 0.03])
def test_algorithm_1_ends_within_its_round_bound(epsilon):
    data = biased(300)
    model = fitted("paper", data, epsilon)
    assert model.summary.stop == "gap"
    # The proof's own count: each round takes ε² / (4R₁²) off a squared error of at most 4R₂².
    by_error = squared_error(model, data, False) * 4 * R1**2 / epsilon**2
    assert 0 < model.summary.rounds <= by_error <= 16 * R1**2 * theory.space_of(model).radius ** 2 / epsilon**2


def test_each_round_of_algorithm_2_makes_the_drop_of_theorem_m1():
    data, recorder, epsilon = biased(300), Recorder(), 0.01
    gaps, drop = drops(fitted("zhao", data, epsilon, auditor=recorder), data)
    assert len(gaps) >= 5
    for (sample, witness), fall, gap in zip(recorder.seen, drop, gaps, strict=False):
        choices = literal.quantal(sample.predicted, witness.policy[:, :-1].T, BETA)
        g = choices.T @ (sample.observed - sample.predicted) / len(choices)
        assert fall >= np.trace(g @ g.T) / 2 >= gap**2 / (2 * ACTIONS * R1**2) - 1e-12


@pytest.mark.parametrize("batch", [None, 150])
@pytest.mark.parametrize("preset", ["paper", "zhao"])
def test_held_out_squared_error_falls(preset, batch):
    model, new = fitted(preset, biased(3000 if batch else 300), 0.1, rounds={"batch": batch}), biased(2000, seed=1)
    assert model.summary.stop == "gap"
    assert squared_error(model, new, True) < squared_error(model, new, False)


def test_each_round_gets_a_fresh_batch_until_the_rows_run_out():
    recorder = Recorder()
    with pytest.warns(deccal.DeccalWarning, match="rows ran out"):
        model = fitted("paper", biased(230), 0.01, rounds={"batch": 50}, auditor=recorder, feature_map="linear")
    assert (model.summary.stop, model.summary.rounds) == ("out-of-rows", 4)
    assert [len(sample) for sample, _ in recorder.seen] == [50] * 4
    assert len(np.unique([sample.observed for sample, _ in recorder.seen])) == 200
    # Each batch has been through the rounds before it, and so has moved by their steps.
    step, means = 0.01 / (2 * R1), theory.coordinates(theory.space_of(model), *given(*biased(230)))
    raw = dict(zip(means.observed[:, 0].round(9), means.predicted[:, 0], strict=True))
    for number, (sample, _) in enumerate(recorder.seen):
        moved = sample.predicted[:, 0] - [raw[each] for each in sample.observed[:, 0].round(9)]
        assert np.allclose(np.abs(moved), number * step)


def test_anchors_and_coefficients_give_the_forecast():
    """Proposition 5.1, and the loss estimator f = Σᵢ αᵢ ℓ(a, yᵢ) = ⟨r(a), p(x)⟩."""
    data = biased(150, d=2)
    model = fitted("paper", data, 0.1, feature_map={"name": "exponential", "scaled": False})
    forecast, outcomes = given(*data)
    calibrated, space = model.predict(forecast), theory.space_of(model)
    anchors, alpha = calibrated.coefficients()
    predicted = theory.coordinates(space, calibrated, outcomes).predicted
    assert np.allclose(alpha.sum(axis=1), 1)
    assert np.abs(alpha @ space.embed(anchors[0]) - predicted).max() < 1e-5

    tastes = np.array([[0.3, 0.7], [1, 0]])
    loss = deccal.Loss(["mixed", "first"], lambda y: np.exp(y @ tastes.T))
    assert np.allclose(calibrated.expected_loss(loss), alpha @ np.exp(anchors[0] @ tastes.T))
    assert np.allclose(calibrated.expected_loss(loss), predicted @ space.embed(tastes).T, atol=1e-4)
