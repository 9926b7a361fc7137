"""Audit: a report on a table's raw forecasts, or on a model's calibration of them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.errors import InputError
from deccal.data.batch import usable
from deccal.deciding.losses import Loss, members_of
from deccal.evaluation.auditing.audit import audit_rows
from deccal.forecasts.inner import typical_outcomes
from deccal.models.checking import audit_model, audit_totals, audit_totals_in_blocks
from deccal.models.model import Model, contents_of
from deccal.models.serving import repair_of, with_order
from deccal.report.report import Report
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import Mix, known_roles
from deccal.tables.columns import Columns
from deccal.tables.jobs.extend import require_estimable
from deccal.tables.jobs.losses import LossSpec, bound_losses, cost_columns
from deccal.tables.jobs.protocols import Past, TableSource


def audit(
    source: TableSource,
    columns: Columns,
    specs: Sequence[LossSpec] = (),
    *,
    model: Model | None = None,
    prevalence: Mix | Literal["estimate"] = None,
    by_path: ByPath | None = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
) -> Report:
    """As `deccal.audit`; with a `model`, as `model.audit`. `prevalence` and `by_path` need the model."""
    registry = registry or Registry()
    step = source.listener.step
    require_estimable(source, prevalence)
    if not source.is_local:
        _require_no_columns(specs)
    past = source.past(columns)
    losses = bound_losses(specs, past.sample)
    if not source.is_local:
        _require_separable(losses, past)
    # Rows that share a budget are decided together, which takes the whole table.
    whole = past.like if source.is_local else None
    costs = cost_columns(specs)

    if model is None:
        with past.placing(costs):
            kind = past.like.forecast.domain.kind
            assembly = assemble(config, kind, registry, context=bool(past.like.context), patching=False)
            rows, _, left_out = usable(past.rows())
            return audit_rows(rows, losses, assembly, registry, step, left_out, whole)

    with past.placing_sample(costs):
        forecast = model.predict(past.like.forecast, **known_roles(model, past.sample.keywords), prevalence=prevalence)
        repair = repair_of(forecast)
        if by_path is not None and whole is None:
            repair.places()  # refuses rows that form no paths, before any are sorted
    if whole is not None:
        whole = evolve(whole, forecast=forecast, before=with_order(forecast.domain, whole.forecast))
    contents = contents_of(model)
    with past.placing(costs):
        if by_path is None:
            return audit_model(contents, past.rows(), losses, repair.odds, config, registry, step, whole)
        if whole is None:
            rows = past.rows(by_path.periods_column)
            return audit_totals_in_blocks(contents, rows, losses, config, registry, step)
        periods = np.asarray(by_path.periods(past.sample))
        return audit_totals(contents, whole, periods, losses, config, registry, step)


def _require_no_columns(specs: Sequence[LossSpec]) -> None:
    joining = [name for spec in specs for name in spec.joining_limits]
    if joining:
        flag = f"--{joining[0].replace('_', '-')}"
        raise InputError(f"On a cluster, an audit takes no {flag}. Name the files, as in folder/*.parquet.")
    if any(spec.costs for spec in specs):
        raise InputError("On a cluster, an audit's --loss cannot take a value from @COLUMN. Give one number.")


def _require_separable(losses: Sequence[Loss], past: Past) -> None:
    """Refuse losses that cannot be applied to each partition alone."""
    forecast = past.like.forecast
    for member in members_of(losses, forecast.domain, lambda: typical_outcomes(forecast)):
        member.require_rows(past.size, None)
        if member.limits.joins_rows:
            message = f"On a cluster, an audit takes no {member.limits.joining}. Audit in one process."
            raise InputError(message, code="budget-in-parts")
