"""The columns that a calibrated forecast adds to a table, named alike in one process and on a cluster."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deccal.base.arrays import Array
from deccal.forecasts.forecast import Forecast
from deccal.tables.dataset import Dataset

LEVELS = (0.1, 0.5, 0.9)


def class_columns(forecast: Forecast) -> dict[str, Array]:
    names = (f"calibrated_p_{label}" for label in forecast.classes or ())
    return dict(zip(names, forecast.probabilities().T, strict=True))


def quantile_figures(forecast: Forecast, levels: ArrayLike) -> dict[str, Array]:
    """By name, each (n,) or (n, d)."""
    quantiles = forecast.quantiles(levels).swapaxes(0, 1)
    return {f"q{spelt(level)}": each for level, each in zip(np.ravel(levels), quantiles, strict=True)}


def number_columns(data: Dataset, forecast: Forecast, figures: Mapping[str, Array]) -> dict[str, Array]:
    """A column for each figure, and for a vector each outcome."""
    if forecast.domain.kind == "number":
        return {f"calibrated_{name}": values for name, values in figures.items()}
    return {
        f"calibrated_{outcome}_{name}": values[:, axis]
        for axis, outcome in enumerate(data.columns.outcome or data.names)
        for name, values in figures.items()
    }


def spelt(number: float) -> str:
    return np.format_float_positional(float(number), trim="-")
