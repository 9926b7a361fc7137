"""What a decision maker's rule may see beside p(x)."""

import numpy as np
from attrs import frozen

from deccal.core import inputs
from deccal.core.arrays import Array, hats, weighted_quantiles
from deccal.core.atoms import Atoms
from deccal.data.coding import as_keys, as_numbers
from deccal.data.context import Column, Context

_KNOTS = 13
_CATEGORIES = 200
_COLUMNS = 1500  # for all of the context
_FEWEST_COLUMNS = 4  # for each of its columns
_RANKED_DIMENSIONS = 4


@frozen(eq=False)
class Numeric:
    """A numeric column, as itself standardised, as hats on quantile knots, and as missing or not."""

    name: str
    knots: Array
    centre: float
    spread: float

    def encode(self, values: Column) -> Array:
        numbers = as_numbers(self.name, values)
        absent = np.isnan(numbers)
        filled = np.where(absent, self.centre, numbers).clip(self.knots[0], self.knots[-1])
        level = ((filled - self.centre) / self.spread).clip(-4, 4)
        return np.column_stack([level, hats(filled, self.knots) * ~absent[:, None], absent])


@frozen(eq=False)
class Categorical:
    """The commonest categories, one-hot. A rarer or new one is all zeros; missing is a category."""

    name: str
    categories: tuple[str | None, ...]

    def encode(self, values: Column) -> Array:
        places = {key: place for place, key in enumerate(self.categories)}
        codes = np.array([places.get(key, -1) for key in as_keys(self.name, values).tolist()], np.intp)
        return np.asarray(codes[:, None] == np.arange(len(self.categories)), np.float64)


@frozen(eq=False)
class Extra:
    """What a rule sees beside p(x): the raw forecast's rank and log spread, and the context."""

    ranks: Array | None = None  # (quantiles, dimensions) of the forecast's mean
    spread: Array | None = None  # the floor of its spread, and the mean and deviation of the log
    numeric: tuple[Numeric, ...] = ()
    categorical: tuple[Categorical, ...] = ()

    @classmethod
    def fit(cls, forecast: Atoms, context: Context, weights: Array) -> "Extra":
        ranks = spread = None
        if forecast.outcome_kind.has_size:
            ranks = weighted_quantiles(forecast.mean()[:, :_RANKED_DIMENSIONS], weights, np.linspace(0, 1, 65))
            spreads = forecast.spread().mean(axis=1)
            if np.ptp(spreads) > 1e-6 * spreads.mean() > 0:
                floor = 0.01 * spreads.mean()
                logs = np.log(spreads + floor)
                spread = np.array([floor, logs.mean(), logs.std()])
        numeric = []
        categorical = []
        width = max(_FEWEST_COLUMNS, _COLUMNS // max(1, len(context)))
        for name, values in context.items():
            if values.dtype == object:
                codes, keys, _ = inputs.categories(values, name)
                mass = np.bincount(codes % (len(keys) + 1), weights, len(keys) + 1)
                common = np.argsort(-mass, kind="stable")[: min(_CATEGORIES, width, np.count_nonzero(mass))]
                categorical.append(Categorical(name, tuple([*keys, None][place] for place in common)))
            else:
                numeric.append(_numeric(name, np.asarray(values, np.float64), weights, min(_KNOTS, width - 2)))
        return cls(ranks, spread, tuple(numeric), tuple(categorical))

    def encode(self, forecast: Atoms, context: Context) -> Array:
        """(n, e). Pass no context to get the forecast's own columns, which come first."""
        columns = [np.empty((len(forecast), 0))]
        if self.ranks is not None:
            for means, marks in zip(forecast.mean().T, self.ranks.T, strict=False):
                distinct, place = np.unique(marks, return_inverse=True)
                levels = np.bincount(place, np.linspace(-1, 1, len(marks))) / np.bincount(place)
                columns.append(np.sqrt(3) * np.interp(means, distinct, levels)[:, None])
        if self.spread is not None:
            floor, mean, deviation = self.spread
            logs = np.log(forecast.spread().mean(axis=1) + floor)
            columns.append(((logs - mean) / deviation).clip(-4, 4)[:, None])
        if context:
            columns += [each.encode(context[each.name]) for each in self.numeric]
            columns += [each.encode(context[each.name]) for each in self.categorical]
        return np.concatenate(columns, axis=1)


def _numeric(name: str, values: Array, weights: Array, count: int) -> Numeric:
    present = ~np.isnan(values)
    if not present.any():
        return Numeric(name, np.zeros(1), 0.0, 1.0)
    values = values[present]
    weights = weights[present]
    knots = np.unique(weighted_quantiles(values, weights, np.linspace(0.001, 0.999, count)))
    values = values.clip(knots[0], knots[-1])
    centre = float(np.average(values, weights=weights))
    spread = float(np.sqrt(np.average((values - centre) ** 2, weights=weights)))
    return Numeric(name, knots, centre, spread if len(knots) > 1 else 1.0)
