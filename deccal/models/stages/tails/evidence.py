"""Whether outcomes fell too far out in their forecasts."""

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.evaluation.evidence.uncertainty import estimate
from deccal.models.stages.tails.side import Side

# Each alternative says that below some level a, what was given the chance p has the chance a · (p / a) ** power.
_LEVELS, _POWERS = (each.ravel() for each in np.meshgrid([0.1, 0.02], [0.3, 0.45, 0.6, 0.8]))
_LEAST_CHANCE = 1e-5  # which is also that of an outcome beyond all atoms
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
    weights = batch.weights * batch.weights.sum() / (batch.weights @ batch.weights)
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


def _thicker(chances: Array) -> Array:
    """(n,) to (n, alternatives)."""
    return np.where(chances[:, None] < _LEVELS, _LEVELS * (chances[:, None] / _LEVELS) ** _POWERS, chances[:, None])


def _design_effect(batch: Batch, terms: Array) -> float:
    alone = estimate(evolve(batch, time=None, groups=None), terms).error
    return max(1.0, (estimate(batch, terms).error / alone) ** 2) if alone else 1.0
