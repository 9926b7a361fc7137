"""Ordered classes through every job, against closed forms and known truth."""

import pickle
import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import deccal
from deccal_builtins.starts import ordinal
from grades import GRADES, graded

pytestmark = pytest.mark.filterwarnings("ignore:.*calibration range")
NAMES = np.array(GRADES)
NO_ROUNDS = {"rounds": {"max": 0}}
SOME = deccal.Probabilities([[0.5, 0.3, 0.2], [np.nan] * 3, [0, 0.1, 0.9]], ["low", "mid", "high"], ordered=True)


def ordered(values):
    return deccal.Probabilities(values, GRADES, ordered=True)


def distance(found, true):
    """The excess of the expected ranked probability score."""
    return ((found - true).cumsum(axis=1) ** 2).sum(axis=1).mean()


@pytest.fixture(scope="module")
def model():
    said, _, codes = graded(np.random.default_rng(0), 300)
    return deccal.calibrate(ordered(said), NAMES[codes], time=np.arange(300) // 30, config=NO_ROUNDS)


def test_quantiles_are_labels():
    assert SOME.quantiles([0, 0.5, 0.51, 1]).tolist() == [
        ["low", "low", "mid", "high"],
        [None] * 4,
        ["mid", "high", "high", "high"],
    ]
    falling = deccal.Probabilities.from_logits([[0, 0, 0]], [30, 20, 10], ordered=True)
    assert falling.quantiles([0.2, 0.9]).tolist() == [[30, 10]]


def test_the_distribution_function_takes_labels():
    np.testing.assert_allclose(SOME.cdf("mid"), [0.8, np.nan, 0.1])
    np.testing.assert_allclose(SOME.cdf(["low", "low", None]), [0.5, np.nan, np.nan])
    np.testing.assert_allclose(SOME.cdf(["low", "high"])[[0, 2]], [[0.5, 1], [0, 1]])


def test_a_threshold_counts_the_classes_above():
    loss = deccal.loss("threshold", at="mid", miss=2, false_alarm=3)
    np.testing.assert_allclose(SOME.expected_loss(loss)[[0, 2]], [[1, 1.5], [2, 0]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: SOME.cdf("hihg"), "no class.*'high'"),
        (lambda: SOME.decide(deccal.loss("threshold", at="low", miss=2)), "is the lowest"),
        (lambda: deccal.Probabilities([[0.5, 0.5]]).quantiles(0.5), "ordered=True"),
        (lambda: deccal.Probabilities([[0.5, 0.5]], ordered=["b", "a"]), "True or False"),
        (lambda: deccal.Probabilities([[0.5, 0.5]], {"a", "b"}, ordered=True), "A set has no order"),
        (lambda: deccal.calibrate(deccal.Probabilities([0.5] * 40), [0, 1] * 20, config={"start": "ordinal"}), "order"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(deccal.DeccalError, match=words):
        call()


def test_an_audit_scores_by_rank_and_acts_along_the_order(rng):
    said, _, codes = graded(rng, 1000)
    report = deccal.audit(ordered(said), NAMES[codes])
    literal = np.mean(
        [sum((p[: k + 1].sum() - (y <= k)) ** 2 for k in range(5)) for p, y in zip(said, codes, strict=True)]
    )
    assert (report.score_name, report.score) == ("ranked probability score", pytest.approx(literal))
    cuts = ["low or above", "mid or above", "high or above", "worst"]
    assert list(dict.fromkeys(each.name.split(",")[0] for each in report.losses)) == [f"threshold:at={c}" for c in cuts]
    assert [each.name for each in report.reliability] == cuts
    assert report.miscalibrated


def test_the_regression_finds_the_posterior_mode(rng):
    terms, inputs, base = rng.normal(size=(80, 4, 3)), rng.normal(size=(80, 2)), rng.normal(size=(80, 4))
    labels, weights, used = rng.integers(0, 4, 80), rng.uniform(0.5, 2, 80), np.array([0, 2, 4, 5])

    def literal(values):
        logits = base + sum(v * inputs[:, [at // 3]] * terms[..., at % 3] for v, at in zip(values, used, strict=True))
        return -weights @ log_softmax(logits, axis=1)[np.arange(80), labels] + values @ values / 2 / 0.3

    found, _ = ordinal._Regression(base, terms, inputs, labels, weights)._mode(used, np.full(4, 0.3), np.zeros(4))
    np.testing.assert_allclose(found, minimize(literal, np.zeros(4)).x, atol=1e-3)


@pytest.mark.slow
def test_with_few_rows_the_order_brings_the_fit_nearer_to_the_truth(rng):
    new, true, _ = graded(rng, 2000, count=8)
    distances = np.zeros(2)
    for _ in range(6):
        said, _, codes = graded(rng, 200, count=8)
        for has_order in (False, True):
            fit = deccal.calibrate(deccal.Probabilities(said, ordered=has_order), codes, config=NO_ROUNDS)
            distances[int(has_order)] += distance(fit.predict(deccal.Probabilities(new)).probabilities(), true)
    assert distances[1] < 0.85 * distances[0]


@pytest.mark.slow
def test_a_forecast_that_rules_out_classes_that_come_is_repaired(rng):
    _, true, codes = graded(rng, 2300)
    said = np.where(true < 0.08, 0, true)
    said /= said.sum(axis=1, keepdims=True)
    found = deccal.calibrate(ordered(said[:300]), NAMES[codes[:300]], config=NO_ROUNDS).predict(ordered(said[300:]))
    assert found.probabilities()[said[300:] == 0].mean() == pytest.approx(true[true < 0.08].mean(), rel=0.5)


def test_outcomes_that_were_ruled_out_do_not_make_a_cautious_repair_harmful(rng):
    _, true, codes = graded(rng, 300)
    said = np.where(true < 0.08, 0, true)
    said /= said.sum(axis=1, keepdims=True)
    model = deccal.calibrate(deccal.Probabilities(said), codes, config={"start": "cautious", **NO_ROUNDS})
    assert distance(model.predict(deccal.Probabilities(said)).probabilities(), true) < 1.2 * distance(said, true)


@pytest.mark.slow
def test_context_moves_a_forecast_along_the_order(rng):
    site = rng.choice([-0.7, 0.7], (2500, 1))
    said, true, codes = graded(rng, 2500, shift=0, extra=site)
    model = deccal.calibrate(ordered(said[:500]), NAMES[codes[:500]], context=site[:500], config=NO_ROUNDS)
    found = model.predict(ordered(said[500:]), context=site[500:]).probabilities()
    assert distance(found, true[500:]) < 0.2 * distance(said, true)


def test_a_model_remembers_its_order_and_lends_it(model, rng, tmp_path):
    said, _, codes = graded(rng, 200)
    wanted = model.predict(ordered(said))
    model.save(tmp_path / "model")
    shuffled = deccal.Probabilities(said[:, [3, 1, 2, 0, 4]], NAMES[[3, 1, 2, 0, 4]])
    for again in (deccal.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        found = again.predict(shuffled)
        assert (again.ordered, found.classes) == (True, tuple(GRADES))
        np.testing.assert_allclose(found.probabilities(), wanted.probabilities())
        assert (found.quantiles(0.7) == wanted.quantiles(0.7)).all()
    reports = [model.audit(each, NAMES[codes]) for each in (shuffled, ordered(said))]
    assert (reports[0].score, reports[0].before.score) == pytest.approx((reports[1].score, reports[1].before.score))
    with pytest.raises(deccal.InputError, match="in the order 'none', 'low'"):
        model.predict(deccal.Probabilities(said, GRADES[::-1], ordered=True))


@pytest.mark.slow
def test_updates_score_by_rank_and_the_monitor_names_the_direction(model, rng, tmp_path):
    said, _, codes = graded(rng, 3000, extra=-1.5)
    day = 10 + np.arange(3000) // 100
    backwards = deccal.Probabilities(said[:, ::-1], GRADES[::-1])
    model.update(backwards, NAMES[codes], time=day).save(tmp_path / "model")
    later = deccal.load(tmp_path / "model")
    assert later.last_update.score_name == "ranked probability score"
    assert later.last_update.raw_score == pytest.approx(distance(said, np.eye(5)[codes]))
    assert later.last_update.score < later.last_update.raw_score
    assert later.undo().ordered
    found = deccal.monitor(ordered(said), NAMES[codes], time=day)
    assert (found.direction, later.monitor.direction) == ("too high", "too high")


@pytest.mark.slow
def test_a_backtest_finds_the_saving(rng):
    said, _, codes = graded(rng, 1500, shift=1)
    loss = deccal.loss("threshold", at="high", miss=2, false_alarm=1)
    day = np.arange(1500) // 150
    found = deccal.backtest(ordered(said), NAMES[codes], loss, time=day, start=3, config=NO_ROUNDS)
    assert found.against.change.interval[1] < 0


def test_the_monitor_tells_a_narrow_forecast_from_a_true_one(rng):
    _, true, codes = graded(rng, 3000)
    day = np.arange(3000) // 100
    assert not deccal.monitor(ordered(true), NAMES[codes], time=day).alarm
    narrow = true**3 / (true**3).sum(axis=1, keepdims=True)
    assert deccal.monitor(ordered(narrow), NAMES[codes], time=day).direction == "too narrow"


def test_an_alphabetical_order_is_doubted_only_if_the_probabilities_contradict_it(rng):
    said, _, codes = graded(rng, 200)
    alphabetical = np.argsort(GRADES)
    with pytest.warns(deccal.DeccalWarning, match="alphabetical order.*'low', 'mid', 'high'|'high', 'mid', 'low'"):
        deccal.audit(deccal.Probabilities(said[:, alphabetical], NAMES[alphabetical], ordered=True), NAMES[codes])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        deccal.audit(deccal.Probabilities(said, list("ABCDE"), ordered=True), np.array(list("ABCDE"))[codes])
