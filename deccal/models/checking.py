"""The audit of a model: its forecast on new rows, beside the raw one."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, layer_of, merged
from deccal.assembly.registry import Registry
from deccal.auditing.audit import audit_rows
from deccal.base.arrays import Array
from deccal.base.errors import warn
from deccal.base.progress import Progress
from deccal.data.cases import Cases, sample_of, usable
from deccal.data.context import read_context
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss
from deccal.forecasts.calibrated import Calibrated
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
    if contents.fingerprint.resembles(Fingerprint.of(rows, sample_of(rows, np.random.default_rng(0)))):
        message = "These look like the model's own calibration rows, which flatter it. Audit it on new rows."
        warn(message, code="own-rows")

    def calibrate(block: Cases) -> Cases:
        context = read_context(block.context, len(block), contents.context)
        known = contents.known(context, block.series, block.time, block.origin)
        repair = RowFits.of(contents, block.forecast, known, None if contents.by is None else block.by)
        return evolve(block, forecast=Calibrated(block.forecast, evolve(repair, odds=odds)), before=block.forecast)

    report = audit_rows(rows.update(calibrate), losses, assembly, registry, progress, left_out, whole)
    return evolve(report, fit=contents.pooled.summary)


def audit_assembly(contents: Contents, config: ConfigLike, registry: Registry) -> Assembly:
    """The model's own components, unless `config` names others."""
    own, layer = contents.pooled.assembly, layer_of(config)
    if "preset" not in layer:
        parts = {part.kind: part.component for part in (*own.parts.values(), own.starts[0])}
        layer = merged(layer_of({**parts, "seed": own.seed, "rounds": {"extra": own.rounds.extra}}), layer)
    return assemble(layer, own.kind, registry, patching=False)
