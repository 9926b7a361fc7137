from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.protocols import Array, Atoms, Covariates, State, Trait, ordered, softmax, weighted_quantiles

_DOUBT = 0.3  # the prior standard deviation of each parameter
# The odds on a fault below which a forecast is left as given. Numbers ask for more, since any repair also turns
# exact quantiles, or a formula, into weighted points.
_LEAST_ODDS = {"class": 1 / 3, "number": 2.0}
_BIASED_CLASSES = 20  # with more, only the temperature is fitted
_NEWTON_STEPS = 8
_STRETCHES = 30  # of time, taken as independent of each other
_FEWEST_ERRORS, _KEPT_ERRORS = 5, 128
_LEAST = 1e-12


@frozen
class Cautious:
    """A slight repair, in proportion to the evidence. It stands by in case no other start is shown to gain.

    A distribution is tilted in its place and sharpness: for two classes, Platt scaling. The tilt has a normal prior,
    and is mixed in by its posterior probability. A point forecast gets its past errors.
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"cautious"})

    def candidates(self) -> Sequence["Cautious"]:
        return [self]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        return self.fit_rows(forecast, outcomes, weights, Covariates(np.zeros(len(weights), np.intp)))

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        if "errors" in state:
            masses = np.broadcast_to(state["masses"], (len(forecast), len(state["masses"])))
            return Atoms(forecast.kind, state["errors"][None], masses, forecast.mean(), np.ones_like(forecast.scale))
        if not state:
            return forecast
        forecast, features = _features(forecast)
        tilted = _tilted(forecast.weights, features, state["tilt"])
        return evolve(forecast, weights=forecast.weights + state["chance"] * (tilted - forecast.weights))

    def fit_rows(self, forecast: Atoms, outcomes: Array, weights: Array, rows: Covariates, /) -> State:
        """So few parameters cannot learn single rows, so one fit serves every fold."""
        if forecast.kind != "class" and not (forecast.spread() > _LEAST * np.abs(forecast.mean())).any():
            return _errors(outcomes - forecast.mean(), weights)
        if forecast.kind == "vector":
            return {}
        forecast, features = _features(forecast)
        seen = _observed(forecast, features, outcomes)
        slopes = (seen - np.einsum("nk,nkf->nf", forecast.weights, features)) * weights[:, None]
        say = weights * weights.sum() / (weights @ weights) / _dependence(slopes, rows)
        tilt, log_odds = _posterior(forecast.weights, features, seen, say)
        if log_odds < np.log(_LEAST_ODDS[forecast.kind]):
            return {}
        return {"tilt": tilt, "chance": np.array(1 / (1 + np.exp(-log_odds)))}

    def apply_rows(self, state: State, forecast: Atoms, rows: Covariates, /) -> Atoms:
        return self.apply(state, forecast)


def _errors(errors: Array, weights: Array) -> State:
    count = len(errors)
    if count < _FEWEST_ERRORS or not errors.any():
        return {}
    if count > _KEPT_ERRORS and errors.shape[1] == 1:
        errors = weighted_quantiles(errors, weights, (np.arange(_KEPT_ERRORS) + 0.5) / _KEPT_ERRORS)
        weights = np.ones(_KEPT_ERRORS)
    some = slice(None, None, -(-len(errors) // _KEPT_ERRORS))
    # A new error also carries the doubt about the mean of so few.
    mean = np.average(errors, axis=0, weights=weights)
    wider = mean + (errors[some] - mean) * np.sqrt((count + 1) / (count - 1))
    return {"errors": wider, "masses": weights[some] / weights[some].sum()}


def _features(forecast: Atoms) -> tuple[Atoms, Array]:
    """The forecast with its atoms in order, and what a tilt multiplies at each: (n, k, f)."""
    if forecast.kind == "class":
        count, logits = forecast.weights.shape[1], np.log(forecast.weights.clip(1e-4))[..., None]
        biases = np.eye(count, count if count <= _BIASED_CLASSES else 0) / np.sqrt(2)
        return forecast, np.concatenate([logits, np.broadcast_to(biases, (len(forecast), *biases.shape))], axis=2)
    from scipy.special import ndtri

    values, weights = ordered(forecast.outcomes()[..., 0], forecast.weights)
    scores = ndtri((np.cumsum(weights, axis=1) - weights / 2).clip(0.002, 0.998))
    return Atoms.plain("number", values[..., None], weights), np.stack([scores, scores**2 / 2], axis=2)


def _observed(forecast: Atoms, features: Array, outcomes: Array) -> Array:
    """The features of the atoms nearest to each outcome: (n, f)."""
    distances = np.abs(forecast.values[..., 0] - outcomes)
    nearest = (distances == distances.min(axis=1, keepdims=True)) * (forecast.weights + _LEAST)
    return np.asarray(np.einsum("nk,nkf->nf", nearest / nearest.sum(axis=1, keepdims=True), features))


def _tilted(weights: Array, features: Array, tilt: Array) -> Array:
    return softmax(np.log(weights.clip(1e-300)) + features @ tilt)


def _dependence(slopes: Array, rows: Covariates) -> float:
    """How many rows are worth one independent row: by how much more their sums vary within groups or times."""
    found, slopes = 1.0, slopes - slopes.mean(axis=0)
    times = None if rows.time is None else np.unique(rows.time, return_inverse=True)[1]
    for codes in (rows.groups, None if times is None else times * _STRETCHES // (times.max() + 1)):
        if codes is not None:
            together = sum(np.sum(np.bincount(codes, each) ** 2) for each in slopes.T)
            found = max(found, together / (np.sum(slopes**2) + _LEAST))
    return found


def _posterior(weights: Array, features: Array, seen: Array, say: Array) -> tuple[Array, float]:
    """The likeliest tilt, and the log of the odds on a tilt against none, by Laplace's approximation."""
    tilt, prior = np.zeros(features.shape[2]), np.eye(features.shape[2]) / _DOUBT**2
    for _ in range(_NEWTON_STEPS):
        tilted = _tilted(weights, features, tilt)
        expected = np.einsum("nk,nkf->nf", tilted, features)
        apart = ((features - expected[:, None]) * np.sqrt(tilted * say[:, None])[..., None]).reshape(-1, len(tilt))
        curvature = apart.T @ apart + prior
        tilt += np.linalg.solve(curvature, say @ (seen - expected) - prior @ tilt).clip(-_DOUBT, _DOUBT)
    gain = say @ (seen @ tilt - np.log((weights * np.exp(features @ tilt)).sum(axis=1))) - tilt @ prior @ tilt / 2
    return tilt, float(gain - np.linalg.slogdet(curvature * _DOUBT**2)[1] / 2)
