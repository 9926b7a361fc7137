"""Which columns play which role, in the command line's words."""

from collections.abc import Sequence

from deccal.core.errors import InputError, listed
from deccal.models.model import Model
from deccal.tables.bridge import columns_of, with_kinds
from deccal.tables.columns import FORMS, Columns

_Names = str | Sequence[str]


def columns(
    *,
    outcome: _Names = (),
    point: _Names = (),
    samples: _Names = (),
    quantiles: _Names = (),
    probabilities: _Names = (),
    logits: _Names = (),
    normal: _Names = (),
    context: _Names = (),
    categorical: _Names = (),
    weight: str | None = None,
    time: str | None = None,
    group: _Names = (),
    by: _Names = (),
    series: _Names = (),
    origin: str | None = None,
    censored: str | None = None,
    positive: str | None = None,
    interval_width: float | None = None,
    quantile_levels: Sequence[float] | None = None,
) -> Columns:
    """The roles of a table's columns. Give one form of forecast; a role takes a name, a glob or a list.

    Args:
        outcome: What happened. Several columns make a vector.
        point: One forecast for each outcome.
        samples: Ensemble members or draws.
        quantiles: Quantiles, with their levels in their names.
        probabilities: Each class's probability, with the classes in their names.
        logits: Each class's logit, likewise.
        normal: The mean, then the standard deviation.
        context: What the repair, or a decision maker, may also depend on.
        categorical: Context that is categories, even if it looks like numbers.
        weight: How much each row counts.
        time: When each outcome occurred.
        group: Labels of related rows.
        by: Labels, each of which gets a fit or an audit of its own.
        series: Which thing each row is about. Series share one fit.
        origin: The last time whose outcome was known when each row was forecast.
        censored: True where the outcome is only known to be at least the value given.
        positive: The class that a single column of probabilities or logits forecasts.
        interval_width: The share of outcomes between columns named like `lower` and `upper`.
        quantile_levels: The level of each column of `quantiles`, in place of those in their names.
    """
    given = dict(locals())
    given |= {key: _tuple(given[key]) for key, default in (columns.__kwdefaults__ or {}).items() if default == ()}
    if sum(bool(given[form]) for form in FORMS) != 1:
        raise InputError(f"Name the forecast's columns with exactly one of {listed(FORMS)}.")
    given["positive"] = None if positive is None else str(positive)
    given["quantile_levels"] = None if quantile_levels is None else tuple(map(float, quantile_levels))
    return Columns().overridden(given)


def roles_of(given: object, model: Model | None = None) -> Columns:
    """The columns that were given, or else the model's."""
    if model is not None and not isinstance(model, Model):
        raise InputError(f"{model!r:.60} is not a model. Make one with calibrate, or open one with deccal.load.")
    if given is None and model is not None and (given := columns_of(model)) is None:
        raise InputError(
            "The model does not know its columns, as it was not calibrated on a table. "
            "Pass columns=deccal.dask.columns(...)."
        )
    if not isinstance(given, Columns):
        raise InputError(
            'Say which columns play which role, as in deccal.dask.columns(point="forecast", outcome="demand").'
        )
    return given if model is None or not given.context else with_kinds(given, model)


def _tuple(names: _Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))
