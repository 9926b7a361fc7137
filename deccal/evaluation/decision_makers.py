"""The decision makers that some past rows are judged by."""

from collections.abc import Sequence
from functools import partial

from deccal.assembly.losses import default_panel
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss, members_of
from deccal.forecasts.inner import rates_of, typical_outcomes


def named_makers(losses: Loss | Sequence[Loss], sample: Batch) -> list[Loss]:
    """Every one that the user's losses stand for."""
    return members_of(losses, sample.forecast.domain, partial(_points, sample), rates_of(sample.forecast))


def default_makers(registry: Registry, sample: Batch) -> list[Loss]:
    return default_panel(sample.forecast.domain, partial(_points, sample), registry, rates_of(sample.forecast))


def _points(sample: Batch) -> Array:
    if sample.forecast.classes:  # one may never have come
        return typical_outcomes(sample.forecast)
    return sample.outcomes[~sample.incomplete()]
