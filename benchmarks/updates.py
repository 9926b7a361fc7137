"""The time of an update, against that of 99 quantiles of the same rows: ratios within one run.

python benchmarks/updates.py [--updates 1000]
"""

import argparse
import pickle
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import deccal

LEVELS = np.arange(1, 100) / 100
FITTED_PERIODS = 20
AROUND = 5  # a figure is the median of so many updates either side of its own


def periods(rng, sizes, times):
    """Counts whose level wanders, with a row for each series and time."""
    when = np.repeat(times, len(sizes))
    series = np.tile(np.arange(len(sizes)), len(times))
    outcomes = rng.poisson(sizes[series] * (1 + 0.2 * np.sin(when / 30)) * rng.gamma(20, 1 / 20, len(when)))
    return deccal.Point(sizes[series]), outcomes, {"time": when, "series": series}


def timed(work, *arguments, **options):
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began


def quantiles(model, forecast, roles):
    return model.predict(forecast, **roles).quantiles(LEVELS)


def row(count, updates):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(3, 1, count)
    forecast, outcomes, roles = periods(rng, sizes, np.arange(FITTED_PERIODS))
    model = deccal.calibrate(forecast, outcomes, **roles)
    figures = []
    refits = []
    bytes_ = []
    for number in range(1, updates + AROUND + 1):
        forecast, outcomes, roles = periods(rng, sizes, [FITTED_PERIODS + number - 1])
        measured = min(abs(number - 10), abs(number - updates)) <= AROUND
        predicting = timed(quantiles, model, forecast, roles)[1] if measured else np.nan
        model, updating = timed(model.update, forecast, outcomes, **roles)
        refits += [updating] * model.last_update.refitted
        figures.append((np.nan if model.last_update.refitted else updating, predicting))
        bytes_ += [len(pickle.dumps(model)) / 2**20] if number in (100, updates) else []
    cells = []
    for number in (10, updates):
        updating, predicting = np.nanmedian(figures[number - AROUND - 1 : number + AROUND], axis=0)
        cells.append(f"{1000 * updating:.0f} ms, {updating / predicting:.1f}")
    refitting = f"{len(refits)}, of {np.mean(refits):.1f} s" if refits else "none"
    return f"| {count:,} | {' | '.join(cells)} | {refitting} | {bytes_[0]:.2f}, {bytes_[-1]:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=1000)
    updates = parser.parse_args().updates
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print(f"| Series | Update 10, and its ratio | Update {updates:,} | Refits | MiB after 100 and after {updates:,} |")
    print("|--:|--:|--:|--:|--:|")
    for count in (100, 10_000):
        print(row(count, updates), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
