"""What a fitted estimator says of new rows, as a forecast."""

import numpy as np
from sklearn.base import BaseEstimator

from deccal.base.arrays import Array, softmax
from deccal.base.errors import InputError, listed
from deccal.forecasts.ensembles import Point
from deccal.forecasts.probabilities import Probabilities
from deccal.values.domain import Labels


def response(estimator: BaseEstimator, X: object, classes: Labels | None) -> Array:
    """A regressor's predictions, (n, d); or a classifier's probabilities of `classes`, (n, K)."""
    if classes is None:
        points = np.asarray(estimator.predict(X), np.float64)
        return points.reshape(len(points), -1)
    own, name = np.asarray(estimator.classes_).tolist(), type(estimator).__name__
    if hasattr(estimator, "predict_proba"):
        values = np.asarray(estimator.predict_proba(X), np.float64)
    elif hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), np.float64)
        values = softmax(np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores)
    else:
        raise InputError(f"{name} has no predict_proba or decision_function. Use a classifier that has one.")
    if values.shape[1] != len(own):
        raise InputError(
            f"{name} gives {values.shape[1]} scores for the classes {listed(own)}. "
            'Make it give one for each, as with decision_function_shape="ovr".'
        )
    # A fold may have been trained without a rare class.
    places = {label: place for place, label in enumerate(classes.tolist())}
    aligned = np.zeros((len(values), len(classes)))
    aligned[:, [places[label] for label in own]] = values
    return aligned


def as_forecast(values: Array, classes: Labels | None) -> Point | Probabilities:
    return Point(values) if classes is None else Probabilities(values, classes)
