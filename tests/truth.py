"""Simulated forecasts whose truth is known, and scores written independently of deccal's."""

import numpy as np

import deccal

LEVELS = (np.arange(200) + 0.5) / 200
QUICK = {"rounds": {"max": 2}, "start": {"name": "local", "knots": 4}}


def crps(forecast, outcomes):
    shortfall = outcomes[:, None] - forecast.quantiles(LEVELS)
    return 2 * np.maximum(LEVELS * shortfall, (LEVELS - 1) * shortfall).mean()


def log_loss(forecast, codes):
    return -np.log(forecast.probabilities()[np.arange(len(codes)), codes]).mean()


def coverage(forecast, outcomes):
    low, high = forecast.quantiles([0.05, 0.95]).T
    return np.mean((low <= outcomes) & (outcomes <= high))


def draw_classes(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def sharpened(probabilities, power):
    return probabilities**power / (probabilities**power).sum(axis=1, keepdims=True)


def biased_points(rng, n):
    """Point forecasts f; the outcome is normal with mean f + 5 and standard deviation 10."""
    forecast = rng.uniform(50, 150, n)
    return forecast, forecast + 5 + 10 * rng.normal(size=n)


def overconfident(rng, n, classes=3):
    """Forecast probabilities, the true ones, and outcomes."""
    true = rng.dirichlet(np.ones(classes), n)
    return sharpened(true, 2.5), true, draw_classes(rng, true)


def narrow(rng, n):
    """A forecast with the right mean and half the spread, and outcomes."""
    import scipy.stats

    mean = rng.normal(50, 10, n)
    return deccal.Parametric(scipy.stats.norm(mean, 2.5)), rng.normal(mean, 5)
