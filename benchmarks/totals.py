"""Totals of simulated paths: their coverage and promise, beside the sum of independent draws.

python benchmarks/totals.py
"""

import warnings

import numpy as np

import deccal

SERIES = 40
PERIODS = 7
LEARNT = 50
TESTED = 100
SELLER = deccal.loss("newsvendor", under=4, over=1)


def demand(rng, origins, level, rho):
    """Counts whose logarithm errs by an autoregression, with the correlation `rho` between neighbouring periods."""
    errors = rng.normal(size=(SERIES, len(origins), PERIODS))
    for period in range(1, PERIODS):
        errors[..., period] = rho * errors[..., period - 1] + np.sqrt(1 - rho**2) * errors[..., period]
    series, origin, period = np.indices(errors.shape).reshape(3, -1)
    point = level[series] * rng.lognormal(0, 0.2, len(series))
    cutoff = PERIODS * np.asarray(origins)[origin]
    roles = {"series": series, "origin": cutoff, "time": cutoff + period + 1}
    return deccal.Point(point), rng.poisson(1.1 * point * np.exp(0.25 * errors.ravel())), roles


def figures(totals, sums):
    (low, high) = totals.quantiles([0.05, 0.95]).T
    (orders, promised) = totals.decisions(SELLER)
    realised = np.maximum(4 * (sums - orders), orders - sums).mean()
    return np.mean((low <= sums) & (sums <= high)), promised.mean() / realised


def trial(rng, rho):
    level = rng.lognormal(4, 0.6, SERIES)
    point, seen, roles = demand(rng, range(LEARNT), level, rho)
    model = deccal.calibrate(point, seen, **roles)
    point, seen, roles = demand(rng, range(LEARNT, LEARNT + TESTED), level, rho)
    forecast = model.predict(point, **roles)
    totals = forecast.total(PERIODS)
    apart = deccal.Samples(forecast.sample(200).reshape(-1, PERIODS, 200).sum(axis=1))
    return *figures(totals, totals.gather(seen)), *figures(apart, totals.gather(seen))


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    rng = np.random.default_rng(0)
    print("correlation: 90% interval's coverage, and promised over realised loss; then both for independent draws")
    for rho in (0.0, 0.5, 0.8):
        for _ in range(2):
            print(f"{rho}:", *(f"{each:.3f}" for each in trial(rng, rho)), flush=True)


if __name__ == "__main__":
    main()
