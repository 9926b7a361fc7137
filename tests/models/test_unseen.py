"""Which forecasts a model takes to be unlike those of its fit."""

import warnings

import numpy as np
import pytest
from scipy.stats import norm

import deccal


def test_a_mean_that_is_always_zero_does_not_leave_its_range_by_rounding():
    rng = np.random.default_rng(0)
    spreads = rng.uniform(1, 2, 200)
    config = {"start": "scaling", "rounds": {"max": 0}}
    model = deccal.calibrate(deccal.Parametric(norm(0, spreads)), rng.normal(0, 2 * spreads), config=config)
    wider = np.linspace(1, 50, 200)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(deccal.Parametric(norm(0, wider)))
    with pytest.warns(deccal.DeccalWarning, match="200 forecasts of 200 fell outside"):
        model.predict(deccal.Parametric(norm(0.001, wider)))
