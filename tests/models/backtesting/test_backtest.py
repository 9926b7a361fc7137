import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal
from path_worlds import backtest_table, deviation_of_total

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
BAKER = deccal.loss("newsvendor", under=4, over=1)
QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "shift"}}


def shop(seed=0, periods=60, count=6):
    """Series of different sizes, forecast three periods at a time. Demand rises by half from period 48."""
    rng, time = np.random.default_rng(seed), np.arange(periods).repeat(count)
    size = np.tile(10.0 * 2 ** np.arange(count), periods)
    y = size * rng.gamma(25, 1 / 25, len(time)) * np.where(time >= 48, 1.5, 1)
    columns = {"time": time, "origin": time // 3 * 3 - 2, "series": np.tile(np.arange(count), periods)}
    return pd.DataFrame({**columns, "f": size, "y": y, "today": 1.1 * size})


def run(rows, loss=BAKER, roles=("origin", "series"), **options):
    given = {"time": rows.time, "start": 42, "config": QUICK, **{role: rows[role] for role in roles}, **options}
    return deccal.backtest(deccal.Point(rows.f), rows.y, loss, **given)


def cost(orders, y):
    return np.maximum(4 * (y - orders), orders - y)


@pytest.fixture(scope="module")
def found():
    rows = shop()
    return run(rows, against=rows.today)


@pytest.mark.parametrize("roles", [("origin", "series"), ()])
@pytest.mark.slow
def test_scrambling_later_outcomes_changes_no_earlier_decision(roles):
    rows = shop()
    scrambled = rows.assign(y=np.where(rows.time >= 50, np.random.default_rng(1).permutation(rows.y), rows.y))
    before, after = (run(each, roles=roles).decisions for each in (rows, scrambled))
    blind = (rows.origin if roles else rows.time - 1).to_numpy()[before.row] < 50
    for name in ("action", "expected_loss", "against_action"):
        np.testing.assert_array_equal(getattr(before, name)[blind], getattr(after, name)[blind])
        assert (getattr(before, name)[~blind] != getattr(after, name)[~blind]).any()


def test_it_is_the_job_that_a_user_would_run(found):
    rows, orders = shop(), []

    def roles(part):
        return {role: part[role] for role in ("time", "origin", "series")}

    past, told = rows[rows.time <= 40], 40
    model = deccal.calibrate(deccal.Point(past.f), past.y, **roles(past), config=QUICK)
    for origin, part in rows[rows.time >= 42].groupby("origin"):
        if len(new := rows[rows.time.between(told + 1, origin)]):
            model, told = model.update(deccal.Point(new.f), new.y, **roles(new)), origin
        orders += model.predict(deccal.Point(part.f), **roles(part)).decide(BAKER).tolist()
    np.testing.assert_allclose(found.decisions.action, orders)
    assert (found.fitted_rows, found.updates, found.rows) == (len(past), 5, len(orders))


def test_the_figures_are_those_of_the_decisions(found):
    rows = shop().query("time >= 42").assign(order=found.decisions.action)
    ours, theirs = cost(rows.order, rows.y), cost(rows.today, rows.y)
    assert (found.realised, found.against.realised) == pytest.approx((ours.mean(), theirs.mean()))
    assert found.promised == pytest.approx(found.decisions.expected_loss.mean())
    assert found.against.total_change.value == pytest.approx((ours - theirs).sum())
    assert found.against.relative_change.value == pytest.approx(ours.sum() / theirs.sum() - 1)
    assert found.service.service_level == pytest.approx((rows.y <= rows.order).mean())
    assert found.against.service.fill_rate == pytest.approx(np.minimum(rows.today, rows.y).sum() / rows.y.sum())
    assert found.service.mean_order == pytest.approx(rows.order.mean())
    changes = (ours - theirs).groupby(rows.series).sum().sort_values()
    assert [each.name for each in found.series] == list(map(str, changes.index))
    assert [each.total_change for each in found.series] == pytest.approx(changes.tolist())
    assert [each.realised for each in found.periods] == pytest.approx(ours.groupby(rows.time).mean().tolist())


def test_the_default_rival_adds_each_series_quantile_of_known_errors():
    rows = shop()
    made = run(rows).decisions
    for place, order in zip(made.row, made.against_action, strict=True):
        row = rows.iloc[place]
        known = rows[(rows.series == row.series) & (rows.time <= row.origin)]
        assert order == pytest.approx(row.f + np.quantile(known.y - known.f, 0.8, method="inverted_cdf"))


@pytest.mark.slow
def test_the_interval_allows_for_time():
    """All rows of a period share a shock, so there is only as much evidence as there are periods."""
    rng, time = np.random.default_rng(0), np.arange(60).repeat(40)
    rows = pd.DataFrame({"time": time, "f": 100.0, "y": 100 + 20 * rng.normal(size=60)[time]})
    result = run(rows, roles=(), against=rows.f)
    difference = result.decisions.realised_loss - result.decisions.against_loss
    assert np.ptp(result.against.change.interval) > 3 * 2 * 1.96 * difference.std() / np.sqrt(len(difference))


@pytest.mark.slow
def test_rows_that_lack_something_are_left_out_of_both_sides():
    rows = shop().assign(margin=4.0, weight=np.tile([1, 2], 180))
    rows.loc[300, "y"] = rows.loc[301, "f"] = rows.loc[302, "today"] = rows.loc[303, "margin"] = np.nan
    with pytest.warns(deccal.DeccalWarning, match="Left 4 rows of 108"):
        result = run(rows, deccal.loss("newsvendor", under=rows.margin), against=rows.today, weights=rows.weight)
    whole = rows.query("time >= 42").dropna()
    assert result.against.realised == pytest.approx(np.average(cost(whole.today, whole.y), weights=whole.weight))
    lacking = result.decisions.action[np.isin(result.decisions.row, [300, 301, 302, 303])]
    assert np.isnan(lacking).tolist() == [False, True, False, True]


@pytest.mark.slow
def test_classes_with_dates():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=30).repeat(40)
    p = rng.uniform(0.05, 0.95, len(days))
    ill, doctor = (rng.random(len(p)) < p**3) * 1, deccal.loss("threshold", miss=1, false_alarm=1)
    result = deccal.backtest(deccal.Probabilities(p), ill, doctor, time=days, start="2024-01-21")
    assert result.against.realised == pytest.approx(np.mean((p > 0.5)[800:] != ill[800:]))
    assert result.against.change.interval[1] < 0
    assert (result.first, result.service, set(result.decisions.action)) == ("2024-01-21", None, {"act", "wait"})
    differs = result.decisions.action != result.decisions.against_action
    assert result.actions[0].name == "wait in place of act"
    assert sum(each.rows for each in result.actions) == differs.sum()
    assert sum(each.total_change for each in result.actions) == pytest.approx(result.against.total_change.value)
    with pytest.raises(deccal.InputError, match="'go' in row 800 is no action"):
        deccal.backtest(deccal.Probabilities(p), ill, doctor, time=days, start=days[800], against=["go"] * len(p))


@pytest.mark.slow
def test_a_budget_binds_both_sides_in_each_period():
    rows = shop()
    made = run(rows, BAKER.subject_to(budget=500, per=rows.time)).decisions
    for orders in (made.action, made.against_action):
        np.testing.assert_allclose(orders.reshape(-1, 6).sum(axis=1), 500)
    with pytest.raises(deccal.InputError, match="cannot share a budget"):
        run(rows, BAKER.subject_to(budget=500))


@pytest.mark.slow
def test_a_capacity_binds_both_sides_in_each_period():
    rng = np.random.default_rng(0)
    day = np.arange(12).repeat(100)
    chance = rng.uniform(0, 0.5, len(day))
    cases = (deccal.Probabilities(chance), (rng.random(len(day)) < chance) * 1)
    alert = deccal.loss("threshold", miss=9, false_alarm=1)
    made = deccal.backtest(*cases, alert.subject_to(capacity={"act": 7}, per=day), time=day, start=9).decisions
    assert (made.action == "act").reshape(3, 100).sum(axis=1).tolist() == [7, 7, 7]
    riskiest = chance[900:].reshape(3, 100).argsort().argsort() >= 93
    np.testing.assert_array_equal(made.against_action == "act", riskiest.ravel())
    with pytest.raises(deccal.InputError, match="cannot share a capacity"):
        deccal.backtest(*cases, alert.subject_to(capacity={"act": 7}), time=day, start=9)


@pytest.mark.slow
def test_vectors_are_ordered_for_in_total():
    rng, time = np.random.default_rng(0), np.arange(30).repeat(10)
    y = rng.gamma(9, 5, (len(time), 2))
    result = deccal.backtest(deccal.Point(np.full(y.shape, 30)), y, BAKER, time=time, start=25, config=QUICK)
    assert result.realised == pytest.approx(cost(result.decisions.action, y[250:].sum(axis=1)).mean())
    assert result.service.mean_order == pytest.approx(107, rel=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": 0}, "nothing to fit"),
        ({"start": 99}, "run from 0 to 59"),
        ({"start": "2024-01-01"}, "must be a number"),
        ({"start": None}, "must be a number"),
        ({"time": None}, "needs each row's time"),
        ({"loss": deccal.loss("newsvendor")}, "stands for 6 decision makers"),
        ({"against": [1, 2]}, "2 rows of decisions"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(deccal.InputError, match=words):
        run(shop(), **options)


def test_each_form_of_the_result_opens_with_the_saving(found):
    sentence = json.loads(found.to_json())["sentence"]
    assert ("saved" in sentence) == (found.realised < found.against.realised)
    assert " ".join(str(found).split()).startswith(sentence)
    assert sentence in html.unescape(found.to_html())


def test_a_saving_that_may_be_chance_is_no_reason_to_switch(found):
    low, high = (f"{abs(end):.0%}" for end in found.against.relative_change.interval)
    said = " ".join(str(found).split())
    assert f"between a saving of {low} and an extra cost of {high}" in said
    assert "What to do: Do not switch" in said


@pytest.mark.slow
def test_the_opening_tells_a_manager_how_sure_where_and_what_to_do():
    rows = shop()
    found = run(rows, against=4 * rows.f)
    opening = " ".join(str(found).split("\n\n")[0].split())
    most, least = (f"{-100 * end:.0f}%" for end in found.against.relative_change.interval)
    assert f"How sure: With 95% confidence, the saving is between {least} and {most}." in opening
    assert f"Where: It saved most on {found.series[0].name} (" in opening
    assert "What to do: Use deccal's decisions." in opening
    assert not re.search("witness|gap|ceiling|frame|promise|realised|newsvendor", opening)


@pytest.mark.slow
def test_a_series_name_stays_text():
    rows = shop().assign(series=lambda rows: "<b>\x1b[red]" + rows.series.astype(str))
    result = run(rows)
    assert "&lt;b&gt;\\x1b[red]" in result.to_html()
    assert "<b>\\x1b[red]" in str(result)


@pytest.mark.slow
def test_totals_are_decided_and_scored_by_path():
    rng = np.random.default_rng(0)
    rows = backtest_table(rng, range(60), np.full(12, 0.8))
    periods = np.where(rows.sku.str[1:].astype(int) % 2, 3, 5)
    roles = {"time": rows.ds, "origin": rows.cutoff, "series": rows.sku}
    found = deccal.backtest(deccal.Point(rows.f), rows.y, BAKER, **roles, start=203, total=periods, config=QUICK)
    paths = rows[(rows.ds - rows.cutoff <= periods) & (rows.cutoff >= 205)].groupby(["sku", "cutoff"], sort=False)
    np.testing.assert_array_equal(found.decisions.row, paths.head(1).index)
    assert found.realised == pytest.approx(cost(found.decisions.action, paths.y.sum().to_numpy()).mean())
    spread = np.array([deviation_of_total(0.8, each) for each in paths.size()])
    best = paths.f.sum().to_numpy() + 5 * paths.size().to_numpy() + stats.norm.ppf(0.8) * spread
    assert np.mean(found.decisions.action - best) == pytest.approx(0, abs=5)  # independent errors would give −13
    assert np.mean(found.decisions.against_action - best) == pytest.approx(0, abs=6)
    assert found.promised == pytest.approx(5 * stats.norm.pdf(stats.norm.ppf(0.8)) * spread.mean(), rel=0.1)


@pytest.mark.slow
def test_sales_from_empty_shelves_are_not_taken_for_demand():
    rng = np.random.default_rng(0)
    f, time = rng.uniform(80, 120, 4000), np.arange(4000) // 200
    demand, stock = rng.normal(f + 5, 10), f + rng.uniform(-15, 30, 4000)
    options = {"time": time, "start": 12, "censored": demand >= stock, "config": QUICK}
    with pytest.warns(deccal.DeccalWarning, match="The outcome is censored"):
        found = deccal.backtest(deccal.Point(f), np.minimum(demand, stock), BAKER, **options)
    made = found.decisions
    assert np.mean(made.action - f[made.row]) == pytest.approx(stats.norm.ppf(0.8, 5, 10), abs=1)
    assert found.realised == pytest.approx(cost(made.action, demand[made.row]).mean(), rel=0.06)
    assert found.against.realised == pytest.approx(cost(made.against_action, demand[made.row]).mean(), rel=0.06)


def test_a_date_to_start_from_is_named_plainly_when_the_times_are_numbers():
    start = np.datetime64("2024-06-03", "us")
    with pytest.raises(deccal.InputError, match=r"must be a number, as the times are, not 2024-06-03\.$"):
        deccal.backtest(deccal.Point([1, 2]), [1, 2], BAKER, time=[45383, 45390], start=start)
