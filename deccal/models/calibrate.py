"""From past forecasts and outcomes to a model."""

from typing import Unpack

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.progress import Progress
from deccal.data.batch import Batch, in_memory
from deccal.data.reading import read_batch
from deccal.data.roles import Roles
from deccal.data.rows import Rows
from deccal.forecasts.forecast import Forecast
from deccal.models.learning import learn
from deccal.models.model import Model


def calibrate(
    forecast: Forecast,
    outcomes: object,
    *,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
    **roles: Unpack[Roles],
) -> Model:
    """Learn to repair a forecast, from its past values and their outcomes.

    Args:
        forecast: The past forecasts.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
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
    return calibrate_rows(in_memory(batch), assembly_for(batch, config, registry), progress)


def assembly_for(like: Batch, config: ConfigLike, registry: Registry | None) -> Assembly:
    """For a fit to rows like these."""
    kind = like.forecast.domain.kind
    horizon = like.origin is not None
    return assemble(config, kind, registry or Registry(), context=bool(like.context), horizon=horizon)


def calibrate_rows(rows: Rows[Batch], assembly: Assembly, progress: Progress | None) -> Model:
    return Model(learn(rows, assembly, progress))
