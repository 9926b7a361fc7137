"""The one way in which the engine chooses: by the score on rows that the fit did not see."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.base.arrays import Array, Indices, Mask
from deccal.data.cases import Cases
from deccal.evidence.uncertainty import Estimate, estimate
from deccal.values.atoms import Atoms

FOLDS = 4
_RACE_ROWS = 500  # on fewer, nobody drops out
_ENOUGH_ROWS = 4500
CHEAP_CELLS = 400_000  # rows times coordinates below which rounds are quick, and nothing is skimped
_ODDS = 200
_LATER = (0.4, 0.6, 0.8)  # with time, where each held-out stretch begins


@frozen(eq=False)
class Fold:
    train: Indices
    test: Indices


@frozen(eq=False)
class HeldOut:
    """Folds of a sample. A rival, be it a start, a frame or a number of rounds, is a forecast for each fold."""

    cases: Cases
    folds: Sequence[Fold]
    unit: Array

    @property
    def tested(self) -> Indices:
        return np.concatenate([fold.test for fold in self.folds])

    def enough(self, width: int) -> "HeldOut":
        """The first few folds, if they hold out enough rows and each row has many (`width`) coordinates."""
        sizes = np.cumsum([len(fold.test) for fold in self.folds])
        return evolve(self, folds=self.folds[: int(np.searchsorted(sizes, max(_ENOUGH_ROWS, CHEAP_CELLS / width))) + 1])

    def scores(self, forecasts: Sequence[Atoms]) -> Array:
        """Each held-out row's score, in the user's units."""
        pairs = zip(forecasts, self.folds, strict=True)
        return np.concatenate(
            [self.cases.kind.score(each, self.cases.outcomes[fold.test], self.unit) for each, fold in pairs]
        )

    def mean(self, scores: Array) -> float:
        return float(np.average(scores, weights=self.cases.weights[self.tested]))

    def race(self, count: int, forecast: Callable[[int, int], Atoms]) -> dict[int, Array]:
        """The scores of the rivals that finish. `forecast(rival, fold)` is asked for one fold after another.

        A rival drops out once it trails the leader by two paired standard errors.
        """
        running = {rival: np.empty(0) for rival in range(count)}
        weights = self.cases.weights[self.tested]
        for place, fold in enumerate(self.folds):
            if place and (seen := len(next(iter(running.values())))) >= _RACE_ROWS:
                shares = weights[:seen] / weights[:seen].sum()
                leader = min(running.values(), key=lambda scores: float(shares @ scores))
                cases = self.cases.take(self.tested[:seen])
                behind = {rival: estimate(cases, scores - leader) for rival, scores in running.items()}
                running = {rival: running[rival] for rival, by in behind.items() if by.value <= by.margin(0.975)}
            outcomes = self.cases.outcomes[fold.test]
            for rival, scores in running.items():
                running[rival] = np.r_[scores, self.cases.kind.score(forecast(rival, place), outcomes, self.unit)]
        return running

    def best(self, rivals: Sequence[Array]) -> int:
        """The first rival that no other beats by more than rounding."""
        means = np.array([self.mean(scores) for scores in rivals])
        return int((means <= means.min() + 1e-9 * abs(means.min())).argmax())

    def gain(self, before: Array, after: Array) -> Estimate:
        """With its paired standard error. One held-out time shows no serial dependence, so its rows are taken alone."""
        cases = self.cases.take(self.tested)
        found = estimate(cases, before - after)
        return found if found.freedom else estimate(evolve(cases, time=None), before - after)

    def clearly_better(self, before: Array, after: Array, errors: float = 2) -> bool:
        """Whether the gain is over so many standard errors.

        A few huge gains would hide the rest in their variance, so the gains are also tried with the largest capped.
        """
        cap = np.sort(before - after)[-min(len(before), 4 + len(before) // 1000)]
        gains = (self.gain(before, after), self.gain(before, np.maximum(after, before - cap)))
        return any(gain.freedom and gain.value > errors * gain.error + 1e-9 * np.median(before) for gain in gains)

    def disproves(self, raw: Array, fitted: Array) -> bool:
        """For independent rows of classes: whether their outcomes are far likelier under the fit.

        A few outcomes that the forecast ruled out are proof enough, though too few for a standard error.
        """
        cases = self.cases.take(self.tested)
        if cases.kind.has_size or cases.time is not None or cases.groups is not None:
            return False
        weights = cases.weights * cases.weights.sum() / (cases.weights @ cases.weights)
        return bool(np.minimum(weights, 1) @ (raw - fitted) > np.log(_ODDS))


def folds_of(cases: Cases, rng: Generator) -> list[Fold]:
    """Random folds that keep groups whole; with time, later rows held out from earlier ones, the latest first."""
    if cases.time is None:
        return partition(cases, rng)
    second = cases.time[cases.time > cases.time.min()].min(initial=np.inf)  # the first time is never held out
    cuts = np.unique([*np.maximum(np.quantile(cases.time, _LATER, method="higher"), second), np.inf])
    pairs = [
        apart(cases, cases.time < begin, (cases.time >= begin) & (cases.time < end), rng)
        for begin, end in pairwise(cuts)
    ]
    return _folds(pairs[::-1])


def partition(cases: Cases, rng: Generator, count: int = FOLDS) -> list[Fold]:
    """Folds that hold out each row once. With time they are stretches, which keep each time whole."""
    if cases.time is not None:
        cuts = np.quantile(cases.time, np.arange(1, count) / count, method="higher")
        fold = np.searchsorted(cuts, cases.time, side="right")
    else:
        unit = np.unique(cases.row if cases.groups is None else cases.groups, return_inverse=True)[1]
        fold = (rng.permutation(unit.max() + 1) % count)[unit]
    return _folds([(fold != each, fold == each) for each in range(count)])


def apart(cases: Cases, earlier: Mask, later: Mask, rng: Generator) -> tuple[Mask, Mask]:
    """Trim earlier and later rows until no group has rows among both."""
    if cases.groups is None:
        return earlier, later
    if np.isin(cases.groups[earlier], cases.groups[later]).sum() > earlier.sum() / 2:
        # Groups last through time, so only some of them can be held out.
        present = rng.permutation(np.unique(cases.groups[later]))
        later = later & np.isin(cases.groups, present[: len(present) // 2])
    return earlier & ~np.isin(cases.groups, cases.groups[later]), later


def _folds(pairs: Sequence[tuple[Mask, Mask]]) -> list[Fold]:
    return [
        Fold(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs if train.sum() > 1 and test.any()
    ]
