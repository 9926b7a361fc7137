"""A model's quantiles, probabilities and decisions, as new columns of a Dask data frame."""

from collections.abc import Mapping
from typing import TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deccal.base.errors import InputError
from deccal.base.files import PathLike
from deccal.dask.extending import Added, extended
from deccal.dask.messages import located
from deccal.dask.roles import roles_of
from deccal.deciding.losses import Loss, require_loss
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.inner import typical_outcomes
from deccal.models.model import Model, contents_of
from deccal.tables.added import LEVELS, class_columns, number_columns, quantile_figures
from deccal.tables.bridge import forecast_of
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.values.domain import Label, as_labels

_Class = TypeVar("_Class", bound=Label)


def predict(
    model: Model,
    table: object,
    *,
    levels: ArrayLike | None = None,
    columns: Columns | None = None,
    prevalence: Mapping[_Class, float] | None = None,
    output: PathLike | None = None,
    client: object = None,
) -> dd.DataFrame:
    """The table, with calibrated quantiles or probabilities after its own columns.

    Args:
        model: A calibrated model.
        table: A Dask data frame, or the path of a folder of Parquet files.
        levels: Of the quantiles of a number or vector; by default 0.1, 0.5 and 0.9.
        columns: Their roles; by default, those that the model remembers.
        prevalence: The rows' class mix, as `{class: share}`, if it differs from the calibration rows'.
        output: A new or empty folder, to which the workers write Parquet. Without it the result is lazy.
        client: As for `deccal.dask.calibrate`.
    """

    def added(data: Dataset) -> pd.DataFrame:
        forecast = calibrated(model, data, prevalence)
        if forecast.classes and levels is None:
            return pd.DataFrame(class_columns(forecast))
        wanted = np.atleast_1d(LEVELS if levels is None else levels)
        if len(figures := quantile_figures(forecast, wanted)) < len(wanted):
            raise InputError(f"A level is given twice in {levels!r}. Give each once.")
        return pd.DataFrame(number_columns(data, forecast, figures))

    return extended(table, roles_of(columns, model), model, lambda *_: added, output, client)


def decide(
    model: Model,
    table: object,
    loss: Loss,
    *,
    columns: Columns | None = None,
    prevalence: Mapping[_Class, float] | None = None,
    output: PathLike | None = None,
    client: object = None,
) -> dd.DataFrame:
    """The table, with each row's best `action` and its `expected_loss`. Otherwise as `predict`."""

    def settle(specimen: Dataset, count: int) -> Added:
        # Once, or each partition would get actions of its own.
        forecast = calibrated(model, specimen, prevalence)
        members = require_loss(loss).members(forecast.domain, lambda: typical_outcomes(forecast))
        one = members[0] if len(members) == 1 else forecast.resolve(loss)  # which says why it cannot
        one.require_rows(count, None)

        def added(data: Dataset) -> pd.DataFrame:
            actions, promised = calibrated(model, data, prevalence).decisions(one.take(data.table.lines - 1))
            return frame_of({"action": actions, "expected_loss": promised}, one)

        return added

    return extended(table, roles_of(columns, model), model, settle, output, client)


def calibrated(model: Model, data: Dataset, prevalence: Mapping[_Class, float] | None) -> Calibrated:
    if isinstance(prevalence, str):
        raise InputError("On a cluster the class mix cannot be estimated. State it, as {class: share}.")
    with located(data.table):
        forecast = model.predict(
            forecast_of(data),
            context=data.context if contents_of(model).context else None,
            by=None if contents_of(model).by is None else data.by,
            prevalence=prevalence,
        )
    assert isinstance(forecast, Calibrated)
    return forecast


def frame_of(results: Mapping[str, ArrayLike], loss: Loss | None) -> pd.DataFrame:
    """The actions get a type that can hold a gap, so that all partitions agree."""
    if loss is None:
        return pd.DataFrame(results)
    kind = "f" if loss.continuum else as_labels(loss.actions).dtype.kind
    dtype = {"f": "float64", "i": "Int64", "b": "boolean"}.get(kind, "string")
    return pd.DataFrame({**results, "action": pd.array(results["action"], dtype)})
