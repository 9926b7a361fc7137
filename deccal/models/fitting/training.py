"""A sample made ready for starts to learn from."""

from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, Configured
from deccal.assembly.options import options_of
from deccal.core.arrays import Array, Indices, State
from deccal.core.atoms import Atoms
from deccal.core.support import piles_at_zero
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.evaluation.evidence.folds import Dealer, Fold
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.models.fitting.series_frames import SeriesFrames, choose_prior_rows
from deccal.models.fitting.started import Started, learn
from deccal.protocols import Covariates, SeesRows, Trait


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

    cases: Batch
    raw: Atoms
    rows: Covariates
    coding: Coding
    dealer: Dealer
    frames: tuple[bool, bool]
    """Whether the rounds may work in a start's shifts, and in its scales."""
    prior_rows: Array | None
    """For the series' frames, if there are any."""

    @classmethod
    def of(cls, held: HeldOut, coding: Coding, assembly: Assembly, rng: Generator) -> Self:
        sample, relative = held.cases, "relative-frame" in assembly.traits
        dealer = Dealer.of(sample, held.folds, rng)
        groups = None if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
        rows = evolve(covariates_of(sample, coding, dealer), groups=groups)
        shifts = relative and not _has_zeros(sample)  # knots in a shifted frame would smear a mass at zero
        prior_rows = choose_prior_rows(held, coding.series) if coding.series and sample.kind.has_size else None
        return cls(sample, atoms_of(sample.forecast), rows, coding, dealer, (shifts, relative), prior_rows)

    def take(self, rows: Indices) -> Self:
        return evolve(self, cases=self.cases.take(rows), raw=self.raw.take(rows), rows=self.rows.take(rows))

    def rows_under(self, fold: Fold) -> Covariates:
        """Later rows are new to a start that learnt from `fold.train`."""
        if not fold.later:
            return self.rows
        return evolve(self.rows, folds=np.where(np.isin(np.arange(len(self.raw)), fold.train), self.rows.folds, -1))

    @cached_property
    def is_certain(self) -> bool:
        """Whether every forecast is a single point."""
        return self.cases.kind.has_size and is_certain(self.raw)

    def candidates(self, assembly: Assembly) -> list[Candidate]:
        traits = set[Trait]()
        if self.cases.kind.has_size and not self.is_certain:
            traits.add("spread")
        if _has_zeros(self.cases):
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
        return SeriesFrames.fit(self.cases, self.coding.series, self.prior_rows)

    @cached_property
    def _in_series_frames(self) -> tuple[Atoms, Array]:
        assert self.series_frames is not None and self.rows.series is not None
        at = self.series_frames.place_unseen(self.cases, self.raw, self.rows.series)
        return at.inside(self.raw, self.series_frames.floor), (self.cases.outcomes - at.centre) / at.scale

    def fit(self, candidate: Candidate, state: State | None = None) -> Started:
        """Pass a `state` if the start itself has been fitted already."""
        if state is None:
            raw, outcomes = self._in_series_frames if candidate.by_series else (self.raw, self.cases.outcomes)
            state = learn(candidate.start, raw, outcomes, self.cases.weights, self.rows)
        return Started(candidate.start, state, *self.frames, self.series_frames if candidate.by_series else None)


def covariates_of(cases: Batch, coding: Coding, dealer: Dealer) -> Covariates:
    """Of calibration rows."""
    return evolve(coding.covariates(cases.known, len(cases)), folds=dealer(cases))


def is_certain(atoms: Atoms) -> bool:
    return not (atoms.spread() > 1e-12 * np.abs(atoms.mean())).any()


def _has_zeros(cases: Batch) -> bool:
    return cases.kind.has_size and piles_at_zero(cases.outcomes)
