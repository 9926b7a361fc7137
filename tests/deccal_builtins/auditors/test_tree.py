"""Witnesses with rules of their own, and the auditor `tree`."""

import numpy as np
import pytest
from attrs import frozen
from scipy import stats

import deccal
from deccal import testing
from deccal.protocols import Panel, Witness
from deccal_builtins.auditors.tree import Tree

TREE = {"auditor": "tree"}
ROUNDS = {**TREE, "start": "as-given"}


def shops(rng, n):
    """Shop A sells two deviations more in the evening."""
    mean = rng.uniform(20, 30, n)
    context = {"hour": rng.integers(8, 23, n), "shop": rng.choice(list("ABC"), n), "noise": rng.normal(size=n)}
    busy = (context["hour"] > 17) & (context["shop"] == "A")
    return deccal.Parametric(stats.norm(mean)), rng.normal(mean + 2 * busy), context, busy


def test_the_witness_reads_as_a_sentence(rng):
    forecast, outcomes, context, busy = shops(rng, 3000)
    report = deccal.audit(forecast, outcomes, context=context, config=TREE)
    assert report.miscalibrated and str(report.witness).startswith("Where hour > 17 and shop is A (")
    assert report.witness.share == pytest.approx(busy.mean(), abs=0.02)


def test_columns_that_matter_only_together_are_found(rng):
    columns = rng.normal(size=(3000, 8))
    true = 0.5 + 0.2 * np.sign(columns[:, 2] * columns[:, 5])
    report = deccal.audit(
        deccal.Probabilities(np.full(3000, 0.5)), rng.random(3000) < true, context=columns, config=TREE
    )
    assert report.gap == pytest.approx(0.2 * np.sqrt(2), abs=0.06)
    assert [each[0] for each in report.witness.rows.split(" and ")] == ["2", "5"]


def test_missing_values_are_told_as_such(rng):
    price = np.where(rng.random(2000) < 0.3, np.nan, rng.normal(size=2000))
    happened = rng.random(2000) < np.where(np.isnan(price), 0.8, 0.5)
    report = deccal.audit(deccal.Probabilities(np.full(2000, 0.5)), happened, context={"price": price}, config=TREE)
    assert report.witness.rows == "price is missing"


@pytest.mark.parametrize("family", ["ball", "newsvendor"])
@pytest.mark.slow
def test_a_fit_mends_the_interaction_and_survives_saving(rng, tmp_path, family):
    forecast, outcomes, context, _ = shops(rng, 2000)
    model = deccal.calibrate(forecast, outcomes, context=context, config={**ROUNDS, "loss_family": family})
    assert model.summary.rounds
    new, _, context, busy = shops(rng, 600)
    means = model.predict(new, context=context).mean()
    moved = means - new.mean()
    assert moved[busy].mean() > 1 and abs(moved[~busy].mean()) < 0.2
    model.save(tmp_path / "m")
    again = deccal.load(tmp_path / "m").predict(new, context=dict(reversed(context.items())))
    assert np.array_equal(again.mean(), means)


def test_without_context_it_reads_the_forecast_under_a_preset(rng):
    mean = rng.uniform(0, 10, 1500)
    forecast, outcomes = deccal.Parametric(stats.norm(mean)), rng.normal(mean + 2 * (mean > 7))
    report = deccal.audit(forecast, outcomes, config={**TREE, "preset": "paper"})
    assert report.miscalibrated and report.witness.rows.startswith("the forecast's mean > ")


@frozen
class Parity:
    """Acts on whether a number is even, which no linear rule can."""

    def search(self, sample, space, family, rule, rng, /):
        state = {"modulus": np.array([2])}
        errors = sample.errors(self.choose(state, sample.predicted, sample.context))
        loss = Panel(family, space, []).worst(errors)
        return Witness.following(state, loss, abs((loss * errors).sum()), {"price is even": [0], "price is odd": [1]})

    def choose(self, rule, predicted, context, /):
        return np.eye(2)[np.nan_to_num(context.numeric["price"]).astype(int) % rule["modulus"]]


def test_a_third_partys_rule_serves_an_audit_and_a_saved_fit(rng, tmp_path):
    registry, config = deccal.Registry(), {"auditor": "parity", "loss_family": {"actions": 2}, "start": "as-given"}
    registry.auditors.add("parity", Parity)
    price, forecast = rng.integers(0, 1000, 1500), deccal.Probabilities(np.full(1500, 0.5))
    given = {"context": {"price": price}, "config": config, "registry": registry}
    happened = rng.random(1500) < np.where(price % 2, 0.8, 0.2)
    assert deccal.audit(forecast, happened, **given).witness.rows in ("price is even", "price is odd")
    deccal.calibrate(forecast, happened, **given).save(tmp_path / "m")
    mended = deccal.load(tmp_path / "m", registry=registry).predict(forecast[:2], context={"price": [2002, 2003]})
    assert mended.probabilities()[:, 1] == pytest.approx([0.2, 0.8], abs=0.06)
    testing.check_auditor(Parity(), config={"loss_family": {"actions": 2}})


def _remembers(self, *arguments):
    vars(self)["searched"] = True
    return Tree.search(self, *arguments)


def _rolled_if(condition):
    def choose(self, rule, predicted, context):
        return np.roll(Tree.choose(self, rule, predicted, context), int(condition(self, predicted)), axis=1)

    return choose


def _fragile(self, rule, predicted, context):
    return Tree.choose(self, rule, predicted, context) + (
        np.nan if np.isnan(context.numeric["price"]).all() and len(predicted) > 1 else 0
    )


@pytest.mark.parametrize(
    ("message", "methods"),
    [
        ("sum to 1", {"choose": lambda *given: 2 * Tree.choose(*given)}),
        ("row by row", {"choose": _rolled_if(lambda _, rows: len(rows) == 1)}),
        (
            "saves nothing else",
            {"search": _remembers, "choose": _rolled_if(lambda self, _: "searched" not in vars(self))},
        ),
        ("NaN or infinity, from choose", {"choose": _fragile}),
    ],
)
def test_the_contract_catches_a_broken_rule(message, methods):
    with pytest.raises(AssertionError, match=message):
        testing.check_auditor(type("Broken", (Tree,), methods)())


def test_a_check_that_fails_for_want_of_traits_says_so():
    @frozen
    class Distance:
        def members(self, space, rng, /):
            return [deccal.Loss([0, 1, 2], lambda y: np.abs(y[:, None] - np.arange(3)))]

    with pytest.raises(AssertionError, match=r'no traits\(\).*frozenset\({"number"}\)') as caught:
        testing.check_loss_family(Distance())
    assert "y[:, None]" not in str(caught.value)
