"""deccal's time against quantile-forest's, and expected_loss's against the fit's: ratios within one run.

python benchmarks/speed.py
"""

import time
import tracemalloc
import warnings

import numpy as np
from quantile_forest import RandomForestQuantileRegressor
from threadpoolctl import threadpool_limits

import deccal

ROWS = 10_000
LEVELS = np.arange(1, 100) / 100


def demand(rng, n):
    """A biased point forecast of skewed demand, which also depends on the hour and the store."""
    forecast, hour, store = rng.gamma(4, 25, n), rng.integers(0, 24, n), rng.integers(0, 3, n)
    effect = 1 + 0.25 * np.sin(hour / 24 * 2 * np.pi) + 0.1 * (store - 1)
    outcome = 1.1 * forecast * effect * rng.lognormal(0, 0.15 + 0.05 * store)
    return forecast, {"hour": hour, "store": np.array(list("abc"))[store]}, np.c_[forecast, hour, store], outcome


def prices(rng, n):
    """A point forecast of prices that misses their many ups and downs over a map."""
    terrain, places, size = np.random.default_rng(0), rng.uniform(size=(n, 2)), rng.normal(0, 0.4, n)
    waves = places @ (terrain.normal(size=(2, 200)) * terrain.choice([4, 12, 30], 200)) + terrain.uniform(0, 7, 200)
    outcome = 100 * np.exp(size + 0.03 * np.cos(waves).sum(axis=1) + 0.15 * rng.standard_t(6, n))
    return 105 * (1 + size), places, np.c_[size, places], outcome


def seconds(work, repeats=3):
    """The least processor time of a few runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def against_forest(world, with_context):
    rng = np.random.default_rng(0)
    (past, context, columns, outcome), (new, new_context, new_columns, _) = world(rng, ROWS), world(rng, ROWS)
    width = None if with_context else 1

    def ours():
        model = deccal.calibrate(deccal.Point(past), outcome, context=context if with_context else None)
        model.predict(deccal.Point(new), context=new_context if with_context else None).quantiles(LEVELS)

    def forest():
        leaf = 10 if with_context else max(30, ROWS // 100)
        trees = RandomForestQuantileRegressor(200, min_samples_leaf=leaf, max_samples_leaf=None, random_state=0)
        trees.fit(columns[:, :width], outcome).predict(new_columns[:, :width], quantiles=list(LEVELS))

    return seconds(ours, 2), seconds(forest, 2)


def against_fit(frame):
    rng = np.random.default_rng(1)
    (past, _, _, outcome), (new, *_) = demand(rng, ROWS), demand(rng, ROWS)
    orders = np.linspace(0, 400, 100)
    loss = deccal.Loss(orders, lambda y: np.maximum(4 * (y[:, None] - orders), orders - y[:, None]))
    config, models = frame and {"start": {"name": "local", "frame": frame}}, []
    fit = seconds(lambda: models.append(deccal.calibrate(deccal.Point(past), outcome, config=config)), 2)
    expected = seconds(lambda: models[0].predict(deccal.Point(new)).expected_loss(loss), 2)
    tracemalloc.start()
    models[0].predict(deccal.Point(new)).expected_loss(loss)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return expected, fit, peak / 2**20


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print("| Fit and 99 quantiles | deccal, s | quantile-forest, s | Ratio | Aim |\n|---|--:|--:|--:|--:|")
    for name, world, with_context in (("no context", demand, False), ("context", demand, True), ("map", prices, True)):
        (ours, theirs), aim = against_forest(world, with_context), 3 if with_context else 0.5
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {aim} |", flush=True)
    print("\n| Frame | expected_loss, s | Fit, s | Ratio | Peak memory, MiB |\n|---|--:|--:|--:|--:|")
    for frame in (None, "absolute", "shift", "ratio", "root", "fitted"):
        expected, fit, peak = against_fit(frame)
        cells = f"{expected:.2f} | {fit:.2f} | {expected / fit:.2f} | {peak:.0f}"
        print(f"| {frame or 'as chosen'} | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
