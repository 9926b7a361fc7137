"""Between tables and the core: a dataset as a forecast and outcomes, and columns as a model keeps them."""

from collections.abc import Mapping
from typing import Any

import attrs
import cattrs
import polars as pl
from cattrs.preconf.json import make_converter

from deccal.core.domain import label_key
from deccal.core.errors import InputError, ModelFileError
from deccal.data.roles import ROLES
from deccal.forecasts.continuous import Parametric, Quantiles
from deccal.forecasts.ensembles import Point, Samples
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.labels import Labels
from deccal.forecasts.probabilities import Probabilities
from deccal.models.model import Model, contents_of
from deccal.tables.columns import ClassColumn, Columns, ContextColumn
from deccal.tables.dataset import Dataset
from deccal.tables.names import fold

_JSON = make_converter()


def forecast_of(data: Dataset) -> Forecast:
    """The forecasts in a dataset, one for each row of its table."""
    match data.columns.form:
        case "point":
            return Point(data.values)
        case "samples" if data.columns.sample_weights:
            return Samples(data.values[..., :-1], data.values[..., -1])
        case "samples":
            return Samples(data.values)
        case "quantiles":
            return Quantiles(data.values, data.levels)
        case "probabilities":
            return Probabilities(data.values, data.classes, ordered=data.columns.ordered)
        case "labels":
            return Labels(data.values, data.classes)
        case "logits":
            return Probabilities.from_logits(data.values, data.classes, ordered=data.columns.ordered)
        case _:
            from scipy.stats import norm  # takes most of a second

            return Parametric(norm(data.values[:, 0], data.values[:, 1]))


def outcomes_of(data: Dataset) -> pl.DataFrame:
    """Under their columns' names, which a report then uses."""
    assert data.outcomes is not None
    if data.columns.has_classes:
        return pl.Series(data.columns.outcome[0], data.outcomes.tolist(), pl.String).to_frame()
    if data.columns.form == "labels" and len(data.columns.outcome) < len(data.classes):
        return pl.DataFrame(data.outcomes, list(data.classes), orient="row")
    return pl.DataFrame(data.outcomes.reshape(len(data.table), -1), list(data.columns.outcome), orient="row")


def as_record(columns: Columns) -> dict[str, Any]:
    """Columns as a model file holds them: plain JSON, with each role under its flag's name."""
    record: dict[str, Any] = _JSON.unstructure(attrs.evolve(columns, insisted=()))
    del record["roles"]
    for keyword, role in ROLES.items():
        names = columns.of(keyword)
        record[role.flag] = list(names) if role.takes_several else next(iter(names), None)
    return record


def from_record(record: Mapping[str, Any]) -> Columns:
    """The inverse of `as_record`. A role that the record does not mention has no columns."""
    roles = {
        keyword: _JSON.structure(record[role.flag], tuple[str, ...] if role.takes_several else str)
        for keyword, role in ROLES.items()
        if record.get(role.flag) is not None
    }
    return attrs.evolve(_JSON.structure(record, Columns), roles=roles)


def with_columns(model: Model, columns: Columns) -> Model:
    """`model`, remembering `columns`. Pass a dataset's, which are settled."""
    return Model(attrs.evolve(contents_of(model), columns=as_record(columns)))


def columns_of(model: Model) -> Columns | None:
    """The columns that a model remembers; None if it was calibrated on arrays."""
    if not contents_of(model).columns:
        return None
    try:
        return from_record(contents_of(model).columns)
    except (cattrs.BaseValidationError, InputError, TypeError) as error:
        raise ModelFileError("The model's record of its columns is damaged. Fit it again.") from error


def with_labels(columns: Columns, model: Model) -> Columns:
    """With the model's labels, in its order, if their columns are still to be found."""
    if columns.form != "labels" or columns.classes or not contents_of(model).domain.has_named_labels:
        return columns
    return attrs.evolve(columns, classes=tuple(ClassColumn(label_key(each), None) for each in model.labels or ()))


def with_kinds(columns: Columns, model: Model) -> Columns:
    """With the model's context, each column of the kind that it was fitted as."""
    contents = contents_of(model)
    given = columns.context
    numeric = contents.coding.numeric
    own = [ContextColumn(name, "numeric" if name in numeric else "categorical") for name in contents.context]
    if contents.context == ("0",) and len(given) == 1:  # a bare array, which had no name
        return attrs.evolve(columns, context=(attrs.evolve(own[0], name=given[0].name),))
    others = (each for each in given if fold(each.name) not in map(fold, contents.context))
    return attrs.evolve(columns, context=(*own, *others))
