import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats

import deccal
from truth import biased_points

COSTS = pd.DataFrame({"well": [0, 1], "ill": [10, 2], "grave": [50, 3]}, index=["send home", "refer"])
PATIENTS = deccal.Probabilities([[0.98, 0.01, 0.01], [0.5, 0.1, 0.4]], ["well", "grave", "ill"])


@pytest.mark.parametrize(
    "table",
    [
        COSTS,
        COSTS.T,
        COSTS[["grave", "well", "ill"]],
        COSTS.to_dict("index"),
        pl.from_pandas(COSTS.reset_index(names="action")),
    ],
)
def test_a_cost_matrix_is_matched_by_label(table):
    loss = deccal.Loss.from_matrix(table)
    np.testing.assert_allclose(PATIENTS.expected_loss(loss), [[0.6, 1.03], [9, 1.6]])
    assert PATIENTS.decide(loss).tolist() == ["send home", "refer"]


@pytest.mark.parametrize("table", [COSTS.to_numpy(), COSTS[["well", "ill"]], COSTS.rename(columns={"ill": "sick"})])
def test_a_cost_matrix_without_the_classes_is_refused(table):
    with pytest.raises(deccal.InputError, match="one column for each class"):
        PATIENTS.decide(deccal.Loss.from_matrix(table))


def test_a_newsvendor_with_no_actions_orders_the_exact_quantile(rng):
    mean, under = rng.uniform(0, 1e6, 50), rng.uniform(0.5, 20, 50)
    forecast, z = deccal.Parametric(scipy.stats.norm(mean, 3)), scipy.stats.norm.ppf(under / (under + 1))
    orders, promised = forecast.decisions(deccal.loss("newsvendor", under=under, over=1))
    np.testing.assert_allclose(orders - mean, 3 * z, atol=1e-6)
    np.testing.assert_allclose(promised, (under + 1) * 3 * scipy.stats.norm.pdf(z), rtol=0.005)


def test_pack_sizes():
    loss = deccal.loss("newsvendor", under=4, over=1, actions="0:300:12", name="cases of 12")
    assert (loss.name, loss.actions[-1], len(loss.actions)) == ("cases of 12", 300, 26)
    assert deccal.Point([25, 30]).decide(loss).tolist() == [24, 36]


@pytest.mark.parametrize("frame", ["absolute", "shift", "ratio", "root", "fitted"])
def test_costs_by_row_work_alike_in_every_frame(rng, frame):
    forecast, outcomes = biased_points(rng, 300)
    config = {"start": {"name": "local", "frame": frame, "knots": 4}, "rounds": {"max": 1}}
    calibrated = deccal.calibrate(deccal.Point(forecast), outcomes, config=config).predict(deccal.Point(forecast[:6]))
    orders, under = np.arange(40.0, 180, 5), rng.uniform(1, 9, 6)

    def cost(y, under):
        return np.maximum(under[:, None] * (y[:, None] - orders), orders - y[:, None])

    one_by_one = [
        calibrated[row].expected_loss(deccal.loss("newsvendor", under=under[row], actions=orders))[0]
        for row in range(6)
    ]
    np.testing.assert_allclose(calibrated.expected_loss(deccal.Loss(orders, cost, {"under": under})), one_by_one)
    np.testing.assert_allclose(
        calibrated.expected_loss(deccal.loss("newsvendor", under=under, actions=orders)), one_by_one
    )


def test_a_row_with_no_cost_gets_no_decision():
    orders = deccal.Point([1, 2]).decide(deccal.loss("newsvendor", under=[np.nan, 3]))
    np.testing.assert_array_equal(orders, [np.nan, 2])


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (deccal.loss("newsvendor", under=[1, 2]), "2 rows of the loss parameter 'under' for 3"),
        (deccal.loss("newsvendor"), "6 decision makers"),
        (deccal.Loss([0, 1], lambda y: y), "must return"),
        (deccal.Loss([0], lambda y: np.where(y > 2, np.nan, y)[:, None]), "NaN or infinite at the outcome 3"),
        (deccal.Loss([0], lambda y: (y - y.mean())[:, None]), "row by row"),
        (deccal.Loss([], lambda y: y), "no actions"),
        ("newsvendor", "not a loss"),
    ],
)
def test_a_wrong_loss_is_refused(loss, message):
    with pytest.raises(deccal.InputError, match=message):
        deccal.Samples([[1, 2], [2, 3], [3, 4]]).decide(loss)


def test_a_newsvendor_on_vectors_orders_a_quantile_of_their_total(rng):
    members = rng.gamma(2, 10, (30, 9, 2))
    orders = deccal.Samples(members).decide(deccal.loss("newsvendor", under=1, over=1))
    np.testing.assert_allclose(orders, np.median(members.sum(axis=2), axis=1))


def test_packs_by_row_are_the_best_multiples_with_no_cap(rng):
    forecast, packs = deccal.Samples(rng.gamma(2, 400, (20, 15))), rng.choice([1.0, 12, 500], 20)
    orders, promised = forecast.decisions(deccal.loss("newsvendor", under=3, pack=packs))
    for row, pack in enumerate(packs):
        listed = deccal.loss("newsvendor", under=3, actions=f"0:9000:{pack}")
        np.testing.assert_allclose([[orders[row]], [promised[row]]], forecast[row].decisions(listed))


def test_a_square_cost_table_is_turned_by_the_title_of_its_rows():
    costs, forecast = pd.DataFrame([[0, 9], [1, 0]], list("ab"), list("ab")), deccal.Probabilities([0.2], list("ab"))
    for table in (costs.rename_axis("action"), costs.T.rename_axis("actual"), costs.T.rename_axis(columns="predicted")):
        np.testing.assert_allclose(forecast.expected_loss(deccal.Loss.from_matrix(table)), [[1.8, 0.8]])
    with pytest.raises(deccal.InputError, match="either way round"):
        deccal.Loss.from_matrix(costs)
