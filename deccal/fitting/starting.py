"""Choosing a start on held-out rows."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from attrs import frozen

from deccal.assembly.assemble import Assembly, Configured
from deccal.assembly.options import options_of
from deccal.base.arrays import Array, Selection
from deccal.base.progress import Progress
from deccal.data.cases import Cases
from deccal.evidence.heldout import HeldOut
from deccal.fitting.started import Started
from deccal.fitting.summary import Trial
from deccal.forecasts.inner import atoms_of
from deccal.protocols import Atoms, Trait
from deccal.values.support import Support, piles_at_zero


@frozen(eq=False)
class Starts:
    """The candidates for one sample, and how each is fitted to it."""

    candidates: Sequence[Configured]
    sample: Cases
    raw: Atoms
    frames: tuple[bool, bool]  # whether the rounds may work in a start's shifts, and in its scales

    @classmethod
    def of(cls, assembly: Assembly, sample: Cases) -> "Starts":
        raw, traits = atoms_of(sample.forecast), set[Trait]()
        if sample.kind.has_size and raw.spread().any():
            traits.add("spread")
        if sample.kind.has_size and piles_at_zero(sample.outcomes):
            traits.add("zeros")
        relative = "relative-frame" in assembly.traits
        shifts = relative and "zeros" not in traits  # knots in a shifted frame would smear a mass at zero
        return cls(assembly.candidates(frozenset(traits)), sample, raw, (shifts, relative))

    def fit(self, start: Configured, rows: Selection = slice(None)) -> Started:
        sample = self.sample
        return Started.fit(start, self.raw.take(rows), sample.outcomes[rows], sample.weights[rows], self.frames)


@frozen(eq=False)
class Winner:
    start: Configured
    by_fold: Sequence[Started] = ()
    scores: Array = np.empty(0)  # noqa: RUF009
    trials: tuple[Trial, ...] = ()  # of all candidates that were not far behind


def choose_start(starts: Starts, held: HeldOut, support: Support | None, progress: Progress) -> Winner:
    fits = dict[tuple[int, int], Started]()

    @lru_cache(maxsize=1)
    def tested(fold: int) -> Atoms:
        progress(f"choosing a start, fold {fold + 1} of {len(held.folds)}")
        return starts.raw.take(held.folds[fold].test)

    def forecast(rival: int, fold: int) -> Atoms:
        fits[rival, fold] = starts.fit(starts.candidates[rival], held.folds[fold].train)
        return held.cases.kind.possible(fits[rival, fold].apply(tested(fold)), support)

    finishers = held.race(len(starts.candidates), forecast)
    best = list(finishers)[held.best(list(finishers.values()))]
    trials = tuple(Trial(described(starts.candidates[rival]), held.mean(each)) for rival, each in finishers.items())
    return Winner(starts.candidates[best], [fits[best, at] for at in range(len(held.folds))], finishers[best], trials)


def described(start: Configured) -> str:
    options = [f"{key}={value}" for key, value in options_of(start.component).items() if value is not None]
    return f"{start.name} ({', '.join(options)})" if options else start.name
