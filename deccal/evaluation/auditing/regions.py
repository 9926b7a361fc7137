"""Sets of rows that one column picks out, in a form that sums over blocks."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from attrs import frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Indices
from deccal.core.kinds.phrases import round_marks, shown
from deccal.data.batch import Batch
from deccal.data.context import Column
from deccal.data.keys import keys_of, places_of
from deccal.forecasts.inner import quantiles_of

_CATEGORIES = 1000
_DIMENSIONS = 12
_MARKS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])


@frozen(eq=False)
class Regions:
    """A column's cells fall into bins, and a region is a set of bins."""

    words: Sequence[str]
    bins: Array  # (regions, bins) of 0 and 1
    marks: Array | None = None
    categories: Sequence[str] = ()

    @classmethod
    def of(cls, subject: str, values: Column) -> "Regions":
        """The last bin is of missing numbers, or of categories that are missing or rare."""
        if values.dtype == object:
            codes, keys, _ = inputs.categories(values, subject)
            common = [keys[code] for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_CATEGORIES]]
            words = [f"{subject} is {key}" for key in (*common, "missing or rare")]
            return cls(words, np.eye(len(words)), categories=common)
        marks = round_marks(np.asarray(values, np.float64), _MARKS)
        places = np.arange(len(marks) + 2)
        words = [f"{subject} is missing"]
        bins = []
        for first, after in combinations(range(len(marks) + 2), 2):
            ends = []
            if first:
                ends.append(f"above {shown(marks[first - 1])}")
            if after <= len(marks):
                ends.append(f"at most {shown(marks[after - 1])}")
            words.append(f"{subject} is {' and '.join(ends) or 'known'}")
            bins.append((places >= first) & (places < after))
        return cls(words, np.array([places == places[-1], *bins], np.float64), np.array(marks))

    def codes(self, values: Column) -> Indices:
        """Each cell's bin."""
        if self.marks is None:
            return np.asarray(places_of(keys_of(values, "context"), self.categories) % self.bins.shape[1])
        numbers = np.asarray(values, np.float64)
        return np.where(np.isnan(numbers), len(self.marks) + 1, np.searchsorted(self.marks, numbers))


EVERYWHERE = Regions([""], np.ones((1, 2)), np.zeros(0))


def columns_of(batch: Batch, levels: Array) -> Iterator[tuple[str, Column]]:
    """What a decision maker can tell of each row: three quantiles of each of a few dimensions, and the context."""
    tables = quantiles_of(batch.forecast, levels).T
    for name, (low, middle, high) in zip(batch.names[:_DIMENSIONS], tables, strict=False):
        of = f" of {name}" if len(tables) > 1 else ""
        yield f"the {100 * levels[1]:g}% quantile{of}", middle
        yield f"the width from the {100 * levels[0]:g}% to the {100 * levels[2]:g}% quantile{of}", high - low
    yield from batch.context.items()
