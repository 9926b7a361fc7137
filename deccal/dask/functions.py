"""The public functions. Each opens the table on the cluster, and runs the job that the command line runs."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import dask.dataframe as dd
import numpy as np
from numpy.typing import ArrayLike

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.domain import Label
from deccal.core.errors import InputError
from deccal.core.files import PathLike
from deccal.core.progress import Progress
from deccal.dask.folders import new_folder
from deccal.dask.roles import roles_of
from deccal.dask.source import on_cluster
from deccal.deciding.losses import Loss, require_loss
from deccal.models.model import Model
from deccal.report.backtest import Backtest
from deccal.report.report import Report
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import Mix
from deccal.tables.columns import Columns
from deccal.tables.jobs.audit import audit as run_audit
from deccal.tables.jobs.backtest import backtest as run_backtest
from deccal.tables.jobs.extend import extend
from deccal.tables.jobs.fit import fit
from deccal.tables.jobs.losses import LossSpec
from deccal.tables.jobs.protocols import SILENT, Listener
from deccal.tables.jobs.results import Decisions, Predictions
from deccal.tables.jobs.update import update as run_update

_Class = TypeVar("_Class", bound=Label)


def calibrate(
    table: object,
    columns: Columns,
    *,
    losses: Loss | Sequence[Loss] = (),
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Model:
    """As `deccal.calibrate`, with the rows on a cluster.

    Args:
        table: A Dask data frame, or the path of a folder of Parquet files, with one row for each forecast.
        columns: Their roles, from `deccal.dask.columns`.
        losses: The decision makers who matter. By default they are those of an audit.
        client: A `distributed.Client` or a scheduler's address. By default the current client, or
            else a local cluster for the length of the call.
        config: A `Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        progress: Called with a few words at each step.

    Returns:
        An ordinary model, which remembers its columns.

    Example:
        ```python
        columns = deccal.dask.columns(point="forecast", outcome="demand", series="shop", time="week")
        model = deccal.dask.calibrate("past/", columns)
        ```
    """
    roles = roles_of(columns)
    with on_cluster(table, client, _listener(progress)) as source:
        return fit(source, roles, _specs_of(losses), config, registry)


def audit(
    table: object,
    columns: Columns | None = None,
    losses: Loss | Sequence[Loss] = (),
    *,
    model: Model | None = None,
    prevalence: Mapping[_Class, float] | None = None,
    total: int | str | None = None,
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Report:
    """As `deccal.audit`, with the rows on a cluster; with a `model`, as `model.audit`.

    The arguments that are not listed here are those of `deccal.dask.calibrate`.

    Args:
        columns: The roles of the table's columns; by default, those that the model remembers.
        losses: The decision makers to report on. None may have a budget.
        model: Audit this model's calibration of the forecasts, beside the raw ones.
        prevalence: The rows' class mix, as `{class: share}`, if it differs from the calibration rows'.
        total: Audit the total of each path over so many periods, or over those in this column.

    Example:
        ```python
        report = deccal.dask.audit("recent/", model=model)
        ```
    """
    roles = roles_of(columns, model)
    if model is None and prevalence is not None:
        raise InputError("prevalence adjusts a model's forecasts. Pass the model too, or leave it out.")
    if model is None and total is not None:
        raise InputError("Only a model knows how errors add up along a path. Pass the model too, or leave `total` out.")
    specs = _specs_of(losses)
    by_path = ByPath.of(total, None)
    with on_cluster(table, client, _listener(progress)) as source:
        return run_audit(
            source, roles, specs, model=model, prevalence=prevalence, by_path=by_path, config=config, registry=registry
        )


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
        levels: Of the quantiles of a number or vector, by default 0.1, 0.5 and 0.9; or of ordered classes.
        total: A number of periods, or the column that has it. The result then has a row for each path, with its key
            columns and the quantiles of its total.
        paths: Add so many joint draws of each path, as columns. With this or `total`, the rows come in no order, and
            the index is their position in the table.
        columns: Their roles; by default, those that the model remembers.
        prevalence: The rows' class mix, as `{class: share}`, if it differs from the calibration rows'.
        output: A new or empty folder, to which the workers write Parquet. Without it the result is lazy.
        client: As for `deccal.dask.calibrate`.

    Example:
        ```python
        frame = deccal.dask.predict(model, "coming/", levels=[0.5, 0.9])
        frame["calibrated_q0.9"].compute()
        ```
    """
    wanted = Predictions(() if levels is None else np.atleast_1d(levels).tolist(), draws=paths)
    by_path = None if total is None else ByPath.of(total, paths)
    return _extended(model, table, columns, wanted, by_path, prevalence, output, client)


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
    """The table, with each row's columns of `Forecast.plan`, such as its `action`.

    The arguments that are not listed here are those of `deccal.dask.predict`.

    Args:
        loss: The decision maker. A parameter may have a value for each row of the table. A budget needs `per`.
        explain: Also add how each order comes about, and its risk of a shortage.
        paths: Make one decision for each path, whose loss gets so many draws of it.

    Example:
        ```python
        deccal.dask.decide(model, "coming/", deccal.loss("newsvendor", under=4, over=1), output="orders/")
        ```
    """
    wanted = Decisions(LossSpec.of(loss), explain=explain)
    return _extended(model, table, columns, wanted, ByPath.of(total, paths), prevalence, output, client)


def update(model: Model, table: object, columns: Columns | None = None, *, client: object = None) -> Model:
    """As `model.update`, with the new rows on a cluster.

    Args:
        model: The model to start from, which stays as it is.
        table: A Dask data frame, or the path of a folder of Parquet files.
        columns: Their roles. By default they are the model's, and the table may then lack the origin and the weight.
        client: As for `deccal.dask.calibrate`.

    Example:
        ```python
        model = deccal.dask.update(model, "last_week/")
        ```
    """
    roles = roles_of(columns, model)
    optional = ("origin", "weight") if columns is None else ()
    with on_cluster(table, client) as source:
        return run_update(source, roles, model, optional)


def backtest(
    table: object,
    columns: Columns,
    loss: Loss,
    *,
    start: object,
    against: str | None = None,
    total: int | str | None = None,
    carry_over: bool = False,
    output: PathLike | None = None,
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """As `deccal.backtest`, with the rows on a cluster. The result's `decisions` are empty.

    The arguments that are not listed here are those of `deccal.dask.calibrate`.

    Args:
        loss: The one decision maker.
        start: The first time that is scored.
        against: The column of the decisions that were really made.
        total: The number of periods of each path, or the column that has it.
        carry_over: Whether what is left over is the next period's stock.
        output: A new or empty folder, to which the workers write each row's decision as Parquet.

    Example:
        ```python
        result = deccal.dask.backtest("past/", columns, deccal.loss("newsvendor", under=4, over=1), start=40)
        ```
    """
    roles = roles_of(columns)
    _require_new(output)
    with on_cluster(table, client, _listener(progress)) as source:
        result, _ = run_backtest(
            source,
            roles,
            LossSpec.of(loss),
            start=lambda _: start,
            against=against,
            by_path=ByPath.of(total, None),
            carry_over=carry_over,
            output=output,
            config=config,
            registry=registry,
        )
    return result


def _extended(
    model: Model,
    table: object,
    columns: Columns | None,
    wanted: Predictions | Decisions,
    by_path: ByPath | None,
    prevalence: Mix,
    output: PathLike | None,
    client: object,
) -> dd.DataFrame:
    roles = roles_of(columns, model)
    _require_new(output)
    with on_cluster(table, client) as source:
        return extend(source, roles, model, wanted, by_path=by_path, prevalence=prevalence, output=output).frame


def _require_new(output: PathLike | None) -> None:
    """Before the work that would fill it."""
    if output is not None:
        new_folder(output)


def _specs_of(losses: Loss | Sequence[Loss]) -> list[LossSpec]:
    given = losses if isinstance(losses, Sequence) and not isinstance(losses, str) else [losses]
    return [LossSpec.of(require_loss(loss)) for loss in given]


def _listener(progress: Progress | None) -> Listener:
    return SILENT if progress is None else Listener(step=progress)
