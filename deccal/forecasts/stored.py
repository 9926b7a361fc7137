"""A forecast as a table of numbers and a few words on its form, and back."""

import math
from typing import Any

import numpy as np

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms, joined
from deccal.core.domain import Domain
from deccal.forecasts.continuous import Parametric, Quantiles
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of
from deccal.forecasts.piece import Mixture

Form = dict[str, Any]


def stored(forecast: Forecast) -> tuple[Form, Array, Array | None]:
    """The form; each row's numbers, (n, j); and the weights of its atoms, (n, k), unless they go without saying."""
    if isinstance(forecast, Quantiles):
        return {"form": "quantiles", "levels": forecast._levels.tolist()}, _flat(forecast), None
    if isinstance(forecast, Parametric) and _is_scipys(forecast._law):
        name = forecast._law.name  # type: ignore[attr-defined]
        return {"form": "parametric", "name": name, "keywords": forecast._keywords}, _flat(forecast), None
    atoms = joined([atoms_of(forecast)])
    if forecast.classes:
        return {"form": "probabilities"}, atoms.weights, None
    values = np.broadcast_to(atoms.values, (len(atoms), *atoms.values.shape[1:])).reshape(len(atoms), -1)
    are_equal = (atoms.weights == 1 / atoms.weights.shape[1]).all()
    return {"form": "samples"}, values, None if are_equal else atoms.weights


def restored(form: Form, values: Array, weights: Array | None, domain: Domain) -> Forecast:
    """The inverse of `stored`."""
    if form["form"] == "quantiles":
        return Quantiles(values.reshape(len(values), -1, domain.dimensions), form["levels"])
    if form["form"] == "parametric":
        columns = list(values.reshape(len(values), -1, domain.dimensions).swapaxes(0, 1))
        positional = len(columns) - len(form["keywords"])
        named = dict(zip(form["keywords"], columns[positional:], strict=True))
        return Parametric(_scipys(form["name"])(*columns[:positional], **named))
    if form["form"] == "probabilities":
        codes = np.arange(values.shape[1], dtype=np.float64)
        return Mixture(domain, Atoms.plain(domain.kind, codes[None, :, None], values))
    points = values.reshape(len(values), -1, domain.dimensions)
    if weights is None:
        weights = np.full(points.shape[:2], 1 / points.shape[1])
    return Mixture(domain, Atoms.plain(domain.kind, points, weights))


def _flat(forecast: Quantiles | Parametric) -> Array:
    return forecast._values.reshape(len(forecast), math.prod(forecast._values.shape[1:]))


def _scipys(name: str) -> Any:
    """SciPy's distribution of this name, or None."""
    from scipy import stats

    found = getattr(stats, name, None)
    return found if isinstance(found, stats.rv_continuous | stats.rv_discrete) else None


def _is_scipys(law: object) -> bool:
    return type(_scipys(str(getattr(law, "name", "")))) is type(law)
