"""What a fit knows of its rows' categories, series and horizons, and how it shows them to a start."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self, cast

import numpy as np
from attrs import field, frozen

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices
from deccal.core.errors import NAMES, about, warn
from deccal.data.batch import Batch
from deccal.data.context import Column, Context
from deccal.data.covariates import Covariates
from deccal.data.keys import Keys, keys_of, places_of
from deccal.data.placeholders import placeholder_fences
from deccal.data.rows import Rows

_POOLED_HORIZONS = 8


@frozen(eq=False, slots=False)
class Vocabulary:
    """The keys of one column. A key's code is its position."""

    keys: tuple[str, ...]

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: -1} | {key: code for code, key in enumerate(self.keys)}

    def codes(self, keys: Keys) -> Indices:
        """-1 for a key that is missing or new."""
        known = self._codes
        absent = -2
        codes = np.array([known.get(key, absent) for key in keys.tolist()], np.intp)
        unfound = codes == absent
        if unfound.any():
            codes[unfound] = places_of(keys[unfound], self.keys)
        return codes


@frozen(eq=False)
class Coding:
    numeric: tuple[str, ...] = ()
    categorical: Mapping[str, Vocabulary] = field(factory=dict)
    series: Vocabulary | None = None
    horizons: Array | None = None
    """(2, h): a few horizons and their shares, which stand for all where a row's own is not known."""
    fences: Mapping[str, Array] = field(factory=dict)
    """(2,) for each numeric column that held placeholders: values below the first or above the second are missing."""

    @classmethod
    def of(cls, rows: Rows[Batch], some: Batch) -> Self:
        """From all `rows`, of which `some` are a sample."""
        numeric = tuple(name for name, values in some.context.items() if values.dtype != object)
        names = [name for name in some.context if name not in numeric]

        def seen(block: Batch) -> list[set[str]]:
            columns = [*(block.context[name] for name in names), () if block.series is None else block.series]
            return united([[set(each) - {None} for each in columns]])

        def united(parts: Sequence[list[set[str]]]) -> list[set[str]]:
            """Too many are refused as soon as they show."""
            found = [set[str]().union(*each) for each in zip(*parts, strict=True)]
            limits.require_series(len(found[-1]))
            for name, keys in zip(names, found, strict=False):
                what = f"categories of the context column {name!r}"
                remedy = "Merge the rarest, or leave the column out if it only names the rows."
                limits.require_at_most(len(keys), limits.CATEGORIES, what, remedy)
            return found

        found = (rows.fold(seen, united) if names or some.series is not None else None) or [set()]
        *categories, series = (Vocabulary(tuple(sorted(keys))) for keys in found)
        horizons = None if some.horizon is None else _typical(some.horizon)
        vocabularies = dict(zip(names, categories, strict=True))
        fences = {name: placeholder_fences(cast(Array, some.context[name])) for name in numeric}
        fences = {name: each for name, each in fences.items() if np.isfinite(each).any()}
        return cls(numeric, vocabularies, None if some.series is None else series, horizons, fences)

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """What the codes of each categorical column stand for."""
        return {name: each.keys for name, each in self.categorical.items()}

    @property
    def series_count(self) -> int:
        return 0 if self.series is None else len(self.series.keys)

    def warn_of_lookalikes(self) -> None:
        for name, keys in self.categories.items():
            warn_of_lookalikes(keys, f"the context column {name!r}", "context")
        if self.series is not None:
            warn_of_lookalikes(self.series.keys, "the series", "series")

    def series_places(self, series: Keys | None, count: int) -> Indices:
        """Each row's place in a table that has a row for each series, and a last one for all other rows."""
        if self.series is None or series is None:
            return np.full(count, self.series_count)
        return self.series.codes(series) % (self.series_count + 1)

    def without_placeholders(self, context: Context) -> Context:
        cleaned = dict(context)
        for name, (low, high) in self.fences.items():
            numbers = as_numbers(name, context[name])
            cleaned[name] = np.where((numbers < low) | (numbers > high), np.nan, numbers)
        return cleaned

    def covariates(self, batch: Batch) -> Covariates:
        """What a start may see of the rows."""
        count = len(batch)
        unknown = np.full(count, -1)
        series = None
        if self.series is not None:
            series = unknown if batch.series is None else self.series.codes(batch.series)
        horizon = None
        if self.horizons is not None:
            horizon = np.full(count, np.nan) if batch.horizon is None else batch.horizon
        return Covariates(
            unknown if batch.folds is None else batch.folds,
            {name: as_numbers(name, batch.context[name]) for name in self.numeric},
            {name: each.codes(as_keys(name, batch.context[name])) for name, each in self.categorical.items()},
            series,
            batch.time,
            horizon,
        )


def as_numbers(name: str, values: Column) -> Array:
    if values.dtype == np.float64:  # checked when the context was read
        return cast(Array, values)
    with about("context", name):
        return inputs.numbers(values, f"The context column {name!r}, which held numbers at calibration,")


def as_keys(name: str, values: Column) -> Keys:
    return cast(Keys, values) if values.dtype == object else keys_of(values, f"The context column {name!r}")


def lookalikes(keys: Iterable[str]) -> list[str]:
    """The keys that differ from another only in case, spaces or leading zeros, side by side."""
    alike = dict[str, list[str]]()
    for key in keys:
        alike.setdefault(" ".join(word.lstrip("0") for word in key.casefold().split()), []).append(key)
    return [key for each in alike.values() if len(each) > 1 for key in each]


def warn_of_lookalikes(keys: Iterable[str], what: str, role: str) -> None:
    alike = lookalikes(keys)
    if alike:
        message = f"Labels of {what} that differ only in case or padding are kept apart."
        warn(f"{message} Spell them alike if they are one: {NAMES}.", code="lookalikes", role=role, names=tuple(alike))


def _typical(horizons: Array) -> Array:
    distinct, counts = np.unique(horizons, return_counts=True)
    if len(distinct) > _POOLED_HORIZONS:
        middles = (np.arange(_POOLED_HORIZONS) + 0.5) / _POOLED_HORIZONS
        distinct, counts = np.unique(np.quantile(horizons, middles, method="nearest"), return_counts=True)
    return np.array([distinct, counts / counts.sum()])
