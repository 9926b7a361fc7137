"""What a fitted estimator says of new rows, as a forecast."""

import numpy as np
from sklearn.base import BaseEstimator

from deccal.core.arrays import Array, softmax
from deccal.core.domain import Labels
from deccal.core.errors import InputError, listed
from deccal.forecasts.ensembles import Point
from deccal.forecasts.probabilities import Probabilities

_USUAL_RANGE = (0.1, 20.0)  # of a row's margins. Beyond it a softmax loses more than calibration can restore


def gives_margins(estimator: BaseEstimator) -> bool:
    return hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")


def response(estimator: BaseEstimator, X: object, classes: Labels | None, margins: bool) -> Array:
    """A regressor's predictions, (n, d); or a classifier's probabilities or `margins` for `classes`, (n, K)."""
    if classes is None:
        points = np.asarray(estimator.predict(X), np.float64)
        return points.reshape(len(points), -1)
    own, name = np.asarray(estimator.classes_).tolist(), type(estimator).__name__
    if hasattr(estimator, "predict_proba"):
        values = np.asarray(estimator.predict_proba(X), np.float64)
        values = np.log(values.clip(1e-300)) if margins else values  # a search may choose another kind in one fold
    elif hasattr(estimator, "decision_function"):
        values = np.asarray(estimator.decision_function(X), np.float64)
        if values.ndim == 1:
            values = np.c_[np.zeros(len(values)), values]
        elif margins and _is_one_against_one(estimator):
            values = _votes(values, len(own))
        values = values if margins else softmax(values)
    else:
        raise InputError(f"{name} has no predict_proba or decision_function. Use a classifier that has one.")
    if values.shape[1] != len(own):
        raise InputError(
            f"{name} gives {values.shape[1]} scores for the classes {listed(own)}. "
            'Make it give one for each, as with decision_function_shape="ovr".'
        )
    # A fold may have been trained without a rare class.
    places = {label: place for place, label in enumerate(classes.tolist())}
    aligned = np.full((len(values), len(classes)), -np.inf if margins else 0.0)
    aligned[:, [places[label] for label in own]] = values
    return aligned


def margin_unit(margins: Array) -> float:
    """What to divide (n, K) margins by, so that nearly all rows have a usual range."""
    seen = np.where(np.isfinite(margins), margins, margins.max(axis=1, keepdims=True))
    wide = float(np.quantile(np.ptp(seen, axis=1), 0.95))
    return wide / float(np.clip(wide, *_USUAL_RANGE)) or 1.0


def as_forecast(values: Array, classes: Labels | None, unit: float | None) -> Point | Probabilities:
    """With a `unit`, the values are margins."""
    if classes is None:
        return Point(values)
    return Probabilities(values if unit is None else softmax(values / unit), classes)


def _is_one_against_one(estimator: object) -> bool:
    """Whether the fitted estimator that has the last word, inside any pipeline or search, scores pairs of classes."""
    if hasattr(estimator, "steps"):
        return _is_one_against_one(estimator.steps[-1][1])
    for inner in ("best_estimator_", "final_estimator_", "estimator_"):
        if hasattr(estimator, inner):
            return _is_one_against_one(getattr(estimator, inner))
    return getattr(estimator, "decision_function_shape", None) == "ovo"


def _votes(pairs: Array, count: int) -> Array:
    """Margins of pairs to what decision_function_shape="ovr" gives: each class's wins, with its margins for ties."""
    one, other = (np.eye(count)[each] for each in np.triu_indices(count, 1))
    leads = pairs @ (one - other)
    return np.asarray((pairs >= 0) @ one + (pairs < 0) @ other + leads / (3 * (np.abs(leads) + 1)))
