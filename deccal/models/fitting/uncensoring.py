"""Filling in censored outcomes, so that a fit can learn from them as from any others.

They are first drawn from Kaplan and Meier's (1958) estimate of the standardised errors. Then, in turn, a quick fit
learns from the filled rows, and they are drawn again from it: stochastic EM (Celeux and Diebolt, 1985).
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.errors import DeccalWarning, InputError
from deccal.core.progress import Progress
from deccal.core.support import Support, infer_support
from deccal.data.batch import Batch, sample_of
from deccal.data.censoring import chances_of, count_censored, drawn_above
from deccal.data.coding import Coding, Vocabulary
from deccal.data.rows import Rows
from deccal.forecasts.inner import atoms_of
from deccal.models.fitting.fit import fit
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.series_frames import USUAL_PRIOR_ROWS, SeriesFrames

_REDRAWS = 2
_SIZES = 8  # without series, rows are scaled in so many bands of their forecast's size
_TAIL_EVENTS = 0.1  # the share of the exact outcomes, the largest, that sets the slope of the assumed tail


def uncensored(rows: Rows[Batch], assembly: Assembly, progress: Progress) -> Rows[Batch]:
    rng = np.random.default_rng(assembly.seed)
    sample = sample_of(rows, rng)
    if sample.censored is None or not count_censored(rows):
        return rows
    if np.isfinite(sample.censored).all():
        raise InputError(
            "Every outcome is censored, so none is known. Give rows that did not sell out.", role="censored"
        )
    rows = rows.update(_Errors.of(rows, sample).filled)
    quick = evolve(assembly, rounds=evolve(assembly.rounds, max=0, stop="held-out", batch=None))
    for draw in range(1, _REDRAWS + 1):
        progress(f"filling in censored outcomes, pass {draw} of {_REDRAWS}")
        with warnings.catch_warnings(action="ignore", category=DeccalWarning):  # the real fit gives them again
            rows = rows.update(partial(_redrawn, fit(rows, quick, lambda _: None), draw))
    return rows


def _redrawn(fitted: Fitted, draw: int, cases: Batch) -> Batch:
    """A row keeps its last draw where the fit reaches no higher than what was seen."""
    if not (own := ~np.isnan(cast(Array, cases.censored))).any():
        return cases
    some, outcomes = cases.take(own), cases.outcomes.copy()
    known = evolve(some.known, folds=fitted.dealer(some) if fitted.dealer else None)
    atoms = evolve(fitted.predict(atoms_of(some.forecast), known), support=fitted.support)
    outcomes[own, 0] = drawn_above(atoms, cast(Array, some.censored), chances_of(some, draw), some.outcomes[:, 0])
    return evolve(cases, outcomes=outcomes)


@frozen(eq=False)
class _Errors:
    """The distribution of errors over their scale: minus the log of its survival at some marks, and straight beyond."""

    scale: Callable[[Batch], Array]
    support: Support
    marks: Array
    hazard: Array

    @classmethod
    def of(cls, rows: Rows[Batch], sample: Batch) -> "_Errors":
        exact, scale = np.isnan(cast(Array, sample.censored)), _scale_of(rows, sample)
        support = evolve(infer_support(sample.outcomes), upper=np.full(1, np.inf))
        # A count of at least c is above c − ½, and so is not seen to pass c.
        errors = (sample.outcomes[:, 0] - ~exact * support.step[0] / 2 - sample.forecast.mean()) / scale(sample)
        order = np.lexsort((exact, errors))
        errors, exact, weights = errors[order], exact[order], sample.weights[order]
        at_risk = np.cumsum(weights[::-1])[::-1]
        hazard = -np.cumsum(np.log1p(-(weights * exact / at_risk).clip(max=0.5)))[exact]
        marks, edge = errors[exact], np.quantile(errors[exact], 1 - _TAIL_EVENTS, method="lower")
        exposure = max(weights @ (errors - edge).clip(0) / weights[exact & (errors >= edge)].sum(), 1e-3)
        far = 50.0  # hazards beyond the last mark, which no draw reaches
        return cls(scale, support, np.r_[marks, marks[-1] + far * exposure], np.r_[hazard, hazard[-1] + far])

    def filled(self, cases: Batch) -> Batch:
        least, means, scale = cast(Array, cases.censored), cases.forecast.mean(), self.scale(cases)
        begin = (np.nan_to_num(least) - self.support.step[0] / 2 - means) / scale
        reached = np.interp(begin, self.marks, self.hazard, left=0) - np.log1p(-chances_of(cases))
        drawn = self.support.snap((means + scale * np.interp(reached, self.hazard, self.marks))[:, None])
        return evolve(
            cases, outcomes=np.where(np.isnan(least)[:, None], cases.outcomes, np.fmax(drawn, least[:, None]))
        )


def _scale_of(rows: Rows[Batch], sample: Batch) -> Callable[[Batch], Array]:
    """How large each row's errors are, by its series or else by the size of its forecast."""
    if (series := Coding.of(rows, evolve(sample, context={})).series) is not None:
        return partial(_series_scale, SeriesFrames.fit(sample, series, np.array(USUAL_PRIOR_ROWS)), series)
    sizes, misses = _sizes(sample), np.abs(sample.outcomes[:, 0] - sample.forecast.mean())
    bands = np.array_split(np.argsort(sizes), min(_SIZES, -(-len(sizes) // 100)))
    marks, scales = np.array([[sizes[each].mean(), misses[each].mean()] for each in bands]).T
    return lambda cases: np.interp(_sizes(cases), marks, np.maximum(scales, 1e-3 * scales.max() or 1))


def _series_scale(frames: SeriesFrames, series: Vocabulary, cases: Batch) -> Array:
    return frames.place(atoms_of(cases.forecast), series.codes(cast(np.ndarray, cases.series))).scale[:, 0]


def _sizes(cases: Batch) -> Array:
    atoms = atoms_of(cases.forecast)
    return np.asarray(atoms.spread()[:, 0] + 0.01 * np.abs(atoms.mean()[:, 0]))
