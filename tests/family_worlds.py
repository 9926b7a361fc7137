"""Spaces, samples and forecasts for the tests of families and auditors."""

import numpy as np

import deccal
from deccal.protocols import Domain, Sample, Space
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.feature_maps.minimum import Min


def space_on(outcomes, feature_map=None):
    outcomes = np.asarray(outcomes, float)
    domain = Domain("number") if outcomes.ndim == 1 else Domain("vector", outcomes.shape[1])
    points, feature_map = outcomes.reshape(len(outcomes), -1), feature_map or Min(knots=16)
    state = feature_map.fit(points, np.ones(len(points)), np.random.default_rng(0))
    return Space(feature_map.bind(state), domain)


def class_space(count):
    state = Delta().fit(np.arange(float(count))[:, None], np.ones(count), np.random.default_rng(0))
    return Space(Delta().bind(state), Domain("class", 1, tuple(range(count))))


def class_sample(predicted, classes, weights=None):
    n, count = predicted.shape
    return Sample(predicted, np.eye(count)[classes], np.zeros((n, 0)), np.ones(n) if weights is None else weights)


def number_sample(n=200, seed=0, extra=0):
    """A too narrow, too steep ensemble, with unequal weights."""
    rng = np.random.default_rng(seed)
    centre = rng.normal(size=n)
    outcomes = 0.5 * centre + rng.normal(size=n)
    space = space_on(outcomes)
    members = centre[:, None] + 0.4 * rng.normal(size=(n, 10))
    predicted = space.average(members[..., None], np.full((n, 10), 0.1))
    observed = space.embed(outcomes[:, None])
    return Sample(predicted, observed, rng.normal(size=(n, extra)), rng.uniform(0.5, 2, n)), space


def true_gap(witness, sample, rule):
    """The definition, row by row."""
    choices = rule.choose(np.c_[sample.predicted, sample.extra, np.ones(len(sample))] @ witness.policy.T)
    excess = sample.observed @ witness.loss.T - sample.predicted @ witness.loss.T
    return abs(np.average((choices * excess).sum(axis=1), weights=sample.weights))


def misleading(kind, n=400, seed=0, unit=1.0):
    """A biased forecast and its outcomes."""
    rng = np.random.default_rng(seed)
    if kind == "class":
        logits = rng.normal(size=(n, 3))
        outcomes = (logits + np.array([1.5, 0, 0]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
        return deccal.Probabilities.from_logits(2 * logits), outcomes
    shape = () if kind == "number" else (2,)
    centre = rng.normal(size=(n, *shape))
    members = centre[:, None] + 0.3 * rng.normal(size=(n, 6, *shape))
    return deccal.Samples(unit * members), unit * (centre + 1 + 0.7 * rng.normal(size=(n, *shape)))
