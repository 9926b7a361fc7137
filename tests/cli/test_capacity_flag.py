from pathlib import Path

import numpy as np
import polars as pl
import pytest

import deccal

COSTS = {
    "let go": {"cat": 0, "dog": 5, "fox": 9},
    "trap": {"cat": 3, "dog": 2, "fox": 0},
    "call_owner": {"cat": 1, "dog": 0, "fox": 7},
}
DECIDE = "decide pets.model days.csv --loss costs.csv"


@pytest.fixture
def days(folder):
    lines = [",".join(map(str, [action, *row.values()])) for action, row in COSTS.items()]
    Path("costs.csv").write_text("\n".join(["action,cat,dog,fox", *lines]))
    day = np.arange(400) % 4
    table = pl.read_csv("strays.csv").with_columns(day=day, traps=3 + day)
    table.write_csv("days.csv")
    return table


def test_capacities_hold_over_the_whole_file_as_in_python(cli, days, small_batches):
    found = cli(f"{DECIDE} --capacity trap=@traps --capacity call_owner=10 --per day").table
    loss = deccal.Loss.from_matrix(COSTS).subject_to(
        capacity={"trap": days["traps"], "call_owner": 10}, per=days["day"]
    )
    raw = deccal.Probabilities(days["p_cat", "p_dog", "p_fox"].to_numpy(), classes=["cat", "dog", "fox"])
    wanted = deccal.load("pets.model").predict(raw).plan(loss)
    assert found["action"].to_list() == wanted["action"].tolist()
    np.testing.assert_allclose(found["shadow_price_call_owner"], wanted["shadow_price_call_owner"])
    assert np.bincount(days["day"], found["action"] == "trap").tolist() == [3, 4, 5, 6]
    assert (cli(f"{DECIDE} --capacity 'let go=7,trap=1'").table["action"] == "call_owner").sum() == 392


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--capacity 200", "as in --capacity review=200"),
        ("--capacity ''", "is empty"),
        ("--capacity trap=many", "takes a number"),
        ("--capacity trap=1 --capacity trap=2", "twice"),
        ("--capacity tarp=1", "Did you mean 'trap'"),
        ("--capacity trap=@traps", "line 3, column 'traps'"),
    ],
)
def test_refusals(cli, days, flags, words):
    assert words in cli(f"{DECIDE} {flags}").refusal
