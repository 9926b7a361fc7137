"""Each series' own centre and scale, shrunk to the pool's as far as its rows are few.

In these frames all series look alike, so one start can learn from them all. Everything here is a sum over rows.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Mask, summed_by
from deccal.core.atoms import Atoms
from deccal.core.support import piled_dimensions
from deccal.data.batch import Batch
from deccal.data.coding import Vocabulary
from deccal.data.keyed import total_by
from deccal.data.rows import Rows
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.series.short import blanked, short_among

_PRIOR_ROWS = (0.25, 1.0, 3.0, 8.0, 25.0, 80.0, 250.0, 1e9)  # candidate shrinkage strengths, in pseudo-rows
USUAL_PRIOR_ROWS = (80.0, 8.0)  # for the bias and for the scale, where no rows can be held out
_SLOPE_PRIOR = 0.3  # the prior deviation of a bias in proportion to the level
_FULL_WEIGHT = 20  # rows beyond which a series has no more weight in the pool's lines
_WEIGHT, _SQUARED_WEIGHT, _ERROR, _LEVEL, _SIZE, _MISS = range(6)


@frozen(eq=False)
class Placement:
    """Where rows stand: (n, d) each. A forecast plus `bias`, less `centre`, over `scale` is like any other."""

    bias: Array
    centre: Array
    scale: Array

    def inside(self, raw: Atoms, floor: Array) -> Atoms:
        values = (np.maximum(raw.outcomes() + self.bias[:, None], floor) - self.centre[:, None]) / self.scale[:, None]
        return Atoms.plain(raw.kind, values, raw.weights)

    def outside(self, atoms: Atoms) -> Atoms:
        return evolve(atoms, centre=self.centre + self.scale * atoms.centre, scale=self.scale * atoms.scale)


@frozen(eq=False)
class SeriesFrames:
    pool: Array
    """(6, d): the bias as a line in the level; the log scale as a line in the log size; the least size; the level
    of a typical series, in its scales."""
    prior_rows: Array
    """(2,): how strongly a series' bias and scale are shrunk to the pool's, in pseudo-rows."""
    by_spread: bool
    """Whether a series' size is its forecasts' spread, and not their level."""
    zeros: bool
    """Whether outcomes pile up at zero, which then must not move."""
    sums: Array
    """(series, 6, d)."""
    piled: Mask | None = None
    """(d,): the dimensions in which `zeros` holds, if not in all."""

    @classmethod
    def fit(cls, sample: Batch, vocabulary: Vocabulary, prior_rows: Array) -> Self:
        raw = atoms_of(sample.forecast)
        by_spread = bool(np.median(raw.spread()) > 0)
        piled = piled_dimensions(sample.outcomes)
        blank = cls(np.zeros(0), prior_rows, by_spread, bool(piled.any()), np.zeros(0), None if piled.all() else piled)
        terms = blank._terms(raw, sample)
        codes = _codes(sample, vocabulary)
        sums = summed_by(codes, terms, len(vocabulary.keys))
        frames = evolve(blank, pool=_bias_line(sums), sums=sums)
        terms[:, _MISS] = frames._misses(terms, codes)
        sums = summed_by(codes, terms, len(sums))
        return evolve(frames, pool=np.r_[frames.pool, _scale_line(sums)], sums=sums)

    def on(self, rows: Rows[Batch], vocabulary: Vocabulary) -> Self:
        """With the same pool, for the series of all `rows`."""

        def total(frames: SeriesFrames, with_misses: bool) -> Array:
            def sums(block: Batch) -> tuple[Indices, Array]:
                terms = frames._terms(atoms_of(block.forecast), block)
                codes = _codes(block, vocabulary)
                if with_misses:
                    terms[:, _MISS] = frames._misses(terms, codes)
                return codes, terms

            return total_by(rows, sums, len(vocabulary.keys))

        return evolve(self, sums=total(evolve(self, sums=total(self, False)), True))

    def without(self, is_short: Mask) -> Self:
        """Short series still teach the pool, but are placed as new ones are."""
        return evolve(self, sums=blanked(self.sums, is_short))

    @property
    def floor(self) -> Array:
        """The least that a bias may make of a forecast: (d,)."""
        return np.where(self._keeps_zero & (self.sums[:, _LEVEL] >= 0).all(axis=0), 0.0, -np.inf)

    @property
    def _keeps_zero(self) -> Mask:
        return np.asarray(self.zeros) if self.piled is None else self.piled

    def place(self, raw: Atoms, codes: Indices) -> Placement:
        """A new series, of code -1, stands where the pool would put a series like its row."""
        return self._placed(self.sums[codes] * (codes >= 0)[:, None, None], raw)

    def place_unseen(self, batch: Batch, raw: Atoms, codes: Indices) -> Placement:
        """For the rows that were summed: each without its own outcome, or short series would look too regular."""
        terms = self._terms(raw, batch)
        terms[:, _MISS] = self._misses(terms, codes)
        return self._placed(self.sums[codes] - terms, raw)

    def _placed(self, sums: Array, raw: Atoms) -> Placement:
        level = _mean(sums, _LEVEL, raw.mean())
        size = _mean(sums, _SIZE, self._sizes(raw))
        intercept, power, least, typical = self.pool[2:]
        pooled = np.exp(intercept + power * np.log(size + least))
        count = _count(sums)
        own = _mean(sums, _MISS, pooled)
        own = np.where(own > 1e-9 * pooled, own, pooled / (1 + count))  # it has never erred, yet
        scale = pooled * (own / pooled) ** (count / (count + self.prior_rows[1]))
        bias = self._bias(sums, level)
        return Placement(bias, np.where(self._keeps_zero, 0, level + bias - typical * scale), scale)

    def _bias(self, sums: Array, level: Array) -> Array:
        pooled = self.pool[0] + self.pool[1] * level
        count = _count(sums)
        return np.asarray(pooled + (_mean(sums, _ERROR, pooled) - pooled) * count / (count + self.prior_rows[0]))

    def _sizes(self, raw: Atoms) -> Array:
        return raw.spread() if self.by_spread else np.abs(raw.mean())

    def _terms(self, raw: Atoms, batch: Batch) -> Array:
        """What each row adds to its series' sums: (n, 6, d). At first a miss is the whole error."""
        means = raw.mean()
        errors = batch.outcomes - means
        weights = np.broadcast_to(batch.weights[:, None], means.shape)
        terms = (np.ones_like(means), weights, errors, means, self._sizes(raw), np.abs(errors))
        return np.asarray(np.stack(terms, axis=1) * weights[:, None])

    def _misses(self, terms: Array, codes: Indices) -> Array:
        """How far each row's error is from the bias that the series' other rows suggest, times its weight."""
        others = self.sums[codes] - terms
        bias = self._bias(others, _mean(others, _LEVEL, terms[:, _LEVEL] / terms[:, _WEIGHT]))
        return np.asarray(np.abs(terms[:, _ERROR] - terms[:, _WEIGHT] * bias))


def choose_prior_rows(held: HeldOut, vocabulary: Vocabulary) -> Array:
    """How far to trust each series' own bias, and then its own scale: as far as held-out rows bear it out."""
    chosen = np.array(USUAL_PRIOR_ROWS)
    sample = held.batch
    tests = [sample.take(fold.test) for fold in held.folds]
    sides = [(test, atoms_of(test.forecast), _codes(test, vocabulary)) for test in tests]
    is_short = short_among(_codes(sample, vocabulary), len(vocabulary.keys))
    for which in range(2 if tests else 0):
        losses = np.abs(np.log(_PRIOR_ROWS / chosen[which])).clip(max=5)  # near ties go to the usual figure
        for fold, (test, raw, codes) in zip(held.folds, sides, strict=True):
            frames = SeriesFrames.fit(sample.take(fold.train), vocabulary, chosen).without(is_short)
            errors = test.outcomes - raw.mean()
            usual = frames.place(raw, codes).scale
            for place, rows in enumerate(_PRIOR_ROWS):
                at = evolve(frames, prior_rows=np.where(np.arange(2) == which, rows, chosen)).place(raw, codes)
                misses = np.abs(errors - at.bias)
                # Both losses are blind to a series' scale, and grow slowly, so that no wild row decides.
                loss = np.log(at.scale) + 5 * np.log1p(misses / at.scale / 3) if which else np.hypot(1, misses / usual)
                losses[place] += test.weights @ loss.sum(axis=1)
        chosen[which] = _PRIOR_ROWS[losses.argmin()]
    return chosen


def _codes(batch: Batch, vocabulary: Vocabulary) -> Indices:
    assert batch.series is not None
    return vocabulary.codes(batch.series)


def _is_seen(sums: Array) -> Mask:
    """A difference of sums may be left with rounding alone."""
    return np.asarray((sums[:, _SQUARED_WEIGHT] > 0) & (sums[:, _WEIGHT] > 1e-9))


def _count(sums: Array) -> Array:
    """The effective number of rows."""
    return np.divide(
        sums[:, _WEIGHT] ** 2, sums[:, _SQUARED_WEIGHT], out=np.zeros_like(sums[:, 0]), where=_is_seen(sums)
    )


def _mean(sums: Array, term: int, otherwise: Array | float) -> Array:
    found = np.zeros_like(sums[:, 0]) + otherwise
    return np.divide(sums[:, term], sums[:, _WEIGHT], out=found, where=_is_seen(sums))


def _positive_floor(values: Array, level: float) -> Array:
    """A low quantile of each column's values above zero, or 1."""
    return np.array([np.quantile(each[each > 0], level) if (each > 0).any() else 1.0 for each in values.T])


def _bias_line(sums: Array) -> Array:
    rough, level, errors = (_mean(sums, term, 0.0) for term in (_MISS, _LEVEL, _ERROR))
    weights = _count(sums).clip(max=_FULL_WEIGHT) / np.maximum(rough, _positive_floor(rough, 0.25)) ** 2
    return _line(level, errors, weights, 0.0, _SLOPE_PRIOR**-2, -np.inf, np.inf)


def _scale_line(sums: Array) -> Array:
    misses, size, level = (_mean(sums, term, 0.0) for term in (_MISS, _SIZE, _LEVEL))
    least = 0.2 * _positive_floor(size, 0.1)
    misses = np.maximum(misses, _positive_floor(misses, 0.01))
    weights = _count(sums).clip(max=_FULL_WEIGHT) / _FULL_WEIGHT
    line = _line(np.log(size + least), np.log(misses), weights, 0.75, 0.1, 0, 1)
    return np.vstack([line, least, np.median((level / misses)[weights[:, 0] > 0], axis=0)])


def _line(x: Array, y: Array, weights: Array, slope: float, ridge: float, least: float, most: float) -> Array:
    """The intercept and slope of each column, by weighted least squares with a pull towards `slope`: (2, d)."""
    weights = weights + 1e-300
    middle = np.average(x, axis=0, weights=weights)
    height = np.average(y, axis=0, weights=weights)
    found = ((weights * (x - middle) * (y - height)).sum(axis=0) + ridge * slope) / (
        (weights * (x - middle) ** 2).sum(axis=0) + ridge
    )
    return np.array([height - found.clip(least, most) * middle, found.clip(least, most)])
