from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.protocols import Array, Atoms, Covariates, State, Trait, effective_weights, ordered, softmax
from deccal_builtins.starts.cells import resampled, shuffled
from deccal_builtins.starts.copula import members
from deccal_builtins.starts.histograms import Ranked
from deccal_builtins.starts.smooth import polynomials
from deccal_builtins.starts.synthetic import synthetic

_PRIOR_SD = 0.3  # the prior standard deviation of each parameter
# The odds on a fault below which a forecast is left as given. Numbers ask for more, since any repair also turns
# exact quantiles, or a formula, into weighted points.
_LEAST_ODDS = {"class": 1 / 3, "number": 2.0}
_CLEAR = 3.0  # standard errors, by which the correlations of a vector must be off
_BIASED_CLASSES = 20  # with more, only the temperature is fitted
_ALONG_ORDER = np.array([1.0, 0.5])
_NEWTON_STEPS = 8
_TIME_BLOCKS = 30  # taken as independent of each other
_FEWEST_ERRORS = 5
_KEPT_ERRORS = 128
_LEAST = 1e-12


@frozen
class Cautious:
    """A slight repair, in proportion to the evidence. It stands by in case no other start is shown to gain.

    A distribution is tilted in its place and sharpness: for two classes, Platt scaling. The tilt has a normal prior,
    and is mixed in by its posterior probability. A point forecast gets its past errors. Any other of vectors keeps its
    margins, and has its correlations mended if they are clearly wrong.
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "class", "cautious"})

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
        if "mixing" in state:
            values = members.mixed_values(state, forecast.outcomes(), forecast.weights)
            return Atoms.plain("vector", values, forecast.weights)
        forecast, features = _features(forecast, "ordered" in state)
        tilted = _tilted(forecast.weights, features, state["tilt"])
        return evolve(forecast, weights=forecast.weights + state["chance"] * (tilted - forecast.weights))

    def fit_rows(self, forecast: Atoms, outcomes: Array, weights: Array, rows: Covariates, /) -> State:
        """So few parameters cannot learn single rows, so one fit serves every fold."""
        if forecast.kind != "class" and not (forecast.spread() > _LEAST * np.abs(forecast.mean())).any():
            return _past_errors(outcomes - forecast.mean(), weights)
        if forecast.kind == "vector":
            return members.fit_mixing(forecast, outcomes, weights, _CLEAR)
        is_ordered = forecast.is_ordered
        forecast, features = _features(forecast, is_ordered)
        observed = _observed(forecast, features, outcomes)
        if forecast.kind == "class":
            # No tilt can lift a class that was ruled out, and one that tried would spoil the other rows.
            weights = weights * (forecast.weights[np.arange(len(weights)), outcomes[:, 0].astype(np.intp)] > 0)
            if not weights.any():
                return {}
        slopes = (observed - np.einsum("nk,nkf->nf", forecast.weights, features)) * weights[:, None]
        # These sum to the effective number of independent rows.
        row_weights = effective_weights(weights) / _design_effect(slopes, rows)
        tilt, log_odds = _posterior(forecast.weights, features, observed, row_weights)
        if log_odds < np.log(_LEAST_ODDS[forecast.kind]):
            return {}
        state = {"tilt": tilt, "chance": np.array(1 / (1 + np.exp(-log_odds)))}
        return {**state, "ordered": np.array(1.0)} if is_ordered else state

    def apply_rows(self, state: State, forecast: Atoms, rows: Covariates, /) -> Atoms:
        return self.apply(state, forecast)


def _past_errors(errors: Array, weights: Array) -> State:
    """A point forecast's (n, d) errors as a distribution. Numbers get tails, and vectors are widened a little."""
    count = len(errors)
    if count < _FEWEST_ERRORS or not errors.any():
        return {}
    if errors.shape[1] == 1:
        pooled = Ranked.of(np.zeros(count), errors[:, 0], weights).histograms(1)
        return {"errors": pooled["grid"][:, None], "masses": pooled["masses"][0]}
    # Neither a row's errors nor its place or weight is kept.
    kept = _KEPT_ERRORS if np.ptp(weights) else min(count, _KEPT_ERRORS)
    order = shuffled(errors)
    made_up = synthetic(errors[order[resampled(weights[order], kept)]])
    distinct, repeats = np.unique(made_up, axis=0, return_counts=True)
    # A new error also carries the uncertainty in the mean of so few.
    mean = np.average(errors, axis=0, weights=weights)
    wider = mean + (distinct - mean) * np.sqrt((count + 1) / (count - 1))
    return {"errors": wider, "masses": repeats / kept}


def _features(forecast: Atoms, is_ordered: bool) -> tuple[Atoms, Array]:
    """The forecast with its atoms in order, and what a tilt multiplies at each: (n, k, f)."""
    if forecast.kind == "class":
        count = forecast.weights.shape[1]
        logits = np.log(forecast.weights.clip(1e-4))[..., None]
        biases = np.eye(count, count if count <= _BIASED_CLASSES else 0) / np.sqrt(2)
        if is_ordered:  # a move along the order, and a smaller change of spread
            biases = polynomials(count, len(_ALONG_ORDER)) * _ALONG_ORDER[: count - 1]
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


def _design_effect(slopes: Array, rows: Covariates) -> float:
    """How many rows are worth one independent row: Kish (1965), "Survey Sampling".

    It is the variance of the (n, f) slopes' sum with rows clustered, by group or by time, over that with none.
    """
    found = 1.0
    slopes = slopes - slopes.mean(axis=0)
    clusterings = [] if rows.groups is None else [rows.groups]
    if rows.time is not None:
        times = np.unique(rows.time, return_inverse=True)[1]
        clusterings.append(times * _TIME_BLOCKS // (times.max() + 1))
    for codes in clusterings:
        clustered = sum(np.sum(np.bincount(codes, each) ** 2) for each in slopes.T)
        found = max(found, clustered / (np.sum(slopes**2) + _LEAST))
    return found


def _posterior(weights: Array, features: Array, observed: Array, row_weights: Array) -> tuple[Array, float]:
    """The posterior mode of the tilt θ, and the log Bayes factor of a tilt against none.

    Atom j gets a weight ∝ wⱼ exp⟨θ, fⱼ⟩, with θ ~ N(0, σ² I). By Laplace's approximation the log factor is
    L(θ) − L(0) − ‖θ‖² / 2σ² − ½ log det(σ² H), for the log likelihood L and the log posterior's curvature H at the
    mode: Kass and Raftery (1995), "Bayes factors".
    """
    tilt = np.zeros(features.shape[2])
    prior = np.eye(features.shape[2]) / _PRIOR_SD**2
    for _ in range(_NEWTON_STEPS):
        tilted = _tilted(weights, features, tilt)
        expected = np.einsum("nk,nkf->nf", tilted, features)
        centred = ((features - expected[:, None]) * np.sqrt(tilted * row_weights[:, None])[..., None]).reshape(
            -1, len(tilt)
        )
        curvature = centred.T @ centred + prior
        gradient = row_weights @ (observed - expected) - prior @ tilt
        tilt += np.linalg.solve(curvature, gradient).clip(-_PRIOR_SD, _PRIOR_SD)
    normalisers = (weights * np.exp(features @ tilt)).sum(axis=1)
    gain = row_weights @ (observed @ tilt - np.log(normalisers)) - tilt @ prior @ tilt / 2
    return tilt, float(gain - np.linalg.slogdet(curvature * _PRIOR_SD**2)[1] / 2)
