from pathlib import Path

import numpy as np
import pytest
from deccal_example import Angles, CapBySeries, Heading, Jitter, Periodic

import deccal
from deccal.testing import check_auditor, check_feature_map, check_loss_family, check_outcome_kind, check_stage

WINDS = np.linspace(0, 355, 72)


def test_contracts() -> None:
    check_feature_map(Periodic())
    check_feature_map(Periodic(), outcomes=WINDS)
    check_loss_family(Heading(), outcomes=WINDS, config={"feature_map": Periodic()})
    check_auditor(Jitter())
    check_outcome_kind(Angles(), outcomes=WINDS)
    check_stage(CapBySeries())


def test_a_cap_holds_for_each_series_through_decisions_audits_and_saving(tmp_path: Path) -> None:
    site = np.arange(400) % 2
    forecast = deccal.Point(np.full(400, 20.0))
    speeds = np.random.default_rng(0).uniform(0, 20 + 20 * site)
    config = {"stages": ["default", {"name": "cap", "times": 0.5}]}
    deccal.calibrate(forecast, speeds, series=site, config=config).save(tmp_path / "model")
    model = deccal.load(tmp_path / "model")

    wary = deccal.loss("newsvendor", under=9, over=1)
    orders = model.predict(forecast[:2], series=[0, 1]).decide(wary)
    assert orders.tolist() == [speeds[site == each].max() / 2 for each in (0, 1)]
    assert model.audit(forecast, speeds + 1, wary, series=site).verdict == "miscalibrated"


def test_a_whole_turn_changes_nothing() -> None:
    assert Periodic().gram(np.array([[5.0]]), np.array([[365.0]])) == pytest.approx(1)


def test_calibration_catches_more_wind() -> None:
    rng = np.random.default_rng(0)
    said = rng.uniform(0, 360, 3000)
    wind = (said + 30 + np.degrees(rng.vonmises(0, 4, 3000))) % 360  # it veers 30° from the forecast
    model = deccal.calibrate(deccal.Point(said[:1000]), wind[:1000], config={"feature_map": "periodic"})

    raw, loss = deccal.Point(said[1000:]), deccal.loss("heading", sharpness=2)
    lost, promised = [], []
    for forecast in (raw, model.predict(raw)):
        headings, promises = forecast.decisions(loss)
        lost.append(np.mean(1 - np.cos(np.radians(wind[1000:] - headings) / 2) ** 4))
        promised.append(promises.mean())
    assert lost[1] < 0.7 * lost[0]
    assert abs(promised[1] - lost[1]) < 0.1 * abs(promised[0] - lost[0])
