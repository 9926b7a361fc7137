"""From the user's columns to a batch. Each role is read as the table of roles says."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack, cast

import numpy as np
from attrs import evolve

from deccal.core import inputs
from deccal.core.arrays import Array, Mask, first
from deccal.core.domain import Domain
from deccal.core.errors import ROW, ROW_FIRST, InputError, about, nearest
from deccal.data import context as contexts
from deccal.data.batch import Batch
from deccal.data.calendar import is_dated
from deccal.data.context import read_context
from deccal.data.keys import Keys, are_missing, hashed, joined_keys
from deccal.data.numbered import seconds_of, spellings_of
from deccal.data.roles import ROLES, KnownRoles, Roles
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import dimension_names, row_labels


def read_batch(forecast: Forecast, outcomes: object, **roles: Unpack[Roles]) -> Batch:
    """Check the columns of past rows against each other, and copy them."""
    require_roles(roles, Roles)
    require_forecast(forecast, {"outcomes": outcomes, **roles})
    if roles.get("origin") is not None and roles.get("time") is None:
        raise InputError("An origin gives a horizon only beside a time. Give the time too.", role="origin")
    count = len(forecast)
    domain = forecast.domain
    with about("outcomes"):
        seen = domain.outcome_kind.read(outcomes, domain)
    inputs.require_order(dimension_names(forecast), inputs.names_of(outcomes), "of the forecast and the outcomes")
    inputs.require_rows(len(seen), count, "outcomes")
    batch = evolve(
        _with_roles(forecast, seen, roles),
        names=_label_names(outcomes, domain) if domain.labels else _names(outcomes, domain.dimensions),
        layout=layout_of(forecast, roles.get("by"), roles.get("series")),
    )
    used = ~batch.incomplete()
    for name, role in ROLES.items():
        if not role.may_be_missing and getattr(batch, name) is not None:
            _require_values(getattr(batch, name), name, used)
    if batch.groups is not None:
        batch = evolve(batch, groups=hashed(cast(Keys, batch.groups)))
    if batch.censored is not None:
        batch = evolve(batch, censored=_least_outcomes(batch))
    return batch


def read_new(forecast: Forecast, roles: KnownRoles, context: Sequence[str]) -> Batch:
    """Likewise for rows that are to be forecast, with the `context` columns of those names. Values may be missing."""
    return _with_roles(forecast, np.empty((len(forecast), 0)), roles, context)


def require_roles(given: Mapping[str, object], allowed: type[KnownRoles], without: Sequence[str] = ()) -> None:
    """Refuse a keyword that is no role here, as Python does one that is no parameter."""
    names = [name for name in allowed.__annotations__ if name not in without]
    for name in given:
        if name not in names:
            raise TypeError(f"Got an unexpected keyword argument {name!r}.{nearest(name, names)}")


def read_times(time: object, origin: object, count: int) -> tuple[Array | None, Array | None, bool | None]:
    """Each row's time and origin, and whether they are dates."""
    times = None if time is None else _times(time, count, "time")
    origins = None if origin is None else _times(origin, count, "origin")
    return times, origins, _are_dated(time, origin, times, origins)


def _with_roles(forecast: Forecast, outcomes: Array, roles: KnownRoles, context: Sequence[str] | None = None) -> Batch:
    count = len(forecast)
    given: Mapping[str, object] = roles
    columns: dict[str, Any] = {"weights": np.ones(count)}
    for name, role in ROLES.items():
        if given.get(name) is not None:
            columns[name] = _READERS[role.kind](given[name], count, name)
    dated = _are_dated(given.get("time"), given.get("origin"), columns.get("time"), columns.get("origin"))
    table = read_context(given.get("context"), count, context)
    return Batch(forecast, outcomes, row=np.arange(count), context=table, dated=dated, **columns)


def _are_dated(time: object, origin: object, times: Array | None, origins: Array | None) -> bool | None:
    """From the columns as given, and as read. An origin must be like its time, and before it."""
    dated = None if time is None else is_dated(time)
    if times is None or origins is None:
        return dated
    if {dated, is_dated(origin)} == {True, False}:
        message = "One of time and origin is dates, and the other is numbers. Give both alike."
        raise InputError(message, code="unlike-times", role="origin")
    late = origins >= times
    if late.any() and not dated and "mm.yyyy" in spellings_of(np.r_[times, origins]):  # 12.2023 is before 1.2024
        late = seconds_of(origins, "mm.yyyy") >= seconds_of(times, "mm.yyyy")
    if late.any():
        raise InputError(
            f"{ROW_FIRST} has an origin that is not before its time. The origin is the last time whose outcome "
            "was known when the row was forecast. Correct it, or leave the row out.",
            first(late),
            code="origin-not-before-time",
            role="origin",
            count=int(np.sum(late)),
        )
    return dated


def _require_values(values: np.ndarray, name: str, used: Mask) -> None:
    """Each row that is `used` must have one."""
    if ROLES[name].kind == "flag":
        unclear = ~np.isin(values, (0, 1)) & used
        if unclear.any():
            message = f"{ROW_FIRST} does not say whether it is {name}. Give true or 1 if it is, and false or 0 if not."
            raise InputError(message, first(unclear), code="not-a-flag", role=name)
    gaps = (are_missing(values) if values.dtype == object else np.isnan(values)) & used
    if gaps.any():
        message = f"{ROW_FIRST} has no {ROLES[name].flag}. Fill it in, or leave the row out."
        raise InputError(message, first(gaps), code="missing-value", role=name)


def _least_outcomes(batch: Batch) -> Array:
    """From flags in `censored`."""
    domain = batch.forecast.domain
    if not domain.is_number:
        message = f"Only a number can be censored, and this forecast is of {domain}. Leave those rows out."
        raise InputError(message, role="censored")
    return np.where(batch.censored == 1, batch.outcomes[:, 0], np.nan)


def require_forecast(forecast: object, beside: dict[str, object]) -> None:
    if not isinstance(forecast, Forecast):
        raise InputError(
            f"A forecast must say what its numbers mean, and {type(forecast).__name__} does not. Wrap it in "
            "deccal.Point, Samples, Quantiles, Parametric, Probabilities or Labels."
        )
    indexes = {"the forecast": row_labels(forecast)}
    for name, values in beside.items():
        indexes |= inputs.indexes_of(name, values)
    inputs.require_aligned(indexes)


def layout_of(forecast: Forecast, by: object, series: object) -> dict[str, tuple[str, ...]]:
    """The names of the columns that are taken by position."""
    return {"the forecast": dimension_names(forecast), "`by`": inputs.names_of(by), "`series`": inputs.names_of(series)}


def read_key(labels: object, count: int, role: str) -> Keys:
    """Each row's key, from one column of labels or from several."""
    columns = contexts.columns_of(labels)
    if not columns:
        raise InputError(f"`{role}` has no columns. Pass a label for each row, or leave it out.", role=role)
    keys = joined_keys(list(columns.values()), role)
    inputs.require_rows(len(keys), count, role)
    return keys


def _names(outcomes: object, dimensions: int) -> tuple[str, ...]:
    names = tuple(getattr(outcomes, "columns", [getattr(outcomes, "name", None)]))
    if len(names) == dimensions and all(isinstance(name, str) and name for name in names):
        return names
    return ("the outcome",) if dimensions == 1 else tuple(f"outcome {axis + 1}" for axis in range(dimensions))


def _label_names(outcomes: object, domain: Domain) -> tuple[str, ...]:
    """Labels that are only numbered take the names of the outcomes' columns."""
    columns = inputs.names_of(outcomes)
    return (
        columns if len(columns) == domain.dimensions and not domain.has_named_labels else tuple(map(str, domain.labels))
    )


def _times(values: object, count: int, role: str) -> Array:
    with about(role):
        times = inputs.times(values, role)
        inputs.require_rows(len(times), count, role)
    return times


def _numbers(values: object, count: int, role: str) -> Array:
    with about(role):
        numbers = np.asarray(inputs.column(inputs.numbers(values, role), role), np.float64)
        inputs.require_rows(len(numbers), count, role)
    return numbers


def _weights(values: object, count: int, role: str) -> Array:
    weights = _numbers(values, count, role)
    if (weights < 0).any():
        message = f"The weight of {ROW} is negative. Use 0 to leave a row out."
        raise InputError(message, first(weights < 0), code="negative-weight", role=role)
    return weights


_READERS: Mapping[str, Callable[[object, int, str], np.ndarray]] = {
    "key": read_key,
    "time": _times,
    "weight": _weights,
    "flag": _numbers,
}
