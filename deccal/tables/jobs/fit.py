"""Fit: a model from a table of past forecasts and outcomes."""

from collections.abc import Sequence

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.deciding.losses import Loss
from deccal.deciding.spread import spread_of
from deccal.evaluation.decision_makers import named_makers
from deccal.models.calibrate import calibrate_rows
from deccal.models.model import Model
from deccal.tables.bridge import with_columns
from deccal.tables.columns import Columns
from deccal.tables.jobs.losses import LossSpec, bound_losses, cost_columns
from deccal.tables.jobs.protocols import Past, TableSource


def fit(
    source: TableSource,
    columns: Columns,
    specs: Sequence[LossSpec] = (),
    config: ConfigLike = None,
    registry: Registry | None = None,
) -> Model:
    """As `deccal.calibrate`. The model remembers its columns."""
    past = source.past(columns)
    losses = [each for spec in specs for each in _decision_makers(spec, past, source.is_local)]
    with past.placing(cost_columns(specs)):
        model = calibrate_rows(past.rows(), past.like, losses, config, registry, source.listener.step)
    return with_columns(model, past.sample.columns)


def _decision_makers(spec: LossSpec, past: Past, is_local: bool) -> list[Loss]:
    """On a cluster only a sample's costs are at hand, so a spread of those stands for each row's own."""
    members = named_makers(bound_losses([spec], past.sample), past.like)
    if not is_local and (spec.costs or spec.per):
        return [each for member in members for each in spread_of(member)]
    for member in members:
        member.require_rows(past.size, None)
    return members
