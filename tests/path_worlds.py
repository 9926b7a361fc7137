"""Backtest tables whose errors are normal, with a known correlation along each path."""

import numpy as np
import pandas as pd

import deccal

QUICK = {"rounds": {"max": 0}}


def backtest_table(rng, origins, rho, periods=5):
    """`rho` has each series' correlation between neighbouring periods. Errors have a standard deviation of 10."""
    errors = rng.normal(size=(len(rho), len(origins), periods))
    for period in range(1, periods):
        errors[..., period] = (
            rho[:, None] * errors[..., period - 1] + np.sqrt(1 - rho**2)[:, None] * errors[..., period]
        )
    series, origin, period = np.indices(errors.shape).reshape(3, -1)
    f, cutoff = rng.uniform(80, 120, len(series)), periods * np.asarray(origins)[origin]
    sku = [f"s{each}" for each in series]
    return pd.DataFrame(
        {"sku": sku, "cutoff": cutoff, "ds": cutoff + period + 1, "f": f, "y": f + 5 + 10 * errors.ravel()}
    )


def deviation_of_total(rho, periods):
    return 10 * np.sqrt(np.sum(rho ** np.abs(np.subtract.outer(np.arange(periods), np.arange(periods)))))


def roles(rows):
    return {"series": rows.sku, "time": rows.ds, "origin": rows.cutoff}


def fitted(rows):
    return deccal.calibrate(deccal.Point(rows.f), rows.y, **roles(rows), config=QUICK)


def predicted(model, rows):
    return model.predict(deccal.Point(rows.f), **roles(rows))
