"""Save a small model of each kind of outcome, with its predictions, for every later release to open.

Run this once for each new format version. Files of earlier versions are never made again.

    python scripts/make_model_fixtures.py
"""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np

import deccal
from deccal.models.archive import FORMAT

FOLDER = Path(__file__).parents[1] / "tests" / "models" / "saved" / f"format-{FORMAT}"
ROWS = 400
NEW = 5


def cases(rng):
    """Name, form, values, outcomes, columns and config. Between them they use every part of the format."""
    level = rng.gamma(6, 5, ROWS)
    shop = rng.choice(["north", "south"], ROWS)
    heat = rng.normal(size=ROWS)
    members = level[:, None] + rng.normal(size=(ROWS, 6))
    counts = rng.poisson(level * np.where(shop == "north", 1.5, 1) + 5 * np.abs(heat))
    true = rng.dirichlet(np.ones(3), ROWS)
    sharp = true**3 / (true**3).sum(axis=1, keepdims=True)
    labels = (rng.random((ROWS, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)
    pairs = rng.gamma(6, 5, (ROWS, 2))
    few = {"rounds": {"max": 6}}
    small = {**few, "feature_map": {"knots": 16}}
    yield (
        "number-context",
        "Point",
        level,
        counts,
        {"context": {"shop": shop, "heat": heat}},
        {**small, "start": "local"},
    )
    yield "number-boosted", "Point", level, counts, {"context": {"shop": shop, "heat": heat}}, few
    weekly = {"series": rng.integers(0, 5, ROWS), "time": np.arange(ROWS) // 4}
    weekly["origin"] = weekly["time"] - 1 - np.arange(ROWS) % 2
    skewed = level + (1 + weekly["series"]) * rng.exponential(size=ROWS) * (-1) ** weekly["series"]
    yield "number-series", "Point", level, skewed, weekly, few
    yield "number-cautious", "Point", level[:12], counts[:12], {}, few
    yield "class-series", "Probabilities", true, np.where(shop == "north", labels, 0), {"series": shop}, few
    yield "number-by", "Samples", members, counts, {"by": shop}, {**small, "start": "scaling"}
    yield "number-paper", "Samples", members, counts, {}, {"preset": "paper", "feature_map": {"knots": 16}}
    for frame in ("absolute", "shift", "ratio", "root", "spread", "fitted"):
        config = {"rounds": {"max": 0}, "start": {"name": "local", "frame": frame, "knots": 2}}
        yield f"number-{frame}", "Samples", members, counts, {}, config
    yield "class-scaling", "Probabilities", sharp, labels, {}, {**few, "start": {"name": "scaling", "ridge": 1}}
    yield "class-rounds", "Probabilities", sharp, labels, {}, {**few, "start": "as-given"}
    yield "class-untouched", "Probabilities", true, labels, {}, few
    yield "vector-local", "Point", pairs, rng.poisson(pairs), {}, {"rounds": {"max": 0}}
    kernel = {**few, "start": "as-given", "feature_map": {"rank": 16}}
    yield "vector-rounds", "Point", pairs, rng.poisson(1.3 * pairs), {}, kernel
    chequered = (np.sin(3 * heat) > 0) + (np.sin(level / 3) > 0).astype(int)
    yield "class-context", "Probabilities", true, chequered, {"context": {"heat": heat, "level": level}}, few
    tree = {**small, "start": "local", "auditor": "tree"}
    yield "number-tree", "Point", level, counts, {"context": {"shop": shop, "heat": heat}}, tree


def live_model(rng):
    """Fitted on paths of censored sales, and updated until its monitor has raised an alarm."""
    time = np.arange(720) // 12
    series = np.arange(720) % 12
    demand = rng.poisson(np.where(time < 54, 30, 150) * rng.gamma(20, 1 / 20, (20, 12)).repeat(3, axis=0).ravel())
    columns = {"time": time, "origin": time // 3 * 3 - 1, "series": series}
    stock = np.where(time < 54, rng.integers(30, 60, 720), 1000)
    history = {"outcomes": np.minimum(demand, stock), "censored": demand >= stock, **columns}

    def rows(chosen):
        return {
            "forecast": deccal.Point(np.full(chosen.sum(), 30)),
            **{key: each[chosen] for key, each in history.items()},
        }

    model = deccal.calibrate(**rows(time < 48), config={"rounds": {"max": 0}}).update(**rows(time >= 48))
    asked = {"time": 60 + np.arange(6) % 3, "origin": np.full(6, 59), "series": np.arange(6) // 3}
    return model, np.full(6, 30), asked


def head(columns):
    return {key: head(each) if isinstance(each, dict) else each[:NEW].tolist() for key, each in columns.items()}


def save(name, model, form, values, columns):
    model.save(FOLDER / f"{name}.deccal")
    shutil.rmtree(FOLDER / f"{name}.deccal.history", ignore_errors=True)
    calibrated = model.predict(getattr(deccal, form)(values[:NEW]), **head(columns))
    expected = {"form": form, "values": values[:NEW].tolist(), "columns": head(columns)}
    expected |= {"summary": [model.summary.start, model.summary.rounds], "mean": calibrated.mean().tolist()}
    if not model.classes:
        expected["quantiles"] = calibrated.quantiles([0.1037, 0.5037, 0.9037]).tolist()
    if model.last_update:
        expected |= {"monitor": model.monitor.to_dict(), "totals": calibrated.total(2).quantiles([0.9037]).tolist()}
    (FOLDER / f"{name}.json").write_text(json.dumps(expected) + "\n")
    print(name, *expected["summary"])


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    FOLDER.mkdir(parents=True)
    for name, form, values, outcomes, columns, config in cases(np.random.default_rng(0)):
        model = deccal.calibrate(getattr(deccal, form)(values), outcomes, config=config, **columns)
        save(name, model, form, values, columns)
    model, values, columns = live_model(np.random.default_rng(0))
    save("number-live", model, "Point", values, columns)


if __name__ == "__main__":
    main()
