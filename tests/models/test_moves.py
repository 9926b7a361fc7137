"""The series that an update names, against deciding with the model before it and the one after."""

import json
import pickle

import numpy as np
import pytest

import deccal
from deccal.report.moves import Move
from shops import QUICK, chain, fit, known, times, update

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
SAFE = deccal.loss("newsvendor").subject_to(service=0.9)
TABLE = chain(52, 12)
PAST = TABLE[TABLE.day < 40]
NEW = TABLE[TABLE.day >= 40]


@pytest.fixture(scope="module")
def model():
    return fit(PAST)


def orders(model, rows):
    """Each shop's mean order, were these forecasts for the day after them."""
    forecast = model.predict(**known(rows.assign(day=rows.day.max() + 1)))
    return rows.assign(order=forecast.decide(SAFE)).groupby("shop").order.mean()


def assert_largest(before, after, rows):
    old, new = orders(before, rows), orders(after, rows)
    largest = (new - old).abs().nlargest(5)
    largest = largest[largest > largest.max() / 20]
    moved = after.last_update.moved
    np.testing.assert_allclose([abs(each.after - each.before) for each in moved], largest)
    for each in moved:
        assert (each.before, each.after) == pytest.approx((old[int(each.series)], new[int(each.series)]))
        assert each.from_correction + each.from_safety_stock == pytest.approx(each.after - each.before)


def test_the_shops_that_rose_and_fell_come_first_with_their_demand(model):
    rows = times(times(NEW, NEW.shop == 3, 2.5), NEW.shop == 9, 0.4)
    after = update(model, rows)
    assert_largest(model, after, rows)
    first, second = after.last_update.moved[:2]
    assert [(each.series, each.cause, each.rows) for each in (first, second)] == [
        ("3", "level", 12),
        ("9", "level", 12),
    ]
    assert first.happened == pytest.approx(rows.demand[rows.shop == 3].mean())
    assert first.expected == pytest.approx(rows.forecast[rows.shop == 3].mean(), rel=0.05)
    assert f"- 3: from {first.before:.1f} to {first.after:.0f} (+" in str(after.last_update)
    told = json.loads(after.last_update.to_json())
    assert told["rows"] == 144 and told["moved"][1]["series"] == "9" and told["moved"][1]["why"] == second.why


@pytest.mark.slow
def test_of_many_series_the_largest_moves_are_still_found():
    table = chain(36, 300).assign(forecast=lambda rows: rows.forecast**0.7)
    table["demand"] = np.random.default_rng(0).poisson(table.forecast)
    model = fit(table[table.day < 26])
    rows = times(table, table.shop.isin([2, 70, 200]), 3)[table.day >= 26]
    after = update(model, rows)
    assert_largest(model, after, rows)
    assert [each.series for each in after.last_update.moved[:3]] == ["200", "70", "2"]


def test_a_wilder_shop_gets_safety_stock(model):
    rows = times(times(NEW, (NEW.shop == 5) & (NEW.day % 2 == 0), 1.8), (NEW.shop == 5) & (NEW.day % 2 == 1), 0.2)
    first = update(model, rows).last_update.moved[0]
    assert (first.series, first.cause) == ("5", "spread") and "safety stock rose" in first.why


def test_a_shop_that_only_follows_the_others_is_said_to(model):
    rows = times(times(NEW, NEW.shop < 11, 1.4), NEW.shop == 11, 2, "forecast")[NEW.day < 43]
    first = update(model, rows.assign(demand=rows.demand.mask(rows.shop == 11, rows.forecast))).last_update.moved[0]
    assert (first.series, first.cause) == ("11", "others") and first.after > 1.2 * first.before


def test_a_correction_is_the_cause_and_a_repeat_or_an_undo_names_nothing(model):
    wrong = update(model, times(NEW, NEW.shop == 4, 3))
    right = update(wrong, NEW)
    (move,) = right.last_update.moved
    assert (move.series, move.cause, move.corrected) == ("4", "corrections", 12) and move.after < move.before / 2
    assert update(right, NEW).last_update.moved == right.undo().last_update.moved == ()


def test_a_refit_is_the_cause():
    told = update(fit(TABLE[TABLE.day < 20]), TABLE[TABLE.day.between(20, 32)]).last_update
    assert told.refitted and {each.cause for each in told.moved} == {"refit"}


def test_a_saved_model_keeps_no_move(model, tmp_path):
    after = update(model, times(NEW, NEW.shop == 3, 2.5))
    after.save(tmp_path / "m.deccal")
    for copy in (deccal.load(tmp_path / "m.deccal"), pickle.loads(pickle.dumps(after))):
        assert after.last_update.moved and copy.last_update.moved == () and copy.last_update == after.last_update


def test_classes_tell_of_the_rarer_ones_probability(rng):
    def rows(days, factor):
        day, shop = np.repeat(days, 400), np.resize(["north", "south", "web", "west"], 400 * len(days))
        chance = rng.uniform(0.01, 0.1, len(day))
        came = rng.random(len(day)) < chance * np.where(shop == "web", factor, 1)
        forecast = deccal.Probabilities(np.c_[1 - chance, chance], classes=["ok", "fraud"])
        return {"forecast": forecast, "outcomes": np.where(came, "fraud", "ok"), "time": day, "series": shop}

    model = deccal.calibrate(**rows(range(20), 1), config={"rounds": {"max": 0}})
    told = model.update(**rows(range(20, 28), 6)).last_update
    first = told.moved[0]
    assert (first.series, first.label, first.cause) == ("web", "fraud", "level") and first.after > first.before
    assert first.happened == pytest.approx(0.33, abs=0.05) and "- web: fraud from " in str(told)


@pytest.mark.slow
def test_label_sets_tell_of_the_label_that_moved(rng):
    def rows(days, factor):
        day, shop = np.repeat(days, 200), np.resize(["north", "web"], 200 * len(days))
        chances = rng.uniform(0.1, 0.3, (len(day), 3))
        came = rng.random(chances.shape) < chances * np.where(
            (shop == "web")[:, None] & [False, True, False], factor, 1
        )
        return {
            "forecast": deccal.Labels(chances, ["cat", "dog", "fox"]),
            "outcomes": came,
            "time": day,
            "series": shop,
        }

    model = deccal.calibrate(**rows(range(16), 1), config={"rounds": {"max": 0}})
    first = model.update(**rows(range(16, 22), 3)).last_update.moved[0]
    assert (first.series, first.label) == ("web", "dog") and first.happened == pytest.approx(0.6, abs=0.06)


def test_a_model_with_no_series_or_times_moves_as_a_whole():
    model = deccal.calibrate(deccal.Point(PAST.forecast), PAST.demand, config=QUICK)
    (move,) = model.update(deccal.Point(NEW.forecast), 2 * NEW.demand, time=NEW.day).last_update.moved
    assert move.series is None and move.after > 1.3 * move.before and str(move).startswith("All rows: from ")


def test_a_name_stays_one_line_and_sales_that_ran_out_are_a_floor():
    figures = {"before": 0, "after": 2, "from_correction": 2, "from_safety_stock": 0, "expected": 0, "happened": 3}
    move = Move(series="a\n\x1b[2J", rows=1, censored=1, cause="level", **figures)
    assert str(move) == "a\\n\\x1b[2J: from 0 to 2.00. Demand was at least 3.00, where 0 was expected."
