"""A first draw of censored outcomes, from Kaplan and Meier's (1958) estimate of the standardised errors."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.core.support import Support, infer_support
from deccal.data.batch import Batch
from deccal.data.censoring import chances_of
from deccal.data.coding import Coding, Vocabulary
from deccal.data.rows import Rows
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.series.frames import USUAL_PRIOR_ROWS, SeriesFrames

_SIZES = 8  # without series, rows are scaled in so many bands of their forecast's size
_TAIL_EVENTS = 0.1  # the share of the exact outcomes, the largest, that sets the slope of the assumed tail


@frozen(eq=False)
class KaplanMeier:
    """The distribution of errors over their scale: minus the log of its survival at some marks, and straight beyond."""

    scale: Callable[[Batch], Array]
    support: Support
    marks: Array
    hazard: Array

    @classmethod
    def of(cls, rows: Rows[Batch], sample: Batch) -> "KaplanMeier":
        exact = np.isnan(cast(Array, sample.censored))
        scale = _scale_of(rows, sample)
        support = evolve(infer_support(sample.outcomes), upper=np.full(1, np.inf))
        # A count of at least c is above c − ½, and so is not seen to pass c.
        errors = (sample.outcomes[:, 0] - ~exact * support.step[0] / 2 - sample.forecast.mean()) / scale(sample)
        order = np.lexsort((exact, errors))
        errors = errors[order]
        exact = exact[order]
        weights = sample.weights[order]
        at_risk = np.cumsum(weights[::-1])[::-1]
        hazard = -np.cumsum(np.log1p(-(weights * exact / at_risk).clip(max=0.5)))[exact]
        marks = errors[exact]
        edge = np.quantile(errors[exact], 1 - _TAIL_EVENTS, method="lower")
        exposure = max(weights @ (errors - edge).clip(0) / weights[exact & (errors >= edge)].sum(), 1e-3)
        far = 50.0  # hazards beyond the last mark, which no draw reaches
        return cls(scale, support, np.r_[marks, marks[-1] + far * exposure], np.r_[hazard, hazard[-1] + far])

    def filled(self, batch: Batch) -> Batch:
        least = cast(Array, batch.censored)
        means = batch.forecast.mean()
        scale = self.scale(batch)
        begin = (np.nan_to_num(least) - self.support.step[0] / 2 - means) / scale
        reached = np.interp(begin, self.marks, self.hazard, left=0) - np.log1p(-chances_of(batch))
        drawn = self.support.snap((means + scale * np.interp(reached, self.hazard, self.marks))[:, None])
        return evolve(
            batch, outcomes=np.where(np.isnan(least)[:, None], batch.outcomes, np.fmax(drawn, least[:, None]))
        )


def _scale_of(rows: Rows[Batch], sample: Batch) -> Callable[[Batch], Array]:
    """How large each row's errors are, by its series or else by the size of its forecast."""
    series = Coding.of(rows, evolve(sample, context={})).series
    if series is not None:
        return partial(_series_scale, SeriesFrames.fit(sample, series, np.array(USUAL_PRIOR_ROWS)), series)
    sizes = _sizes(sample)
    misses = np.abs(sample.outcomes[:, 0] - sample.forecast.mean())
    bands = np.array_split(np.argsort(sizes), min(_SIZES, -(-len(sizes) // 100)))
    marks, scales = np.array([[sizes[each].mean(), misses[each].mean()] for each in bands]).T
    return lambda batch: np.interp(_sizes(batch), marks, np.maximum(scales, 1e-3 * scales.max() or 1))


def _series_scale(frames: SeriesFrames, series: Vocabulary, batch: Batch) -> Array:
    return frames.place(atoms_of(batch.forecast), series.codes(cast(np.ndarray, batch.series))).scale[:, 0]


def _sizes(batch: Batch) -> Array:
    atoms = atoms_of(batch.forecast)
    return np.asarray(atoms.spread()[:, 0] + 0.01 * np.abs(atoms.mean()[:, 0]))
