"""Are promises kept in the tail, with few rows? Means over calibration samples, for errors of known laws.

python benchmarks/tails.py [--seeds 20] [--rows 40 200]

The rival adds the quantile of the past errors to the forecast, and promises its loss on those errors.
"""

import argparse
import warnings

import numpy as np
import scipy.stats

import deccal

RATIO = 99
SERVICE = 0.999
NEW_ROWS = 50
DRAWS = 4000  # of each new row's outcome, at evenly spaced levels
THIN = "Student's t(3), forecast as normal"
ERRORS = {
    "uniform": scipy.stats.uniform(-15, 30),
    "normal": scipy.stats.norm(0, 10),
    "gamma(2)": scipy.stats.gamma(2, -14, 7),
    "lognormal(1)": scipy.stats.lognorm(1, -10, 6),
    THIN: scipy.stats.t(3, 0, 8),
}


def forecast_of(name, means):
    return deccal.Parametric(scipy.stats.norm(means, 10)) if name == THIN else deccal.Point(means)


def loss(margins, errors):
    shortfall = errors - np.reshape(margins, (-1, 1))
    return np.maximum(RATIO * shortfall, -shortfall).mean()


def figures(name, rows, seed):
    """For deccal and the rival: promised loss, realised loss, and how often each of two orders falls short."""
    rng = np.random.default_rng([seed, rows])
    law = ERRORS[name]
    means = rng.uniform(100, 200, rows)
    errors = law.rvs(rows, random_state=rng)
    new = rng.uniform(100, 200, NEW_ROWS)
    truth = law.ppf((np.arange(DRAWS) + 0.5) / DRAWS)
    forecast = deccal.calibrate(forecast_of(name, means), means + errors).predict(forecast_of(name, new))
    orders, promised = forecast.decisions(deccal.loss("newsvendor", under=RATIO, over=1))
    margin, safe = np.quantile(errors, [RATIO / (RATIO + 1), SERVICE], method="inverted_cdf")
    sides = (
        (promised.mean(), orders - new, forecast.quantiles(SERVICE)[:, 0] - new),
        (loss(margin, errors), margin, safe),
    )
    return [[said, loss(own, truth), law.sf(own).mean(), law.sf(most).mean()] for said, own, most in sides]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", type=int, nargs="+", default=[40, 200])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print("| Errors | Rows | Promised / realised | Short at 99% | Short at 99.9% | Loss / the rival's |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ERRORS:
        for rows in arguments.rows:
            ours, rival = np.mean([figures(name, rows, seed) for seed in range(arguments.seeds)], axis=0)
            cells = [f"{ours[0] / ours[1]:.2f} ({rival[0] / rival[1]:.2f})"]
            cells += [f"{ours[place]:.2%} ({rival[place]:.2%})" for place in (2, 3)]
            print(f"| {name} | {rows} | {' | '.join(cells)} | {ours[1] / rival[1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
