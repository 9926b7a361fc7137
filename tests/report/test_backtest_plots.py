import numpy as np
import pytest
from matplotlib.figure import Figure

import deccal
from deccal.report.time_plots import saving


@pytest.mark.parametrize("origin", [0, np.datetime64("2024-01-01")])
@pytest.mark.slow
def test_the_saving_so_far_gives_every_period_a_width_and_ends_at_the_total(origin):
    rng = np.random.default_rng(0)
    day = np.arange(14).repeat(10)
    found = deccal.backtest(
        deccal.Point(np.full(140, 10.0)),
        rng.normal(12, 2, 140),
        deccal.loss("newsvendor", under=4),
        time=origin + day,
        start=origin + 10,
        config={"rounds": {"max": 0}},
    )
    times, saved = saving(found, Figure().subplots()).lines[-1].get_data()
    assert (times == origin + np.arange(10, 15)).all()
    assert saved[-1] == pytest.approx(-found.against.total_change.value)
