"""How soon does the monitor notice a change, and how often is its alarm false?

python benchmarks/monitor.py [--runs 100] [--periods 2000]
"""

import argparse

import numpy as np
import scipy.stats

import deccal

ROWS = 50
CHANGE = 100
MEAN = 100.0
SPREAD = 25.0
CHANGES = {
    "level up 30%": lambda y: y + 0.3 * MEAN,
    "level down 30%": lambda y: y - 0.3 * MEAN,
    "level tripled": lambda y: y + 2 * MEAN,
    "spread up 30%": lambda y: MEAN + 1.3 * (y - MEAN),
    "spread halved": lambda y: MEAN + 0.5 * (y - MEAN),
}


def forecast(count):
    return deccal.Parametric(scipy.stats.norm(np.full(count, MEAN), SPREAD))


def delay(rng, change, periods=200):
    """In periods, of which the one that changes is the first."""
    time = np.arange(1, periods + 1).repeat(ROWS)
    y = rng.normal(MEAN, SPREAD, len(time))
    found = deccal.monitor(forecast(len(y)), np.where(time >= CHANGE, change(y), y), time=time)
    return found.time - CHANGE + 1 if found.alarm else np.inf


def false_alarm(rng, periods, shared, origins, rows=5):
    """A true forecast. `shared` of each error's variance is the mean of the shocks since the row's origin."""
    time = np.arange(periods) + 1000
    origin = origins(rng, time)
    walk = rng.normal(size=periods + 1000).cumsum()
    common = (walk[time] - walk[origin]) / np.sqrt(time - origin)
    errors = np.sqrt(shared) * common.repeat(rows) + np.sqrt(1 - shared) * rng.normal(size=periods * rows)
    roles = {"time": time.repeat(rows), "origin": origin.repeat(rows), "series": np.tile(np.arange(rows), periods)}
    return deccal.monitor(forecast(len(errors)), MEAN + SPREAD * errors, **roles).alarm


WORLDS = {
    "independent rows": (0.0, lambda rng, time: time - 1),
    "half of the variance shared in a period": (0.5, lambda rng, time: time - 1),
    "all of it shared": (1.0, lambda rng, time: time - 1),
    "all shared, forecast 8 periods ahead": (1.0, lambda rng, time: time - 8),
    "all shared, 28 periods forecast at once": (1.0, lambda rng, time: time // 28 * 28 - 1),
    "all shared, delays of 1 to 20 at random": (1.0, lambda rng, time: time - rng.integers(1, 21, len(time))),
    "all shared, one origin": (1.0, lambda rng, time: np.full(len(time), time[0] - 1)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--periods", type=int, default=2000)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    print(f"Median delay in periods, with {ROWS} rows each and a change in period {CHANGE}")
    for name, change in CHANGES.items():
        print(f"  {name:44}{np.median([delay(rng, change) for _ in range(arguments.runs)]):g}", flush=True)
    print(f"False alarms in {arguments.periods:,} periods")
    for name, world in WORLDS.items():
        alarms = sum(false_alarm(rng, arguments.periods, *world) for _ in range(arguments.runs))
        print(f"  {name:44}{alarms} of {arguments.runs}", flush=True)


if __name__ == "__main__":
    main()
