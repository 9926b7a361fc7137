"""Choosing a start on held-out rows."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import numpy as np
from attrs import evolve, field, frozen

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.progress import Progress
from deccal.core.summary import Trial
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Candidate, Training
from deccal.protocols import Covariates, SeesRows

_MOST_AVERAGED = 3  # each that cannot be blended in costs every prediction as much again
# Mixing two normal forecasts gains about an eighth of their rows' squared difference in CRPS, over the CRPS. It costs
# half of what one trails by, and within a standard error about half of that is chance.
_HEDGE = 0.5
_DISTINCT = 0.005  # forecasts whose rows' scores differ by less than this share are one and the same


Forecaster = Callable[[Atoms, Covariates], Atoms]


@frozen(eq=False)
class OutOfFold:
    """The note by which later stages can judge themselves on held-out rows."""

    by_fold: Sequence[Forecaster]
    """What each fold's training rows have taught."""
    scores: Array
    """Of their forecasts of the held-out rows."""
    is_shared: bool
    """Whether all folds have the very same forecaster, as they do if it forecasts out of fold by itself."""
    leader: "OutOfFold | None" = None
    """Of the best start alone, where those averaged with it give each row atoms of its own, which are dear."""


@frozen(eq=False)
class Winner:
    """The best candidate, with any that are averaged with it: fitted to the whole sample, and to each fold."""

    candidates: Sequence[Candidate]
    started: Started
    by_fold: Sequence[Started] = ()
    scores: Array = field(factory=lambda: np.empty(0))
    trials: tuple[Trial, ...] = ()
    """Of all candidates that were not far behind."""
    leader_scores: Array = field(factory=lambda: np.empty(0))
    """Of the best candidate alone."""


def choose_start(
    candidates: Sequence[Candidate], training: Training, support: Support | None, progress: Progress
) -> Winner:
    """Race the candidates over the folds, and average the best with any that are about as good."""
    held = training.held
    fits = dict[tuple[int, int], Started]()

    @lru_cache(maxsize=1)
    def sides(place: int) -> tuple[Training, Atoms, Covariates]:
        progress(f"choosing a start, fold {place + 1} of {len(held.folds)}")
        fold = held.folds[place]
        return training.take(fold.train), training.raw.take(fold.test), training.rows_under(fold).take(fold.test)

    @cache
    def whole(rival: int) -> Started:
        return training.fit(candidates[rival])

    def forecast(rival: int, place: int) -> Atoms:
        trained, raw, rows = sides(place)
        # Its own folds are the random ones, so one fit of a start that sees the rows serves them all.
        start = candidates[rival].start
        once = (
            isinstance(start.component, SeesRows) and "parametric" not in start.traits and not held.folds[place].later
        )
        fits[rival, place] = trained.fit(candidates[rival], whole(rival).state if once else None)
        return held.batch.kind.possible(fits[rival, place].apply(raw, rows), support)

    is_vector = training.batch.kind.name == "vector"
    finishers = held.race(len(candidates), forecast, favours_first=is_vector)
    # A start keeps whole vectors of errors. Two that kept the same rows' in two frames would give their forecasts away.
    if is_vector:
        chosen = [_first_unbeaten(finishers, held)]
    else:
        chosen = _near_ties(finishers, held, _MOST_AVERAGED if training.batch.outcomes.shape[1] == 1 else 1)
    if training.is_certain:
        # Where outcomes are nearly all the same, a point may score best. But one that has erred is no distribution.
        points = [rival for rival in chosen if not training.gives_spread(partial(_applied, whole(rival)))]
        others = [each for each in candidates if all(each.start.name != candidates[at].start.name for at in points)]
        if points and others and finishers[chosen[0]].any():
            return choose_start(others, training, support, progress)
    by_fold = [_averaged([fits[rival, place] for rival in chosen]) for place in range(len(held.folds))]
    scores = finishers[chosen[0]]
    if len(chosen) > 1:
        forecasts = held_out_forecasts([each.apply for each in by_fold], training)
        scores = held.scores([training.batch.kind.possible(each, support) for each in forecasts])
    trials = tuple(Trial(str(candidates[rival]), held.mean(each)) for rival, each in finishers.items())
    started = _averaged(list(map(whole, chosen)))
    return Winner([candidates[rival] for rival in chosen], started, by_fold, scores, trials, finishers[chosen[0]])


def _applied(started: Started, raw: Atoms, batch: Batch) -> Atoms:
    return started.apply(raw, covariates_in(batch))


def held_out_forecasts(by_fold: Sequence[Forecaster], training: Training) -> list[Atoms]:
    """Of each fold's test rows, by what was learnt from its training rows."""
    return [
        forecaster(training.raw.take(fold.test), training.rows_under(fold).take(fold.test))
        for forecaster, fold in zip(by_fold, training.held.folds, strict=True)
    ]


def _first_unbeaten(finishers: dict[int, Array], held: HeldOut) -> int:
    """The first that the best does not clearly beat.

    The energy score says little of tails and dependence, which decisions hang on: Pinson and Tastu (2013),
    "Discrimination ability of the energy score". So a slight lead in it counts for less than the starts' order.
    """
    best = list(finishers.values())[held.best(list(finishers.values()))]
    return next(rival for rival, scores in finishers.items() if not held.clearly_better(scores, best))


def _near_ties(finishers: dict[int, Array], held: HeldOut, most: int) -> list[int]:
    """The best, and a few within a standard error of it: those that hedge it most, for what they trail by."""
    chosen = [list(finishers)[held.best(list(finishers.values()))]]
    best = finishers[chosen[0]]
    usual = held.mean(best)
    if usual <= 0:  # a perfect forecast needs no hedge
        return chosen
    behind = {rival: held.gain(scores, best) for rival, scores in finishers.items()}

    def apart(rival: int) -> float:
        return min(held.mean((finishers[rival] - finishers[each]) ** 2) for each in chosen)

    while len(chosen) < most:
        near = [
            rival for rival, by in behind.items() if by.value < by.error and apart(rival) > (_DISTINCT * usual) ** 2
        ]
        if not near:
            break
        chosen.append(max(near, key=lambda rival: _HEDGE * apart(rival) / usual - behind[rival].value))
    return chosen


def _averaged(fits: Sequence[Started]) -> Started:
    return evolve(fits[0], peers=tuple(fits[1:]))
