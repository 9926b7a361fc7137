"""A model applied to rows of a table: the roles that it takes, and its forecast."""

from collections.abc import Mapping
from typing import Any

from deccal.data.roles import ROLES
from deccal.forecasts.forecast import Forecast
from deccal.models.model import Model, contents_of
from deccal.tables.bridge import forecast_of
from deccal.tables.dataset import Dataset

Mix = Mapping[Any, float] | None


def calibrated(model: Model, data: Dataset, mix: Mix) -> Forecast:
    """The model's forecast for each row of `data`."""
    return model.predict(forecast_of(data), **known_roles(model, data.known), prevalence=mix)


def known_roles(model: Model, roles: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `roles`, by keyword, that the model's predictions take."""
    unused = unused_roles(model)
    known = ("context", *(keyword for keyword, role in ROLES.items() if role.is_known))
    return {keyword: cells for keyword, cells in roles.items() if keyword in known and keyword not in unused}


def unused_roles(model: Model) -> frozenset[str]:
    """The keywords of the roles that a model takes only if it was fitted with them, and this one was not."""
    contents = contents_of(model)
    is_used = {"context": bool(contents.context), "by": contents.by is not None, "series": has_series(model)}
    return frozenset(keyword for keyword in is_used if not is_used[keyword])


def has_series(model: Model) -> bool:
    return contents_of(model).coding.series is not None
