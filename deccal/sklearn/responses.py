"""A fitted estimator's predictions, probabilities or margins, as a forecast."""

import numpy as np
from sklearn.base import BaseEstimator

from deccal.core.arrays import Array, softmax
from deccal.core.domain import LabelArray
from deccal.core.errors import InputError, listed
from deccal.forecasts.ensembles import Point
from deccal.forecasts.probabilities import Probabilities

_USUAL_RANGE = (0.1, 20.0)  # of a row's margins. Beyond it a softmax loses more than calibration can restore


def gives_margins(estimator: BaseEstimator) -> bool:
    """Whether the classifier has only a `decision_function`."""
    return hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")


def response(estimator: BaseEstimator, X: object, classes: LabelArray | None, margins: bool) -> Array:
    """A regressor's predictions, (n, d); or a classifier's probabilities or `margins` for `classes`, (n, K)."""
    if classes is None:
        points = np.asarray(estimator.predict(X), np.float64)
        return points.reshape(len(points), -1)
    trained_classes = np.asarray(estimator.classes_).tolist()
    name = type(estimator).__name__
    if hasattr(estimator, "predict_proba"):
        values = np.asarray(estimator.predict_proba(X), np.float64)
        if margins:  # a search may choose another kind of classifier in one fold
            values = np.log(values.clip(1e-300))
    elif hasattr(estimator, "decision_function"):
        values = np.asarray(estimator.decision_function(X), np.float64)
        if values.ndim == 1:
            values = np.c_[np.zeros(len(values)), values]
        elif margins and _is_one_against_one(estimator):
            values = _votes(values, len(trained_classes))
        if not margins:
            values = softmax(values)
    else:
        raise InputError(f"{name} has no predict_proba or decision_function. Use a classifier that has one.")
    if values.shape[1] != len(trained_classes):
        raise InputError(
            f"{name} gives {values.shape[1]} scores for the classes {listed(trained_classes)}. "
            'Make it give one for each, as with decision_function_shape="ovr".'
        )
    # A fold may have been trained without a rare class.
    positions = {label: position for position, label in enumerate(classes.tolist())}
    aligned = np.full((len(values), len(classes)), -np.inf if margins else 0.0)
    aligned[:, [positions[label] for label in trained_classes]] = values
    return aligned


def margin_unit(margins: Array) -> float:
    """What to divide (n, K) margins by, so that nearly all rows have a usual range."""
    finite = np.where(np.isfinite(margins), margins, margins.max(axis=1, keepdims=True))
    spread = float(np.quantile(np.ptp(finite, axis=1), 0.95))
    return spread / float(np.clip(spread, *_USUAL_RANGE)) or 1.0


def as_forecast(values: Array, classes: LabelArray | None, unit: float | None) -> Point | Probabilities:
    """With a `unit`, the values are margins."""
    if classes is None:
        return Point(values)
    return Probabilities(values if unit is None else softmax(values / unit), classes)


def _is_one_against_one(estimator: object) -> bool:
    """Whether the final fitted estimator, inside any pipeline or search, scores pairs of classes."""
    if hasattr(estimator, "steps"):
        return _is_one_against_one(estimator.steps[-1][1])
    for inner in ("best_estimator_", "final_estimator_", "estimator_"):
        if hasattr(estimator, inner):
            return _is_one_against_one(getattr(estimator, inner))
    return getattr(estimator, "decision_function_shape", None) == "ovo"


def _votes(pairs: Array, count: int) -> Array:
    """Margins of pairs to what decision_function_shape="ovr" gives: each class's wins, with its margins for ties."""
    firsts, seconds = np.triu_indices(count, 1)
    first = np.eye(count)[firsts]  # (pairs, K)
    second = np.eye(count)[seconds]
    leads = pairs @ (first - second)
    return np.asarray((pairs >= 0) @ first + (pairs < 0) @ second + leads / (3 * (np.abs(leads) + 1)))
