"""The yes-or-no questions that a tree may ask of a row, and their answers in words."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Covariates, Mask, Sample, Space

ABOVE, EQUAL, MISSING = range(3)
_QUESTIONS = 1024  # in all
_MOST_THRESHOLDS = 31  # for each column
_FEWEST_THRESHOLDS = 2
_FIGURES = 8  # classes or dimensions


@frozen(eq=False)
class Columns:
    """The numeric context, the categorical context's codes, and some linear figures of p(x)."""

    values: Array  # (n, c)
    names: Sequence[str]
    keys: Sequence[Sequence[str] | None]  # of each categorical column
    axes: Array  # (figures, m + 1)

    @classmethod
    def of(cls, sample: Sample, context: Covariates, space: Space) -> "Columns":
        figures, axes = _figures(sample, context, space)
        numeric = sorted(context.numeric)
        categorical = sorted(context.categorical)
        keys = [*(None for _ in numeric), *(context.keys[name] for name in categorical), *(None for _ in figures)]
        return cls(values_of(sample.predicted, context, axes), [*numeric, *categorical, *figures], keys, axes)

    def questions(self) -> Array:
        """(q, 3): the column, how it is tested, and against which threshold."""
        most = int(np.clip(_QUESTIONS // len(self.names), _FEWEST_THRESHOLDS, _MOST_THRESHOLDS))
        found = [(column, *each) for column in range(len(self.names)) for each in self._tests(column, most)]
        return np.array(found, np.float64).reshape(-1, 3)

    def _tests(self, column: int, most: int) -> Iterator[tuple[int, float]]:
        values = self.values[:, column]
        known = values[~np.isnan(values)]
        distinct, counts = np.unique(known, return_counts=True)
        if len(known) < len(values):
            yield MISSING, 0.0
        if self.keys[column] is not None:
            yield from ((EQUAL, code) for code in distinct[np.argsort(-counts, kind="stable")[:most]])
        elif len(distinct) > 1:
            yield from ((ABOVE, threshold) for threshold in _thresholds(known, distinct, most))

    def words(self, path: Sequence[tuple[Array, bool]]) -> str:
        """The rows that gave these answers. Of two bounds on one side, the later is the tighter."""
        told: dict[tuple[float, ...], str] = {}
        settled = {column for (column, how, _), yes in path if yes and how != ABOVE}
        present = {column for (column, how, _), yes in path if yes == (how != MISSING)}
        for (column, how, threshold), yes in path:
            name = self.names[int(column)]
            keys = self.keys[int(column)]
            if column in settled and not yes:
                continue
            if how == ABOVE:
                told[column, yes] = f"{name} {'>' if yes else '≤'} {threshold:,.12g}"
                if column not in present and np.isnan(self.values[:, int(column)]).any():
                    told[column, yes] += " or missing"
            else:
                value = "missing" if how == MISSING or keys is None else keys[int(threshold)]
                told[column, how, threshold] = f"{name} is {'' if yes else 'not '}{value}"
        return " and ".join(words for _, words in sorted(told.items(), key=lambda item: item[0][0]))


def values_of(predicted: Array, context: Covariates, axes: Array) -> Array:
    """(n, c), with NaN where a number or a category is missing."""
    numbers = [context.numeric[name] for name in sorted(context.numeric)]
    codes = [np.where(each < 0, np.nan, each) for _, each in sorted(context.categorical.items())]
    return np.column_stack([*numbers, *codes, predicted @ axes[:, :-1].T + axes[:, -1]])


def answers(values: Array, question: Array) -> Mask:
    """Each row's answer to one question: (n, c) to (n,)."""
    column = values[:, int(question[0])]
    how = question[1]
    threshold = question[2]
    if how == MISSING:
        return np.isnan(column)
    return np.asarray(column > threshold if how == ABOVE else column == threshold)


def _figures(sample: Sample, context: Covariates, space: Space) -> tuple[list[str], Array]:
    """The chances of the commonest classes, or the means that the context does not hold."""
    classes = space.domain.classes
    dimensions = space.domain.dimensions
    if classes:
        chances = space.expand(sample.predicted.mean(axis=0, keepdims=True))[0]
        places = [1] if len(chances) == 2 else np.argsort(-chances, kind="stable")[:_FIGURES].tolist()
        names = [f"the probability of {classes[int(space.anchors[place, 0])]}" for place in places]
        return names, space.linearise((np.arange(len(chances))[:, None] == places).astype(np.float64))
    if any(name.startswith("the forecast's") for name in context.numeric):
        return [], np.empty((0, space.dimension + 1))
    names = ["the forecast's mean"]
    if dimensions > 1:
        names = [f"the forecast's mean {axis + 1}" for axis in range(min(dimensions, _FIGURES))]
    return names, space.linearise(space.anchors[:, :_FIGURES])


def _thresholds(values: Array, distinct: Array, most: int) -> list[float]:
    """Short numbers that split the values at about equal steps, and never two that differ by rounding alone."""
    places = np.arange(len(distinct) - 1)
    if len(places) > most:
        quantiles = np.quantile(values, np.arange(1, most + 1) / (most + 1), method="lower")
        places = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
    lows = distinct[places]
    # A threshold may lie anywhere before the next value, or a third of the way to the next threshold.
    highs = np.maximum(distinct[places + 1], lows + np.diff(lows, append=distinct[places[-1] + 1]) / 3)
    slack = 1e-11 * np.abs(distinct).max()
    return [_shortest(low, high, slack) for low, high in zip(lows, highs, strict=True) if high - low > 100 * slack]


def _shortest(low: float, high: float, slack: float) -> float:
    """A number with few digits from `low` up to, but not at, `high`."""
    for digits in range(-int(np.ceil(np.log10(high - low))), 300):
        threshold = round(float(np.ceil(low * 10.0**digits) / 10.0**digits), digits) + 0.0
        if low <= threshold < high - slack:
            return threshold
    return float(low)
