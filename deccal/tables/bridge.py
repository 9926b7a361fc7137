"""Between tables and the core: a dataset as a forecast and keywords, and columns as a model keeps them."""

from collections.abc import Mapping
from typing import TypedDict

import attrs
import cattrs
import polars as pl
from cattrs.preconf.json import make_converter

from deccal.base.errors import InputError, ModelFileError
from deccal.forecasts.continuous import Parametric, Quantiles
from deccal.forecasts.ensembles import Point, Samples
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.probabilities import Probabilities
from deccal.models.model import Model, contents_of
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.table import Floats, Labels
from deccal.tables.times import Times

_JSON = make_converter()


class PredictKeywords(TypedDict):
    context: Mapping[str, Floats | Labels] | None
    by: Labels | None


class Keywords(PredictKeywords):
    weights: Floats | None
    time: Times | None
    groups: Labels | None


def forecast_of(data: Dataset) -> Forecast:
    """The forecasts in a dataset, one for each row of its table."""
    match data.form:
        case "point":
            return Point(data.values)
        case "samples":
            return Samples(data.values)
        case "quantiles":
            return Quantiles(data.values, data.levels)
        case "probabilities":
            return Probabilities(data.values, data.classes)
        case "logits":
            return Probabilities.from_logits(data.values, data.classes)
        case "normal":
            from scipy.stats import norm  # takes most of a second

            return Parametric(norm(data.values[:, 0], data.values[:, 1]))


def outcomes_of(data: Dataset) -> pl.DataFrame:
    """Under their columns' names, which a report then uses."""
    assert data.outcomes is not None
    if data.columns.has_classes:
        return pl.Series(data.columns.outcome[0], data.outcomes.tolist(), pl.String).to_frame()
    return pl.DataFrame(data.outcomes.reshape(len(data.table), -1), list(data.columns.outcome), orient="row")


def keywords_of(data: Dataset) -> Keywords:
    """For `calibrate`, `audit` and `Model.audit`."""
    return Keywords(context=data.context or None, weights=data.weights, time=data.time, groups=data.groups, by=data.by)


def predict_keywords_of(data: Dataset) -> PredictKeywords:
    """For `Model.predict`."""
    return PredictKeywords(context=data.context or None, by=data.by)


def with_columns(model: Model, columns: Columns) -> Model:
    """`model`, remembering `columns`. Pass a dataset's, which are settled."""
    return Model(attrs.evolve(contents_of(model), columns=_JSON.unstructure(columns)))


def columns_of(model: Model) -> Columns | None:
    """The columns that a model remembers; None if it was calibrated on arrays."""
    if not contents_of(model).columns:
        return None
    try:
        return _JSON.structure(contents_of(model).columns, Columns)
    except (cattrs.BaseValidationError, InputError) as error:
        raise ModelFileError("The model's record of its columns is damaged. Fit it again.") from error
