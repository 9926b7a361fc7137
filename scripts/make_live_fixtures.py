"""Store models that were fitted with `time`, as files and as pickles, for every later release to open and update.

Run this once for each new format version. Earlier files are never made again.

    python scripts/make_live_fixtures.py NAME_OF_THE_FOLDER
"""

import json
import pickle
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
from attrs import evolve

import deccal

SERIES = 8
WITH_HISTORY = ("never-updated", "paths")  # the others would add many small files, and show no more
LEVELS = [0.1037, 0.5037, 0.9037]
QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "ratio", "knots": 1}}


def counts(rng, periods, series=SERIES, factor=lambda time: 1):
    """An unbiased forecast of each series' demand, which is then multiplied by `factor` of the time."""
    time = np.arange(periods).repeat(series)
    shop = np.tile(np.arange(series), periods)
    forecast = (50 + 5 * shop) * rng.lognormal(0, 0.1, len(time))
    outcomes = rng.poisson(forecast * rng.lognormal(0, 0.1, len(time)) * factor(time))
    return {"values": forecast.round(2), "outcomes": outcomes, "time": time, "series": shop}


def risen(time):
    return np.where(time < 60, 1, 1.5)


def cases(rng):
    """Name, form, table, config, and the period at which the fit ends and the one at which the updates do."""
    yield "never-updated", "Point", counts(rng, 61), QUICK, 60, 60
    yield "kept-rows", "Point", counts(rng, 86, factor=risen), QUICK, 60, 85
    yield "risen", "Point", counts(rng, 101, 70, risen), QUICK, 60, 100
    closed = counts(rng, 77, 70, lambda time: (time < 60) | (time >= 74))
    yield "runaway", "Point", closed, QUICK, 60, 76
    yield "aci", "Point", counts(rng, 86, factor=risen), QUICK | {"tracker": "aci"}, 60, 85

    table = counts(rng, 86, factor=risen)
    table["by"] = table.pop("series") % 2
    yield "by", "Point", table, QUICK, 60, 85

    table = counts(rng, 86)
    stock = np.ceil(table["values"] * rng.uniform(1, 1.5, len(table["time"])))
    table |= {"censored": table["outcomes"] >= stock, "outcomes": np.minimum(table["outcomes"], stock)}
    yield "censored", "Point", table, QUICK, 60, 85

    table = counts(rng, 87)
    table["origin"] = table["time"] // 3 * 3 - 1
    yield "paths", "Point", table, {"rounds": {"max": 0}}, 60, 84

    first = counts(rng, 86, factor=risen)
    second = counts(rng, 86)
    pairs = {name: np.c_[first[name], second[name]] for name in ("values", "outcomes")}
    yield "vector", "Point", first | pairs, {"rounds": {"max": 0}}, 60, 85

    time = np.arange(86).repeat(40)
    said = rng.dirichlet(np.full(3, 4), len(time))
    true = said * np.where(time[:, None] < 60, 1, [4, 1, 1])
    labels = (rng.random((len(time), 1)) * true.sum(axis=1, keepdims=True) > true.cumsum(axis=1)).sum(axis=1)
    table = {"values": said, "outcomes": labels, "time": time, "series": np.arange(len(time)) % 4}
    yield "class", "Probabilities", table, {"rounds": {"max": 0}}, 60, 85


def rows(form, table, chosen):
    columns = {name: values[chosen] for name, values in table.items()}
    return {"forecast": getattr(deccal, form)(columns.pop("values")), **columns}


def expected_of(model, form, table, chosen):
    """The next rows, and what the model says of them."""
    known = {name: values for name, values in rows(form, table, chosen).items() if name not in ("outcomes", "censored")}
    calibrated = model.predict(**known)
    expected = {"form": form, "next": {name: values[chosen].tolist() for name, values in table.items()}}
    told = model.last_update and evolve(model.last_update, moved=())  # as it is saved
    expected |= {"summary": str(model.summary), "last_update": str(told)}
    expected |= {"monitor": model.monitor.to_dict(), "mean": calibrated.mean().tolist()}
    if not model.classes:
        expected["quantiles"] = calibrated.quantiles(LEVELS).tolist()
    if "origin" in table:
        expected["totals"] = calibrated.total(3).quantiles(LEVELS).tolist()
    return expected


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    folder = Path(__file__).parents[1] / "tests" / "models" / "saved" / sys.argv[1]
    folder.mkdir(parents=True)
    for name, form, table, config, fitted, updated in cases(np.random.default_rng(0)):
        time = table["time"]
        model = deccal.calibrate(**rows(form, table, time < fitted), config=config)
        for period in range(fitted, updated):
            model = model.update(**rows(form, table, time == period))
        model.save(folder / f"{name}.deccal")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected = expected_of(model, form, table, time >= updated)
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
        print(name, model.summary.start)
        if name not in WITH_HISTORY:
            shutil.rmtree(folder / f"{name}.deccal.history")


if __name__ == "__main__":
    main()
