"""Models that earlier releases fitted with `time` and stored."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import deccal

SAVED = Path(__file__).parent / "saved"
STORED = sorted(path for path in SAVED.glob("live-*/*") if path.suffix != ".json")
LEVELS = [0.1037, 0.5037, 0.9037]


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
    np.testing.assert_allclose(predicted(model, rows).mean(), expected["mean"], rtol=1e-7)
    assert model.update(**rows).last_update.rows == len(rows["time"])
