"""Every command on each form of a vector's forecast."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import deccal

LEVELS = {"q10": -1.28, "q50": 0, "q90": 1.28}
FLAGS = {
    "normal": "--normal 'mean_*,sd_*'",
    "quantiles": "--quantiles 'a_q*,b_q*'",
    "samples": "--samples 'a_q*,b_q*' --sample-weights 'w_*'",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("form", FLAGS)
def test_a_vector_goes_through_every_command(cli, rng, form):
    means = rng.uniform(20, 40, (360, 2))
    spreads = rng.uniform(1, 3, means.shape)
    outcomes = means + 5 + spreads * (2 * rng.normal(size=(360, 1)) + rng.normal(size=means.shape))
    columns = {"day": np.arange(360) // 20} | {f"w_{level}": np.full(360, 2 - abs(z)) for level, z in LEVELS.items()}
    for name, mean, spread, outcome in zip("ab", means.T, spreads.T, outcomes.T, strict=True):
        columns |= {name: outcome, f"mean_{name}": mean, f"sd_{name}": spread}
        columns |= {f"{name}_{level}": mean + z * spread for level, z in LEVELS.items()}
    table = pl.DataFrame(columns)
    table.write_csv("all.csv")
    table[:300].write_csv("past.csv")
    table[300:].write_csv("new.csv")
    flags = f"{FLAGS[form]} --outcome a,b --time day"

    assert json.loads(cli(f"audit past.csv {flags} --report audit.html --json").out)["p_value"] < 0.05
    assert cli(f"fit past.csv {flags} -o m.deccal").status == 0
    found = cli("predict m.deccal new.csv --mean").table.select("calibrated_a_mean", "calibrated_b_mean").to_numpy()
    assert (found - means[300:]).mean() == pytest.approx(5, abs=1.5)
    quantiles = means[300:, None] + spreads[300:, None] * np.array([*LEVELS.values()])[:, None]
    forecast = {
        "normal": deccal.Parametric(stats.norm(means[300:], spreads[300:])),
        "quantiles": deccal.Quantiles(quantiles, [0.1, 0.5, 0.9]),
        "samples": deccal.Samples(quantiles, [0.72, 2, 0.72]),
    }[form]
    assert found == pytest.approx(deccal.load("m.deccal").predict(forecast, time=table["day"][300:]).mean(), rel=1e-5)
    orders = cli("decide m.deccal new.csv --loss newsvendor:under=4,over=1").table["action"].to_numpy()
    assert (outcomes[300:].sum(axis=1) <= orders).mean() == pytest.approx(0.8, abs=0.15)
    assert cli("update m.deccal new.csv --fail-on-alarm").status == 0
    assert cli("update m.deccal --undo").status == 0
    assert cli(f"monitor all.csv {flags} --fail-on-alarm").status == 1
    assert cli(f"backtest all.csv {flags} --from 14 --loss newsvendor:under=4,over=1 --report b.html").status == 0
