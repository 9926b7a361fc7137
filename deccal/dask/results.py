"""A model's quantiles, probabilities and decisions, as new columns of a Dask data frame."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import dask.dataframe as dd
import numpy as np
from numpy.typing import ArrayLike

from deccal.core.domain import Label
from deccal.core.files import PathLike
from deccal.dask.extending import extended
from deccal.dask.roles import roles_of
from deccal.deciding.losses import Loss
from deccal.models.model import Model
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import Decisions, LossSpec, Predictions
from deccal.tables.columns import Columns

_Class = TypeVar("_Class", bound=Label)


def predict(
    model: Model,
    table: object,
    *,
    levels: ArrayLike | None = None,
    total: int | str | None = None,
    paths: int | None = None,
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
        total: A number of periods, or the column that has it. The result then has a row for each path, with its key
            columns and the quantiles of its total.
        paths: Add so many joint draws of each path, as columns. With this or `total`, the rows come in no order, and
            the index is their position in the table.
        columns: Their roles; by default, those that the model remembers.
        prevalence: The rows' class mix, as `{class: share}`, if it differs from the calibration rows'.
        output: A new or empty folder, to which the workers write Parquet. Without it the result is lazy.
        client: As for `deccal.dask.calibrate`.
    """
    wanted = Predictions(() if levels is None else np.atleast_1d(levels).tolist(), draws=paths)
    by_path = None if total is None else ByPath.of(total, paths)
    return extended(model, table, roles_of(columns, model), lambda _: wanted, prevalence, output, client, by_path)


def decide(
    model: Model,
    table: object,
    loss: Loss,
    *,
    explain: bool = False,
    total: int | str | None = None,
    paths: int | None = None,
    columns: Columns | None = None,
    prevalence: Mapping[_Class, float] | None = None,
    output: PathLike | None = None,
    client: object = None,
) -> dd.DataFrame:
    """The table, with each row's columns of `Forecast.plan`, such as its `action`. Otherwise as `predict`.

    With `paths`, each path is one decision, whose loss gets so many draws of it. A budget needs `per`.
    """
    wanted = partial(Decisions, LossSpec(lambda _: loss), False, explain=explain)
    return extended(model, table, roles_of(columns, model), wanted, prevalence, output, client, ByPath.of(total, paths))
