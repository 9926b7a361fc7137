"""The one way in which the engine chooses: by the score on rows that the fit did not see."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, effective_weights
from deccal.core.atoms import Atoms
from deccal.core.kinds.classes import Classes
from deccal.data.batch import Batch
from deccal.evaluation.evidence.folds import Fold
from deccal.evaluation.evidence.uncertainty import Estimate, estimate

_RACE_ROWS = 500  # on fewer, nobody drops out
_ENOUGH_ROWS = 4500
CHEAP_CELLS = 400_000  # rows times coordinates below which rounds are quick, and nothing is skimped
_ODDS = 200  # the likelihood ratio that disproves a forecast of classes
CLEAR = 2.0  # standard errors


@frozen(eq=False)
class HeldOut:
    """Folds of a sample. A rival, be it a start, a frame or a number of rounds, is a forecast for each fold."""

    batch: Batch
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
            [self.batch.kind.score(each, self.batch.outcomes[fold.test], self.unit) for each, fold in pairs]
        )

    def mean(self, scores: Array) -> float:
        return float(np.average(scores, weights=self.batch.weights[self.tested]))

    def race(self, count: int, forecast: Callable[[int, int], Atoms], favours_first: bool = False) -> dict[int, Array]:
        """The scores of the rivals that finish. `forecast(rival, fold)` is asked for one fold after another.

        A rival drops out once it trails the leader by two paired standard errors. If the first is favoured, and so
        must be clearly beaten, another also drops out once it trails the first at all.
        """
        running = {rival: np.empty(0) for rival in range(count)}
        weights = self.batch.weights[self.tested]
        for place, fold in enumerate(self.folds):
            seen = len(next(iter(running.values())))
            if favours_first and seen >= _RACE_ROWS / 2:
                first = weights[:seen] @ next(iter(running.values()))
                running = {rival: scores for rival, scores in running.items() if weights[:seen] @ scores <= first}
            if seen >= _RACE_ROWS:
                shares = weights[:seen] / weights[:seen].sum()
                leader = min(running.values(), key=lambda scores: float(shares @ scores))
                batch = self.batch.take(self.tested[:seen])
                behind = {rival: estimate(batch, scores - leader) for rival, scores in running.items()}
                running = {rival: running[rival] for rival, by in behind.items() if by.value <= by.margin(0.975)}
            outcomes = self.batch.outcomes[fold.test]
            for rival, scores in running.items():
                running[rival] = np.r_[scores, self.batch.kind.score(forecast(rival, place), outcomes, self.unit)]
        return running

    def best(self, rivals: Sequence[Array]) -> int:
        """The first rival that no other beats by more than rounding."""
        means = np.array([self.mean(scores) for scores in rivals])
        return int((means <= means.min() + 1e-9 * abs(means.min())).argmax())

    def gain(self, before: Array, after: Array) -> Estimate:
        """With its paired standard error. One held-out time shows no serial dependence, so its rows are taken alone."""
        batch = self.batch.take(self.tested)
        found = estimate(batch, before - after)
        return found if found.freedom else estimate(evolve(batch, time=None), before - after)

    def sureness(self, before: Array, after: Array) -> float:
        """The gain, in standard errors.

        A few huge gains would hide the rest in their variance, so the gains are also tried with the largest capped.
        """
        cap = np.sort(before - after)[-min(len(before), 4 + len(before) // 1000)]
        gains = (self.gain(before, after), self.gain(before, np.maximum(after, before - cap)))
        rounding = 1e-9 * float(np.median(before))
        return max((gain.value - rounding) / max(gain.error, 1e-150) if gain.freedom else 0.0 for gain in gains)

    def clearly_better(self, before: Array, after: Array, errors: float = CLEAR) -> bool:
        return self.sureness(before, after) > errors

    def disproves(self, raw: Array, fitted: Array) -> bool:
        """For independent rows of classes: whether their outcomes are far likelier under the fit.

        A few outcomes that the forecast ruled out are proof enough, though too few for a standard error.
        """
        domain = self.batch.forecast.domain
        return bool(domain.classes) and not domain.is_ordered and self._is_far_likelier(raw, fitted)

    def sureness_by_likelihood(self, raw: Sequence[Atoms], fitted: Sequence[Atoms]) -> float:
        """For ordered classes, whose own score hardly minds an outcome that the forecast ruled out."""
        outcomes = [self.batch.outcomes[fold.test] for fold in self.folds]
        before, after = (
            np.concatenate(
                [Classes().score(atoms, seen, self.unit) for atoms, seen in zip(side, outcomes, strict=True)]
            )
            for side in (raw, fitted)
        )
        return np.inf if self._is_far_likelier(before, after) else self.sureness(before, after)

    def _is_far_likelier(self, raw: Array, fitted: Array) -> bool:
        """By log losses, which add up to a likelihood only among independent rows."""
        batch = self.batch.take(self.tested)
        if batch.time is not None or batch.groups is not None:
            return False
        weights = effective_weights(batch.weights)
        return bool(np.minimum(weights, 1) @ (raw - fitted) > np.log(_ODDS))
