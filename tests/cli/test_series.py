"""The roles series, time and origin, against the same calls in Python."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import deccal

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
QUICK = "--set rounds.max=0 --set start.name=local --set start.frame=shift"  # one start, so none to choose among
FIT = f"--point f --outcome y --series shop,item --time day --origin cutoff {QUICK}"


def backtest_table(rng, days):
    """Errors differ by series, and grow with the horizon."""
    day, place = np.repeat(days, 6), np.tile(np.arange(6), len(days))
    cutoff, first = day // 4 * 4 - 1, date(2024, 1, 1)
    y = 100 + 10 * place + rng.normal(size=len(day)) * 3 * (day - cutoff)
    dates = {name: [first + timedelta(int(each)) for each in x] for name, x in (("day", day), ("cutoff", cutoff))}
    return pl.DataFrame({"shop": np.where(place < 3, "a", "b"), "item": place % 3, **dates, "f": 100.0, "y": y})


def roles(rows, *names):
    return {"series": rows["shop", "item"], **{role: rows[{"time": "day", "origin": "cutoff"}[role]] for role in names}}


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    past, new = backtest_table(rng, np.arange(120)), backtest_table(rng, np.arange(124, 132))
    known = roles(past, "time", "origin")
    config = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "shift"}}
    return past, new, deccal.calibrate(deccal.Point(past["f"]), past["y"], **known, config=config)


@pytest.fixture
def fitted(fit_once, tables):
    tables[0].write_csv("past.csv")
    tables[1].write_csv("new.csv")
    fit_once(f"fit past.csv {FIT} -o m.deccal")
    return tables[1:]


def test_the_model_remembers_its_roles_and_times_stay_optional(cli, fitted):
    new, model = fitted
    seen = []
    for dropped, names in (([], ("time", "origin")), (["cutoff"], ("time",)), (["day", "cutoff"], ())):
        new.drop(dropped).write_csv("part.csv")
        wanted = model.predict(deccal.Point(new["f"]), **roles(new, *names)).quantiles([0.9])[:, 0]
        np.testing.assert_allclose(cli("predict m.deccal part.csv --levels 0.9").table["calibrated_q0.9"], wanted)
        seen.append(wanted)
    assert not np.allclose(seen[0], seen[2])
    assert "no column 'when' for --time" in cli("predict m.deccal part.csv --time when").refusal
    report = json.loads(cli("audit new.csv --model m.deccal --json").out)
    assert report["series"]["count"] == 6


def test_an_origin_that_is_not_before_its_time_is_refused_by_line(cli, fitted):
    rows = fitted[0]
    rows[7, "cutoff"], old = rows[7, "day"], rows[7, "cutoff"]
    rows.write_csv("bad.csv")
    rows[7, "cutoff"] = old
    for command in (f"fit bad.csv {FIT} -o n.deccal", "audit bad.csv --model m.deccal", "predict m.deccal bad.csv"):
        assert "bad.csv, line 9, column 'cutoff': This row has an origin that is not before" in cli(command).refusal
    assert "with --time" in cli("fit past.csv --point f --outcome y --origin cutoff -o n.deccal").refusal


def test_a_time_that_cannot_be_read_is_refused_unless_it_is_dropped(cli, fitted):
    unclear = fitted[0].with_columns(pl.col("day").dt.strftime("%d/%m/%Y"))
    unclear.write_csv("both.csv")
    unclear.drop("cutoff").write_csv("unclear.csv")
    assert "--day-first" in cli("predict m.deccal both.csv").refusal
    assert "--day-first" in cli("predict m.deccal unclear.csv --time day").refusal
    assert "--day-first" in cli("predict m.deccal unclear.csv").refusal
    assert len(cli("predict m.deccal unclear.csv --time ''").table) == len(unclear)


def test_a_model_made_in_python_asks_for_its_series(cli, fitted):
    fitted[1].save("python.deccal")
    decide = "decide python.deccal new.csv --loss newsvendor:under=4"
    assert "with --series" in cli(f"{decide} --point f").refusal
    named = cli(f"{decide} --point f --series shop,item --time day --origin cutoff")
    np.testing.assert_allclose(named.table["action"], cli(decide.replace("python", "m")).table["action"])


def test_a_model_with_refitted_values_is_not_said_to_return_forecasts_as_given():
    rng, by = np.random.default_rng(0), np.tile(["a", "b"], 500)
    outcomes = (rng.random(1000) < np.where(by == "a", 0.2, 0.8)) * 1
    model = deccal.calibrate(deccal.Probabilities(np.full(1000, 0.5)), outcomes, by=by)
    assert "as given" in str(model.summary)
    assert "as given" not in repr(model)
