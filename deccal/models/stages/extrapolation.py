"""Forecasts beyond those that a fit saw for their series.

Held-out scores often choose a repair that all but ignores a noisy forecast. That is right among forecasts like those
seen, and wrong for a promotion, a delisting or a new series. So such a forecast is moved to the edge of the range that
was seen, is repaired there, and the result is carried back along with it.
"""

from typing import ClassVar, Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.support import Support, piled_dimensions
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.data.keyed import Keyed, keyed
from deccal.data.rows import Rows
from deccal.forecasts.inner import means_of
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.series.short import FEWEST_SERIES_ROWS
from deccal.models.stages.start.started import Started
from deccal.models.stages.support import Bounds
from deccal.protocols import Fit, Inner, Task

_SLACK = 0.05  # of a range, beside its expected gap: a new extreme is bound to come up now and then
_ROUNDING = 1e-9
_BANDS = 10  # of forecasts, in which the errors' size is measured
_POWER_PRIOR_ROWS = 3.0  # what the belief that errors grow in proportion is worth, at a log forecast of ±1
_NEGLIGIBLE = 0.1  # of the mean absolute error: forecasts closer to zero than this are alike
_FREE_STRETCH = 2.0  # errors may always grow so much
_NOISIEST = 1 / 3  # and beyond that, to this share of the new forecast


@frozen(eq=False)
class Extrapolation:
    """Each table is (series + 1, d). Its last row serves new series, or all rows if there are no series.

    A short series has a copy of that row.
    """

    low: Array
    high: Array
    bias: Array
    """The total error as a share of the total forecast."""
    error: Array
    """The mean absolute error."""
    power: Array
    """(d,): the size of the errors grows as this power of the forecast, from 0 to 1."""
    piles: Mask
    """(d,): whether outcomes pile up at zero, where a shift would smear them."""
    support: Support | None

    @classmethod
    def of(cls, rows: Rows[Batch], sample: Batch, coding: Coding, support: Support | None, knows_series: bool) -> Self:
        """Unless the repair `knows_series`, what it learnt of one series' forecasts holds for all."""

        def figures(block: Batch) -> Keyed:
            means = means_of(block.forecast)
            errors = block.outcomes - means
            sums = np.stack([np.ones_like(means), means, errors, np.abs(errors)], axis=1)
            # A day that was known to be closed is no evidence against a forecast of zero.
            lows = np.where((means == 0) & (errors == 0), np.inf, means)
            return Keyed.of([coding.series_places(block.series, len(block))], sums, np.c_[lows, -means])

        found = keyed(rows, figures)
        counts, forecasts, errors, sizes = found.sums.swapaxes(0, 1)
        low, negated_high = np.split(found.least, 2, axis=1)
        high = -negated_high
        low = np.minimum(low, high)
        step = 0.0 if support is None else support.step
        if knows_series:
            ends = _with_slack(low, high, counts, np.maximum(sizes / counts, step))
        else:
            ends = _with_slack(low.min(axis=0), high.max(axis=0), counts.sum(axis=0), step)
        own = np.broadcast_arrays(*ends, _share(errors, forecasts), sizes / counts)
        if coding.series is None:
            pooled = [each[0] for each in own]
        else:
            # A large series' rare dip says nothing of a small one, so a new series is set beside their usual sizes.
            usual = forecasts / counts
            ends = _with_slack(usual.min(axis=0), usual.max(axis=0), len(usual), step)
            pooled = [*ends, _share(errors.sum(axis=0), forecasts.sum(axis=0)), np.median(sizes / counts, axis=0)]
        tables = np.repeat(np.array(pooled)[:, None], coding.series_count + 1, axis=1)
        is_long = counts[:, 0] >= FEWEST_SERIES_ROWS
        tables[:, found.keys[0][is_long]] = np.array(own)[:, is_long]
        if not knows_series:  # the range is that of all rows
            tables[:2, found.keys[0]] = own[:2]
        means = means_of(sample.forecast)
        power = [_power(*columns) for columns in zip(means.T, sample.outcomes.T, strict=True)]
        piles = piled_dimensions(sample.outcomes)
        return cls(tables[0], tables[1], tables[2], tables[3], np.array(power), piles, support)

    @classmethod
    def from_reach(cls, reach: Array, error: float) -> Self:
        """Knowing only the least and greatest forecast of all series, (2, d), and roughly the size of an error."""
        low, high = _with_slack(reach[:1], reach[1:], np.inf, 0.0)
        ones = np.ones_like(low)
        return cls(low, high, 0 * ones, error * ones, ones[0], np.ones(len(ones[0]), bool), None)

    def beyond(self, raw: Atoms, series: Indices | None) -> "Beyond | None":
        """None if every row is within its series' range. `series` are codes, with -1 for a new one."""
        support = self.support
        means = raw.mean()
        places = -1 if series is None or len(self.low) == 1 else series
        edges = means.clip(self.low[places], self.high[places])
        if (edges == means).all():
            return None
        is_amount = np.zeros(means.shape[1], bool) if support is None else support.lower >= 0
        step = 0.0 if support is None else support.step
        ratios = np.where(is_amount, _ratios(means, edges, self.error[places], step), 1.0)
        piles = self.piles & is_amount
        stretches = ratios ** np.where(piles, 1.0, self.power)
        return Beyond(means, edges, ratios, stretches, self.bias[places] * edges, piles, support)


@frozen(eq=False)
class Beyond:
    """Rows of which some lie beyond the range. Arrays are (n, d), and the others' edges are their own means."""

    means: Array
    edges: Array
    ratios: Array
    """By what factor an amount grows from the edge to the forecast. 1 for outcomes that have a sign."""
    stretches: Array
    """And its errors."""
    usual_bias: Array
    """At the edge."""
    piles: Mask  # (d,)
    support: Support | None

    def at_edge(self, raw: Atoms) -> Atoms:
        outcomes = raw.outcomes()
        moved = self.edges[:, None] + (outcomes - self.means[:, None]) / self.stretches[:, None]
        says_none = (outcomes == 0) & (self.piles & (self.means > 0))[:, None]
        stays = says_none | (self.means == self.edges)[:, None]
        return Atoms.plain(raw.kind, np.where(stays, outcomes, moved), raw.weights)

    def carried(self, repaired: Averaged) -> Averaged:
        """From the repair of `at_edge` to that of the forecasts themselves."""
        means = [evolve(part, support=self.support).mean() for part in repaired.parts]
        centres = np.tensordot(repaired.shares, means, 1)
        wanted = self._centres(centres)
        # A pile stays at zero, unless the forecast has outgrown the noise that made it.
        is_scaled = self.piles & (self.ratios > 1) & (self.ratios >= _share(self.means, self.edges))
        scaling = _share(wanted, centres).clip(1, _FREE_STRETCH * self.ratios)
        scaling = np.where(is_scaled, scaling, self.stretches)
        is_lower_pile = self.piles & (self.means < self.edges)
        shifts = np.where(is_lower_pile, self._negative_move, wanted - scaling * centres)
        shifts = np.where(is_scaled | (self.means == self.edges), 0.0, shifts)
        parts = [
            evolve(part, centre=scaling * part.centre + shifts, scale=scaling * part.scale) for part in repaired.parts
        ]
        return evolve(repaired, parts=parts)

    def _centres(self, at_edge: Array) -> Array:
        """The bias that is usual for the series grows with the forecast. The rest is regression to the mean."""
        bias = at_edge - self.edges
        usual = bias.clip(np.minimum(self.usual_bias, 0), np.maximum(self.usual_bias, 0))
        shifted = self.means + bias + usual * (self.stretches - 1)
        # On the way down to zero, regression to the mean fades faster than the forecast does.
        lowered = (at_edge - (bias - usual).clip(0) * (1 - self.ratios)) * self.ratios
        return cast(Array, np.where(self.ratios < 1, lowered + self._negative_move, shifted))

    @property
    def _negative_move(self) -> Array:
        """The part of the way down from the edge that lies below zero."""
        return np.asarray(np.minimum(self.means, 0) - np.minimum(self.edges, 0))


@frozen
class ExtrapolationStage:
    """It has nothing to do for classes, or under the paper's own algorithms."""

    state_class: ClassVar = Extrapolation

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Extrapolation | None]:
        fit = inner(task)
        started = fit.find(Started)
        if started is None or not task.sample.kind.has_size or task.need(Assembly).rounds.stop == "gap":
            return fit, None
        coding = task.need(Coding)
        bounds = task.find(Bounds)
        knows_series = coding.series is not None and started.places_series
        return fit, Extrapolation.of(
            task.rows, task.sample, coding, None if bounds is None else bounds.support, knows_series
        )

    def apply(self, state: Extrapolation, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        beyond = state.beyond(raw, covariates_in(batch).series)
        if beyond is None:
            return inner.averaged(raw, batch)
        return beyond.carried(inner.averaged(beyond.at_edge(raw), batch))


def _ratios(means: Array, edges: Array, error: Array, step: Array | float) -> Array:
    """A forecast that is small beside its errors is a poor measure of size, so the plain ratio is tempered there."""
    means = means.clip(0)
    edges = edges.clip(0)
    negligible = np.maximum(_NEGLIGIBLE * error, step)
    down = np.maximum(_share(means + negligible, edges + negligible), _ROUNDING)
    most = np.maximum(_FREE_STRETCH, _share(_NOISIEST * means, error))
    up = np.where(edges > 0, np.minimum(_share(means, edges), most), 1.0)
    return np.select([means < edges, means > edges], [down, up], 1.0)


def _with_slack(low: Array, high: Array, count: Array | float, noise: Array | float) -> tuple[Array, Array]:
    """To pass the others by less than the `noise` is nothing new. But zero is, after clearly positive forecasts."""
    slack = (high - low) * (_SLACK + 1 / count) + noise + _ROUNDING * np.abs(high)
    is_positive = low > _NEGLIGIBLE * noise
    return np.where(is_positive, np.maximum(low - slack, low / 2), low - slack), high + slack


def _share(part: Array, whole: Array) -> Array:
    """Zero where the whole is not positive."""
    part, whole = np.broadcast_arrays(part, whole)
    return cast(Array, np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0))


def _power(means: Array, outcomes: Array) -> float:
    """The slope of the log mean absolute error in the log forecast, over bands of the forecast, shrunk towards 1."""
    order = np.argsort(means, kind="stable")
    positive = order[means[order] > 0]
    if len(positive) < _BANDS:
        return 1.0
    bands = np.array_split(positive, _BANDS)
    sizes = np.array([[means[rows].mean(), np.abs(outcomes - means)[rows].mean()] for rows in bands])
    if not sizes.all():
        return 1.0
    x, y = (np.log(sizes) - np.log(sizes).mean(axis=0)).T
    prior = _POWER_PRIOR_ROWS / len(bands[0])
    return float(np.clip((x @ y + prior) / (x @ x + prior), 0, 1))
