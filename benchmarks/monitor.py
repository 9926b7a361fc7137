"""How soon does the monitor notice a change, and how often is its alarm false?

python benchmarks/monitor.py [numbers] [rare] [--runs 100] [--periods 2000]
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


RARE_ROWS = 1000
RARE_PERIODS = 200  # of a true forecast
STOP = 20
RARE_EVENTS = {  # each one's rate, and the number of classes
    "0.1% of rows": (0.001, 2),
    "1%": (0.01, 2),
    "10%": (0.1, 2),
    "1%, among 4 classes": (0.01, 4),
}


def rare_stream(rng, rate, classes, factors):
    """The last class is rare, and its true probability is the forecast's times each period's factor."""
    time = np.arange(1, len(factors) + 1).repeat(RARE_ROWS)
    said = rate * rng.uniform(0.2, 1.8, len(time))
    others = rng.dirichlet(np.ones(classes - 1), len(time))
    common = (rng.random((len(time), 1)) > others.cumsum(axis=1)[:, :-1]).sum(axis=1)
    outcomes = np.where(rng.random(len(time)) < said * factors[time - 1], classes - 1, common)
    return deccal.monitor(deccal.Probabilities(np.c_[others * (1 - said[:, None]), said]), outcomes, time=time)


def shocks(rng, sigma, periods):
    """Lognormal, with a mean of 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, periods)


def rare_delay(rng, event, factor, periods=120):
    found = rare_stream(rng, *event, shocks(rng, 0.5, periods) * np.where(np.arange(1, periods + 1) < STOP, 1, factor))
    return found.time - STOP + 1 if found.alarm else np.inf


def rare(rng, runs):
    print(f"Rare events, with {RARE_ROWS:,} rows a period. Delays are the median and the longest of {runs // 5} runs.")
    print(
        f"| Event | Stops | Triples | False alarms in {RARE_PERIODS} periods: σ = 0 | σ = 0.5 |\n|---|--:|--:|--:|--:|"
    )
    for name, event in RARE_EVENTS.items():
        delays = [[rare_delay(rng, event, factor) for _ in range(runs // 5)] for factor in (0, 3)]
        cells = [f"{np.median(each):g}, {max(each):g}" for each in delays]
        for sigma in (0, 0.5):
            alarms = sum(rare_stream(rng, *event, shocks(rng, sigma, RARE_PERIODS)).alarm for _ in range(runs))
            cells.append(f"{alarms} of {runs}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def numbers(rng, runs, periods):
    print(f"Median delay in periods, with {ROWS} rows each and a change in period {CHANGE}")
    for name, change in CHANGES.items():
        print(f"  {name:44}{np.median([delay(rng, change) for _ in range(runs)]):g}", flush=True)
    print(f"False alarms in {periods:,} periods")
    for name, world in WORLDS.items():
        alarms = sum(false_alarm(rng, periods, *world) for _ in range(runs))
        print(f"  {name:44}{alarms} of {runs}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["numbers", "rare"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--periods", type=int, default=2000)
    arguments = parser.parse_args()
    if "numbers" in arguments.parts:
        numbers(np.random.default_rng(0), arguments.runs, arguments.periods)
    if "rare" in arguments.parts:
        rare(np.random.default_rng(0), arguments.runs)


if __name__ == "__main__":
    main()
