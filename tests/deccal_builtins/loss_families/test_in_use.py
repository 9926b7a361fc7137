"""Every family, through audit, calibrate and a saved model."""

import numpy as np
import pytest

import deccal
from family_worlds import misleading

NUMBER = ["linear", "piecewise-linear", "lipschitz", "monotone", "convex", "bounded", "newsvendor", "threshold"]
CASES = [
    *(("number", name) for name in NUMBER),
    *(("vector", name) for name in ("linear", "cobb-douglas", "newsvendor")),
    *(("class", name) for name in ("bounded", "cost-matrix", "threshold")),
]
SMALL = {"number": {"knots": 16}, "vector": {"rank": 24}, "class": {}}
PLAIN = {
    "start": {"name": "as-given"},
    "rounds": {"stop": "gap", "epsilon": 1e-3, "max": 3},
    "patcher": {"name": "zhao", "ridge": 1e-3},
}

pytestmark = pytest.mark.filterwarnings("ignore:.*(outside the calibration range|stopped at rounds.max)")


def config_of(kind, family, auditor="gradient"):
    return {"feature_map": SMALL[kind], "loss_family": family, "auditor": {"name": auditor}, **PLAIN}


@pytest.mark.slow
@pytest.mark.parametrize("auditor", ["gradient", "exact"])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_family_convicts_a_biased_forecast_and_its_rounds_lower_the_gap(kind, name, auditor):
    config = config_of(kind, {"name": name}, auditor)
    report = deccal.calibrate(*misleading(kind, 150), config=config).audit(*misleading(kind, 150, 1))
    assert report.before.miscalibrated
    assert report.gap < 0.75 * report.before.gap


@pytest.mark.parametrize(("kind", "name"), [case for case in CASES if case[0] != "class"])
def test_the_gap_does_not_depend_on_the_unit(kind, name):
    config = config_of(kind, {"name": name})
    small, large = (deccal.audit(*misleading(kind, 100, unit=u), config=config).gap for u in (2**-14, 2**20))
    assert small > 0.01
    assert small == pytest.approx(large, rel=1e-6)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_an_audit_reports_on_every_member(kind, name):
    forecast, outcomes = misleading(kind, 30)
    report = deccal.audit(forecast, outcomes, deccal.loss(name), config={"feature_map": SMALL[kind]})
    assert len({finding.name for finding in report.losses}) == len(report.losses) > 1


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("class", {"name": "cost-matrix", "costs": {"a": {0: 0, 1: 1, 2: 1}, "b": {0: 1, 1: 0, 2: 0}}}),
        ("vector", {"name": "cobb-douglas", "shares": [[0.2, 0.8], [1, 0]], "scale": 4}),
        ("number", {"name": "piecewise-linear", "below": [-1, -1], "above": 1, "turn": [0, 1], "fixed": [0, 1]}),
    ],
)
def test_a_stated_family_survives_saving(kind, family, tmp_path):
    model = deccal.calibrate(*misleading(kind, 150), config=config_of(kind, family))
    model.save(tmp_path / "model")
    new = misleading(kind, 150, 1)
    assert model.summary.rounds
    assert deccal.load(tmp_path / "model").audit(*new).gap == model.audit(*new).gap


@pytest.mark.parametrize("name", ["lipschitz", "monotone", "convex", "bounded"])
def test_a_family_of_shapes_refuses_a_kernel_without_knots(name):
    config = {"loss_family": {"name": name}, "feature_map": {"name": "energy"}}
    with pytest.raises(deccal.ConfigError, match=f"'{name}'.*'energy'.*feature_map.name = 'min'"):
        deccal.audit(*misleading("number", 20), config=config)


def test_costs_by_row_are_refused_in_a_config():
    with pytest.raises(deccal.ConfigError, match="differs by row"):
        deccal.audit(*misleading("number", 20), config={"loss_family": {"name": "newsvendor", "under": np.ones(20)}})
