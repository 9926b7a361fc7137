from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.protocols import Array, Atoms, Indices, Parts, State, Trait, at_most, effective_weights, softmax
from deccal_builtins.starts import logits
from deccal_builtins.starts.smooth import polynomials
from deccal_builtins.starts.states import nested, part

_DEGREES = 5
_OWN = 4  # the terms that differ by row
_FAR = 1e-3  # of a forecast's tail, beyond which all classes have one normal score
_CELLS = 500_000  # rows times classes
_FEWEST_ROWS = 2000
_DECAY = 0.75  # a coefficient's prior deviation falls with this power of its degrees
_PRIOR_SD = 0.5
# Each group of coefficients has its prior variance scaled to suit the rows, from this scale and with this weight.
_USUAL_SCALE = 0.2
_USUAL_WEIGHT = 1.0
_GROUPS = 4
_EVIDENCE_STEPS = 15
_NEWTON_STEPS = 25
_LEAST = 1e-12


@frozen
class Ordinal:
    """For ordered classes: matrix scaling that is smooth along the order, so that neighbours share their evidence.

    After temperature scaling, the logits gain Σⱼ fⱼ(x) bⱼ(class), where bⱼ is the polynomial of degree j along the
    order, and fⱼ is linear in the forecast's own polynomial moments. Each row's own normal scores shift and widen it
    too. A normal prior shrinks higher degrees more, and its scale is the one that makes the rows likeliest
    (MacKay, 1992, "Bayesian interpolation").
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"class", "ordered"})

    def objection(self, parts: Parts, /) -> str | None:
        return None if "ordered" in parts.traits else "it needs classes that have an order"

    def candidates(self) -> Sequence["Ordinal"]:
        return [self]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        some = at_most(max(_FEWEST_ROWS, _CELLS // forecast.weights.shape[1]), len(weights))
        given = forecast.weights[some].clip(min=0)
        labels = outcomes[some, 0].astype(np.intp)
        weights = effective_weights(weights[some])
        state = nested("rough", logits.fit(given, labels, weights, np.inf))
        rough = _rough(state, given)
        moments = _moments(given, rough)
        state["usual"] = rough.mean(axis=0)
        state["centres"] = moments.mean(axis=0)
        # One unit for all degrees, so that a moment that hardly varies has little say.
        state["units"] = moments.std(axis=0).max(axis=1, keepdims=True) + 1e-3
        regression = _Regression(rough, _terms(state, given, rough), _inputs(state, moments), labels, weights)
        return {**state, "coefficients": regression.fitted()}

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        given = forecast.weights.clip(min=0)
        rough = _rough(state, given)
        amounts = _inputs(state, _moments(given, rough)) @ state["coefficients"]
        moved = rough + np.einsum("nkt,nt->nk", _own(given, rough), amounts[:, :_OWN])
        moved += amounts[:, _OWN:] @ _shared(state).T
        repaired = softmax(moved) + _LEAST
        return evolve(forecast, weights=repaired / repaired.sum(axis=1, keepdims=True))


def _rough(state: State, given: Array) -> Array:
    """The logits after temperature scaling, centred: (n, K)."""
    rough = np.log(logits.apply(part("rough", state), given))
    return np.asarray(rough - rough.mean(axis=1, keepdims=True))


def _moments(given: Array, rough: Array) -> Array:
    """Of the logits and of the probabilities, against each polynomial: (n, 2, degrees)."""
    basis = polynomials(given.shape[1], _DEGREES)
    return np.stack([rough @ basis, given @ basis], axis=1)


def _inputs(state: State, moments: Array) -> Array:
    """A constant, and the moments in their units: (n, 1 + 2 · degrees)."""
    standard = (moments - state["centres"]) / state["units"]
    return np.column_stack([np.ones(len(moments)), standard[:, 0], standard[:, 1]])


def _own(given: Array, rough: Array) -> Array:
    """The terms that differ by row, (n, K, 4): two that sharpen it, and its normal scores, which shift and widen it."""
    from scipy.special import ndtri

    scores = ndtri((given.cumsum(axis=1) - given / 2).clip(_FAR, 1 - _FAR))
    return np.dstack([rough, np.sqrt(given), scores, scores**2 / 4])


def _shared(state: State) -> Array:
    """The terms that are the same for every row: the usual logits, and the polynomials. (K, 1 + degrees)."""
    return np.column_stack([state["usual"], polynomials(len(state["usual"]), _DEGREES)])


def _terms(state: State, given: Array, rough: Array) -> Array:
    """All that may be added to the logits, in the order of `apply`: (n, K, 5 + degrees)."""
    shared = _shared(state)
    return np.dstack([_own(given, rough), np.broadcast_to(shared, (len(given), *shared.shape))])


def _prior(degrees: int) -> tuple[Array, Indices]:
    """Each coefficient's prior deviation, which is 0 if it is left out, and its group: (inputs, terms) twice.

    The groups are the row's own terms, the biases, the shift by the forecast's place in the order, and the rest.
    """
    rising = np.arange(1.0, degrees + 1)
    products = np.outer(np.tile(rising, 2), rising)
    deviations = np.zeros((1 + 2 * degrees, _OWN + 1 + degrees))
    deviations[0] = _PRIOR_SD * np.r_[1, 2, 1.4, 1.4, 0.6, rising**-0.5]
    deviations[1:, -degrees:] = _PRIOR_SD / np.sqrt(2) / products**_DECAY
    groups = np.zeros(deviations.shape, np.intp)
    groups[0, _OWN:] = 1
    groups[1:, -degrees:] = np.where(products == 1, 2, 3)
    return deviations, groups


@frozen(eq=False)
class _Regression:
    """Multinomial regression, with the logits base + Σᵢₜ inputs[i] · coefficients[i, t] · terms[class, t]."""

    base: Array  # (n, K)
    terms: Array  # (n, K, t)
    inputs: Array  # (n, i)
    labels: Indices
    weights: Array

    def fitted(self) -> Array:
        """The posterior mode, (i, t), under the prior's likeliest scales by Laplace's approximation."""
        deviations, groups = _prior(self.terms.shape[2] - _OWN - 1)
        used = np.flatnonzero(deviations)
        variances = deviations.ravel()[used] ** 2
        group = groups.ravel()[used]
        mode, curvature = self._mode(used, variances, np.zeros(len(used)))
        pull = curvature @ mode + mode / variances
        scaled = variances
        for _ in range(_EVIDENCE_STEPS):
            covariance = np.linalg.inv(curvature + np.diag(1 / scaled))
            sizes = np.bincount(group, (covariance @ pull) ** 2 / variances, _GROUPS)
            determined = np.bincount(group, 1 - np.diag(covariance) / scaled, _GROUPS)
            scaled = variances * ((sizes + _USUAL_WEIGHT * _USUAL_SCALE) / (determined + _USUAL_WEIGHT))[group]
        return self._unpacked(used, self._mode(used, scaled, mode)[0])

    def _unpacked(self, used: Indices, values: Array) -> Array:
        coefficients = np.zeros((self.inputs.shape[1], self.terms.shape[2]))
        coefficients.flat[used] = values
        return coefficients

    def _mode(self, used: Indices, variances: Array, values: Array) -> tuple[Array, Array]:
        """By Newton's method from `values`; and the likelihood's curvature there."""
        rows = np.arange(len(self.labels))

        def tried(values: Array) -> tuple[float, Array]:
            amounts = self.inputs @ self._unpacked(used, values)
            chances = softmax(self.base + np.einsum("nkt,nt->nk", self.terms, amounts))
            loss = -self.weights @ np.log(chances[rows, self.labels] + 1e-300)
            return float(loss + values**2 @ (0.5 / variances)), chances

        loss, chances = tried(values)
        for _ in range(_NEWTON_STEPS):
            slopes, curvature = self._derivatives(used, chances)
            slopes += values / variances
            step = np.linalg.solve(curvature + np.diag(1 / variances), slopes)
            while slopes @ step > 1e-3 and tried(values - step)[0] > loss:
                step /= 2
            values = values - step
            loss, chances = tried(values)
            if slopes @ step < 1e-2:
                break
        return values, curvature

    def _derivatives(self, used: Indices, chances: Array) -> tuple[Array, Array]:
        """The log loss's slopes and curvature in the coefficients that are `used`."""
        count, width = self.inputs.shape
        terms = self.terms.shape[2]
        centred = self.terms - np.einsum("nk,nkt->nt", chances, self.terms)[:, None]
        weighted = self.inputs * self.weights[:, None]
        slopes = -weighted.T @ centred[np.arange(count), self.labels]
        covariances = (centred * chances[..., None]).swapaxes(1, 2) @ centred
        pairs = (weighted[:, :, None] * self.inputs[:, None]).reshape(count, -1)
        curvature = (pairs.T @ covariances.reshape(count, -1)).reshape(width, width, terms, terms)
        return slopes.ravel()[used], curvature.swapaxes(1, 2).reshape(width * terms, -1)[np.ix_(used, used)]
