"""Which outcomes are possible: the bounds and step that the config states, and those that the rows suggest."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.assembly.config import Outcome
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.breaches import FEWEST_BREACHES, Breach, widened
from deccal.core.domain import Domain
from deccal.core.errors import ROW, ROWS, TOTAL, ConfigError, InputError, listed, warn
from deccal.core.support import STRAY_SHARE, Support, infer_support
from deccal.data.batch import Batch
from deccal.data.coding import Coding, Vocabulary
from deccal.data.keyed import total_by
from deccal.data.rows import Rows, count
from deccal.forecasts.inner import means_of
from deccal.forecasts.reach import reach_of
from deccal.protocols import Fit, Inner, Task

_FAR_ABOVE = 0.5  # of the span from the least forecast to the cap
_WIDENINGS = 8  # how often a support that the sample suggests is widened
_STRAYS = 100  # and by how many rows
_ROWS_FOR_A_STRAY = 50  # among fewer, one negative outcome may well be usual
BREACHES = "breaches"
"""The mark, (n, d), of the flags of `Breach` to which a row's support gives way. It is absent if all would be zero."""


@frozen(eq=False)
class Bounds:
    support: Support | None
    reach: Array | None
    """(2, d): the least and greatest mean of the calibration forecasts. For classes, (2, K): their probabilities."""
    negative: Mask | None = None
    """(series, d): where the support's floor of zero does not hold. None if it holds for all."""
    series: Vocabulary | None = None
    """The rows of `negative`."""
    allowed: int = 0
    """The flags of the breaches that the support gives way to."""

    def of_row(self, batch: Batch) -> Support | None:
        """The support of the first row, and so of all that have its marks."""
        flags = batch.marks.get(BREACHES)
        return self.support if flags is None else widened(self.support, flags[0])

    def breaches(self, batch: Batch) -> Indices:
        """By each series' own outcomes in the fit, and by forecasts far above a cap: (n, d)."""
        flags = np.zeros((len(batch), batch.forecast.domain.dimensions), np.intp)
        if self.negative is not None:
            exempt = np.vstack([self.negative, np.zeros_like(self.negative[:1])])
            flags[exempt[Coding(series=self.series).series_places(batch.series, len(batch))]] |= Breach.NEGATIVE
        if self.support is not None and self.reach is not None and np.isfinite(self.support.upper).any():
            least, greatest = self.reach
            top = np.maximum(self.support.upper, greatest)
            flags[means_of(batch.forecast) > top + _FAR_ABOVE * (top - least)] |= Breach.ABOVE
        return flags


@frozen
class SupportStage:
    """Keeps results to the possible outcomes. It notes the `Support` that holds for every series, and its `Bounds`."""

    state_class: ClassVar = Bounds
    is_passive: ClassVar = True  # a forecast that is returned as given is cut to the support in its own form

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Bounds]:
        stated = task.need(Assembly).outcome
        coding = task.need(Coding)
        observed = support_of(task.rows, task.sample, stated, task.rng)
        support, negative = with_zero_floor(task.rows, coding, observed, stated)
        common = support if negative is None else observed
        reach = reach_of(task.sample.forecast)
        series = None if negative is None else coding.series
        bounds = Bounds(support, reach, negative, series, int(allowed_breaches(stated)))
        if common is not None:
            floored = partial(_on_floor, common)
            task = evolve(task, rows=task.rows.update(floored), sample=floored(task.sample)).noting(common)
        fit = inner(task.noting(bounds))
        return evolve(fit, summary=evolve(fit.summary, support=str(common or ""))), bounds

    def mark(self, bounds: Bounds, batch: Batch, inner: Fit, /) -> Batch:
        flags = (bounds.breaches(batch) | batch.marks.get(BREACHES, 0)) & bounds.allowed
        if flags.any() or BREACHES in batch.marks:
            batch = evolve(batch, marks={**batch.marks, BREACHES: flags})
        return inner.marked(batch)

    def apply(self, bounds: Bounds, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        found = inner.averaged(raw, batch)
        if not batch.forecast.domain.is_number:  # only numbers are ever read in parts
            found = Averaged.of(found.atoms)
        support = bounds.of_row(batch)
        return evolve(found, parts=[batch.kind.possible(each, support) for each in found.parts])


def support_in(fit: Fit) -> Support | None:
    """Before it gives way to any breach."""
    bounds = fit.find(Bounds)
    return None if bounds is None else bounds.support


def _on_floor(support: Support, batch: Batch) -> Batch:
    """Stray outcomes below the floor are taken to lie on it."""
    return evolve(batch, outcomes=np.maximum(batch.outcomes, support.lower))


def stated_support(stated: Outcome, domain: Domain) -> Support | None:
    """The bounds and step that the config states, if any."""
    given = _given(stated)
    if given and not domain.outcome_kind.has_size:
        raise ConfigError(f"outcome.{next(iter(given))} is for numbers and vectors. Leave it out for classes.")
    for key, value in given.items():
        if np.shape(value) not in ((), (domain.dimensions,)):
            raise ConfigError(f"outcome.{key} must be one number, or one for each of {domain.dimensions} dimensions.")
    zeros = np.zeros(domain.dimensions)
    support = evolve(
        Support(zeros - np.inf, zeros + np.inf, zeros), **{key: zeros + each for key, each in given.items()}
    )
    if (support.lower > support.upper).any() or not ((support.step >= 0) & np.isfinite(support.step)).all():
        raise ConfigError("outcome.lower must not be above outcome.upper, nor outcome.step below 0.")
    return support if given else None


def support_of(rows: Rows[Batch], sample: Batch, stated: Outcome, rng: Generator) -> Support | None:
    """What the config states, and for the rest what the calibration outcomes agree with."""
    support = stated_support(stated, sample.forecast.domain)
    given = _given(stated)
    found = None if support is None else _outside(rows, _bounds(support), rng)
    if found is not None:
        bounds = ", ".join(f"outcome.{key} = {value}" for key, value in given.items() if key != "step")
        message = f"The outcome {found.outcomes[0].squeeze()} in {ROW} breaks the config's {bounds}."
        raise InputError(
            f"{message} Correct one or the other.", int(found.row[0]), code="impossible-outcome", role="outcomes"
        )
    if stated.infer and sample.kind.has_size:
        support = _inferred(rows, sample.outcomes, {key: getattr(support, key) for key in given}, rng) or support
    found = None if support is None else _outside(rows, support, rng)
    if support is not None and found is not None:
        warn(
            f"The outcome is off the step of {listed(support.step.tolist(), 4)} in {ROWS} of {TOTAL}, as is "
            f"{found.outcomes[0].squeeze()} in {ROW}. Results keep to the step; outcome.step = 0 would lift it.",
            int(found.row[0]),
            code="off-step",
            role="outcomes",
            count=count(_excluded(rows, support)),
            total=count(rows),
        )
    return support


def with_zero_floor(
    rows: Rows[Batch], coding: Coding, support: Support | None, stated: Outcome
) -> tuple[Support | None, Mask | None]:
    """Keep a floor of zero where negative outcomes are strays, such as returns, or belong to a minority of series.

    Gives the support, and in which dimensions each series is exempt from its floor: (series, d), or None if none is.
    """
    if support is None or not stated.infer or stated.lower is not None or np.isfinite(support.lower).all():
        return support, None

    def signs(block: Batch) -> tuple[Indices, Array]:
        outcomes = block.outcomes
        counts = np.stack([outcomes < 0, outcomes == 0, outcomes > 0], axis=1)
        return coding.series_places(block.series, len(block)), counts.astype(np.float64)

    counts = total_by(rows, signs, coding.series_count + 1)
    negatives, zeros, positives = counts.swapaxes(0, 1)
    sizes = counts.sum(axis=1)
    # Beside a mass at zero, rare negatives are another kind of event. Without one, they are the lower tail.
    are_strays = (negatives <= STRAY_SHARE * sizes) & (negatives <= zeros)
    is_signed = (negatives >= FEWEST_BREACHES) & ~are_strays
    other_rows = (sizes * ~is_signed).sum(axis=0)
    allowed = np.maximum(STRAY_SHARE * other_rows, other_rows >= _ROWS_FOR_A_STRAY)
    has_floor = (
        np.isinf(support.lower)
        & positives.any(axis=0)
        & (other_rows > sizes.sum(axis=0) / 2)
        & ((negatives * ~is_signed).sum(axis=0) <= allowed)
    )
    exempt = (is_signed & has_floor)[:-1]
    return evolve(support, lower=np.where(has_floor, 0.0, support.lower)), exempt if exempt.any() else None


def allowed_breaches(stated: Outcome) -> Breach:
    """Those that a support gives way to. What the config states never does."""
    allowed = Breach(0)
    if stated.lower is None:
        allowed |= Breach.BELOW | Breach.NEGATIVE
    if stated.upper is None:
        allowed |= Breach.ABOVE
    if stated.step is None:
        allowed |= Breach.OFF_STEP | Breach.FRACTIONAL
    return allowed


def _inferred(rows: Rows[Batch], outcomes: Array, stated: Mapping[str, Array], rng: Generator) -> Support | None:
    """What the sample's outcomes suggest, widened until the other rows agree."""
    for _ in range(_WIDENINGS):
        support = evolve(infer_support(outcomes), **stated)
        keeps_step = "step" in stated or count(_excluded(rows, support)) <= STRAY_SHARE * count(rows)
        found = _outside(rows, _bounds(support) if keeps_step else support, rng)
        if found is None:
            return support
        outcomes = np.r_[outcomes, found.outcomes]
    return None


def _given(stated: Outcome) -> dict[str, float | tuple[float, ...]]:
    return {key: getattr(stated, key) for key in ("lower", "upper", "step") if getattr(stated, key) is not None}


def _bounds(support: Support) -> Support:
    return evolve(support, step=np.zeros_like(support.step))


def _excluded(rows: Rows[Batch], support: Support) -> Rows[Batch]:
    return rows.update(lambda block: block.take(support.excludes(block.outcomes)))


def _outside(rows: Rows[Batch], support: Support, rng: Generator) -> Batch | None:
    return _excluded(rows, support).draw(_STRAYS, rng)
