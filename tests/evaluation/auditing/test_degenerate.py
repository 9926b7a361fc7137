"""Rows of one period or one group can be audited, as they are."""

import numpy as np
import pytest
from scipy import stats

import deccal

QUICK = {"auditor": {"steps": 3, "restarts": 1}}


@pytest.mark.parametrize(
    ("roles", "few"),
    [
        ({"time": np.zeros(300)}, ("times",)),
        ({"time": np.arange(300) // 150}, ("times",)),
        ({"time": np.zeros(300), "groups": np.arange(300) // 3}, ("times",)),
        ({"groups": np.zeros(300)}, ("groups",)),
        ({"time": np.zeros(300), "groups": np.zeros(300)}, ("times", "groups")),
    ],
)
def test_the_verdict_is_given_with_its_limit(roles, few, rng):
    means = rng.normal(size=300)
    forecast = deccal.Parametric(stats.norm(means))
    sound, off = (deccal.audit(forecast, rng.normal(means + bias), **roles, config=QUICK) for bias in (0, 1))
    assert off.miscalibrated and not sound.miscalibrated
    assert off.too_few == few and f"too few {' and '.join(few)}" in " ".join(str(off).split())


def test_enough_times_need_no_limit(rng):
    assert deccal.audit(deccal.Point(np.zeros(100)), rng.normal(size=100), time=np.arange(100) // 10).too_few == ()
