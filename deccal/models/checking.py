"""The audit of a model: its forecast on new rows, beside the raw one."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, layer_of, merged
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array
from deccal.core.errors import holding, warn
from deccal.core.gathering import among
from deccal.core.progress import Progress
from deccal.data.along_paths import PERIODS, as_totals, by_paths
from deccal.data.batch import Batch, in_memory, sample_of, usable
from deccal.data.censoring import censored_in, count_censored, filled, warn_of_censored
from deccal.data.context import read_context
from deccal.data.rows import Rows, count
from deccal.deciding.losses import Loss, members_of
from deccal.evaluation.auditing.audit import audit_rows
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import row_labels, totals_where_whole
from deccal.forecasts.paths.layout import Layout
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.serving import Served, rows_with_order
from deccal.report.report import Report


def audit_model(
    contents: Contents,
    rows: Rows[Batch],
    losses: Loss | Sequence[Loss],
    odds: Array | None,
    config: ConfigLike,
    registry: Registry,
    progress: Progress | None,
    whole: Batch | None = None,
) -> Report:
    assembly = audit_assembly(contents, config, registry)
    rows, _, left_out = usable(rows)
    _warn_of_own_rows(contents, rows)
    rows = rows.update(partial(as_calibrated, contents, odds))
    report = audit_rows(rows, losses, assembly, registry, progress, left_out, whole)
    return evolve(report, fit=contents.fit.summary)


def as_calibrated(contents: Contents, odds: Array | None, block: Batch) -> Batch:
    """With the model's forecast. The raw one becomes `before`."""
    block = rows_with_order(contents.domain, block)
    context = read_context(block.context, len(block), contents.context)
    repair = Served.of(contents, evolve(block, context=context))
    return evolve(block, forecast=Calibrated(block.forecast, evolve(repair, odds=odds)), before=block.forecast)


def audit_totals_in_blocks(
    contents: Contents,
    rows: Rows[Batch],
    losses: Loss | Sequence[Loss],
    config: ConfigLike,
    registry: Registry,
    progress: Progress | None,
) -> Report:
    """As `audit_totals`, for raw rows that are not all at hand. Each has its number of periods beside it."""

    def totalled(block: Batch) -> Batch:
        with among(block.row):
            return _as_paths(as_calibrated(contents, None, block), block.beside[PERIODS])[0]

    sold_out = count_censored(rows)
    if sold_out:
        warn_of_censored(sold_out, count(rows))
    _warn_of_own_single_rows(contents, rows)
    paths, _, left_out = usable(by_paths(rows).update(totalled))
    return audit_rows(paths, losses, audit_assembly(contents, config, registry), registry, progress, left_out)


def audit_totals(
    contents: Contents,
    batch: Batch,
    periods: ArrayLike,
    losses: Loss | Sequence[Loss],
    config: ConfigLike,
    registry: Registry,
    progress: Progress | None,
) -> Report:
    """`batch` have the calibrated forecast. The raw one says nothing of totals, so there is no `before`."""
    paths, layout = _as_paths(batch, periods)
    sold_out = censored_in(batch)
    if sold_out:
        warn_of_censored(sold_out, len(batch))
    paths = evolve(paths, row=np.arange(len(paths)))
    totals = paths.forecast
    rows, _, left_out = usable(in_memory(paths))
    known = paths.outcomes[~paths.incomplete()]
    index = row_labels(batch.forecast)
    members = members_of(losses, totals.domain, lambda: known)
    for member in members:
        member.require_rows(len(batch), index)
    own = [each.take(layout.heads) for each in members]
    assembly = audit_assembly(contents, config, registry)
    _warn_of_own_single_rows(contents, in_memory(evolve(batch, forecast=cast(Forecast, batch.before), before=None)))
    with among(layout.heads, "loss"):
        return audit_rows(rows, own, assembly, registry, progress, left_out, paths)


def _as_paths(batch: Batch, periods: ArrayLike) -> tuple[Batch, Layout]:
    totals, layout = totals_where_whole(batch.forecast, periods)
    return evolve(as_totals(filled(batch), layout), forecast=totals, before=None), layout


def _warn_of_own_single_rows(contents: Contents, rows: Rows[Batch]) -> None:
    with holding():  # of rows left out, which the paths tell of
        rows = usable(rows)[0]
    _warn_of_own_rows(contents, rows)


def _warn_of_own_rows(contents: Contents, rows: Rows[Batch]) -> None:
    if contents.fingerprint.resembles(Fingerprint.of(rows, sample_of(rows, np.random.default_rng(0)))):
        message = "These look like the model's own calibration rows, which flatter it. Audit it on new rows."
        warn(message, code="own-rows")


def audit_assembly(contents: Contents, config: ConfigLike, registry: Registry) -> Assembly:
    """The model's own components, unless `config` names others."""
    own = contents.assembly
    layer = layer_of(config)
    if "preset" not in layer:
        parts = {part.kind: part.component for part in (*own.parts.values(), own.starts[0])}
        layer = merged(layer_of({**parts, "seed": own.seed, "rounds": {"extra": own.rounds.extra}}), layer)
    return assemble(layer, own.kind, registry, patching=False)
