"""The figure of a first screen, against plain sums and simulations with a known truth."""

import numpy as np
import pytest
from scipy.stats import norm

import deccal
from deccal.data.batch import in_memory
from deccal.data.reading import read_batch
from deccal.evaluation.bottom_line import bottom_line
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.evaluation.measures import measuring

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
QUICK = {"auditor": {"restarts": 1, "steps": 5}}
SELLER = deccal.loss("newsvendor", under=4, over=1)
RNG = np.random.default_rng(0)
MEAN = RNG.uniform(50, 150, 600)
SHOP = np.arange(600) % 15
DAY = np.arange(600) // 15
DEMAND = RNG.normal(MEAN + 25 * (SHOP == 7), 15)
FORECAST = deccal.Parametric(norm(MEAN, 10))


def costs(orders, demand=DEMAND):
    return np.maximum(4 * (demand - orders), orders - demand)


def test_costs_add_up_by_series_and_by_action_in_the_users_weights():
    weights = 1.0 + SHOP
    line = deccal.audit(FORECAST, DEMAND, SELLER, series=SHOP, weights=weights, config=QUICK).bottom_line
    orders, promised = FORECAST.decisions(SELLER)
    excess = weights * (costs(orders) - promised)
    assert (line.measure, line.is_stated, line.rows) == ("cost", True, 600)
    assert (line.weight, line.excess) == pytest.approx((weights.sum(), excess.sum()))
    assert line.realised == pytest.approx(np.average(costs(orders), weights=weights))
    by_shop = np.bincount(SHOP, excess)
    assert [int(each.name) for each in line.series[:10]] == np.argsort(-np.abs(by_shop))[:10].tolist()
    worst = line.series[0]
    assert (worst.name, worst.rows, worst.stands_out) == ("7", 40, True)
    assert (worst.excess, worst.realised) == pytest.approx((by_shop[7], costs(orders)[SHOP == 7].mean()))
    assert sum(each.excess for each in line.actions) == pytest.approx(line.excess)


def test_a_target_is_told_as_service_and_so_is_no_loss():
    stock = norm.ppf(0.9, MEAN, 10)
    for loss in ((), SELLER.subject_to(service=0.9)):
        line = deccal.audit(FORECAST, DEMAND, loss, config=QUICK).bottom_line
        assert (line.measure, line.is_stated) == ("service", loss != ())
        assert (line.asked, line.promised, line.realised) == pytest.approx((0.9, 0.9, np.mean(stock >= DEMAND)))
    loss = deccal.loss("newsvendor").subject_to(fill_rate=0.98)
    line = deccal.audit(FORECAST, DEMAND, loss, config=QUICK).bottom_line
    met = np.minimum(FORECAST.decide(loss), DEMAND).sum()
    assert (line.promised, line.realised) == pytest.approx((0.98, met / DEMAND.sum()))
    assert line.excess == pytest.approx(met - 0.98 * DEMAND.sum())


def test_quantiles_are_told_of_at_a_level_that_they_state():
    levels = [0.2, 0.5, 0.8]
    quantiles = deccal.Quantiles(norm.ppf(levels, MEAN[:, None], 10), levels)
    for found in (deccal.audit(quantiles, DEMAND), deccal.monitor(quantiles, DEMAND, time=0 * DAY)):
        line = found.bottom_line
        assert (line.promised, line.realised) == pytest.approx((0.8, np.mean(norm.ppf(0.8, MEAN, 10) >= DEMAND)))


def test_a_value_of_by_is_a_series_that_stands_out_if_its_own_audit_finds_a_fault():
    true = deccal.Parametric(norm(MEAN, 15))
    report = deccal.audit(true, DEMAND + 30 * (SHOP < 5), by=np.where(SHOP < 5, "east", SHOP // 10), config=QUICK)
    assert {each.name: each.stands_out for each in report.bottom_line.series} == {
        key: part.miscalibrated for key, part in report.by.items()
    }
    assert report.bottom_line.series[0].name == "east" and report.by["east"].miscalibrated


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["service", "fill_rate", "frequency"])
def test_the_interval_covers_the_truth(measure, rng):
    chances = rng.uniform(0, 0.02, 600)
    forecast = (
        deccal.Probabilities(chances) if measure == "frequency" else deccal.Samples(MEAN[:, None] + DAY[::15] - 20)
    )
    loss = deccal.loss("newsvendor").subject_to(fill_rate=0.95) if measure == "fill_rate" else None
    covered = []
    for _ in range(150):
        outcomes = (rng.random(600) < chances).astype(int) if forecast.classes else MEAN + rng.integers(-20, 20, 600)
        batch = read_batch(forecast, outcomes)
        how = measuring(batch, loss and forecast.resolve(loss), loss is not None, None)
        line = bottom_line(in_memory(batch), lambda block: block, how, Buckets(None))
        covered.append(line.interval[0] <= 0 <= line.interval[1])
    assert line.measure == measure and 0.9 <= np.mean(covered) < 1


def test_a_monitor_tells_of_all_rows_since_the_fault_began():
    demand = np.random.default_rng(1).normal(MEAN * np.where((DAY >= 20) & (SHOP < 3), 3, 1), 10)
    found = deccal.monitor(FORECAST, demand, SELLER, time=DAY, series=SHOP)
    orders, promised = FORECAST.decisions(SELLER)
    line = found.bottom_line
    since = 40 - line.rows // 15
    assert 18 <= since <= 20 <= found.time
    assert line.excess == pytest.approx((costs(orders, demand) - promised)[since <= DAY].sum())
    assert {each.name for each in line.series[:3]} == {"0", "1", "2"}
    assert found.to_dict()["bottom_line"]["realised"] == line.realised


def test_a_models_monitor_tells_the_service_that_its_orders_gave(tmp_path):
    def rows(days):
        chosen = np.isin(DAY, days)
        return {"forecast": deccal.Point(MEAN[chosen]), "time": DAY[chosen]}, DEMAND[chosen]

    known, demand = rows(range(30))
    model = deccal.calibrate(**known, outcomes=demand, config={"rounds": {"max": 0}})
    enough = []
    for day in range(30, 36):
        known, demand = rows([day])
        enough.append(demand <= model.predict(**known).quantiles(0.9)[:, 0])
        model = model.update(**known, outcomes=demand)
    model.save(tmp_path / "m.deccal")
    line = deccal.load(tmp_path / "m.deccal").monitor.bottom_line
    assert (line.measure, line.promised, line.realised) == (
        "service",
        pytest.approx(0.9),
        pytest.approx(np.mean(enough)),
    )
