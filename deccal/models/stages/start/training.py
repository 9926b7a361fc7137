"""A sample made ready for starts to learn from."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly, Configured
from deccal.assembly.options import options_of
from deccal.core.arrays import Array, Indices, Mask, State, unit_of
from deccal.core.atoms import Atoms
from deccal.core.summary import FEWEST_ROWS
from deccal.core.support import piled_dimensions
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.evaluation.evidence.folds import Dealer, Fold, folds_of
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.series.frames import SeriesFrames
from deccal.models.stages.series.short import short_among
from deccal.models.stages.start.started import Started, learn
from deccal.protocols import Covariates, SeesRows, Task, Trait

_FEW_ROWS = 16


@frozen(eq=False)
class Candidate:
    start: Configured
    by_series: bool = False
    """Whether it works in each series' own frame."""

    def __str__(self) -> str:
        options = [f"{key}={value}" for key, value in options_of(self.start.component).items() if value is not None]
        named = f"{self.start.name} ({', '.join(options)})" if options else self.start.name
        return f"{named} by series" if self.by_series else named


@frozen(eq=False, slots=False)
class Training:
    """Rows with their forecasts as atoms, and what they share with every other part of their sample."""

    batch: Batch
    """With its `covariates`."""
    raw: Atoms
    held: HeldOut
    """The folds of the whole sample, and how its rows count in a choice."""
    coding: Coding
    dealer: Dealer
    frames: tuple[bool, bool]
    """Whether the rounds may work in a start's shifts, and in its scales."""
    prior_rows: Array | None = None
    """For the series' frames, if there are any."""

    @classmethod
    def of(cls, task: Task) -> Self:
        """The task's sample, dealt into folds."""
        sample = task.sample
        coding = task.need(Coding)
        folds = folds_of(sample, task.rng) if len(sample) >= FEWEST_ROWS else []
        held = HeldOut(sample, folds, unit_of(sample.outcomes, sample.weights))
        dealer = Dealer.of(sample, folds, task.rng.spawn(1)[0])
        groups = None if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
        covariates = evolve(coding.covariates(sample), folds=dealer(sample), groups=groups)
        scales = "relative-frame" in task.need(Assembly).traits
        shifts = scales and not _piled(sample).any()  # knots in a shifted frame would smear a mass at zero
        batch = evolve(sample, covariates=covariates)
        return cls(batch, atoms_of(sample.forecast), held, coding, dealer, (shifts, scales))

    @property
    def rows(self) -> Covariates:
        return covariates_in(self.batch)

    @property
    def coder(self) -> Callable[[Batch], Batch]:
        """Gives any calibration rows their `covariates`. It holds no rows, so it is light to send to a worker."""
        return partial(_coded, self.coding, self.dealer)

    def take(self, rows: Indices) -> Self:
        return evolve(self, batch=self.batch.take(rows), raw=self.raw.take(rows))

    def rows_under(self, fold: Fold) -> Covariates:
        """Later rows are new to a start that learnt from `fold.train`."""
        if not fold.later:
            return self.rows
        return evolve(self.rows, folds=np.where(np.isin(np.arange(len(self.raw)), fold.train), self.rows.folds, -1))

    @cached_property
    def is_certain(self) -> bool:
        """Whether every forecast is a single point."""
        return self.batch.kind.has_size and is_certain(self.raw)

    def gives_spread(self, forecaster: Callable[[Atoms, Batch], Atoms]) -> bool:
        """Whether it makes more than a point of any row's forecast. The first few rows usually show that."""
        parts = (self.take(np.arange(min(len(self.raw), _FEW_ROWS))), self)
        return any(not is_certain(forecaster(each.raw, each.batch)) for each in parts)

    def candidates(self, assembly: Assembly) -> list[Candidate]:
        traits = set[Trait]()
        if self.batch.kind.has_size and not self.is_certain:
            traits.add("spread")
        if _piled(self.batch).all():
            traits.add("zeros")
        plain = [Candidate(start) for start in assembly.candidates(frozenset(traits))]
        if self.prior_rows is None:
            return plain
        # On short series the pool may do better. A start that sees the rows can find the series by itself.
        by_series = [Candidate(each.start, True) for each in plain if "cautious" not in each.start.traits]
        return by_series + [
            each for each in plain if "cautious" in each.start.traits or not isinstance(each.start.component, SeesRows)
        ]

    @cached_property
    def series_frames(self) -> SeriesFrames | None:
        if self.prior_rows is None or self.coding.series is None:
            return None
        return SeriesFrames.fit(self.batch, self.coding.series, self.prior_rows).without(self.short_series)

    @property
    def short_series(self) -> Mask:
        """By their rows in the whole sample, so that each fold treats a series as the model will."""
        whole = self.held.batch
        return short_among(self.coding.series_places(whole.series, len(whole)), self.coding.series_count)

    @cached_property
    def _in_series_frames(self) -> tuple[Atoms, Array]:
        assert self.series_frames is not None and self.rows.series is not None
        at = self.series_frames.place_unseen(self.batch, self.raw, self.rows.series)
        return at.inside(self.raw, self.series_frames.floor), (self.batch.outcomes - at.centre) / at.scale

    def fit(self, candidate: Candidate, state: State | None = None) -> Started:
        """Pass a `state` if the start itself has been fitted already."""
        if state is None:
            raw, outcomes = self._in_series_frames if candidate.by_series else (self.raw, self.batch.outcomes)
            state = learn(candidate.start, raw, outcomes, self.batch.weights, self.rows)
        return Started(candidate.start, state, *self.frames, self.series_frames if candidate.by_series else None)


def _coded(coding: Coding, dealer: Dealer, batch: Batch) -> Batch:
    return evolve(batch, covariates=evolve(coding.covariates(batch), folds=dealer(batch)))


def is_certain(atoms: Atoms) -> bool:
    return not (atoms.spread() > 1e-12 * np.abs(atoms.mean())).any()


def _piled(batch: Batch) -> Mask:
    return piled_dimensions(batch.outcomes) if batch.kind.has_size else np.zeros(1, bool)
