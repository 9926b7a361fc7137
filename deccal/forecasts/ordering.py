"""Forecasts of ordered classes: taking on a model's order, and doubting an order that is only alphabetical."""

import numpy as np

from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain
from deccal.core.errors import listed, warn
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.probabilities import Probabilities

_FEWEST_ROWS = 50
_MOST_CLASSES = 50
_FAR_BETTER = 1.5  # times as much of the variance explained


def in_order(forecast: Forecast, domain: Domain, columns: Indices) -> Forecast:
    """The same probabilities as a forecast of `domain`'s ordered classes, which are in these `columns`."""
    ordered = Probabilities(forecast.probabilities()[:, columns], domain.classes, ordered=True)
    ordered._labels = forecast._index
    return ordered


def warn_of_doubtful_order(forecast: Forecast) -> None:
    """Classifiers list their classes alphabetically, which is seldom their order. No row may lack a forecast."""
    classes = forecast.domain.classes
    names = [label.casefold() for label in classes if isinstance(label, str)]
    if not forecast.domain.is_ordered or not 2 < len(names) <= _MOST_CLASSES or names != sorted(names):
        return
    if len(forecast) < _FEWEST_ROWS:
        return
    likelier = _likelier_order(forecast.probabilities())
    if likelier is not None:
        warn(
            f"The ordered classes are in alphabetical order, {listed(classes)}, but their probabilities rise and fall "
            f"as if it were {listed(classes[code] for code in likelier)}, or the reverse. If so, list the classes and "
            "their columns from lowest to highest.",
            code="doubtful-order",
            role="forecast",
        )


def _likelier_order(given: Array) -> Indices | None:
    """The order of correspondence analysis's first axis, if forecasts differ far more along it than along their own."""
    rates = given.mean(axis=0).clip(min=1e-12)
    covariance = np.cov(given.T)

    def explained(places: Array | Indices) -> float:
        centred = places - rates @ places
        return float(centred @ covariance @ centred / (rates @ centred**2))

    scores = np.linalg.eigh(covariance / np.sqrt(np.outer(rates, rates)))[1][:, -1] / np.sqrt(rates)
    order = np.argsort(scores)
    return order if explained(np.argsort(order)) > _FAR_BETTER * explained(np.arange(len(rates))) + 1e-9 else None
