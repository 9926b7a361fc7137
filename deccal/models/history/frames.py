"""Rows of a history as a table that Polars or DuckDB can read, and back."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from deccal.core.arrays import Array
from deccal.core.domain import Domain, label_key
from deccal.data.batch import Batch
from deccal.forecasts.stored import restored, stored

if TYPE_CHECKING:
    import polars as pl

ARRIVAL = "last_learnt"
"""Beside the rows: the last time that the model had learnt when each one came. NaN for those of the fit."""
_CONTEXT = "context."
_KEYS = ("series", "by", "id")


def frame_of(batch: Batch) -> "pl.DataFrame":
    """A role that the rows lack is a column of nulls, so that all files of a history have one schema."""
    import polars as pl

    count = len(batch)
    domain = batch.forecast.domain
    form, values, weights = stored(batch.forecast)

    def numbers(name: str, column: np.ndarray | None, dtype: Any = pl.Float64) -> pl.Series:
        if column is None:
            return pl.Series(name, [], dtype).extend_constant(None, count)
        return pl.Series(name, column, dtype, nan_to_null=True)

    def texts(name: str, column: np.ndarray | None) -> pl.Series:
        return numbers(name, None, pl.String) if column is None else pl.Series(name, column.tolist(), pl.String)

    def lists(name: str, table: Array | None) -> pl.Series:
        if table is None:
            return numbers(name, None, pl.List(pl.Float64))
        return pl.Series(name, np.ascontiguousarray(table, np.float64)).arr.to_list()

    def times(name: str, column: Array | None) -> list[pl.Series]:
        exact = numbers(f"{name}_number", column)
        return [
            ((exact * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")) if batch.dated else exact).alias(name),
            exact,
        ]

    if domain.classes:
        outcomes = texts("outcome", np.array(_class_keys(domain), object)[batch.outcomes[:, 0].astype(np.intp)])
    else:
        outcomes = (
            numbers("outcome", batch.outcomes[:, 0]) if domain.dimensions == 1 else lists("outcome", batch.outcomes)
        )
    context = [
        (texts if column.dtype == object else numbers)(_CONTEXT + name, column)
        for name, column in batch.context.items()
    ]
    return pl.DataFrame(
        [
            numbers("row", batch.row, pl.Int64),
            *times("time", batch.time),
            *times("origin", batch.origin),
            *(texts(name, getattr(batch, name)) for name in _KEYS),
            lists("forecast", values),
            outcomes,
            numbers("censored", None if batch.censored is None else ~np.isnan(batch.censored), pl.Boolean),
            numbers("weight", batch.weights),
            *context,
            numbers("group", batch.groups, pl.UInt64),
            numbers(ARRIVAL, batch.beside.get(ARRIVAL)),
            numbers("form", None, pl.String).fill_null(json.dumps(form)),
            lists("forecast_weights", weights),
        ]
    )


def batches_of(frame: "pl.DataFrame", domain: Domain, dated: bool) -> Iterator[Batch]:
    """One for each form and width of forecast. They have every role, with missing values where it was not given."""
    import polars as pl

    shapes = frame.with_columns(width=pl.col("forecast").list.len(), equal=pl.col("forecast_weights").is_null())
    for own in shapes.partition_by("form", "width", "equal", maintain_order=True):
        weights = None if own["equal"][0] else _table(own["forecast_weights"])
        outcomes = _outcomes(own["outcome"], domain)
        context = {
            name.removeprefix(_CONTEXT): own[name].to_numpy() for name in own.columns if name.startswith(_CONTEXT)
        }
        keys: dict[str, Any] = {name: own[name].to_numpy() for name in _KEYS}
        yield Batch(
            restored(json.loads(own["form"][0]), _table(own["forecast"]), weights, domain),
            outcomes,
            own["weight"].to_numpy(),
            own["row"].to_numpy(),
            context,
            time=own["time_number"].to_numpy(),
            origin=own["origin_number"].to_numpy(),
            groups=own["group"].fill_null(0).to_numpy(),
            censored=np.where(own["censored"].fill_null(False).to_numpy(), outcomes[:, 0], np.nan),
            beside={ARRIVAL: own[ARRIVAL].to_numpy()},
            dated=dated,
            **keys,
        )


def _table(lists: "pl.Series") -> Array:
    return np.array(lists.list.to_array(cast(int, lists.list.len()[0])).to_numpy(), np.float64, order="C")


def _outcomes(column: "pl.Series", domain: Domain) -> Array:
    if domain.classes:
        codes = {key: float(code) for code, key in enumerate(_class_keys(domain))}
        return np.array(column.replace_strict(codes).to_numpy()[:, None])
    return np.array(column.to_numpy()[:, None]) if domain.dimensions == 1 else _table(column)


def _class_keys(domain: Domain) -> list[str]:
    return [label_key(label) for label in domain.classes]
