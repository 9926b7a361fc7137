"""The engine's own fit and audit, over rows on a cluster."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from deccal.assembly.assemble import assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.domain import Label
from deccal.core.errors import InputError
from deccal.core.progress import Progress
from deccal.dask.connection import connected
from deccal.dask.extending import stated
from deccal.dask.reading import Past
from deccal.dask.roles import roles_of
from deccal.data.along_paths import PERIODS, read_periods
from deccal.data.batch import usable
from deccal.deciding.losses import Loss, members_of
from deccal.evaluation.auditing.audit import audit_rows
from deccal.forecasts.inner import typical_outcomes
from deccal.models.calibrate import assembly_for, calibrate_rows
from deccal.models.checking import as_calibrated, audit_model, audit_totals_in_blocks
from deccal.models.model import Model, contents_of
from deccal.models.repair import repair_of
from deccal.report.report import Report
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import calibrated
from deccal.tables.bridge import with_columns
from deccal.tables.columns import Columns
from deccal.tables.notices import placing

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
        past = Past.of(table, roles, cluster)
        with past.placing():
            model = calibrate_rows(past.rows(), assembly_for(past.like, config, registry), progress)
    return with_columns(model, past.specimen.columns)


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

    `columns` are by default the model's. `total` is a number of periods, or the column that has it. The other
    arguments are those of `deccal.dask.calibrate`.
    """
    roles, known = roles_of(columns, model), registry or Registry()
    if model is None and prevalence is not None:
        raise InputError("prevalence adjusts a model's forecasts. Pass the model too, or leave it out.")
    if model is None and total is not None:
        raise InputError("Only a model knows how errors add up along a path. Pass the model too, or leave `total` out.")
    with connected(client) as cluster:
        past = Past.of(table, roles, cluster)
        like, specimen = past.like, past.specimen
        with placing(specimen, opening=past.parts.opening):
            odds = None if model is None else repair_of(calibrated(model, specimen, stated(prevalence))).odds
            if model is not None and total is not None:  # say at once if there can be no paths
                repair_of(as_calibrated(contents_of(model), odds, like).forecast).places()
        for member in members_of(losses, like.forecast.domain, lambda: typical_outcomes(like.forecast)):
            member.require_rows(sum(past.parts.sizes), None)
            if member.limits.joins_rows:
                message = "On a cluster, an audit takes no budget. Audit in one process."
                raise InputError(message, code="budget-in-parts")
        with past.placing():
            if model is not None and total is not None:
                rows = past.rows(lambda data: {PERIODS: read_periods(ByPath(total).periods(data), len(data.table))})
                return audit_totals_in_blocks(contents_of(model), rows, losses, config, known, progress)
            if model is not None:
                return audit_model(contents_of(model), past.rows(), losses, odds, config, known, progress)
            assembly = assemble(config, like.forecast.domain.kind, known, context=bool(like.context), patching=False)
            used, _, left_out = usable(past.rows())
            return audit_rows(used, losses, assembly, known, progress, left_out)
