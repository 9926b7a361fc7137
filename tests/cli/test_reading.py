"""Tables as people have them give the clean table's result, or a message that names the cause."""

import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import deccal
from deccal.tables.bridge import columns_of

SALES, QUICK = "--point forecast --outcome demand", "--set rounds.max=0"
HUB = "reference_date,target,target_end_date,location,output_type,output_type_id,value\n"


def report(ended):
    assert ended.status == 0, ended.err
    return json.loads(ended.out)


@pytest.mark.parametrize(("label", "row"), [("Summe", 300), (None, 0), ("all", 100)])
@pytest.mark.parametrize(
    "command",
    [f"audit t.csv {SALES}", f"fit t.csv {SALES} -o m", "predict sales.model t.csv -o o.csv"],
    ids=lambda command: command.split()[0],
)
def test_a_row_of_totals_is_found_by_its_numbers(cli, small_batches, command, label, row):
    rows = pl.read_csv("new.csv").select("shop", "forecast", "demand")
    total = rows.select(shop=pl.lit(label, pl.String), forecast=pl.sum("forecast").round(), demand=pl.sum("demand"))
    pl.concat([rows[:row], total, rows[row:]]).write_csv("t.csv")
    assert f"t.csv, line {row + 2}: this row is the sum" in cli(command).refusal
    assert not Path("o.csv").exists()


@pytest.mark.parametrize("forecasts", ["10 20 30 60", "5 5", "0 0 0 0 0 0 1 1", "1 2 3 4 5 16"])
def test_a_sum_by_chance_is_data(cli, forecasts):
    Path("t.csv").write_text("\n".join(["forecast", *forecasts.split()]))
    assert len(cli("predict sales.model t.csv").table) == len(forecasts.split())


@pytest.mark.slow
def test_levels_can_be_stated_and_are_remembered(cli):
    pl.read_csv("past.csv").select("demand", high=2.4 * pl.col("forecast"), low="forecast").write_csv("t.csv")
    assert "--quantile-levels" in cli("fit t.csv --quantiles high,low --outcome demand -o m").refusal
    assert "one level for each" in cli("audit t.csv --quantiles * --quantile-levels 0.9 --outcome demand").refusal
    fitted = cli(f"fit t.csv --quantiles * --quantile-levels 0.975,0.025 --outcome demand {QUICK} -o m")
    pl.read_csv("t.csv").select("low", "high").write_csv("n.csv")
    for ended in (fitted, cli("predict m n.csv")):
        assert "levels are 0.025 (low), 0.975 (high)." in ended.err


def test_an_outcome_that_is_no_class_gives_its_line_and_can_be_left_out(cli, rng):
    won = rng.integers(2, size=200).astype(float)
    won[[7, 90]] = 0.5
    pl.DataFrame({"p": rng.random(200), "won": won}).write_csv("t.csv")
    message = cli("audit t.csv --probabilities p --outcome won").refusal
    assert "line 9, column 'won'" in message
    assert "--where 'won!=0.5'" in message
    assert report(cli("audit t.csv --probabilities p --outcome won --where won!=0.50 --json"))["rows"] == 198


def test_where_takes_alternatives_and_names_what_is_wrong(cli):
    rows = pl.read_csv("new.csv")
    kept = cli("predict sales.model new.csv --where shop=north --where shop=west --where margin!=9").table
    assert kept["sku"].to_list() == rows.filter(shop="north", margin=1)["sku"].to_list()
    assert "Did you mean 'shop'" in cli("predict sales.model new.csv --where shops=north").refusal
    assert "'north'" in cli("predict sales.model new.csv --where shop=west").refusal
    assert "COLUMN=VALUE" in cli("predict sales.model new.csv --where shop").refusal


@pytest.mark.parametrize("condition", ["shop=north", "shop!=south"])
def test_where_keeps_and_names_a_file_that_lacks_the_column(cli, condition):
    rows = pl.read_csv("new.csv")
    rows.head(7).drop("shop").write_csv("other.csv")
    done = cli(f"predict sales.model new.csv other.csv --where {condition} --where margin=1")
    wanted = [*rows.filter(shop="north", margin=1)["sku"], *rows.head(7).filter(margin=1)["sku"]]
    assert done.table["sku"].to_list() == wanted
    assert "no column 'shop' in 'other.csv'" in done.err


@pytest.mark.parametrize(
    ("first", "second"),
    [(pl.Categorical, pl.String), (pl.Int64, pl.String), (pl.Int8, pl.Float64), (pl.Categorical, pl.Int64)],
)
def test_files_may_store_a_key_under_different_types(cli, first, second):
    rows = pl.read_csv("new.csv").with_columns(pl.col("margin").cast(pl.String))
    rows.head(150).cast({"margin": first}).write_parquet("a.parquet")
    rows.tail(150).cast({"margin": second}).write_parquet("b.parquet")
    found = report(cli("audit a.parquet b.parquet --point forecast --outcome demand --by margin --json"))
    assert {key: each["rows"] for key, each in found["by"].items()} == dict(rows["margin"].value_counts().rows())


@pytest.mark.slow
def test_forecasts_and_outcomes_of_one_name_serve_a_fit_an_update_and_a_prediction(cli):
    """As darts and sktime write them."""
    rows = pl.read_csv("past.csv").head(120).to_pandas().set_index(pd.date_range("2024-01-01", periods=120))
    forecasts = rows["forecast"].rename("demand")
    rows["demand"].to_csv("truth.csv")
    forecasts[:100].to_csv("old.csv")
    forecasts[100:].to_frame().to_parquet("next.parquet")
    roles = "--point demand --outcome demand --time index"
    assert cli(f"fit old.csv --outcomes-from truth.csv {roles} {QUICK} -o m").status == 0
    middles = cli("predict m next.parquet").table["calibrated_q0.5"]
    assert middles.mean() == pytest.approx(rows["demand"][100:].mean(), rel=0.1)
    assert "no column 'demand_observed'" in cli("update m next.parquet").refusal
    assert cli("update m next.parquet --outcomes-from truth.csv").status == 0
    assert sorted(pl.read_parquet("m.history")["outcome"]) == sorted(rows["demand"])


def test_several_files_are_one_table(cli):
    rows = pl.read_csv("new.csv")
    rows[:100].write_csv("a.csv")
    rows[100:].select("demand", "forecast", late=1).write_parquet("b.parquet")
    assert report(cli(f"audit a.csv b.parquet {SALES} --json")) == report(cli(f"audit new.csv {SALES} --json"))
    both, whole = (cli(f"predict sales.model {each} --mean").table for each in ("a.csv b.*", "new.csv"))
    assert_allclose(both["calibrated_mean"], whole["calibrated_mean"])
    assert both["late"].null_count() == 100
    Path("c.csv").write_text("forecast,demand\n1,2\n3,many\n")
    assert "c.csv, line 3, column 'demand'" in cli(f"audit a.csv c.csv {SALES}").refusal
    assert "twice" in cli(f"audit a.csv ./a.csv {SALES}").refusal


@pytest.fixture
def hub(folder):
    """Two weeks' files with two targets, and a truth whose second version doubles the first."""
    truth = "as_of,date,location,value\n"
    for week in ("2025-01-04", "2025-01-11"):
        rows = [
            f"2025-01-01,{target},{week},{place:02},quantile,{level},{scale * (place + 20 * level)}\n"
            for target, scale in (("cases", 1), ("deaths", 0.1))
            for place in range(40)
            for level in (0.1, 0.5, 0.9)
        ]
        Path(f"{week}.csv").write_text(HUB + "".join(rows))
        for version, scale in (("2025-02-01", 1), ("2025-01-15", 0.5)):
            truth += "".join(f"{version},{week},{place:02},{scale * (place + place % 21)}\n" for place in range(40))
    Path("truth.csv").write_text(truth)
    return "2025-01-04.csv 2025-01-11.csv --outcomes-from truth.csv"


@pytest.mark.slow
def test_a_hubs_files_give_the_clean_tables_result(cli, hub):
    place = np.tile(np.arange(40), 2)
    clean = {f"q{level}": place + 20 * level for level in (0.1, 0.5, 0.9)}
    pl.DataFrame({**clean, "value": place + place % 21}).write_csv("clean.csv")
    found = report(cli(f"audit {hub} --on target_end_date=date --where target=cases --outcome value --json"))
    assert found["score"] == pytest.approx(
        report(cli("audit clean.csv --quantiles q* --outcome value --json"))["score"]
    )
    assert cli(f"fit {hub} --on target_end_date=date --where target=cases {QUICK} -o m").status == 0
    assert len(cli("predict m 2025-01-04.csv --where target=cases").table) == 40


@pytest.mark.slow
def test_several_targets_that_meet_one_outcome_are_named(cli, hub):
    said = cli(f"audit {hub} --on target_end_date=date").err
    assert "several targets meet one outcome" in said
    assert "--where 'target=cases'" in said


def test_targets_with_classes_of_their_own_are_named(cli):
    rows = [f"x,{target},x,01,pmf,{each},0.5\n" for target, own in (("trend", "ud"), ("peak", "12")) for each in own]
    Path("t.csv").write_text(HUB + "".join(rows))
    Path("truth.csv").write_text("location,observed\n01,u\n")
    assert "--where 'target=trend'" in cli("audit t.csv --outcomes-from truth.csv").refusal


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d-%b-%y", "%d/%m/%Y"])
@pytest.mark.slow
def test_a_date_as_context_is_one_number_in_both_doors(cli, rng, spelling):
    rows = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=300), "f": rng.uniform(80, 120, 300)})
    rows["y"] = rng.normal(rows.f + np.linspace(-30, 30, 300))
    rows.to_csv("t.csv", index=False, date_format=spelling)
    assert cli("fit t.csv --point f --outcome y --context day --set rounds.max=2 -o m").status == 0
    model = deccal.load("m")
    assert [each.kind for each in columns_of(model).context] == ["numeric"]
    means = model.predict(deccal.Point(rows.f), context=rows[["day"]]).mean()
    assert_allclose(cli("predict m t.csv --mean").table["calibrated_mean"], means)
    assert np.std(means - rows.y) < np.std(rows.f - rows.y) / 2


@pytest.mark.parametrize(
    "spell",
    [decimal.Decimal, int, float, lambda day: datetime.date(2024, 1, 1) + datetime.timedelta(day)],
    ids=["decimal", "int", "float", "date"],
)
@pytest.mark.slow
def test_numbers_and_dates_in_an_object_column_are_numeric(rng, spell):
    day, f = rng.permutation(600), rng.normal(size=600)
    y, context = rng.normal(f + day / 50), pd.DataFrame({"x": pd.Series(map(spell, day.tolist()), dtype=object)})
    model = deccal.calibrate(deccal.Point(f[:400]), y[:400], context=context[:400], config={"rounds": {"max": 3}})
    assert np.std(model.predict(deccal.Point(f[400:]), context=context[400:]).mean() - y[400:]) < 2
