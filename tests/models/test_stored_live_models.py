"""Models that earlier releases fitted with `time` and stored."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import deccal

SAVED = Path(__file__).parent / "saved"
STORED = sorted(path for path in SAVED.glob("live-*/*") if path.suffix in (".deccal", ".pickle"))


def opened(path):
    return deccal.load(path) if path.suffix == ".deccal" else pickle.loads(path.read_bytes())


def next_rows(path):
    """What `update` takes of the rows that came next, and what the release said of them."""
    expected = json.loads(path.with_suffix(".json").read_text())
    rows = dict(expected["next"])
    rows["forecast"] = getattr(deccal, expected["form"])(rows.pop("values"))
    return rows, expected


def predicted(model, rows):
    return model.predict(**{name: each for name, each in rows.items() if name not in ("outcomes", "censored")})


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_opens_whole_and_goes_on_learning(path):
    model = opened(path)
    rows, expected = next_rows(path)
    assert str(model.summary) == expected["summary"]
    assert str(model.last_update) == expected["last_update"]
    assert (model.monitor.alarm, model.monitor.time) == (expected["monitor"]["alarm"], expected["monitor"]["time"])
    assert model.update(**rows).last_update.rows == len(rows["time"])


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_keeps_its_level_but_not_a_runaway(path):
    rows, expected = next_rows(path)
    means = predicted(opened(path), rows).mean()
    if path.parent.name == "live-2" and path.stem == "runaway":  # it gave 500 times the true forecast
        np.testing.assert_allclose(means, rows["forecast"].mean(), rtol=0.05)
    elif path.parent.name == "live-2" and path.stem not in ("never-updated", "class"):  # the tracker has changed since
        np.testing.assert_allclose(means, expected["mean"], rtol=0.07)
    else:
        np.testing.assert_allclose(means, expected["mean"], rtol=1e-7)


def test_a_migrated_level_outlasts_the_next_updates(rng):
    path = SAVED / "live-2" / "risen.deccal"
    model = opened(path)
    rows, _ = next_rows(path)
    level = 1.5 * rows["forecast"].mean()
    for _ in range(12):
        model = model.update(**rows | {"outcomes": rng.poisson(level * rng.lognormal(0, 0.1, len(level)))})
        rows["time"] = np.array(rows["time"]) + 1
        assert predicted(model, rows).mean().sum() == pytest.approx(level.sum(), rel=0.05)
