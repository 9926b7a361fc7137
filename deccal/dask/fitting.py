"""The engine's own fit and audit, over rows on a cluster."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import dask
import pandas as pd
from attrs import evolve
from distributed import Client

from deccal.assembly.assemble import assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.auditing.audit import audit_rows
from deccal.base.arrays import spans
from deccal.base.errors import InputError
from deccal.base.progress import Progress
from deccal.dask.connection import connected
from deccal.dask.extending import stated
from deccal.dask.partitions import Partitions, require_size, surveyed, table_of
from deccal.dask.roles import roles_of
from deccal.dask.rows import OnCluster
from deccal.dask.tasks import TaskBlocks
from deccal.data.cases import Cases, read_cases, usable
from deccal.deciding.losses import Loss, require_loss
from deccal.forecasts.inner import typical_outcomes
from deccal.models.calibrate import calibrate_rows
from deccal.models.checking import audit_model
from deccal.models.model import Model, contents_of
from deccal.models.repair import repair_of
from deccal.report.report import Report
from deccal.tables.applying import calibrated
from deccal.tables.bridge import forecast_of, with_columns
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract
from deccal.tables.notices import placing, placing_errors
from deccal.values.domain import Label

_Class = TypeVar("_Class", bound=Label)


def calibrate(
    table: object,
    columns: Columns,
    *,
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Model:
    """As `deccal.calibrate`, with the rows on a cluster. The model remembers its columns.

    Args:
        table: A Dask data frame, or the path of a folder of Parquet files.
        columns: Their roles, from `deccal.dask.columns`.
        client: A `distributed.Client` or a scheduler's address. By default the current client, or
            else a local cluster for the length of the call.
    """
    roles = roles_of(columns)
    with connected(client) as cluster:
        parts = surveyed(table, roles, cluster, outcomes=True)
        specimen = extract(parts.specimen, roles)
        with placing(specimen, opening=parts.opening):
            kind = _cases(specimen).forecast.domain.kind
        has_context, has_horizon = bool(specimen.columns.context), bool(roles.origin)
        assembly = assemble(config, kind, registry or Registry(), context=has_context, horizon=has_horizon)
        model = calibrate_rows(_rows(parts, specimen.columns, cluster), assembly, progress)
    return with_columns(model, specimen.columns)


def audit(
    table: object,
    columns: Columns | None = None,
    losses: Loss | Sequence[Loss] = (),
    *,
    model: Model | None = None,
    prevalence: Mapping[_Class, float] | None = None,
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Report:
    """As `deccal.audit`, with the rows on a cluster; with a `model`, as `model.audit`.

    `columns` are by default the model's. The other arguments are those of `deccal.dask.calibrate`.
    """
    roles, known = roles_of(columns, model), registry or Registry()
    if model is None and prevalence is not None:
        raise InputError("prevalence adjusts a model's forecasts. Pass the model too, or leave it out.")
    with connected(client) as cluster:
        parts = surveyed(table, roles, cluster, outcomes=True)
        specimen = extract(parts.specimen, roles)
        with placing(specimen, opening=parts.opening):
            cases = _cases(specimen)
            odds = None if model is None else repair_of(calibrated(model, specimen, stated(prevalence))).odds
        for each in losses if isinstance(losses, Sequence) and not isinstance(losses, str) else [losses]:
            for member in require_loss(each).members(cases.forecast.domain, lambda: typical_outcomes(cases.forecast)):
                member.require_rows(sum(parts.sizes), None)
        if model is not None:
            rows = _rows(parts, specimen.columns, cluster)
            return audit_model(contents_of(model), rows, losses, odds, config, known, progress)
        assembly = assemble(config, cases.forecast.domain.kind, known, context=bool(cases.context), patching=False)
        used, _, left_out = usable(_rows(parts, specimen.columns, cluster))
        return audit_rows(used, losses, assembly, known, progress, left_out)


def _rows(parts: Partitions, columns: Columns, client: Client) -> OnCluster[Cases]:
    # One graph, so that Dask lets go of each partition before it has read them all.
    roles = dask.delayed(columns, traverse=False)
    tasks = [
        dask.delayed(_read)(part, parts.name, start, size, span, roles)
        for part, start, size in parts.placed()
        for span in spans(size, parts.task_rows)
    ]
    return OnCluster(client, client.compute(tasks))


def _read(part: pd.DataFrame, name: str, start: int, size: int, span: slice, columns: Columns) -> TaskBlocks[Cases]:
    require_size(part, name, size)
    with placing_errors(data := extract(table_of(part.iloc[span], name, start + span.start), columns)):
        return TaskBlocks(list(_cases(data).blocks()))


def _cases(data: Dataset) -> Cases:
    cases = read_cases(forecast_of(data), data.outcomes, **data.keywords)
    return evolve(cases, row=data.table.lines - 1, names=data.columns.outcome)
