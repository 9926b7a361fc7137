"""How large each series' forecasts and errors usually are. A row counts in those units, and a wild one hardly."""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Mask
from deccal_builtins.trackers.numbers import tables

# A series has exponentially weighted sums: its recent absolute error, and that sum's weight; then its usual scale, its
# usual magnitude, and the weight of those two.
RECENT, RECENT_WEIGHT, USUAL, MAGNITUDE, USUAL_WEIGHT = range(5)
WIDTH = 5
_FADES = 0.5 ** (1 / np.array([4, 4, 128, 128, 128]))
_PRIOR_WEIGHT = 0.5  # of the forecast's own spread, in the recent error
_MOST_RECENT = 8.0  # the recent error is believed to within this factor of the forecast's spread
LEAST_SPREAD = 0.02  # of the usual scale
_WILD = 10.0  # usual sizes
_LARGEST_ERROR = 8.0  # scales: no error counts for more in a series' sizes
_LARGE_FORECAST = 1.5  # times the usual one
_SMALL_FORECAST = 3.0  # a forecast so much below the usual one, as for a holiday, says nothing of the level


@frozen(eq=False)
class Sizes:
    """Of the series of some rows. Arrays are (n, 1), but for the first."""

    sums: Array
    usual: Array
    """The usual scale of an error."""
    magnitude: Array
    """Of the row's own forecast: its absolute median plus its spread."""
    usual_magnitude: Array
    sane_magnitude: Array
    """The most that is credible without an outcome to match."""

    @classmethod
    def of(cls, sums: Array, fitted: Array, unit: Array, step: Array) -> Self:
        """A new series is taken to be as its forecast says, or to have the scale `unit` if that has no spread."""
        spread = tables.spread(fitted)
        usual = _mean(sums, USUAL, spread)
        usual = np.where(usual > 0, usual, unit)
        usual = np.maximum(usual, step / 2)  # a series that has been all zeros may yet be off by a whole step
        magnitude = np.abs(fitted[:, [tables.MEDIAN]]) + spread + LEAST_SPREAD * usual
        sane_magnitude = _WILD * _mean(sums, MAGNITUDE, _WILD * unit)
        return cls(sums, usual, magnitude, _mean(sums, MAGNITUDE, magnitude), sane_magnitude)

    @property
    def periods(self) -> Array:
        """How many the series is remembered for."""
        return self.sums[:, [USUAL_WEIGHT]]

    @property
    def least_spread(self) -> Array:
        return LEAST_SPREAD * self.usual

    @property
    def is_small(self) -> Mask:
        """Whether the row's forecast is far below its series' usual one."""
        return np.asarray(_SMALL_FORECAST * self.magnitude < self.usual_magnitude)

    @property
    def usual_share(self) -> Array:
        """The share of the row's forecast that is no larger than is usual for its series."""
        largest = np.minimum(_LARGE_FORECAST * self.usual_magnitude, self.sane_magnitude)
        return np.asarray((largest / self.magnitude).clip(max=1))

    def recent(self, spread: Array) -> Array:
        """The series' recent absolute error, shrunk towards the forecast's `spread`."""
        total = self.sums[:, [RECENT]] + _PRIOR_WEIGHT * spread
        mean = total / (self.sums[:, [RECENT_WEIGHT]] + _PRIOR_WEIGHT)
        return np.asarray(mean.clip(spread / _MOST_RECENT, spread * _MOST_RECENT))

    def is_sane(self, outcomes: Array) -> Mask:
        """False where the forecast blew up: it is far above both its series' usual one and the outcome."""
        return np.asarray(self.magnitude <= np.maximum(self.sane_magnitude, _WILD * np.abs(outcomes)))

    def credence(self, errors: Array, base: Array, scale: Array) -> Array:
        """1, or the inverse square of an error's distance beyond all that the `base` forecast and the series allow."""
        reach = np.maximum(tables.far_reach(base), _WILD * np.maximum(scale, self.usual))
        return np.asarray((reach / np.maximum(reach, np.abs(errors))) ** 2)

    def unit(self, scale: Array) -> Array:
        """In which a row whose forecast has this `scale` counts for the pool."""
        return np.asarray(np.maximum(self.usual, scale / _WILD))

    def terms(self, errors: Array, spread: Array, scale: Array, credence: Array, is_sane: Mask, age: Array) -> Array:
        """What each row adds to its series' sums: (n, WIDTH)."""
        error = np.minimum(np.abs(errors), _LARGEST_ERROR * np.maximum(scale, self.usual))
        usual = np.minimum((error + spread) / 2, _WILD * self.usual)
        magnitude = np.minimum(self.magnitude, _WILD * self.usual_magnitude)
        columns = error * credence, credence, usual * is_sane, magnitude * is_sane, is_sane
        return np.asarray(np.hstack(columns) * _FADES**age)


def learn(sums: Array, terms: Array, elapsed: float, is_shifted: Mask) -> Array:
    """Errors from before a series' level `is_shifted` say nothing of those after it."""
    sums = sums * _FADES**elapsed + terms
    sums[is_shifted, RECENT : RECENT_WEIGHT + 1] = 0
    return np.asarray(sums)


def _mean(sums: Array, column: int, otherwise: Array) -> Array:
    total = sums[:, [column]]
    return np.asarray(np.divide(total, sums[:, [USUAL_WEIGHT]], out=otherwise.copy(), where=total > 0))
