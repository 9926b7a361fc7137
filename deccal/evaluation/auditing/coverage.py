"""The witness against quantiles: someone who bets on which side of each the outcome falls.

What lies between and beyond the quantiles is deccal's own interpolation, and no bet here depends on it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Mask, State, summed_by
from deccal.data.batch import Batch
from deccal.data.rows import Rows
from deccal.evaluation.auditing.ceiling import coverage_ceiling
from deccal.evaluation.auditing.events import Excess, QuantileEvents, evenly_chosen
from deccal.evaluation.auditing.gap import draws_for
from deccal.evaluation.auditing.regions import EVERYWHERE, Regions, columns_of
from deccal.evaluation.evidence.uncertainty import Buckets, estimate
from deccal.forecasts.continuous import Quantiles
from deccal.forecasts.inner import quantiles_of, stated_levels
from deccal.report.findings import Story

_LEVELS = 25  # that are bet on
_VECTOR_LEVELS = 5
_DIMENSIONS = 64  # of a vector, that are bet on
_COLUMNS = 12  # whose regions are kept
_SCEPTICISM = 0.4  # times z²: the log odds that a z-score gives a fault, a little under the ½ of a perfect guess
_LEAST_VARIANCE = 1e-3


def levels_of(rows: Rows[Batch], view: Callable[[Batch], Batch]) -> Array | None:
    """The levels, if the forecast that `view` picks says no more than its quantiles for some rows."""

    def found(block: Batch) -> State:
        levels = stated_levels(view(block).forecast)
        return {} if levels is None else {"levels": np.r_[1, levels]}

    sums = rows.total(found).get("levels")
    return None if sums is None else np.asarray(sums[1:] / sums[0]).round(12)


def as_stated(rows: Rows[Batch], view: Callable[[Batch], Batch], sample: Batch, levels: Array) -> Batch:
    """The sample with its own quantiles again, where drawing it left only atoms."""
    levels = _bet_on(levels, sample)
    wanted = sample.row

    def found(block: Batch) -> State:
        own = view(block.take(np.isin(block.row, wanted)))
        if not len(own):
            return {}
        return {str(own.row[0]): np.c_[own.row, quantiles_of(own.forecast, levels).reshape(len(own), -1)]}

    table = np.concatenate(list(rows.total(found).values()))
    table = table[np.argsort(table[:, 0])]
    values = table[np.searchsorted(table[:, 0], wanted), 1:].reshape(len(wanted), len(levels), -1)
    return evolve(sample, forecast=Quantiles(values, levels), before=None)


def _bet_on(levels: Array, batch: Batch) -> Array:
    return evenly_chosen(levels, _LEVELS if batch.forecast.domain.is_number else _VECTOR_LEVELS)


@frozen(eq=False)
class Bets:
    """A row's stakes are the sum of those of its bins, and come to at most 1."""

    events: QuantileEvents
    regions: Sequence[Regions]
    """For all rows, and then for each of `columns_of`."""
    stakes: dict[int, Array]
    """For some places in `regions`: (bins, dimensions · levels), signed."""
    told: tuple[int, int, int, bool] = (0, 0, 0, False)
    """The clearest case: its column, region and event, and whether that came too often."""

    largest = 1.0

    @classmethod
    def search(cls, searched: Batch, levels: Array, unit: Array) -> "Bets":
        """Stake on each event in each region as its excess deserves, times the chance that the excess is real."""
        events = QuantileEvents(_bet_on(levels, searched), searched.names[:_DIMENSIONS], unit)
        columns = (Regions.of(*each) for each in columns_of(searched, _ends_and_middle(events.levels)))
        bets = cls(events, [EVERYWHERE, *columns], {})
        (promised,), excess = events.of(searched)
        weights = searched.weights[:, None]
        figures = weights * np.c_[np.ones(len(searched)), weights, excess.low, excess.high]
        codes = bets._codes(searched, range(len(bets.regions)))
        # Half of the prior chance of a fault is that it is everywhere. The columns share the other half.
        priors = np.full(len(bets.regions), 0.5 / (len(bets.regions) - 1))
        priors[0] = 0.5
        contrasts = np.kron(np.eye(len(events.names)), events.contrasts)
        clearest = []
        stakes = []
        for place, (regions, prior) in enumerate(zip(bets.regions, priors, strict=True)):
            sums = regions.bins @ summed_by(codes[place], figures, regions.bins.shape[1])
            log_odds, sizes = _evidence(sums, promised)
            log_odds += np.log(prior / log_odds.size)
            region, event = map(int, np.unravel_index(log_odds.argmax(), log_odds.shape))
            clearest.append((log_odds[region, event], (place, region, event, bool(sizes[region, event] > 0))))
            stakes.append(regions.bins.T @ (sizes / (1 + np.exp(-log_odds))) @ contrasts)
        ranked = [told for _, told in sorted(clearest, key=lambda each: -each[0])[:_COLUMNS]]
        bets = evolve(bets, stakes={place: stakes[place] for place, *_ in ranked}, told=ranked[0])
        # The rows with the larger stakes get about 1. Scaling by the very largest would shrink the gap.
        totals = np.abs(bets._summed(searched)).sum(axis=1)
        most = np.average(totals, weights=totals**2) if (totals**2).any() else 1.0
        return evolve(bets, stakes={place: each / most for place, each in bets.stakes.items()})

    def measure(self, batch: Batch, among: Mask) -> tuple[Array, Array, State]:
        """What each row wins, (n,); its excess, low ends and then high ends, (n, 2 · stakes); sums for `story`."""
        place, region, event, too_often = self.told
        excess = self.events.by_level(batch)
        dimension, span = divmod(event, len(self.events.spans))
        told = excess.along(self.events.contrasts[[span]])
        figures = np.c_[np.ones(len(batch)), (told.low if too_often else told.high)[:, dimension]]
        inside = self.regions[place].bins[region, self._codes(batch, [place])[place]]
        sums = np.array([batch.weights * among * inside, batch.weights * among]) @ figures
        ends = np.hstack([excess.low, excess.high]).reshape(len(batch), -1)
        return excess.won(self._stakes(batch)).sum(axis=1), ends, {"story": sums}

    def ceiling(self, sums: State, buckets: Buckets, independent: bool) -> float:
        return coverage_ceiling(sums, buckets, independent)

    def story(self, sums: State) -> Story:
        place, region, event, too_often = self.told
        inside, everywhere = sums["story"]
        where, (weight, excess) = (self.regions[place].words[region], inside) if inside[0] else ("", everywhere)
        promised = float(self.events.contrasts[event % len(self.events.spans)] @ self.events.levels)
        words = self.events.words(event, too_often)
        return Story(where, float(weight / everywhere[0]), words, promised, float(promised + excess / weight))

    def chance_gaps(self, batch: Batch, rng: Generator) -> Array:
        """Mean winnings if each outcome fell at a random level. Ties can only lower the real ones."""
        stakes = self._stakes(batch)
        levels = self.events.levels
        by_cell = stakes @ (np.tri(len(levels), len(levels) + 1) - levels[:, None])
        won = (
            batch.weights @ np.take_along_axis(each, np.searchsorted(levels, draws_for(batch, rng)), axis=1)
            for each in by_cell.swapaxes(0, 1)
        )
        independent = sum(won) / batch.weights.sum()
        # A rare event may come in clusters, or not at all. How outcomes cluster shows in their levels as a whole.
        ranks = self.events.by_level(batch).high.mean(axis=(1, 2))
        related, alone = (estimate(each, ranks).error for each in (batch, evolve(batch, time=None, groups=None)))
        return np.asarray(independent * max(1.0, related / (alone or np.inf)))

    def _codes(self, batch: Batch, places: Sequence[int]) -> dict[int, Indices]:
        columns = [
            np.zeros(len(batch)),
            *(values for _, values in columns_of(batch, _ends_and_middle(self.events.levels))),
        ]
        return {place: self.regions[place].codes(columns[place]) for place in places}

    def _summed(self, batch: Batch) -> Array:
        codes = self._codes(batch, list(self.stakes))
        return np.asarray(sum(self.stakes[place][each] for place, each in codes.items()))

    def _stakes(self, batch: Batch) -> Array:
        """(n, dimensions, levels)."""
        stakes = self._summed(batch)
        stakes = stakes / np.abs(stakes).sum(axis=1, keepdims=True).clip(min=1)
        return np.asarray(stakes).reshape(len(batch), len(self.events.names), len(self.events.levels))


def _ends_and_middle(levels: Array) -> Array:
    return np.asarray(levels[[0, len(levels) // 2, -1]])


def _evidence(sums: Array, promised: Array) -> tuple[Array, Array]:
    """From each region's sums, the log odds of a fault and the stake that it would deserve: (regions, events) twice."""
    weight = sums[:, :1].clip(min=1e-150)
    squared = sums[:, 1:2].clip(min=1e-300)
    excess = Excess(*np.hsplit(sums[:, 2:] / weight, 2)).least()
    # A rare event that came once or twice must not look like proof, so the variance that was seen counts too.
    stated = promised * (1 - promised)
    variance = np.maximum(stated + (excess * (1 - 2 * promised)).clip(min=0) / 2, _LEAST_VARIANCE)
    return _SCEPTICISM * excess**2 / variance * weight**2 / squared, excess / variance
