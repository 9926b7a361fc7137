"""--labels, against the same in Python."""

import json

import numpy as np
import polars as pl
import pytest

import deccal
from label_worlds import QUICK, exclusive

pytestmark = pytest.mark.slow
PETS = ["cat", "dog", "fox"]
FIT = "--config quick.toml -o m.deccal"


@pytest.fixture
def pets(folder, rng):
    said, outcomes = exclusive(rng, 300, 3)
    outcomes[::9] = 0
    outcomes[1::9, :2] = 1
    sets = [[pet for pet, is_true in zip(PETS, row, strict=True) if is_true] for row in outcomes]
    table = pl.DataFrame(said, [f"p_{pet}" for pet in PETS], orient="row").with_columns(
        *(pl.Series(f"is_{PETS[place]}", outcomes[:, place] > 0) for place in (2, 0, 1)),
        pets=pl.Series(["|".join(each) or "none" for each in sets]),
        written=pl.Series(list(map(str, sets))),
        day=np.arange(300) // 30,
    )
    start = "start = { name = 'common-sets', ridge = 1000 }"
    (folder / "quick.toml").write_text(f"{start}\nstages = {QUICK['stages']}")
    table.write_csv("t.csv")
    table.with_columns(pets=pl.Series(sets)).write_parquet("t.parquet")
    return deccal.Labels(said, PETS), outcomes


@pytest.mark.parametrize(
    "flags", ["t.csv --outcome is_*", "t.csv --outcome pets", "t.csv --outcome written", "t.parquet --outcome pets"]
)
def test_every_spelling_of_the_outcome_gives_pythons_fit(cli, pets, flags):
    forecast, outcomes = pets
    wanted = deccal.calibrate(forecast, outcomes, config=QUICK).predict(forecast)
    assert cli(f"fit {flags} --labels p_* {FIT}").status == 0
    found = cli("predict m.deccal t.csv").table.select(f"calibrated_p_{pet}" for pet in PETS)
    np.testing.assert_allclose(found.to_numpy(), wanted.probabilities(), atol=5e-3)


def test_a_model_from_python_takes_columns_in_any_order(cli, pets):
    forecast, outcomes = pets
    model = deccal.calibrate(forecast, outcomes, config=QUICK)
    model.save("m.deccal")
    wanted = model.predict(forecast).decide(deccal.loss("label-set", beta=2))
    found = cli("decide m.deccal t.csv --labels p_fox,p_cat,p_dog --loss label-set:beta=2").table
    assert found["action"].to_list() == wanted.tolist()
    assert cli("audit t.csv --model m.deccal --labels p_* --outcome is_*").status == 0
    assert "for label sets" in cli("predict m.deccal t.csv --labels p_* --levels 0.5").refusal


def test_audit_update_monitor_and_backtest(cli, pets):
    flags = "--labels p_* --outcome pets --time day"
    report = json.loads(cli(f"audit t.csv {flags} --json").out)
    assert sorted(each["name"] for each in report["labels"]) == PETS
    assert cli(f"fit t.csv {flags} --where day!=9 {FIT}").status == 0
    assert "30 rows" in cli("update m.deccal t.csv --where day=9").out
    assert "10 periods" in cli(f"monitor t.csv {flags}").out
    replayed = cli(f"backtest t.csv {flags} --from 8 --loss label-set:measure=jaccard --config quick.toml --json")
    assert replayed.status == 0, replayed.err
    assert json.loads(replayed.out)["rows"] == 60


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ({"pets": "cat|dgo"}, "--outcome pets", "'dgo', which is none of the forecast's labels"),
        ({"pets": ""}, "--outcome pets", "Write none for the first, and NA for the second"),
        ({"is_dog": "2"}, "--outcome is_*", "does not say whether the label is true"),
        ({"p_dog": "1.5"}, "--outcome is_*", "not from 0 to 1"),
        ({}, "--outcome is_cat,is_dog", "an outcome column for each label"),
    ],
)
def test_bad_tables_are_refused(cli, pets, change, flags, words):
    table = pl.read_csv("t.csv", infer_schema=False)
    for name, cell in change.items():
        table[4, name] = cell
    table.write_csv("t.csv")
    refusal = cli(f"audit t.csv --labels p_* {flags}").refusal
    assert words in refusal
    assert not change or "line 6" in refusal


def test_a_blank_row_and_a_missing_outcome_are_left_out(cli, pets, folder):
    (folder / "few.csv").write_text("p_a,p_b,tags\n" + "0.5,0.5,a;b\n0.5,0.5,none\n" * 10 + ",,\n0.5,0.5,NA\n")
    assert json.loads(cli("audit few.csv --labels p_* --outcome tags --json").out)["rows"] == 20
