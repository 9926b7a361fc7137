"""--ordered, against the same jobs in Python."""

import json

import numpy as np
import pytest

import deccal
from grades import GRADES, graded_table

COLUMNS = [f"p_{each}" for each in GRADES]
FIT = "--ordered --outcome grade --set rounds.max=0 -o grades.model"


@pytest.fixture
def table(folder):
    table = graded_table(np.random.default_rng(0), 240)
    table.to_csv("grades.csv", index=False)
    return table


def test_the_order_is_the_lists_or_the_tables_or_that_of_numbers(cli, table):
    few = table[:20]
    few[sorted(table)].to_csv("sorted.csv", index=False)
    few.to_csv("few.csv", index=False)
    numbers = dict(zip(GRADES, ["1", "2", "5", "10", "20"], strict=True))
    numbered = few.rename(columns={f"p_{name}": f"p_{value}" for name, value in numbers.items()})
    numbered.assign(grade=few.grade.map(numbers))[sorted(numbered)].to_csv("numbered.csv", index=False)
    long = few.reset_index(names="case").melt(["case", "grade", "day"], var_name="class", value_name="p")
    long["class"] = long["class"].str.removeprefix("p_")
    long.to_csv("long.csv", index=False)
    long.sample(frac=1, random_state=0).to_csv("mixed.csv", index=False)
    for flags, classes in [
        (f"sorted.csv --probabilities {','.join(COLUMNS)}", GRADES),
        ("few.csv --probabilities p_*", GRADES),
        ("numbered.csv --probabilities p_*", numbers.values()),
        ("long.csv --probabilities p --long class", GRADES),
    ]:
        assert cli(f"fit {flags} {FIT}").status == 0
        assert deccal.load("grades.model").classes == tuple(classes)
    assert cli("predict grades.model mixed.csv").status == 0
    assert "do not agree" in cli(f"fit mixed.csv --probabilities p --long class {FIT}").refusal
    assert "goes with --probabilities" in cli(f"fit few.csv --point p_low {FIT}").refusal


@pytest.mark.slow
def test_every_command_keeps_the_order(cli, table):
    assert cli(f"fit grades.csv --probabilities p_* --time day {FIT}").status == 0
    new = graded_table(np.random.default_rng(1), 150, first_day=8)
    new[sorted(new)].to_csv("later.csv", index=False)
    wanted = deccal.load("grades.model").predict(deccal.Probabilities(new[COLUMNS], GRADES), time=new.day)
    for flags in ("", "--probabilities p_*"):
        found = cli(f"predict grades.model later.csv --levels 0.5 --exceed mid {flags}").table
        assert found["calibrated_q0.5"].to_list() == wanted.quantiles(0.5)[:, 0].tolist()
        np.testing.assert_allclose(found["calibrated_p_above_mid"], 1 - wanted.cdf("mid"), atol=1e-5)
    assert cli("predict grades.model later.csv").table.columns[-5:] == [f"calibrated_{each}" for each in COLUMNS]
    medians = cli("predict grades.model later.csv --levels 0.5").table["calibrated_q0.5"]
    assert medians.to_list() == wanted.quantiles(0.5)[:, 0].tolist()
    assert "no mean" in cli("predict grades.model later.csv --mean").refusal
    loss = "--loss threshold:at=high,miss=1,false_alarm=1"
    acts = cli(f"decide grades.model later.csv {loss}").table["action"] == "act"
    assert acts.to_list() == (wanted.cdf("mid") < 0.5).tolist()
    for flags in ("later.csv --model grades.model", "grades.csv --probabilities p_* --ordered --outcome grade"):
        assert json.loads(cli(f"audit {flags} --json").out)["score_name"] == "ranked probability score"
    roles = "grades.csv --probabilities p_* --ordered --outcome grade --time day"
    assert json.loads(cli(f"monitor {roles} --json").out)["periods"] == 8
    assert "high or above" in cli(f"backtest {roles} --from 6 {loss} --set rounds.max=0 --json").out
    assert cli("update grades.model later.csv").status == 0
    assert deccal.load("grades.model").last_update.score_name == "ranked probability score"
