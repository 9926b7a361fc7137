"""The audit of a model: its forecast on new rows, beside the raw one."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, layer_of, merged
from deccal.assembly.registry import Registry
from deccal.auditing.audit import audit_rows
from deccal.base.arrays import Array
from deccal.base.errors import warn
from deccal.base.gathering import handling
from deccal.base.progress import Progress
from deccal.data.along_paths import as_totals
from deccal.data.cases import Cases, in_memory, sample_of, usable
from deccal.data.censoring import filled, warn_of_censored
from deccal.data.context import read_context
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss, require_loss
from deccal.deciding.outlook import among
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import row_labels, totals_where_whole
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.repair import RowFits
from deccal.report.report import Report


def audit_model(
    contents: Contents,
    rows: Rows[Cases],
    losses: Loss | Sequence[Loss],
    odds: Array | None,
    config: ConfigLike,
    registry: Registry,
    progress: Progress | None,
    whole: Cases | None = None,
) -> Report:
    assembly = audit_assembly(contents, config, registry)
    rows, _, left_out = usable(rows)
    _warn_of_own_rows(contents, rows)

    def calibrate(block: Cases) -> Cases:
        context = read_context(block.context, len(block), contents.context)
        known = contents.known(context, block.series, block.time, block.origin)
        repair = RowFits.of(contents, block.forecast, known, None if contents.by is None else block.by)
        return evolve(block, forecast=Calibrated(block.forecast, evolve(repair, odds=odds)), before=block.forecast)

    report = audit_rows(rows.update(calibrate), losses, assembly, registry, progress, left_out, whole)
    return evolve(report, fit=contents.pooled.summary)


def audit_totals(
    contents: Contents,
    cases: Cases,
    periods: ArrayLike,
    losses: Loss | Sequence[Loss],
    config: ConfigLike,
    registry: Registry,
    progress: Progress | None,
) -> Report:
    """`cases` have the calibrated forecast. The raw one says nothing of totals, so there is no `before`."""
    totals, layout = totals_where_whole(cases.forecast, periods)
    if cases.censored is not None and (sold_out := int(np.isfinite(cases.censored).sum())):
        warn_of_censored(sold_out, len(cases))
    paths = evolve(as_totals(filled(cases), layout), forecast=totals, before=None, row=np.arange(len(totals)))
    rows, _, left_out = usable(in_memory(paths))
    known, index = paths.outcomes[~paths.incomplete()], row_labels(cases.forecast)
    given = losses if isinstance(losses, Sequence) else [losses]
    members = [member for each in given for member in require_loss(each).members(totals.domain, lambda: known)]
    for member in members:
        member.require_rows(len(cases), index)
    own, assembly = [each.take(layout.heads) for each in members], audit_assembly(contents, config, registry)
    with handling(lambda _: None):  # of rows left out, which the paths have told of
        single = usable(in_memory(evolve(cases, forecast=cast(Forecast, cases.before), before=None)))[0]
    _warn_of_own_rows(contents, single)
    with among(layout.heads):
        return audit_rows(rows, own, assembly, registry, progress, left_out, paths)


def _warn_of_own_rows(contents: Contents, rows: Rows[Cases]) -> None:
    if contents.fingerprint.resembles(Fingerprint.of(rows, sample_of(rows, np.random.default_rng(0)))):
        message = "These look like the model's own calibration rows, which flatter it. Audit it on new rows."
        warn(message, code="own-rows")


def audit_assembly(contents: Contents, config: ConfigLike, registry: Registry) -> Assembly:
    """The model's own components, unless `config` names others."""
    own, layer = contents.pooled.assembly, layer_of(config)
    if "preset" not in layer:
        parts = {part.kind: part.component for part in (*own.parts.values(), own.starts[0])}
        layer = merged(layer_of({**parts, "seed": own.seed, "rounds": {"extra": own.rounds.extra}}), layer)
    return assemble(layer, own.kind, registry, patching=False)
