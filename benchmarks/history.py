"""The time of an update as the history grows: ratios within one run.

python benchmarks/history.py
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import deccal

SERIES = 1000
REPEATS = 5
QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "ratio", "knots": 1}}


def rows(first, last, seed=0):
    """Counts of every series in those periods."""
    when = np.arange(first, last + 1).repeat(SERIES)
    series = np.resize(np.arange(SERIES), len(when))
    forecast = 20.0 + series % 50
    outcomes = np.random.default_rng([seed, first]).poisson(forecast)
    return {"forecast": deccal.Point(forecast), "outcomes": outcomes, "time": when, "series": series}


def seconds(path, new):
    """To load the model, update it and save it."""
    started = time.process_time()
    deccal.load(path).update(**new).save(path)
    return time.process_time() - started


def figures(periods, folder):
    path = Path(folder) / f"{periods}.deccal"
    started = time.process_time()
    deccal.calibrate(**rows(0, periods - 1), config=QUICK).save(path)
    found = {"fit": time.process_time() - started}
    coming = range(periods, periods + min(REPEATS, periods // 2 - 1))  # before a refit falls due
    found["on time"] = min(seconds(path, rows(each, each)) for each in coming)
    found["correct the last period"] = seconds(path, rows(coming[-1], coming[-1], seed=1))
    found["correct a period of the fit"] = seconds(path, rows(periods // 2, periods // 2, seed=1))
    return found


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (figures(periods, folder) for periods in (10, 1000))
    print("| CPU seconds | 10,000 rows | 1,000,000 rows | Ratio |\n|---|--:|--:|--:|")
    for name in small:
        print(f"| {name} | {small[name]:.2f} | {large[name]:.2f} | {large[name] / small[name]:.1f} |")


if __name__ == "__main__":
    main()
