"""Does calibrating a forecast that is calibrated already make it worse on new rows?

Each cell has the default fit's figure, and then that of a fit that is told three losses.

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


def losses_for(forecast):
    if forecast.classes:
        return [deccal.loss("threshold", at=at, miss=miss, false_alarm=1) for at, miss in ((0, 1), (1, 4), (2, 19))]
    return [deccal.loss("newsvendor", under=under, over=1) for under in (1, 19, 99)]


def harm(case, n, seed, is_told):
    """The relative change in score on new rows."""
    rng = np.random.default_rng([seed, n])
    forecast, outcomes = case(rng, n)
    model = deccal.calibrate(forecast, outcomes, losses=losses_for(forecast) if is_told else ())
    if not model.summary.changed:
        return 0.0
    forecast, outcomes = case(rng, NEW_ROWS)
    return score(model.predict(forecast), outcomes) / score(forecast, outcomes) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="at 300 rows; 10,000 rows take a quarter as many")
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    print("| Outcome | Rows | Seeds | Changed at all | Mean | Worst |\n|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        for n, count in ((300, seeds), (10_000, seeds // 4)):
            harms = np.array([[harm(case, n, seed, is_told) for seed in range(count)] for is_told in (False, True)])
            cells = (
                (f"{each}" for each in np.count_nonzero(harms, axis=1)),
                (f"{each:+.2%}" for each in harms.mean(axis=1)),
                (f"{each:+.2%}" for each in harms.max(axis=1)),
            )
            print(f"| {name} | {n:,} | {count} | {' | '.join(' / '.join(each) for each in cells)} |", flush=True)


if __name__ == "__main__":
    main()
