"""Each dimension's centre, scale and chance of a zero, as functions of the forecast.

Each is a generalised linear model, fitted by iteratively reweighted least squares: McCullagh and Nelder (1989),
"Generalized Linear Models". Dimensions come first in every array.
"""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Mask, State
from deccal_builtins.starts.copula.features import Features
from deccal_builtins.starts.copula.regression import Sums, out_of_fold, predicted

_FEWEST_ZEROS = 5
_ZERO_SHARE = 0.02
_HUBER = 3.0  # times the median error. An error further off has no more influence on the centre
_LARGEST_RATIO = 8.0  # of an error to its scale, likewise for the scale
_SCALE_STEPS = 3
_LOGISTIC_STEPS = 6
_MOST_LOG = 9.0  # of odds, and of the factor on a scale
_FIRST_PENALTY = 100.0
_SCALE_RANGE = [0.02, 0.98]
_OWN_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
_FREEDOM = 4  # of the t distribution by which one of those is chosen
_EM_STEPS = 4
_ROWS_PER_DIMENSION = 4  # with fewer, its likelihood tells nothing


@frozen(eq=False)
class Frames:
    """(d, n) each."""

    centre: Array
    scale: Array
    zero: Array
    """The chance of the outcome 0, where outcomes pile up there. The centre and scale are those of the others."""

    @classmethod
    def of(cls, state: State, features: Features) -> Self:
        linear = (predicted(features.table, state[name]) for name in ("shift", "log scale", "log odds"))
        return cls._linked(state, features, *linear)

    @classmethod
    def _linked(cls, state: State, features: Features, shift: Array, log_scale: Array, log_odds: Array) -> Self:
        # Many effects multiply, and would give an odd row a huge scale. Beyond the usual, it follows the size alone.
        low, high = state["log scale range"][..., None]
        beyond = features.log_sizes - features.log_sizes.clip(*state["log size range"][..., None])
        relative = np.log(features.spreads) + log_scale.clip(low + beyond.clip(max=0), high + beyond.clip(0))
        relative -= state["usual log scale"][:, None]
        common = relative.mean(axis=0)
        return cls(
            features.means + state["unit"][:, None] * shift,
            state["stretch"][:, None] * np.exp(common + state["own share"] * (relative - common)),
            state["piles"][:, None] / (1 + _exp(-log_odds)),
        )


def piles(outcomes: Array) -> Mask:
    """Which dimensions of (d, n) outcomes are bounded by zero, and often on that bound: (d,)."""
    zeros = (outcomes == 0).sum(axis=1)
    return np.asarray((outcomes.min(axis=1) == 0) & (zeros >= max(_FEWEST_ZEROS, _ZERO_SHARE * outcomes.shape[1])))


def fit(features: Features, outcomes: Array, weights: Array, piled: Mask) -> tuple[State, Frames]:
    """The state, and each row's frame from the other folds, whose errors are as large as a new row's will be.

    Args:
        features: Of the forecasts.
        outcomes: (d, n).
        weights: (n,), with a mean of 1.
        piled: The dimensions whose zeros are set apart, (d,).
    """
    is_zero = (outcomes == 0) & piled[:, None]
    counted = weights * ~is_zero
    errors = outcomes - features.means
    unit = _usual_size(errors, counted, _usual_size(outcomes, counted, np.ones(len(errors))))
    errors = errors / unit[:, None]
    usual_spread = _usual_size(features.spreads, counted, np.ones(len(errors)))
    spreads = features.spreads / usual_spread[:, None]

    # The scale says how much each row tells of the centre, and the centre what is left for the scale.
    first = np.full((2, len(features.groups)), _FIRST_PENALTY)
    first[:, 0] = 1
    log_scale = _log_scale(features, np.abs(errors) / spreads, counted, np.zeros(errors.shape), first)[1]
    sizes = spreads * _exp(log_scale)
    sums = _shift_sums(features, errors, errors, sizes, counted)
    rough = out_of_fold(features.table, sums.without_each_fold(first / 10))
    left = _usual_size((errors - rough) / sizes, counted, np.ones(len(errors)))[:, None]
    sums = _shift_sums(features, errors, errors - rough, sizes * left, counted * np.median(left) ** 2)
    penalties = sums.best_penalties(features.groups, free_intercepts=False)
    shift = out_of_fold(features.table, sums.without_each_fold(penalties))

    rest = _usual_size((errors - shift) / sizes, counted, left[:, 0] * 1e-6)[:, None]
    coefficients, log_scale = _log_scale(features, np.abs(errors - shift) / spreads / rest, counted, log_scale)
    usual = (np.log(features.spreads) + log_scale).mean(axis=1)
    odds, log_odds = _log_odds(features, is_zero, weights, piled)
    state = {
        "unit": unit,
        "log scale range": np.quantile(log_scale, _SCALE_RANGE, axis=1),
        "log size range": np.quantile(features.log_sizes, _SCALE_RANGE, axis=1),
        "usual log scale": usual,
        "stretch": unit * rest[:, 0] / usual_spread * np.exp(usual),
        "piles": piled.astype(np.float64),
        "shift": sums.whole(penalties),
        "log scale": coefficients,
        "log odds": odds,
    }
    # Scales that rise and fall apart, if only by their noise, would make dimensions part that in truth move as one.
    shares = _OWN_SHARES if errors.shape[1] >= _ROWS_PER_DIMENSION * len(errors) else _OWN_SHARES[:1]
    states = [{**state, "own share": np.array(share)} for share in shares]
    tried = [(each, Frames._linked(each, features, shift, log_scale, log_odds)) for each in states]
    return min(tried, key=lambda each: _joint_log_loss(each[1], outcomes, weights, is_zero))


def _joint_log_loss(frames: Frames, outcomes: Array, weights: Array, is_zero: Mask) -> float:
    """Of the errors, under the multivariate t distribution that fits them best. Piled zeros add nothing."""
    errors = ((outcomes - frames.centre) / frames.scale * ~is_zero).T
    dimensions = len(outcomes)
    trust = weights / np.maximum(1, (errors**2).mean(axis=1))
    for _ in range(_EM_STEPS):
        scatter = (errors.T * trust) @ errors / trust.sum() + 1e-6 * np.eye(dimensions)
        distances = (errors @ np.linalg.inv(scatter) * errors).sum(axis=1)
        trust = weights / (_FREEDOM + distances)
    losses = (np.log(frames.scale) * ~is_zero).sum(axis=0) + (dimensions + _FREEDOM) / 2 * np.log1p(
        distances / _FREEDOM
    )
    return float(np.average(losses, weights=weights) + np.linalg.slogdet(scatter)[1] / 2)


def _usual_size(values: Array, weights: Array, otherwise: Array) -> Array:
    """The mean size of each dimension's values, with the largest few capped: (d,)."""
    sizes = np.abs(values) * (weights > 0)
    cap = _LARGEST_RATIO * np.quantile(sizes, 0.98, axis=1, method="lower", keepdims=True)
    total = (weights * np.where(cap > 0, np.minimum(sizes, cap), sizes)).sum(axis=1)
    return np.where(total > 0, total / weights.sum(axis=1).clip(1e-300), otherwise)


def _shift_sums(features: Features, errors: Array, residuals: Array, sizes: Array, weights: Array) -> Sums:
    """With the weights of Huber (1964), "Robust estimation of a location parameter"."""
    ratios = np.abs(residuals) / sizes
    # Where tails are very heavy, the scale is far above most errors.
    usual = np.array(
        [np.median(own[rows]) if rows.any() else 1.0 for own, rows in zip(ratios, weights * ratios > 0, strict=True)]
    )
    robust = 1 / np.maximum(1, ratios / (_HUBER * usual[:, None]))
    return Sums.of(features.table, errors, weights * robust / sizes**2)


def _log_scale(
    features: Features, sizes: Array, weights: Array, guess: Array, penalties: Array | None = None
) -> tuple[Array, Array]:
    """A gamma regression of the errors' sizes: its coefficients, and its predictions out of fold."""
    for step in range(_SCALE_STEPS):
        ratios = np.minimum(sizes / _exp(guess), _LARGEST_RATIO)
        sums = Sums.of(features.table, guess + ratios - 1, weights)
        if penalties is None:
            penalties = sums.best_penalties(features.groups, free_intercepts=True)
        if step < _SCALE_STEPS - 1:
            guess = predicted(features.table, sums.whole(penalties))
    assert penalties is not None
    return sums.whole(penalties), out_of_fold(features.table, sums.without_each_fold(penalties))


def _log_odds(features: Features, is_zero: Mask, weights: Array, piled: Mask) -> tuple[Array, Array]:
    """A logistic regression of the zeros, likewise."""
    coefficients = np.zeros((len(piled), len(features.groups)))
    log_odds = np.zeros(is_zero.shape)
    if not piled.any():
        return coefficients, log_odds
    table = features.table[piled]
    seen = is_zero[piled]
    guess = np.zeros(seen.shape)
    penalties = np.ones((2, len(features.groups))) + _FIRST_PENALTY / 10 * (features.groups > 1)
    for step in range(_LOGISTIC_STEPS):
        chances = 1 / (1 + _exp(-guess))
        variances = chances * (1 - chances)
        sums = Sums.of(table, guess + (seen - chances) / variances, weights * variances)
        if step == _LOGISTIC_STEPS - 2:
            penalties = sums.best_penalties(features.groups, free_intercepts=True)
        coefficients[piled] = sums.whole(penalties)
        guess = predicted(table, coefficients[piled]).clip(-_MOST_LOG, _MOST_LOG)
    log_odds[piled] = out_of_fold(table, sums.without_each_fold(penalties))
    return coefficients, log_odds


def _exp(values: Array) -> Array:
    return np.asarray(np.exp(values.clip(-_MOST_LOG, _MOST_LOG)))
