"""Too many series, horizons, times or origins are refused before anything is fitted or learnt."""

import numpy as np
import pytest

import deccal
from deccal.core import limits

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")

AS_GIVEN = {"start": "as-given", "rounds": {"max": 0}}
LOSS = deccal.loss("newsvendor", under=4, over=1)


def rows(count):
    return deccal.Point(np.zeros(count)), np.arange(count) % 7.0


@pytest.mark.slow
def test_series_in_a_fit():
    steps, count = [], limits.SERIES + 1
    with pytest.raises(deccal.InputError, match="1,000,001 series is more than the limit of 1,000,000"):
        deccal.calibrate(*rows(count), series=np.arange(count), progress=steps.append)
    assert not steps


def test_series_that_updates_add(monkeypatch):
    monkeypatch.setattr(limits, "SERIES", 10)
    model = deccal.calibrate(*rows(8), series=np.arange(8), time=np.zeros(8), config=AS_GIVEN)
    assert model.update(*rows(2), series=[8, 9], time=[1, 1]).last_update.new_series == 2
    with pytest.raises(deccal.InputError, match="11 series is more than the limit of 10"):
        model.update(*rows(3), series=[8, 9, 10], time=[1, 1, 1])


@pytest.mark.slow
def test_times_in_an_update():
    model, count = deccal.calibrate(*rows(8), time=np.arange(-8, 0), config=AS_GIVEN), limits.TIMES + 1
    with pytest.raises(deccal.InputError, match="2,000,001 distinct times or origins is more than the limit"):
        model.update(*rows(count), time=np.arange(count))


def test_origins_in_a_backtest():
    steps, count = [], limits.ORIGINS + 101
    with pytest.raises(deccal.InputError, match="100,001 origins to replay is more than the limit"):
        deccal.backtest(*rows(count), LOSS, time=np.arange(count), start=100, progress=steps.append)
    assert not steps


def test_periods_of_a_total():
    steps, time = [], np.arange(40)
    with pytest.raises(deccal.InputError, match="1001 periods, beyond the horizon of 1000"):
        deccal.backtest(*rows(40), LOSS, time=time, origin=time - 1, start=20, total=1001, progress=steps.append)
    assert not steps
