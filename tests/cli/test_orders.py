"""Totals, paths and limits on the command line, against the same calls in Python."""

import json

import numpy as np
import pandas as pd
import pytest

import deccal
from path_worlds import backtest_table, fitted, predicted

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
ROLES = "--point f --series sku --time ds --origin cutoff"
LOSS = "--loss newsvendor:under=4,over=1"


def seller(**options):
    return deccal.loss("newsvendor", under=4, over=1, **options)


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    past, new = (
        backtest_table(rng, origins, np.full(6, 0.7)).round({"y": 0}) for origins in (range(40), range(40, 52))
    )
    size = new.sku.str[1:].astype(int)
    new = new.assign(lead=2 + size % 3, stock=10 * size, price=1 + size / 4, cash=800 + new.ds, aim=0.8 + size / 50)
    return fitted(past), past, new


@pytest.fixture
def new(cli, world):
    world[0].save("m.deccal")
    world[2].to_csv("new.csv", index=False)
    return world[2]


@pytest.fixture
def forecast(world):
    return predicted(world[0], world[2])


def assert_columns(table, plan):
    assert table.columns[-len(plan) :] == list(plan)
    np.testing.assert_allclose(table[list(plan)].to_numpy().T, list(plan.values()))


@pytest.mark.parametrize(
    ("flags", "loss"),
    [
        ("--service @aim", lambda new: deccal.loss("newsvendor").subject_to(service=new.aim)),
        (
            "--fill-rate 0.98 --loss newsvendor:pack=12",
            lambda _: deccal.loss("newsvendor", pack=12).subject_to(fill_rate=0.98),
        ),
        (f"{LOSS} --risk cvar:0.9", lambda _: seller().subject_to(risk="cvar:0.9")),
        (f"{LOSS} --budget 500 --per ds,cutoff", lambda new: seller().subject_to(budget=500, per=new.ds)),
        (
            f"{LOSS},on_hand=@stock,pack=6 --budget @cash --price @price --per ds",
            lambda new: seller(on_hand=new.stock, pack=6).subject_to(budget=new.cash, price=new.price, per=new.ds),
        ),
    ],
)
def test_limits(cli, new, forecast, flags, loss):
    table = cli(f"decide m.deccal new.csv {ROLES} {flags} --explain").table
    assert table.columns[: new.shape[1]] == list(new)
    assert_columns(table, forecast.plan(loss(new), explain=True))


def test_totals_have_a_row_for_each_path_and_read_its_first_period(cli, new, forecast):
    table = cli(f"decide m.deccal new.csv {ROLES} --total @lead {LOSS},on_hand=@stock --budget 1500 --per cutoff").table
    heads = new.iloc[(totals := forecast.total(new.lead)).rows]
    assert table.columns[:3] == ["sku", "cutoff", "action"] and table["sku"].to_list() == heads.sku.tolist()
    assert_columns(table, totals.plan(seller(on_hand=heads.stock).subject_to(budget=1500, per=heads.cutoff)))
    ranges = cli(f"predict m.deccal new.csv {ROLES} --total 4 --levels 0.9").table
    assert_columns(ranges, {"calibrated_q0.9": forecast.total(4).quantiles(0.9)[:, 0]})


def test_paths_stand_beside_their_rows_and_take_any_loss(cli, new, forecast):
    new[:-2].to_csv("short.csv", index=False)
    table, paths = cli(f"predict m.deccal short.csv {ROLES} --paths 3").table, forecast.paths(3)
    assert_columns(table, {f"calibrated_path_{each + 1}": paths.by_row()[:-2, each] for each in range(3)})
    with open("peaks.py", "w") as file:  # noqa: PTH123
        file.write("import deccal\nloss = deccal.Loss([120, 130], lambda y: abs(y.max(axis=1)[:, None] - [120, 130]))")
    peak = deccal.Loss([120, 130], lambda y: abs(y.max(axis=1)[:, None] - [120, 130]))
    assert_columns(cli(f"decide m.deccal new.csv {ROLES} --paths 3 --loss peaks.py:loss").table, paths.plan(peak))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "needs --loss"),
        ("--budget 5", "State them with --loss"),
        ("--service 95", "Write 95% as 0.95"),
        ("--service aim", "a column as @COLUMN"),
        ("--service @price", "line 2, column 'price': The service must be above 0 and below 1"),
        (f"{LOSS} --per ds", "Give the budget too"),
        (f"{LOSS} --budget 5 --per week", "'week'"),
        (f"{LOSS} --service 0.9 --risk cvar:0.9", "Leave one out"),
        (f"{LOSS} --budget @cash", "line 3, column 'cash': The budget is 1002 in this row, and 1001 in another"),
        (f"{LOSS} --budget 5 --service 0.9", "line 2: The budget of 5 that this row draws on cannot be met"),
        (f"{LOSS},actions=0:50 --service 0.9", "line 2: In this row, the loss"),
        (f"{LOSS} --total 6", "'s0' from the origin 200 is asked for 6 periods, beyond the horizon of 5"),
        (
            f"{LOSS} --total 3 --where ds!=207",
            "line 7: In this row, the path of 's0' from the origin 205 lacks period 2",
        ),
        (f"{LOSS} --total 2 --paths 5", "Leave one out"),
    ],
)
def test_refusals(cli, new, flags, words):
    assert words in cli(f"decide m.deccal new.csv {ROLES} {flags}").refusal


def test_a_table_with_no_rows_gives_none(cli, new):
    new[:0].to_csv("none.csv", index=False)
    assert (
        pd.Index(cli(f"decide m.deccal none.csv {ROLES} {LOSS} --total 2 --budget 9").table.columns)[-1]
        == "shadow_price"
    )


def pinball(orders, demand):
    return np.maximum(4 * (demand - orders), orders - demand).mean()


def test_an_audit_follows_a_budget_before_and_after(cli, new, forecast):
    found = json.loads(
        cli(f"audit new.csv --model m.deccal --outcome y {ROLES} {LOSS} --budget 580 --per ds --json").out
    )
    for report, each in ((found, forecast), (found["before"], deccal.Point(new.f))):
        orders, promised = each.decisions(seller().subject_to(budget=580, per=new.ds))
        (loss,) = report["losses"]
        assert (loss["promised"], loss["realised"]) == pytest.approx((promised.mean(), pinball(orders, new.y)))


def test_an_audit_of_totals_says_what_service_they_gave(cli, new, forecast):
    new.drop(index=1).to_csv("gap.csv", index=False)
    command = f"audit gap.csv --model m.deccal --outcome y {ROLES} {LOSS},on_hand=@stock --total @lead --service 0.9"
    found, totals = json.loads(cli(f"{command} --json").out), forecast.total(new.lead)[1:]
    stock, sums = new.stock.to_numpy()[totals.rows], totals.gather(new.y)
    plan = totals.plan(seller(on_hand=stock).subject_to(service=0.9), explain=True)
    (loss,), stock = found["losses"], stock + plan["action"]
    assert (found["rows"], found["left_out"], found["before"]) == (71, 1, None)
    assert (loss["promised"], loss["realised"]) == pytest.approx((plan["expected_loss"].mean(), pinball(stock, sums)))
    assert loss["service"] == pytest.approx(
        {
            "promised": 1 - plan["p_short"].mean(),
            "realised": np.mean(sums <= stock),
            "promised_fill_rate": 1 - plan["expected_shortage"].sum() / totals.mean().sum(),
            "realised_fill_rate": np.minimum(sums, stock).sum() / sums.sum(),
        }
    )
    assert f"{np.mean(sums <= stock):.1%} of rows had no shortage" in " ".join(cli(command).out.split())
    assert "Give --model" in cli(f"audit gap.csv --outcome y {ROLES} --total 2").refusal
