import pickle

import numpy as np
import pandas as pd
import pytest

import deccal

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
PLAIN = {"start": "as-given", "rounds": {"max": 0}}
DAYS, SHOPS = pd.date_range("2024-01-01", periods=80), 30


def days(first, last, factor=1.0):
    """Keywords for some days. `factor` multiplies the demand of all shops but the last ten."""
    day, shop = np.arange(first, last).repeat(SHOPS), np.tile(np.arange(SHOPS), last - first)
    y = np.random.default_rng(first).normal(100, 10, len(day)) * np.where(shop < 20, factor, 1)
    return {"forecast": deccal.Point(np.full(len(y), 100.0)), "outcomes": y, "time": DAYS[day], "series": shop}


@pytest.fixture(scope="module")
def calm():
    model = deccal.calibrate(**days(0, 50), config={"rounds": {"max": 0}})
    assert (model.monitor.alarm, model.monitor.periods) == (False, 0)
    for day in range(50, 60):
        model = model.update(**days(day, day + 1))
    return model


def test_an_alarm_stays_through_updates_and_saving_until_it_is_cleared(calm, tmp_path):
    broken = calm.update(**days(60, 65, 3)).update(**days(65, 66, 3))
    assert (calm.monitor.alarm, calm.monitor.periods, calm.monitor.rows) == (False, 10, 300)
    assert broken.monitor.time in list(DAYS[60:63])
    assert type(broken.monitor.time) is pd.Timestamp
    assert broken.monitor.direction == "too low"
    assert max(map(int, broken.monitor.series)) < 20
    assert broken.monitor.sentence in repr(broken)
    broken.save(tmp_path / "m")
    for copy in (deccal.load(tmp_path / "m"), pickle.loads(pickle.dumps(broken))):
        assert copy.monitor.to_dict() == broken.monitor.to_dict()
    fresh = broken.clear_alarm()
    assert (fresh.monitor.alarm, fresh.monitor.periods, broken.monitor.alarm) == (False, 0, True)
    asked = {key: each for key, each in days(66, 67).items() if key != "outcomes"}
    np.testing.assert_array_equal(*(each.predict(**asked).quantiles(0.9) for each in (fresh, broken)))


@pytest.mark.parametrize(("factor", "direction"), [(3, "too low"), (0.1, "too high")])
def test_a_shock_raises_an_alarm_before_the_tracker_can_hide_it(calm, factor, direction):
    found = calm.update(**days(60, 61, factor)).monitor
    assert (found.time, found.direction) == (DAYS[60], direction)
    assert "in 67% of rows" in found.sentence


def test_a_few_wild_outcomes_are_no_shock(calm):
    day = days(60, 61)
    day["outcomes"][:10] = 1e6
    assert not calm.update(**day).monitor.alarm
    assert not calm.update(**{key: each[:9] for key, each in day.items()}).monitor.alarm


def test_it_is_the_monitor_of_what_the_model_predicted(calm):
    model, forecasts, parts = calm.clear_alarm(), [], [days(day, day + 1, 1.1) for day in range(60, 64)]
    for part in parts:
        issued = model.predict(part["forecast"], time=part["time"], series=part["series"])
        forecasts.append(issued.quantiles((np.arange(4000) + 0.5) / 4000))
        model = model.update(**part)
    roles = {key: np.concatenate([part[key] for part in parts]) for key in ("outcomes", "time", "series")}
    alone = deccal.monitor(deccal.Samples(np.concatenate(forecasts)), **roles)
    assert model.monitor.evidence - 0.05 == pytest.approx(alone.evidence - 0.05, rel=0.1)


def test_saving_changes_no_evidence_and_repeated_rows_add_none(calm, tmp_path):
    calm.save(tmp_path / "m")
    direct, loaded = (each.update(**days(60, 62, 1.2)) for each in (calm, deccal.load(tmp_path / "m")))
    assert direct.monitor.evidence != calm.monitor.evidence
    assert direct.monitor.to_dict() == loaded.monitor.to_dict() == direct.update(**days(60, 62, 1.2)).monitor.to_dict()


def test_classes_may_come_in_another_order():
    rng, time = np.random.default_rng(0), np.arange(40).repeat(30)
    p = rng.dirichlet(np.ones(3), len(time))
    labels = np.array(list("abc"))[(rng.random((len(p), 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)]
    model = deccal.calibrate(deccal.Probabilities(p[:600], list("abc")), labels[:600], time=time[:600], config=PLAIN)
    model = model.update(deccal.Probabilities(p[600:, ::-1], list("cba")), ["c"] * 600, time=time[600:])
    assert model.monitor.alarm
    assert type(model.monitor.time) is int
