import json
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import deccal
from path_worlds import backtest_table

QUICK = "--set rounds.max=0 --set start.name=local --set start.frame=shift"  # one start, so none to choose among
ROLES = f"--point f --outcome y --time day --series shop {QUICK}"
BAKER = "--loss newsvendor:under=4,over=1"


def days(first, last, factor=1.0):
    day, shop = np.arange(first, last).repeat(10), np.tile(np.arange(10), last - first)
    y = np.random.default_rng(first).normal(100 + 5 * shop, 10).round() * factor
    dates = [date(2024, 1, 1) + timedelta(int(each)) for each in day]
    return pl.DataFrame({"day": dates, "shop": shop, "f": 100, "w": 1, "today": 130, "y": y})


@pytest.fixture
def job(cli, fit_once):
    days(0, 40).write_csv("past.csv")
    fit_once(f"fit past.csv {ROLES} --weight w --group day -o m.deccal")
    return cli


def test_the_output_of_decide_is_an_input_and_a_job_may_run_twice(job):
    new = days(40, 43, 1.1)
    new.drop("y", "w").write_csv("new.csv")
    before = job(f"decide m.deccal new.csv {BAKER}").table
    before.with_columns(new["y"]).write_csv("done.csv")
    model = deccal.load("m.deccal").update(deccal.Point(new["f"]), new["y"], time=new["day"], series=new["shop"])
    assert job("update m.deccal done.csv").out.startswith("Learnt from 30 rows of 3 periods.")
    days(43, 44).drop("y").write_csv("next.csv")
    after = job(f"decide m.deccal next.csv {BAKER}").table
    asked, baker = days(43, 44), deccal.loss("newsvendor", under=4, over=1)
    wanted = model.predict(deccal.Point(asked["f"]), time=asked["day"], series=asked["shop"]).decisions(baker)
    np.testing.assert_allclose(after["action", "expected_loss"].to_numpy().T, wanted)
    assert "Skipped 30 rows" in job("update m.deccal done.csv").out
    assert job(f"decide m.deccal next.csv {BAKER}").table.equals(after)


def test_an_alarm_fails_the_job_after_saving_until_it_is_cleared(job):
    days(40, 45, 3).write_csv("tripled.csv")
    old = Path("m.deccal").read_bytes()
    ended = job("update m.deccal tripled.csv -o n.deccal --fail-on-alarm")
    assert (ended.status, "Alarm at 2024-02-1" in ended.out) == (1, True)
    assert (deccal.load("n.deccal").monitor.alarm, Path("m.deccal").read_bytes()) == (True, old)
    assert job("update n.deccal tripled.csv").status == 0
    assert job("update n.deccal --clear-alarm --fail-on-alarm").status == 0
    assert not deccal.load("n.deccal").monitor.alarm


@pytest.mark.slow
def test_two_updates_at_once_lose_nothing(job):
    from filelock import FileLock

    for name, shops in (("a", range(5)), ("b", range(5, 10))):
        days(40, 42).filter(pl.col("shop").is_in(shops)).write_csv(f"{name}.csv")
    command = [sys.executable, "-m", "deccal", "update", "m.deccal"]
    with FileLock(".m.deccal.lock"):  # so that both have started before either can finish
        both = [subprocess.Popen([*command, f"{name}.csv"], stderr=subprocess.PIPE, text=True) for name in "ab"]
        assert all(each.stderr.readline().startswith("Waiting") for each in both)
    assert [(each.communicate(), each.returncode)[1] for each in both] == [0, 0]
    assert deccal.load("m.deccal").monitor.rows == 20


def test_a_refused_update_leaves_the_model_as_it_was(job):
    rows, old = days(40, 41), Path("m.deccal").read_bytes()
    rows[3, "day"] = date(2204, 2, 10)
    rows.write_csv("typo.csv")
    assert "typo.csv, line 5, column 'day'" in job("update m.deccal typo.csv").refusal
    assert "Name the table" in job("update m.deccal").refusal
    assert "Cannot read the model" in job("update absent.deccal typo.csv").refusal
    assert "is also the input" in job("update m.deccal typo.csv -o typo.csv").refusal
    assert Path("m.deccal").read_bytes() == old


def test_a_model_without_a_clock_asks_for_the_time_once(cli):
    days(0, 30).write_csv("past.csv")
    days(30, 32).write_csv("new.csv")
    days(32, 33).write_csv("next.csv")
    cli("fit past.csv --point f --outcome y --set rounds.max=0 -o m.deccal")
    assert "with --time" in cli("update m.deccal new.csv").refusal
    assert cli("update m.deccal new.csv --time day").status == 0
    assert cli("update m.deccal next.csv").out.startswith("Learnt from 10 rows")


def test_backtest(cli):
    days(0, 50).rename({"today": "action"}).with_columns(pl.col("day").dt.strftime("%d.%m.%Y")).write_csv("all.csv")
    ended = cli(f"backtest all.csv {ROLES} {BAKER} --from 10.02.2024 --against action --json -o o.csv --report b.html")
    found, rows = json.loads(ended.out), pl.read_csv("o.csv")
    ours, theirs = (np.maximum(4 * (rows["y"] - x), x - rows["y"]).mean() for x in rows["backtest_action", "action"])
    assert (found["first"], found["rows"], len(rows)) == ("2024-02-10", 100, 100)
    assert (found["realised"], found["against"]["realised"]) == pytest.approx((ours, theirs))
    assert found["against"]["change"]["value"] == pytest.approx(ours - theirs)
    assert found["promised"] == pytest.approx(rows["backtest_expected_loss"].mean())
    assert "<h1>Backtest: a clear saving</h1>" in Path("b.html").read_text()


@pytest.mark.slow
def test_a_backtest_of_a_service_level_with_stock_carried_over(cli):
    rows = backtest_table(np.random.default_rng(0), range(20), np.full(4, 0.5))
    rows.to_csv("all.csv", index=False)
    command = f"backtest all.csv --point f --outcome y --time ds --origin cutoff {QUICK} --from 76 --service 0.9"
    ended = cli(f"{command} --series sku --carry-over -o o.csv")
    assert ended.out.startswith("Asked for a service level of 90%, deccal would have reached")
    written = pl.read_csv("o.csv").sort("ds")
    left = (pl.col("carried") + pl.col("action") - pl.col("y")).clip(0).shift(fill_value=0).over("sku")
    np.testing.assert_allclose(written["carried"], written.select(left).to_series(), atol=1e-9)
    assert written["carried"].sum() > 0
    assert written["realised_loss"].is_null().all()
    assert re.search(r"line \d+.* is for a time that another covers", cli(f"{command} --carry-over").refusal)


def test_backtest_refusals(cli):
    days(0, 30).write_csv("all.csv")
    command = f"backtest all.csv {ROLES} {BAKER}"
    assert "a date such as" in cli(f"{command} --from 20").refusal
    assert "a date such as" in cli(f"{command} --from soon").refusal
    assert "run from 2024-01-01 to 2024-01-30" in cli(f"{command} --from 2025-01-01").refusal
    assert "Did you mean 'today'" in cli(f"{command} --from 2024-01-20 --against toady").refusal
    assert "line 192, column 'today'" in cli(f"{command},actions=0:200:50 --from 2024-01-20 --against today").refusal
    assert "both name" in cli(f"{command} --from 2024-01-20 -o x --report x").refusal


@pytest.mark.slow
def test_a_backtest_checks_targets_budgets_and_totals(cli):
    rows = backtest_table(np.random.default_rng(0), range(40), np.full(8, 0.5))
    rows.assign(out=rows.y > rows.f + 25, y=np.minimum(rows.y, rows.f + 25)).to_csv("all.csv", index=False)
    roles = f"--point f --outcome y --time ds --origin cutoff --series sku --censored out {QUICK}"
    command = f"backtest all.csv {roles} --from 151 --json -o o.csv"
    found = json.loads(cli(f"{command} --service 0.9").out)
    assert (found["rows"], found["service"]["service_level"]) == (400, pytest.approx(0.9, abs=0.05))
    found = json.loads(cli(f"{command} {BAKER} --total 3 --budget 2400 --per cutoff").out)
    spent = pl.read_csv("o.csv").group_by("cutoff").agg(pl.col("action").sum())["action"].to_numpy()
    assert (found["rows"], len(spent)) == (80, 10)
    assert spent == pytest.approx(2400, abs=1) and spent.max() <= 2400 + 1e-9


def test_an_update_names_the_series_that_it_moved(job):
    days(40, 50).with_columns(y=pl.col("y") * pl.when(pl.col("shop") == 7).then(2).otherwise(1)).write_csv("new.csv")
    text = " ".join(job("update m.deccal new.csv -o other.deccal").out.split())
    told = json.loads(job("update m.deccal new.csv --json").out)
    first = told["moved"][0]
    assert (told["rows"], told["monitor"]["periods"], first["series"], first["cause"]) == (100, 10, "7", "level")
    assert f"on the same forecasts: - 7: from {first['before']:.0f} to {first['after']:.0f}" in text
    assert first["why"] in text
    assert f"service was {told['monitor']['bottom_line']['realised']:.1%}, where the forecast promised 90.0%" in text
    assert json.loads(job("update m.deccal --clear-alarm --json").out)["rows"] == 0
