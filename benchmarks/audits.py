"""False alarms on calibrated forecasts, and power on faults, at the 5% level.

python benchmarks/audits.py [alarms] [promises] [power] [--seeds 400] [--only TEXT]
"""

import argparse
import warnings

import numpy as np
import scipy.signal
import scipy.stats

import deccal

REGISTRY = deccal.Registry()
# The verdict does not depend on the losses reported beside it, so one trivial loss saves time.
IDLE = deccal.Loss(["idle"], lambda y: np.zeros((len(y), 1)))


def normal(means, spread=1.0):
    return deccal.Parametric(scipy.stats.norm(means, spread))


def drawn(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def numbers(rng, n):
    means = rng.normal(size=n)
    spread = rng.lognormal(0, 0.3, n)
    return normal(means, spread), rng.normal(means, spread), {}


def classes(rng, n):
    true = rng.dirichlet(np.ones(5), n)
    return deccal.Probabilities(true), drawn(rng, true), {}


def vectors(rng, n):
    """Each row's outcome is one of its own eight members, so the forecast is exactly true."""
    members = rng.integers(0, 6, (n, 1, 2)) + rng.integers(-3, 4, (n, 8, 2))
    return deccal.Samples(members), members[np.arange(n), rng.integers(0, 8, n)], {}


def rare_class(rng, n):
    true = rng.uniform(0, 0.03, n)
    return deccal.Probabilities(true), rng.random(n) < true, {}


def rare_among(classes, is_reversed=False):
    """The last class is given 0.2% or 3.8%. If the ranking is reversed, it is in truth the other of the two."""

    def case(rng, n):
        said = rng.choice([0.002, 0.038], (n, 1))
        others = rng.dirichlet(np.ones(classes - 1), n)
        true = 0.04 - said if is_reversed else said
        return deccal.Probabilities(np.c_[others * (1 - said), said]), drawn(rng, np.c_[others * (1 - true), true]), {}

    return case


def weighted(rng, n):
    means = rng.normal(size=n)
    spread = rng.lognormal(0, 0.7, n)
    return normal(means, spread), rng.normal(means, spread), {"weights": spread}


def grouped(rng, n):
    means = rng.normal(size=n)
    groups = np.arange(n) // 10
    errors = (rng.normal(size=n // 10)[groups] + rng.normal(size=n)) / np.sqrt(2)
    return normal(means), means + errors, {"groups": groups}


def serial(memory):
    def case(rng, n):
        means = rng.normal(size=n)
        errors = scipy.signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 100))[100:]
        return normal(means), means + errors, {"time": np.arange(n)}

    return case


def too_narrow(rng, n):
    means = rng.normal(size=n)
    return normal(means, 0.7), rng.normal(means), {}


def wrong_tail(rng, n):
    """Skewed errors with the forecast's mean and variance."""
    means = rng.normal(size=n)
    return normal(means), means + (rng.gamma(2, size=n) - 2) / np.sqrt(2), {}


def confused(rng, n):
    """Three times in ten, the first two classes change places."""
    given = rng.dirichlet(np.ones(5), n)
    return deccal.Probabilities(given), drawn(rng, 0.7 * given + 0.3 * given[:, [1, 0, 2, 3, 4]]), {}


def subgroup(rng, n):
    """One site of five has errors twice as large as forecast."""
    means = rng.normal(size=n)
    site = rng.choice(list("abcde"), n)
    return normal(means), rng.normal(means, np.where(site == "a", 2, 1)), {"context": {"site": site}}


def stating(levels, case):
    """The same case, with a forecast that gives only these quantiles."""

    def stated(rng, n):
        forecast, outcomes, keywords = case(rng, n)
        return deccal.Quantiles(forecast.quantiles(levels), levels), outcomes, keywords

    return stated


def counts(bias):
    def case(rng, n):
        rates = rng.uniform(1, 4, n)
        return deccal.Parametric(scipy.stats.poisson(rates)), rng.poisson(bias * rates), {}

    return case


def with_context(rng, n):
    forecast, outcomes, _ = numbers(rng, n)
    return forecast, outcomes, {"context": {"site": rng.choice(list("abcde"), n), "price": rng.normal(size=n)}}


def in_series(shock, bias):
    """20 series whose scales differ a thousandfold. `shock` is the share of variance common to all at one time."""

    def case(rng, n):
        time, series = np.divmod(np.arange(n), 20)
        scale = np.geomspace(1, 1000, 20)[series]
        errors = np.sqrt(shock) * rng.normal(size=n)[time] + np.sqrt(1 - shock) * rng.normal(size=n)
        errors += bias * np.select([series == 0, series == 1], [1, -1])
        return normal(10 * scale, scale), scale * (10 + errors), {"series": series, "time": time}

    return case


DECILES = np.arange(1, 10) / 10
UPPER = [0.5, 0.9, 0.95]
CALIBRATED = {
    "numbers": numbers,
    "5 classes": classes,
    "vectors": vectors,
    "a class at 1.5%": rare_class,
    "a class at 2%, among 4": rare_among(4),
    "weights tied to the spread": weighted,
    "groups of 10": grouped,
    "AR(0.5) errors": serial(0.5),
    "AR(0.9) errors": serial(0.9),
    "20 series with common shocks": in_series(0.5, 0),
    "quantiles: deciles, with context": stating(DECILES, with_context),
    "quantiles: 99% alone": stating([0.99], numbers),
    "quantiles: 50, 90, 95%, weighted": stating(UPPER, weighted),
    "quantiles: deciles of counts": stating(DECILES, counts(1)),
    "quantiles: groups of 10": stating(UPPER, grouped),
    "quantiles: AR(0.5) errors": stating(UPPER, serial(0.5)),
}
FAULTY = {
    "30% too narrow": too_narrow,
    "a wrong tail": wrong_tail,
    "two classes confused": confused,
    "a class at 2% ranked in reverse": rare_among(2, is_reversed=True),
    "the same class among 4": rare_among(4, is_reversed=True),
    "one subgroup off": subgroup,
    "the two smallest of 20 series biased": in_series(0.5, 1),
    "deciles: 30% too narrow": stating(DECILES, too_narrow),
    "deciles: one subgroup off": stating(DECILES, subgroup),
    "deciles: counts 30% higher": stating(DECILES, counts(1.3)),
    "90% alone: 30% too narrow": stating([0.9], too_narrow),
}


def rate(case, n, seeds):
    found = 0
    for seed in range(seeds):
        forecast, outcomes, keywords = case(np.random.default_rng([seed, n]), n)
        found += deccal.audit(forecast, outcomes, IDLE, registry=REGISTRY, **keywords).miscalibrated
    return found / seeds


def failed_promises(case, n, seeds):
    """How often the band says that some default decision maker's promise is off."""
    worlds = (case(np.random.default_rng([seed, n]), n) for seed in range(seeds))
    return np.mean([deccal.audit(forecast, outcomes, registry=REGISTRY).beyond > 0 for forecast, outcomes, _ in worlds])


def table(title, cases, sizes, seeds, only, rate=rate):
    cases = {name: case for name, case in cases.items() if only in name}
    print(f"| {title} | " + " | ".join(f"{n:,} rows" for n in sizes) + " |\n|---|" + "--:|" * len(sizes))
    rates = {}
    for name, case in cases.items():
        rates[name] = [rate(case, n, seeds) for n in sizes]
        print(f"| {name} | " + " | ".join(f"{each:.1%}" for each in rates[name]) + " |", flush=True)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["alarms", "promises", "power"])
    parser.add_argument(
        "--seeds", type=int, default=400, help="for false alarms; promises take half, and power an eighth"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 5000])
    parser.add_argument("--only", default="", help="the settings whose name holds this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    if "alarms" in arguments.parts:
        rates = table("False alarms", CALIBRATED, arguments.rows, arguments.seeds, arguments.only)
        rates.pop("AR(0.9) errors", None)
        rest = np.array(list(rates.values()))
        print(f"\nWithout AR(0.9): {rest.mean():.1%} over all, {rest.max():.1%} at most.\n")
    if "promises" in arguments.parts:
        rare = {name: case for name, case in CALIBRATED.items() if name.startswith("a class at")}
        table("Said to be off", rare, arguments.rows, arguments.seeds // 2, arguments.only, failed_promises)
    if "power" in arguments.parts:
        table("Faults found", FAULTY, [200, 1000, 5000], max(1, arguments.seeds // 8), arguments.only)


if __name__ == "__main__":
    main()
