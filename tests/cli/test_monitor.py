import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROLES = "--normal mean,sd --outcome y --time day --series shop"


@pytest.fixture
def stream(folder):
    """Demand triples in shops 0 and 1 from the 21st of January."""
    day, shop = np.arange(40).repeat(10), np.tile(np.arange(10), 40)
    y = np.random.default_rng(0).normal(100, 20, 400) * np.where((day >= 20) & (shop < 2), 3, 1)
    days = [date(2024, 1, 1) + timedelta(int(each)) for each in day]
    rows = pl.DataFrame({"day": days, "shop": shop, "mean": 100, "sd": 20, "margin": 3 + shop, "y": y})
    rows.write_csv("stream.csv")
    rows.head(200).write_csv("calm.csv")


def test_an_alarm_names_its_time_its_loss_and_its_series(cli, stream):
    ended = cli(f"monitor stream.csv {ROLES} --loss newsvendor:under=@margin,name=baker --json --report m.html")
    found = json.loads(ended.out)
    assert (ended.status, found["alarm"], found["loss"], found["direction"]) == (0, True, "baker", "too low")
    assert "2024-01-21" < found["time"] < "2024-01-28"
    assert sorted(found["series"]) == ["0", "1"]
    assert f"Alarm at {found['time']}." in Path("m.html").read_text()


def test_fail_on_alarm(cli, stream):
    calm, broken = (cli(f"monitor {name}.csv {ROLES} --fail-on-alarm") for name in ("calm", "stream"))
    assert (calm.status, broken.status) == (0, 1)
    assert calm.out.startswith("No alarm in 20 periods (200 rows)")
    assert broken.out.startswith("Alarm at 2024-01-2")


def test_refusals(cli, stream):
    assert "with --time" in cli("monitor stream.csv --normal mean,sd --outcome y").refusal
    assert "Write 5% as 0.05" in cli(f"monitor stream.csv {ROLES} --tolerance 5").refusal
    assert "is also the input" in cli(f"monitor stream.csv {ROLES} --report stream.csv").refusal
    assert cli(f"monitor stream.csv {ROLES} --by shop").status == 2
