"""How often the band and the ceiling cover the truth, where the truth is known.

    python benchmarks/ceiling.py [--seeds 300] [--rows 500] [--only TEXT]

Each row has one of four forecasts, all equally wrong. Cells then tell all forecasts apart, and the ceiling has no
slack but its margin. The search is cut short, so that the witness does not prop the ceiling up.
"""

import argparse
import warnings

import numpy as np
import scipy.signal
from scipy import stats

import deccal

REGISTRY = deccal.Registry()
CONFIG = {"auditor": {"steps": 1, "restarts": 1}}
COSTS = np.array([(1, 9), (1, 3), (1, 1), (3, 1), (9, 1), (19, 1)])  # the default newsvendors
PLACES = np.array([0.0, 1, 2, 3])
DECILES = np.arange(1, 10) / 10
GRID = (np.arange(200_000) + 0.5) / 200_000


def independent(rng, n):
    return rng.normal(size=n), {}


def weighted(rng, n):
    return rng.normal(size=n), {"weights": rng.lognormal(0, 0.7, n)}


def grouped(rng, n):
    groups = np.arange(n) // 10
    return (rng.normal(size=n)[groups] + rng.normal(size=n)) / np.sqrt(2), {"groups": groups}


def serial(rng, n):
    return scipy.signal.lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=n + 50))[50:], {"time": np.arange(n)}


def numbers(said, true, stated=False):
    """From standard normal scores to a report, each decision maker's true loss, and the true decCE."""
    orders = said.ppf(COSTS[:, 0] / COSTS.sum(axis=1))
    outcomes = true.ppf(GRID)
    short = outcomes[:, None] - orders
    losses = np.maximum(COSTS[:, 0] * short, -COSTS[:, 1] * short).mean(axis=0)
    line = np.linspace(*np.quantile(outcomes, [1e-5, 1 - 1e-5]), 100_000)
    cramer = np.trapezoid((said.cdf(line) - true.cdf(line)) ** 2, line)

    def case(rng, scores, keywords):
        place = rng.choice(PLACES, len(scores))
        forecast = deccal.Parametric(said.dist(*said.args, **{**said.kwds, "loc": place}))
        forecast = deccal.Quantiles(place[:, None] + said.ppf(DECILES), DECILES) if stated else forecast
        report = deccal.audit(
            forecast, place + true.ppf(stats.norm.cdf(scores)), config=CONFIG, registry=REGISTRY, **keywords
        )
        if stated:
            return report, None, np.abs(true.cdf(said.ppf(DECILES)) - DECILES).max()
        return report, losses, np.sqrt(cramer / report.unit[0])

    return case


def rare_class(rng, scores, keywords):
    said = rng.choice([0.01, 0.02, 0.04, 0.15], len(scores))
    true = said + 0.02
    weights = keywords.get("weights")
    happened = stats.norm.cdf(scores) < true
    report = deccal.audit(deccal.Probabilities(said), happened, config=CONFIG, registry=REGISTRY, **keywords)
    levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9])[:, None]  # the default thresholds
    losses = np.where(said > levels, levels * (1 - true), (1 - levels) * true)
    return report, np.average(losses, axis=1, weights=weights), 0.02 * np.sqrt(2)


FORECASTS = {
    "normal, 30% too narrow": numbers(stats.norm(scale=0.7), stats.norm()),
    "lognormal, σ 0.7 for 1": numbers(stats.lognorm(0.7), stats.lognorm(1)),
    "a rare class, 2 points low": rare_class,
    "deciles, shifted": numbers(stats.norm(), stats.norm(0.5), stated=True),
}
ROWS = {"independent": independent, "weights": weighted, "groups of 10": grouped, "AR(0.5)": serial}


def measured(case, related, n, seeds):
    """Coverage of the whole band, of `within` and of the ceiling; and the ceiling's median over the truth."""
    found = []
    for seed in range(seeds):
        rng = np.random.default_rng([seed, n])
        report, losses, error = case(rng, *related(rng, n))
        held = [np.nan, np.nan]
        if losses is not None:
            promised, low, high = np.array([(each.promised, *each.band) for each in report.losses]).T
            off = losses - promised
            held = [((low <= off) & (off <= high)).all(), np.abs(off / promised).max() <= report.within]
        found.append([*held, error <= report.ceiling, report.ceiling / error])
    return *np.mean(found, axis=0)[:3], np.median(found, axis=0)[3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--only", default="", help="the settings whose name holds this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print("| Forecast | Rows | Band | `within` | Ceiling | Ceiling / truth |\n|---|---|--:|--:|--:|--:|")
    for name, case in FORECASTS.items():
        for how, related in ROWS.items():
            if arguments.only in f"{name} {how}":
                *rates, ratio = measured(case, related, arguments.rows, arguments.seeds)
                cells = [name, how, *("-" if np.isnan(each) else f"{each:.1%}" for each in rates), f"{ratio:.2f}"]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
