"""Which columns play which role, in the command line's words."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from deccal.core.errors import InputError, listed, nearest
from deccal.data.roles import ROLES, RoleColumns
from deccal.models.model import Model
from deccal.tables.bridge import columns_of, with_kinds, with_labels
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
    labels: _Names = (),
    context: _Names = (),
    categorical: _Names = (),
    positive: str | None = None,
    ordered: bool = False,
    interval_width: float | None = None,
    quantile_levels: Sequence[float] | None = None,
    sample_weights: _Names = (),
    **roles: Unpack[RoleColumns],
) -> Columns:
    """The roles of a table's columns. Give one form of forecast; a role takes a name, a glob or a list.

    Args:
        outcome: What happened. Several columns make a vector.
        point: One forecast for each outcome.
        samples: Ensemble members or draws.
        quantiles: Quantiles, with their levels in their names.
        probabilities: Each class's probability, with the classes in their names.
        logits: Each class's logit, likewise.
        normal: The mean, then the standard deviation. For a vector, the means and then the standard deviations.
        labels: Each label's probability, where any number of them may be true.
        context: What the repair, or a decision maker, may also depend on.
        categorical: Context that is categories, even if it looks like numbers.
        positive: The class that a single column of probabilities or logits forecasts.
        ordered: Whether the classes are grades or severities, listed from lowest to highest.
        interval_width: The share of outcomes between columns named like `lower` and `upper`.
        quantile_levels: The level of each column of `quantiles`, in place of those in their names.
        sample_weights: How likely each member of `samples` is.
        **roles: The columns of the other roles, under the names of their flags on the command line, such as
            `time`, `series` or `weight`. Those of labels may have several columns, which make one key.

    Returns:
        What the other functions of `deccal.dask` take as `columns`.

    Example:
        >>> columns(quantiles="q*", outcome="demand", series=["shop", "product"], time="week").series
        ('shop', 'product')
    """
    forecasts = {
        "point": point,
        "samples": samples,
        "quantiles": quantiles,
        "probabilities": probabilities,
        "logits": logits,
        "normal": normal,
        "labels": labels,
    }
    given: dict[str, object] = {form: _tuple(names) for form, names in forecasts.items()}
    given.update(_by_flag(roles))
    if sum(bool(given[form]) for form in FORMS) != 1:
        raise InputError(f"Name the forecast's columns with exactly one of {listed(FORMS)}.")
    given.update(
        outcome=_tuple(outcome),
        context=_tuple(context),
        categorical=_tuple(categorical),
        positive=None if positive is None else str(positive),
        ordered=bool(ordered),
        interval_width=interval_width,
        sample_weights=_tuple(sample_weights),
        quantile_levels=None if quantile_levels is None else tuple(map(float, quantile_levels)),
    )
    return Columns().overridden(given)


def _by_flag(given: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Check the roles' keywords, as Python would if they were spelled out in the signature."""
    roles = {role.flag: role for role in ROLES.values()}
    found = {}
    for flag, names in given.items():
        if flag not in roles:
            known = [*roles, *(columns.__kwdefaults__ or ())]
            raise TypeError(f"columns() got an unexpected keyword argument {flag!r}.{nearest(flag, known)}")
        found[flag] = _tuple(names) if names else ()
        if len(found[flag]) > 1 and not roles[flag].takes_several:
            raise InputError(f"`{flag}` takes one column, not {listed(found[flag])}. Choose one.")
    return found


def roles_of(given: object, model: Model | None = None) -> Columns:
    """The columns that were given, or else the model's."""
    if model is not None and not isinstance(model, Model):
        raise InputError(f"{model!r:.60} is not a model. Make one with calibrate, or open one with deccal.load.")
    if given is None and model is not None:
        given = columns_of(model)
        if given is None:
            raise InputError(
                "The model does not know its columns, as it was not calibrated on a table. "
                "Pass columns=deccal.dask.columns(...)."
            )
    if not isinstance(given, Columns):
        raise InputError(
            'Say which columns play which role, as in deccal.dask.columns(point="forecast", outcome="demand").'
        )
    if model is None:
        return given
    return with_labels(with_kinds(given, model) if given.context else given, model)


def _tuple(names: _Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))
