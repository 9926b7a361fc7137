import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import deccal

SALES = "--point forecast --outcome demand"


def test_audit_prints_only_json_and_agrees_with_python(cli):
    ended = cli(f"audit past.csv {SALES} --json --group sku --weight margin --set seed=3 --loss newsvendor:under=4")
    past = pl.read_csv("past.csv", schema_overrides={"sku": pl.String})
    loss, design = deccal.loss("newsvendor", under=4), {"groups": past["sku"], "weights": past["margin"]}
    report = deccal.audit(deccal.Point(past["forecast"]), past["demand"], loss, **design, config={"seed": 3})
    assert (ended.status, ended.err) == (0, "")
    assert json.loads(ended.out) == json.loads(report.to_json())


def test_a_model_needs_no_columns_and_the_gate_sets_the_status(cli):
    raw = cli(f"audit new.csv {SALES} --fail-above 0.1")
    assert raw.status == 1
    assert "miscalibrated" in raw.out
    assert "is above 0.1" in raw.err
    assert max(map(len, raw.out.splitlines())) <= 80
    losses = "--loss newsvendor:under=@margin,name=shop --loss newsvendor:under=1"
    after = cli(f"audit new.csv --model sales.model --fail-above 0.1 --json {losses}")
    report = json.loads(after.out)
    assert after.status == 0
    assert report["gap"] < report["before"]["gap"] / 5
    assert [each["name"] for each in report["losses"]] == ["shop", "newsvendor:under=1,over=1"]


@pytest.mark.slow
def test_audit_with_a_changed_mix_scores_better(cli):
    plain, told = (
        json.loads(cli(f"audit strays.csv --model pets.model --json {flag}").out)["score"]
        for flag in ("", "--prevalence cat=0.7,dog=0.2,fox=0.1")
    )
    assert told < 0.9 * plain


@pytest.mark.parametrize("flags", ["", "--quantiles predicted --outcome observed"])
def test_a_long_table_is_audited_by_model(cli, rng, flags):
    rows = [
        {"model": model, "day": day, "observed": seen, "quantile_level": level, "predicted": shift + z}
        for day, seen in enumerate(rng.normal(size=120))
        for model, shift in (("fair", 0), ("high", 2))
        for level, z in ((0.1, -1.28), (0.5, 0), (0.9, 1.28))
    ]
    pl.DataFrame(rows).write_csv("hub.csv")
    by = json.loads(cli(f"audit hub.csv --by model --group day --json {flags}").out)["by"]
    assert {name: each["miscalibrated"] for name, each in by.items()} == {"fair": False, "high": True}


@pytest.mark.slow
def test_fit_says_what_a_glob_caught_and_remembers_by_and_context(cli):
    ended = cli("fit past.csv --point 'fore*' --outcome demand --by shop --categorical margin --set rounds.max=0 -o m")
    assert "--point fore* matches 1 column: 'forecast'." in ended.err
    new, model = pl.read_csv("new.csv"), deccal.load("m")
    assert set(model.summaries) == {"north", "south"}
    wanted = model.predict(deccal.Point(new["forecast"]), by=new["shop"], context={"margin": new["margin"].cast(str)})
    np.testing.assert_allclose(cli("predict m new.csv --mean").table["calibrated_mean"], wanted.mean())


@pytest.mark.slow
def test_settings_lie_over_the_config_file_in_any_order(cli):
    Path("c.toml").write_text("seed = 5\n[rounds]\nmax = 9\n")
    settings = "--set rounds.max=0 --set auditor.restarts=2 --set auditor=gradient"
    assert cli(f"fit past.csv {SALES} --config c.toml {settings} -o m").status == 0
    config = deccal.load("m").config
    assert (config["seed"], config["rounds"]["max"], config["auditor"]["restarts"]) == (5, 0, 2)


@pytest.mark.slow
def test_outcomes_come_from_a_second_table(cli):
    past = pl.read_csv("past.csv")
    past.drop("demand").write_csv("forecasts.csv", separator=";", decimal_comma=True)
    past.select("sku", "demand").reverse().write_csv("seen.csv")
    assert cli(f"fit forecasts.csv {SALES} --outcomes-from seen.csv --set rounds.max=0 -o m").status == 0
    assert cli("predict m new.csv").out == cli("predict sales.model new.csv").out


@pytest.mark.slow
def test_an_empty_flag_drops_a_remembered_role(cli):
    cli(f"fit past.csv {SALES} --weight margin --set rounds.max=0 -o m")
    pl.read_csv("new.csv").drop("margin").write_csv("plain.csv")
    assert "no column 'margin'" in cli("audit plain.csv --model m").refusal
    assert cli("audit plain.csv --model m --weight ''").status == 0


@pytest.mark.slow
def test_the_demo_computes_its_figures_and_hands_over_its_tables(cli):
    ended = cli("demo --data flights")
    assert ended.status == 0
    assert "<html" in Path("deccal-demo.html").read_text("utf-8")
    past, new = (pl.read_csv(f"flights/{name}.csv") for name in ("past", "new"))
    assert not set(past["date"]) & set(new["date"])
    lines = [line.split() for line in ended.out.splitlines()]
    place = next(place for place, words in enumerate(lines) if words[:2] == ["9", "raw"])
    (promised, paid), (promised_after, paid_after) = (map(float, words[-2:]) for words in lines[place : place + 2])
    # The raw forecast's best buffer is its 90% quantile, give or take the grid.
    overrun = (new["delay"] - (new["mean"] + 1.2816 * new["sd"]).clip(0)).to_numpy()
    assert paid == pytest.approx(np.maximum(9 * overrun, -overrun).mean(), rel=0.01)
    assert paid_after < paid
    assert abs(paid_after - promised_after) < abs(paid - promised) / 2


def test_the_demo_spares_a_table_of_the_same_name(cli):
    before = Path("past.csv").read_bytes()
    assert "is not the demo's" in cli("demo --data .").refusal
    assert Path("past.csv").read_bytes() == before


def test_fail_beyond_looks_at_the_promises(cli):
    raw = cli(f"audit new.csv {SALES} --fail-beyond 0.2")
    assert raw.status == 1 and "clearly off its promise by more than 20%" in " ".join(raw.err.split())
    after = cli("audit new.csv --model sales.model --fail-beyond 0.2 --json")
    assert after.status == 0 and json.loads(after.out)["beyond"] < 0.2
    assert cli(f"audit new.csv {SALES} --fail-beyond -1").status == 2


def test_a_fit_leads_with_the_promises_to_its_losses(cli):
    ended = cli(
        "fit past.csv --point forecast --outcome demand -o told.deccal --loss newsvendor:under=@margin,name=mine "
        "--loss threshold:at=90,miss=5"
    )
    assert ended.status == 0, ended.err
    assert ended.out.index("Promised") < ended.out.index("mine") < ended.out.index("Calibrated on")
    assert [each.name for each in deccal.load("told.deccal").summary.promises] == [
        "mine",
        "threshold:at=90,miss=5,false_alarm=1",
    ]
