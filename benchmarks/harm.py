"""Does calibrating a forecast that is calibrated already make it worse on new rows?

python benchmarks/harm.py [--seeds 40]
"""

import argparse
import warnings

import numpy as np
import scipy.stats

import deccal

LEVELS = (np.arange(200) + 0.5) / 200
NEW_ROWS = 10_000


def classes(rng, n):
    true = rng.dirichlet(np.ones(5), n)
    return deccal.Probabilities(true), (rng.random((n, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)


def parametric(law):
    def case(rng, n):
        frozen = law(rng.uniform(1, 10, n))
        return deccal.Parametric(frozen), frozen.rvs(random_state=rng)

    return case


def bimodal(rng, n):
    """Two bumps, four standard deviations either side of the mean."""
    bump = scipy.stats.norm.ppf((np.arange(50) + 0.5) / 50)
    means = rng.uniform(1, 10, n)
    return deccal.Samples(means[:, None] + np.r_[bump - 4, bump + 4]), rng.normal(means + rng.choice([-4, 4], n))


CASES = {
    "5 classes": classes,
    "normal": parametric(lambda means: scipy.stats.norm(means, 2)),
    "lognormal": parametric(lambda means: scipy.stats.lognorm(0.8, scale=means)),
    "bimodal": bimodal,
    "Poisson": parametric(scipy.stats.poisson),
}


def score(forecast, outcomes):
    if forecast.classes:
        return -np.log(forecast.probabilities()[np.arange(len(outcomes)), outcomes]).mean()
    shortfall = outcomes[:, None] - forecast.quantiles(LEVELS)
    return np.maximum(LEVELS * shortfall, (LEVELS - 1) * shortfall).mean()


def harm(case, n, seed):
    """The relative change in score on new rows."""
    rng = np.random.default_rng([seed, n])
    model = deccal.calibrate(*case(rng, n))
    if not model.summary.changed:
        return 0.0
    forecast, outcomes = case(rng, NEW_ROWS)
    return score(model.predict(forecast), outcomes) / score(forecast, outcomes) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="at 300 rows; 10,000 rows take half as many")
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print("| Outcome | Rows | Seeds | Changed at all | Mean | Worst |\n|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        for n, count in ((300, seeds), (10_000, seeds // 2)):
            harms = np.array([harm(case, n, seed) for seed in range(count)])
            shares = f"{np.count_nonzero(harms)} | {harms.mean():+.2%}"
            print(f"| {name} | {n:,} | {count} | {shares} | {harms.max():+.2%} |", flush=True)


if __name__ == "__main__":
    main()
