"""From past forecasts and outcomes to a model."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.errors import warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch, in_memory
from deccal.data.reading import read_batch
from deccal.data.roles import Roles
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss
from deccal.evaluation.decision_makers import named_makers
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import row_labels
from deccal.models.learning import learn
from deccal.models.model import Model
from deccal.models.stages.promises.stated import DecisionMakers, keeps_promises


def calibrate(
    forecast: Forecast,
    outcomes: object,
    *,
    losses: Loss | Sequence[Loss] = (),
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
    **roles: Unpack[Roles],
) -> Model:
    """Learn to repair a forecast, from its past values and their outcomes.

    Args:
        forecast: The past forecasts.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
        losses: The decision makers who matter. The fit checks what it promises them and mends that where it can.
            By default they are those of an audit. The model serves any other loss too.
        config: A `Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        progress: Called with a few words at each step.
        **roles: Columns with a value for each row:

            - `context`: A table of columns, numeric or categorical, that the repair may depend on.
            - `weights`: How much each row counts.
            - `time`: When each outcome occurred. Every choice is then tested on later rows.
            - `groups`: Labels of related rows, which are never split between training and testing.
            - `by`: Labels, each of which gets a separate fit.
            - `series`: Which thing each row is about, in one column or several. Series share one fit, and each gets
              its own centre, spread and shape as far as its rows justify.
            - `origin`: The last time whose outcome was known when the row was forecast. With `time` it gives the
              horizon.
            - `id`: What tells each row from all others, so that an update can correct it.
            - `censored`: True where the outcome is only known to be at least the value given, as when stock ran out.

    Returns:
        The model, which repairs new forecasts from the same source.

    Examples:
        >>> import numpy as np
        >>> import deccal
        >>> past = deccal.Point(np.linspace(10, 20, 200))
        >>> model = deccal.calibrate(past, np.random.default_rng(0).poisson(2 * past.mean()))
        >>> model.predict(deccal.Point([15.0])).quantiles([0.1, 0.9]).shape
        (1, 2)
    """
    batch = read_batch(forecast, outcomes, **roles)
    makers = named_makers(losses, batch)
    for each in makers:
        each.require_rows(len(batch), row_labels(forecast))
    return calibrate_rows(in_memory(batch), batch, makers, config, registry, progress)


def assembly_for(like: Batch, config: ConfigLike, registry: Registry | None) -> Assembly:
    """For a fit to rows like these."""
    kind = like.forecast.domain.kind
    horizon = like.origin is not None
    return assemble(config, kind, registry or Registry(), context=bool(like.context), horizon=horizon)


def calibrate_rows(
    rows: Rows[Batch],
    like: Batch,
    losses: Sequence[Loss],
    config: ConfigLike,
    registry: Registry | None,
    progress: Progress | None,
) -> Model:
    """As `calibrate`, of rows that may be on a cluster. `like` is a sample of them."""
    registry = registry or Registry()
    assembly = assembly_for(like, config, registry)
    if losses and not keeps_promises(assembly):
        warn(
            "The losses are not used: they need the stage 'promises' and held-out rows. Under a preset, name the "
            "decision makers in loss_family instead.",
            code="unused",
            role="loss",
        )
    return Model(learn(rows, assembly, partial(DecisionMakers.of, losses, registry), progress))
