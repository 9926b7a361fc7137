import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import deccal

pytestmark = pytest.mark.usefixtures("small_batches")
PETS = ["cat", "dog", "fox"]
QUICK = {"rounds": {"max": 0}}


def calibrated_sales():
    return deccal.load("sales.model").predict(deccal.Point(pl.read_csv("new.csv")["forecast"]))


def calibrated_strays(prevalence=None):
    raw = deccal.Probabilities(pl.read_csv("strays.csv").drop("pet").to_numpy(), PETS)
    return deccal.load("pets.model").predict(raw, prevalence=prevalence)


def test_predict_adds_what_python_gives_to_the_table_as_it_was(cli):
    ended, forecast = cli("predict sales.model new.csv --levels 0.025,0.9 --mean --exceed 80 -o -"), calibrated_sales()
    added = ended.table[:, 5:]
    assert added.columns == ["calibrated_q0.025", "calibrated_q0.9", "calibrated_mean", "calibrated_p_above_80"]
    assert_allclose(added, np.c_[forecast.quantiles([0.025, 0.9]), forecast.mean(), 1 - forecast.cdf(80)], atol=1e-12)
    own = [line.rsplit(",", 4)[0] for line in ended.out.splitlines()]
    assert own == Path("new.csv").read_text().splitlines()


@pytest.mark.parametrize(
    ("flag", "mix"),
    [
        ("", None),
        ("--prevalence estimate", "estimate"),
        ("--prevalence fox=0.1,cat=0.7,dog=0.2", {"cat": 0.7, "dog": 0.2, "fox": 0.1}),
    ],
)
def test_probabilities_are_those_of_python(cli, flag, mix):
    table = cli(f"predict pets.model strays.csv {flag}").table
    found = table.select(f"calibrated_p_{pet}" for pet in PETS)
    assert_allclose(found, calibrated_strays(mix).probabilities(), atol=1e-10)


def test_costs_by_row_give_whole_orders_and_gaps_keep_their_place(cli):
    Path("few.csv").write_text("margin,forecast\n1,40\n9,40\n9,\n,40\n")
    ended = cli("decide sales.model few.csv --loss newsvendor:under=@margin,over=1")
    orders = [line.split(",")[2] for line in ended.out.splitlines()[1:]]
    # Demand is uniform from 64 to 96.
    assert [int(each) for each in orders[:2]] == pytest.approx([80, 93], abs=3)
    assert ended.out.splitlines()[3:] == ["9,,,", ",40,,"]
    assert "empty in 2 rows of 4" in ended.err


def test_each_row_has_its_own_pack_size(cli):
    Path("few.csv").write_text("case,forecast\n25,40\n7,40\n")
    orders = cli("decide sales.model few.csv --loss newsvendor:under=1,over=1,pack=@case").table["action"]
    assert orders[0] == 75
    assert orders[1] in (77, 84)


def test_all_actions_in_parquet(cli):
    spec = "newsvendor:under=@margin,over=1,actions=48:120:24"
    assert cli(f"decide sales.model new.csv --loss {spec} --all-actions -o out.parquet").status == 0
    table = pl.read_parquet("out.parquet")
    loss = deccal.loss("newsvendor", under=pl.read_csv("new.csv")["margin"], over=1, actions="48:120:24")
    assert table["action"].dtype == pl.Int64
    assert_array_equal(table["action"], calibrated_sales().decide(loss))
    assert_allclose(
        table.select(f"expected_loss_{a}" for a in (48, 72, 96, 120)), calibrated_sales().expected_loss(loss)
    )


@pytest.mark.parametrize(
    "costs", ["action,fox,cat,dog\nstroke,9,0,1\nflee,0,3,2\n", "pet,stroke,flee\ncat,0,3\ndog,1,2\nfox,9,0\n"]
)
def test_a_table_of_costs_is_matched_by_label(cli, costs):
    Path("costs.csv").write_text(costs)
    table = cli("decide pets.model strays.csv --loss costs.csv --prevalence estimate").table
    losses = calibrated_strays("estimate").probabilities() @ [[0, 3], [1, 2], [9, 0]]
    assert_array_equal(table["action"], np.array(["stroke", "flee"])[losses.argmin(axis=1)])
    assert_allclose(table["expected_loss"], losses.min(axis=1))


@pytest.mark.slow
def test_a_vector_gets_named_columns_and_the_actions_of_the_whole_table(cli, rng):
    said = np.sort(rng.uniform(0, 100, (200, 2)), axis=0)  # so that the first batch is unlike the last
    pl.DataFrame(np.c_[said, said + rng.normal(5, 1, said.shape)], ["f_a", "f_b", "a", "b"]).write_csv("two.csv")
    assert cli("fit two.csv --point 'f_*' --outcome a,b --set rounds.max=0 -o m").status == 0
    forecast = deccal.load("m").predict(deccal.Point(said))
    table = cli("predict m two.csv --levels 0.5 --exceed 50").table
    assert_allclose(table["calibrated_b_q0.5"], forecast.quantiles([0.5])[:, 0, 1])
    assert_allclose(table["calibrated_a_p_above_50"], 1 - forecast.cdf([50, 50])[:, 0], atol=1e-12)
    orders = cli("decide m two.csv --loss newsvendor:under=4").table["action"]
    loss = deccal.loss("newsvendor", under=4)
    assert_allclose(orders, forecast.decide(loss))


def test_each_warning_comes_once_with_counts_over_the_whole_file(cli, rng):
    def quantiles(middle, shop):
        return pl.DataFrame({"shop": shop, "q0.1": middle - 1, "q0.9": middle + 1, "y": middle + 3})

    quantiles(rng.uniform(0, 10, 200), "old").write_csv("q.csv")
    assert cli("fit q.csv --quantiles q0.1,q0.9 --outcome y --by shop --set rounds.max=0 -o m").status == 0
    middle, shop = np.full(200, 5.0), np.full(200, "old")
    middle[[70, 150, 151]], shop[[3, 199]] = 500, ["new", "odd"]
    new = quantiles(middle, shop)
    for row in (0, 100, 101):
        new[row, "q0.1"] = 7.0
    new.write_csv("q2.csv")
    levels, *said = cli("decide m q2.csv --loss newsvendor:under=2").err.splitlines()
    assert levels == "The quantile levels are 0.1 (q0.1), 0.9 (q0.9)."
    assert len(said) == 3
    assert "cross in 3 rows of 200," in said[0]
    assert "serves 2 rows" in said[1]
    assert said[1].endswith(": 'new', 'odd'.")
    assert "q2.csv: 3 forecasts of 200 fell outside" in said[2]
    assert "the first in line 72." in said[2]


def test_flags_override_the_remembered_columns(cli):
    pl.read_csv("new.csv").select(guess="forecast").write_parquet("other.parquet")
    assert "no column 'forecast'" in cli("predict sales.model other.parquet").refusal
    table = cli("predict sales.model other.parquet --point guess").table
    assert table.columns == ["guess", "calibrated_q0.1", "calibrated_q0.5", "calibrated_q0.9"]
    assert_allclose(table["calibrated_q0.5"], calibrated_sales().quantiles([0.5])[:, 0])


@pytest.mark.slow
def test_a_model_from_python_needs_its_columns_named(cli):
    past = pl.read_csv("past.csv")
    raw, known = deccal.Point(past["forecast"]), {"by": past["shop"], "context": past.select("margin")}
    model = deccal.calibrate(raw, past["demand"], **known, config=QUICK)
    model.save("m")
    assert "--by" in cli("predict m past.csv --point forecast").refusal
    assert "--point" in cli("predict m past.csv --by shop").refusal
    table = cli("predict m past.csv --point forecast --by shop --mean").table
    assert_allclose(table["calibrated_mean"], model.predict(raw, **known).mean())


def test_one_column_of_probabilities_takes_its_classes_from_a_python_model(cli, rng):
    said = rng.random(300)
    raw = deccal.Probabilities(said, ["ham", "spam"])
    model = deccal.calibrate(raw, np.where(rng.random(300) < said**3, "spam", "ham"), config=QUICK)
    model.save("m")
    pl.DataFrame({"p_spam": said}).write_csv("mail.csv")
    table = cli("predict m mail.csv --probabilities p_spam").table
    assert_allclose(table["calibrated_p_spam"], model.predict(raw).probabilities()[:, 1])


def test_a_table_with_no_rows_gets_its_header(cli):
    Path("none.csv").write_text("forecast\n")
    assert cli("predict sales.model none.csv --mean").out == "forecast,calibrated_mean\n"
    for spec in ("newsvendor:under=2", "threshold:at=3,miss=2"):
        assert cli(f"decide sales.model none.csv --loss {spec}").out == "forecast,action,expected_loss\n"


@pytest.mark.parametrize("command", ["predict", "decide --loss newsvendor:under=2"])
@pytest.mark.parametrize(("rows", "words"), [("", "no rows"), ("a,\nb,\n", "in every row")])
def test_a_table_with_no_result_leaves_the_last_output(cli, command, rows, words):
    Path("none.csv").write_text(f"sku,forecast\n{rows}")
    Path("orders.csv").write_text("last week's")
    assert words in cli(f"{command} sales.model none.csv -o orders.csv").refusal
    assert Path("orders.csv").read_text() == "last week's"


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(cli, monkeypatch):
    monkeypatch.setattr("deccal.tables.source._BATCH_ROWS", 500)
    peaks = []
    for rows in (2_000, 20_000):
        pl.read_csv("strays.csv").sample(rows, with_replacement=True, seed=0).write_parquet("many.parquet")
        tracemalloc.start()
        status = cli("predict pets.model many.parquet --prevalence estimate -o out.csv").status
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert status == 0
    # Keeping the probabilities alone would add 24 bytes a row.
    assert peaks[1] - peaks[0] < 18_000 * 12
