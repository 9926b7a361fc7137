"""From past forecasts and outcomes to a model."""

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.progress import Progress
from deccal.data.batch import Batch, in_memory, read_batch
from deccal.data.rows import Rows
from deccal.forecasts.forecast import Forecast
from deccal.models.learning import learn
from deccal.models.model import Model


def calibrate(
    forecast: Forecast,
    outcomes: object,
    *,
    context: object = None,
    weights: object = None,
    time: object = None,
    groups: object = None,
    by: object = None,
    series: object = None,
    origin: object = None,
    censored: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn to repair a forecast, from its past values and their outcomes.

    Args:
        forecast: The past forecasts.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
        context: A table of columns, numeric or categorical, that the repair may depend on.
        weights: How much each row counts.
        time: When each outcome occurred. Every choice is then tested on later rows.
        groups: Labels of related rows, which are never split between training and testing.
        by: Labels, each of which gets a separate fit.
        series: Which thing each row is about, in one column or several. Series share one fit, and each gets its
            own centre, spread and shape as far as its rows justify.
        origin: The last time whose outcome was known when the row was forecast. With `time` it gives the horizon.
        censored: True where the outcome is only known to be at least the value given, as when stock ran out.
        config: A `Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        progress: Called with a few words at each step.
    """
    cases = read_batch(
        forecast,
        outcomes,
        context=context,
        weights=weights,
        time=time,
        groups=groups,
        by=by,
        series=series,
        origin=origin,
        censored=censored,
    )
    return calibrate_rows(in_memory(cases), assembly_for(cases, config, registry), progress)


def assembly_for(like: Batch, config: ConfigLike, registry: Registry | None) -> Assembly:
    """For a fit to rows like these."""
    kind, horizon = like.forecast.domain.kind, like.origin is not None
    return assemble(config, kind, registry or Registry(), context=bool(like.context), horizon=horizon)


def calibrate_rows(rows: Rows[Batch], assembly: Assembly, progress: Progress | None) -> Model:
    return Model(learn(rows, assembly, progress))
