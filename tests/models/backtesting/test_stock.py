"""Backtests of a target with no costs, and of stock that is carried over."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import deccal
from deccal.report.backtest_document import backtest_document

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "shift"}}
START = 36


def seller(**options):
    return deccal.loss("newsvendor", under=4, over=1, **options)


def shop(count=4):
    """Whole demands in no order, forecast three periods at a time."""
    rng = np.random.default_rng(0)
    time, series = np.indices((48, count)).reshape(2, -1)
    forecast = 20.0 + 10 * series
    table = pd.DataFrame({"time": time, "origin": time // 3 * 3 - 1, "series": series, "f": forecast})
    table = table.assign(y=rng.poisson(forecast * rng.gamma(16, 1 / 16, len(time))) * 1.0, today=forecast + 5)
    return table.sample(frac=1, random_state=0, ignore_index=True)


def run(rows, loss, roles=("origin", "series"), **options):
    given = {"time": rows.time, "start": START, "config": QUICK, **{role: rows[role] for role in roles}, **options}
    return deccal.backtest(deccal.Point(rows.f), rows.y, loss, **given)


@pytest.fixture(scope="module")
def unpriced():
    rows = shop(10)
    return run(rows, deccal.loss("newsvendor").subject_to(fill_rate=0.97), against=rows.f)


@pytest.mark.slow
def test_a_target_without_costs_leads_with_the_service_and_prices_nothing(unpriced):
    record = json.loads(unpriced.to_json())
    said = re.fullmatch(r"Asked for a fill rate of 97%, deccal would have reached ([\d.]+)%\.", record["sentence"])
    assert float(said[1]) == pytest.approx(100 * unpriced.service.fill_rate, abs=0.05)
    assert " ".join(str(unpriced).split()).startswith(record["sentence"])
    page = html.unescape(re.sub(r'src="[^"]*"', "", unpriced.to_html()))
    assert record["sentence"] in page
    for text in (str(unpriced), repr(unpriced), page):
        assert not re.search("saving|saved|extra cost|clear difference|under=|unknown|promised", text, re.IGNORECASE)
    against = record["against"]
    assert {record["realised"], record["promised"], against["change"]["value"], against["relative_change"]} == {None}
    assert np.isnan([unpriced.decisions.expected_loss, unpriced.decisions.against_loss]).all()


@pytest.mark.slow
def test_the_stock_for_equal_service_is_the_multiple_that_a_search_finds(unpriced):
    rows = shop(10).query("time >= @START").assign(order=unpriced.decisions.action)

    def needed(stock):
        multiples = (factor * stock for factor in np.arange(0.5, 2, 0.001))
        return next(each.mean() for each in multiples if np.minimum(each, rows.y).sum() >= 0.97 * rows.y.sum())

    equal = unpriced.equal_service
    assert (equal.stock, equal.against_stock) == pytest.approx((needed(rows.order), needed(rows.f)), rel=0.002)
    (target,) = unpriced.targets
    met = np.minimum(rows.order, rows.y)
    assert (target.asked, target.reached) == pytest.approx((0.97, met.sum() / rows.y.sum()))
    assert target.against == pytest.approx(np.minimum(rows.f, rows.y).sum() / rows.y.sum())
    worst = (0.97 * rows.y - met).groupby(rows.series).sum().idxmax()
    assert unpriced.series[-1].name == str(worst)
    assert f"furthest short for {worst} (" in " ".join(str(unpriced).split())


@pytest.mark.slow
def test_a_target_with_costs_leads_with_the_money_and_tells_the_service():
    rows = shop()
    asked = np.where(rows.series < 2, 0.8, 0.9)
    found = run(rows, seller().subject_to(service=asked))
    assert found.realised > 0
    assert re.match("Against .* Asked for a service level of 85%", " ".join(str(found).split("\n\n")[0].split()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reached", "stock", "verdict", "advice"),
    [
        ((0.96, 0.98), (-0.2, -0.1), "service as asked", "Use deccal's orders"),
        ((0.96, 0.98), (-0.1, 0.1), "service as asked", "do not count on holding less"),
        ((0.98, 0.99), (0.1, 0.2), "more service", "Do not switch"),
        ((0.90, 0.92), (-0.2, -0.1), "less service", "Ask for a higher target"),
        ((0.80, 0.99), (-0.2, -0.1), "fell short, but within chance", "fell well short"),
        ((0, 1), (-1, np.inf), "too short", "Test over more periods"),
    ],
)
def test_the_verdict_and_the_advice_follow_the_intervals(unpriced, reached, stock, verdict, advice):
    target = evolve(unpriced.targets[0], reached=np.mean(reached), interval=reached)
    change = evolve(unpriced.equal_service.relative_change, interval=stock)
    found = evolve(unpriced, targets=(target,), equal_service=evolve(unpriced.equal_service, relative_change=change))
    assert verdict in backtest_document(found).title
    assert advice in " ".join(str(found).split("\n\n")[0].split())


def by_hand(rows, order):
    """Each row's carried stock, order and loss, from a function of the row and that stock."""
    shelf = {}
    found = {}
    for place, row in rows.query("time >= @START").sort_values("time").iterrows():
        carried = shelf.get(row.series, 0)
        ordered = order(place, carried)
        stock = carried + ordered
        found[place] = (carried, ordered, np.maximum(4 * (row.y - stock), stock - row.y))
        if not np.isnan(row.y):
            shelf[row.series] = max(stock - row.y, 0)
    return np.array([found[place] for place in sorted(found)]).T


@pytest.mark.slow
@pytest.mark.parametrize("roles", [("origin", "series"), ("series",)])
def test_each_side_carries_its_own_stock_over(roles):
    rows = shop()
    rows.loc[(rows.time == 43) | (rows.time == 40) & (rows.series == 1), "y"] = np.nan
    plain = run(rows, seller(), roles).decisions
    wanted = dict(zip(plain.row, plain.action, strict=True))
    ours = by_hand(rows, lambda place, carried: max(wanted[place] - carried, 0))
    theirs = by_hand(rows, lambda place, _: rows.today[place])

    found = run(rows, seller(), roles, against=rows.today, carry_over=True)
    made = found.decisions
    np.testing.assert_allclose([made.carried, made.action, made.realised_loss], ours)
    np.testing.assert_allclose([made.against_carried, made.against_action, made.against_loss], theirs)
    assert (found.realised, found.against.realised) == pytest.approx((np.nanmean(ours[2]), np.nanmean(theirs[2])))
    demand = rows.y[made.row].to_numpy()
    known = ~np.isnan(demand)
    stock = (theirs[0] + theirs[1])[known]
    assert found.against.service.service_level == pytest.approx(np.mean(demand[known] <= stock))
    assert found.against.service.mean_stock == pytest.approx(stock.mean())

    wanted = dict(zip(plain.row, plain.against_action, strict=True))
    made = run(rows, seller(), roles, carry_over=True).decisions
    theirs = by_hand(rows, lambda place, carried: max(wanted[place] - carried, 0))
    np.testing.assert_allclose([made.against_carried, made.against_action, made.against_loss], theirs)


@pytest.mark.slow
@pytest.mark.parametrize("terms", [{"pack": 24}, {"actions": "0:96:24"}, {"minimum": 48}])
def test_carried_stock_counts_with_packs_lists_and_minimums(terms):
    rows = shop()
    made = run(rows, seller(**terms), carry_over=True).decisions
    orders = dict(zip(made.row, made.action, strict=True))
    np.testing.assert_allclose(
        [made.carried, made.action, made.realised_loss], by_hand(rows, lambda place, _: orders[place])
    )
    assert (made.action == 0).any()
    assert ((made.action == 0) | (made.action >= 48) if "minimum" in terms else made.action % 24 == 0).all()


@pytest.mark.slow
def test_totals_that_follow_one_another_carry_stock_over():
    rows = shop()
    made = run(rows, seller(), total=3, carry_over=True).decisions
    paths = rows.loc[made.row].assign(stock=made.carried + made.action, carried=made.carried).sort_values("time")
    paths["y"] = rows.groupby(["series", "origin"]).y.transform("sum")
    left = (paths.stock - paths.y).clip(lower=0).groupby(paths.series).shift(fill_value=0)
    np.testing.assert_allclose(paths.carried, left)
    assert left.any()


@pytest.mark.slow
def test_a_budget_for_each_time_holds_with_carried_stock():
    rows = shop()
    made = run(rows, seller().subject_to(budget=130, per=rows.time), carry_over=True).decisions
    assert np.bincount(rows.time[made.row], made.action).max() == pytest.approx(130)
    assert made.carried.any()


ROWS = shop()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": seller(on_hand=3)}, "starts empty"),
        ({"loss": deccal.loss("threshold", at=30, miss=2)}, "not orders of stock"),
        ({"loss": seller().subject_to(budget=400, per=ROWS.origin)}, "budget per time"),
        ({"roles": ()}, "tell the series apart"),
        ({"rows": pd.concat([ROWS, ROWS.assign(origin=ROWS.origin - 1)], ignore_index=True)}, "one forecast of each"),
        ({"rows": ROWS.assign(origin=np.where(ROWS.time == 44, 30, ROWS.origin))}, "earlier origin"),
        ({"total": 2}, "demand that no order covers"),
        ({"against": -ROWS.today}, "quantities ordered, but row .* is negative"),
    ],
)
def test_carrying_over_is_refused_where_it_has_no_meaning(options, words):
    with pytest.raises(deccal.InputError, match=words):
        run(**{"rows": ROWS, "loss": seller(), "carry_over": True, **options})


def test_overlapping_totals_classes_and_vectors_carry_nothing_over():
    origin, ahead = np.indices((20, 3)).reshape(2, -1)
    options = {"time": origin + ahead + 1, "origin": origin, "start": 12, "carry_over": True}
    with pytest.raises(deccal.InputError, match=r"another covers\. Make each total"):
        deccal.backtest(deccal.Point(ahead), ahead, seller(), total=2, **options)
    with pytest.raises(deccal.InputError, match="are not a demand"):
        deccal.backtest(deccal.Probabilities(ahead / 3), ahead % 2, deccal.loss("threshold", miss=2), **options)
    with pytest.raises(deccal.InputError, match="several demands"):
        deccal.backtest(deccal.Point(np.c_[ahead, ahead]), np.c_[ahead, origin], seller(), **options)
