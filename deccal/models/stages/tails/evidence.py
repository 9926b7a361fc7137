"""Whether outcomes fell too far out in their forecasts."""

import numpy as np
from attrs import evolve
from numpy.lib.stride_tricks import sliding_window_view

from deccal.core.arrays import Array, Mask, effective_weights
from deccal.data.batch import Batch
from deccal.evaluation.evidence.uncertainty import estimate
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.tails.side import Side

# Each alternative says that below some level a, what was given the chance p has the chance a · (p / a) ** power.
_LEVELS, _POWERS = (each.ravel() for each in np.meshgrid([0.1, 0.02], [0.3, 0.45, 0.6, 0.8]))
_LEAST_CHANCE = 1e-5  # which is also that of an outcome beyond all atoms
_RUN_LEVEL = 0.1
_RUN_PERIODS = 3
_RUN_SHARE = 0.6  # of a period's rows
_FEWEST_MISSES = 0.5
_MOST_MISSES = 4.0


def log_odds_of_thin(side: Side, outcomes: Array, batch: Batch) -> float:
    """The log Bayes factor of a thicker tail against the forecast's own, from the side's (n,) outcomes.

    For independent rows of a true forecast the factor has a mean of 1, so it passes t with a chance under 1 / t.
    Related rows count for less, by their design effect.
    """
    beyond = side.chance(side.values > outcomes[:, None])
    reached = np.maximum(side.chance(side.values >= outcomes[:, None]), beyond + _LEAST_CHANCE)
    logs = np.log((_thicker(reached) - _thicker(beyond)) / (reached - beyond)[:, None])
    weights = effective_weights(batch.weights)
    totals = weights @ logs
    totals /= _design_effect(batch, logs[:, totals.argmax()])
    return float(np.logaddexp.reduce(totals) - np.log(len(totals)))


def ends_too_soon(side: Side, outcomes: Array) -> bool:
    """For ensembles. An outcome passes the last of k sound members once in k + 1 times, to which they give no chance.

    Only rows that are many enough to have shown that, and did not, are evidence of an end.
    """
    last = np.where(side.weights > 0, side.values, -np.inf).max(axis=1)
    member = np.where(side.weights > 0, side.weights, 1).min(axis=1)
    expected = member @ (last < side.bound)
    return bool(expected > _FEWEST_MISSES and (expected < _MOST_MISSES or (outcomes > last).any()))


def in_runs(side: Side, outcomes: Array, batch: Batch) -> Mask:
    """The rows of a series whose outcomes lay in the tail for several periods on end: (n,).

    That is a shift of the level, which the tracker follows, and says nothing of the tail.
    """
    if batch.time is None:
        return np.zeros(len(batch), bool)
    series = covariates_in(batch).series
    keys = np.c_[np.zeros(len(batch)) if series is None else series, batch.time]
    periods, places = np.unique(keys, axis=0, return_inverse=True)
    places = places.ravel()
    if len(periods) < _RUN_PERIODS:
        return np.zeros(len(batch), bool)
    is_far = side.chance(side.values >= outcomes[:, None]) < _RUN_LEVEL
    is_off = np.bincount(places, is_far) > _RUN_SHARE * np.bincount(places)
    is_one_series = np.ptp(sliding_window_view(periods[:, 0], _RUN_PERIODS), axis=1) == 0
    begins = sliding_window_view(is_off, _RUN_PERIODS).all(axis=1) & is_one_series
    return np.asarray(np.convolve(begins, np.ones(_RUN_PERIODS))[places] > 0)


def _thicker(chances: Array) -> Array:
    """(n,) to (n, alternatives)."""
    return np.where(chances[:, None] < _LEVELS, _LEVELS * (chances[:, None] / _LEVELS) ** _POWERS, chances[:, None])


def _design_effect(batch: Batch, terms: Array) -> float:
    alone = estimate(evolve(batch, time=None, groups=None), terms).error
    return max(1.0, (estimate(batch, terms).error / alone) ** 2) if alone else 1.0
