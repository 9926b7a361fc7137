"""Find the promise that is most clearly broken, mend it, and look again."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Selection, State, cached_spans, effective_rows
from deccal.core.atoms import Atoms
from deccal.core.progress import Progress
from deccal.core.summary import RoundRecord
from deccal.data.batch import Batch
from deccal.engine.rounds import Round
from deccal.evaluation.evidence.folds import Fold, partition
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.evaluation.evidence.uncertainty import Estimate, estimate
from deccal.models.stages.promises.space import Parts
from deccal.models.stages.promises.stand_ins import StandIn
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.models.stages.promises.tilts import Tilt, Tilts, View, parts_for, reweighted
from deccal.protocols import Covariates, Witness

STAGE = 1
"""Of these rounds' records."""
_MOST_ROUNDS = 10
_WORTH_TRYING = 1.0  # standard errors of a witness's held-out gap
_MOST_TRIED = 3  # of named decision makers. Default ones are much alike, and only the clearest is tried
_POWERS = (1.0, 0.8, 0.6, 0.45, 0.3)
_FEWEST_ERRORS = 1.75  # of the gain in log likelihood, lest it all come from a few rows
_LEAST_ODDS = 5.0  # times the number of decision makers
_LEVEL = 0.95
_TOLERANCE = 0.005  # of the score. Unequal weights alone cost a few hundred random scenarios about so much


@frozen(eq=False)
class _Trial:
    """One decision maker's round, learnt in each fold from the others."""

    stand_in: StandIn
    witnesses: Sequence[Witness]
    sureness: float


@frozen(eq=False, slots=False)
class Rehearsed:
    """Rows whose forecasts never saw them, as the rounds so far have left them."""

    assembly: Assembly
    batch: Batch
    forecast: Atoms
    context: Covariates | None
    held: HeldOut
    """All of the rows, as they count in a score."""
    by_whole_fit: Callable[[], Atoms] | None = None
    """If they were held out from earlier rows: what the fit to all rows forecasts for them, before these rounds."""
    tilts: tuple[Tilt, ...] = ()
    history: tuple[RoundRecord, ...] = ()

    @cached_property
    def scores(self) -> Array:
        return self.held.scores([self.forecast])

    def view(self, stand_in: StandIn) -> View:
        return View.of(stand_in, self.forecast, self.context, None, self.batch.outcomes, self.batch.weights)

    def mean(self, figures: Array) -> Estimate:
        """Of (n,) figures, allowing for weights, groups and time."""
        return evolve(self.held, batch=self.batch).gain(figures, np.zeros(len(figures)))


def mended(rows: Rehearsed, makers: DecisionMakers, most: int, rng: Generator, progress: Progress) -> Rehearsed:
    """Run rounds while rows that did not find the witness confirm it, and the score is not clearly worse."""
    folds = partition(rows.batch, rng)
    if sum(len(fold.test) for fold in folds) < len(rows.batch):  # too few groups or times
        return rows
    first = rows
    for number in range(1, min(_MOST_ROUNDS, most) + 1):
        progress(f"checking promises, round {number}")
        rounds = _confirmed_rounds(rows, makers, folds, rng)
        found = next((each for each in rounds if not _costs_too_much(first, each, makers.are_named)), None)
        if found is None:
            break
        rows = found
    return rows


def _costs_too_much(before: Rehearsed, after: Rehearsed, are_named: bool) -> bool:
    """Default decision makers may be nobody's, so a round for them must not cost any score."""
    held = before.held
    if are_named:
        return held.clearly_better(after.scores, before.scores * (1 + _TOLERANCE))
    return held.mean(after.scores) > held.mean(before.scores)


def _confirmed_rounds(
    rows: Rehearsed, makers: DecisionMakers, folds: Sequence[Fold], rng: Generator
) -> Iterator[Rehearsed]:
    """The rows after each round that is confirmed, beginning with the clearest witness."""
    stand_ins = makers.stand_ins
    trials = sorted((_audited(rows, each, folds, rng) for each in stand_ins), key=lambda trial: -trial.sureness)
    for trial in trials[: _MOST_TRIED if makers.are_named else 1]:
        if trial.sureness < _WORTH_TRYING:
            return
        after = _tried(rows, trial, folds, len(stand_ins), rng)
        if after is not None:
            yield after


def _tried(rows: Rehearsed, trial: _Trial, folds: Sequence[Fold], looks: int, rng: Generator) -> Rehearsed | None:
    """The rows after one decision maker's round, if it is confirmed."""
    view = rows.view(trial.stand_in)
    parts = parts_for(rows.assembly, view.reading)
    if not parts.can_patch:
        return None
    factors = np.ones_like(view.forecast.weights)
    for fold, witness in zip(folds, trial.witnesses, strict=True):
        choices = parts.choices(witness, view.rows)
        patch = _patch(parts, view, choices, fold.train)
        factors[fold.test] = parts.factors(patch, view.forecast.take(fold.test), choices[fold.test])
    power = _confirmed_power(rows, view, factors, looks)
    if not power:
        return None

    witness = parts.search(view.rows, rng)
    patch = _patch(parts, view, parts.choices(witness, view.rows), slice(None))
    tilt = Tilt(trial.stand_in, view.reading, Round(witness.policy, patch, witness.rule))
    power = min(power, _power_still_wanted(rows, tilt, parts, looks))
    if not power:
        return None
    forecast = reweighted(rows.forecast, factors[:, :-1] ** power)
    after = evolve(rows, forecast=forecast, tilts=(*rows.tilts, evolve(tilt, power=power)))
    record = RoundRecord(STAGE, witness.gap, rows.held.mean(after.scores), kept=True)
    return evolve(after, history=(*rows.history, record))


def _power_still_wanted(rows: Rehearsed, tilt: Tilt, parts: Parts, looks: int) -> float:
    """A start that saw only earlier rows has missed any drift since. The whole fit may need less of a repair."""
    if rows.by_whole_fit is None:
        return 1.0
    forecast = Tilts(rows.assembly, rows.tilts).apply(rows.by_whole_fit(), rows.context)
    view = View.of(tilt.stand_in, forecast, rows.context, tilt.reading, rows.batch.outcomes, rows.batch.weights)
    factors = parts.factors(tilt.round.patch, view.forecast, parts.choices(tilt.round, view.rows))
    return _confirmed_power(rows, view, factors, looks)


def _audited(rows: Rehearsed, stand_in: StandIn, folds: Sequence[Fold], rng: Generator) -> _Trial:
    """Each fold's witness, and how clearly its errors go the same way on the rows that were held out."""
    view = rows.view(stand_in)
    parts = parts_for(rows.assembly, view.reading)
    witnesses = [parts.search(view.rows.take(fold.train), rng) for fold in folds]
    gaps = np.zeros(len(view.rows))
    for fold, witness in zip(folds, witnesses, strict=True):
        choices = parts.choices(witness, view.rows)
        errors = (choices[fold.train].T * view.rows.weights[fold.train]) @ view.errors[fold.train]
        gaps[fold.test] = np.vecdot(choices[fold.test] @ (errors + errors.mean(axis=0)), view.errors[fold.test])
    found = rows.mean(gaps)
    return _Trial(stand_in, witnesses, found.value / found.error if found.error else 0.0)


def _patch(parts: Parts, view: View, choices: Array, rows: Selection) -> State:
    return parts.patch(view.forecast.take(rows), view.errors[rows], view.rows.weights[rows], choices[rows])


def _confirmed_power(rows: Rehearsed, view: View, factors: Array, looks: int) -> float:
    """To which these (n, k + 1) factors are best raised; 0 if the rows do not confirm them.

    The best has the largest held-out gain less a standard error, which is a lower power where the evidence is weaker.
    """
    gains = _gains(view.forecast.weights, factors)
    best = int(np.argmax([found.value - found.error for found in map(rows.mean, gains)]))
    return _POWERS[best] if _is_confirmed(rows, gains[best], looks) else 0.0


def _gains(weights: Array, factors: Array) -> Array:
    """In log likelihood, at each of the powers: (n, k + 1) twice to (powers, n).

    An outcome's own factor is how much likelier it has become, so no density is needed. But one that lies beyond all
    of its row's atoms has gained no more than they have.
    """
    atoms = factors[:, :-1]
    own = np.log(factors[:, -1].clip(atoms.min(axis=1), atoms.max(axis=1)))
    totals = np.empty((len(_POWERS), len(factors)))
    for rows in cached_spans(*factors.shape):
        logs = np.log(factors[rows])
        totals[:, rows] = [np.vecdot(weights[rows], np.exp(power * logs)) for power in _POWERS]
    return np.asarray(np.outer(_POWERS, own) - np.log(totals))


def _is_confirmed(rows: Rehearsed, gains: Array, looks: int) -> bool:
    """Whether held-out gains in log likelihood, (n,), are beyond chance, though so many decision makers were tried.

    Under a true forecast a likelihood ratio seldom passes any large odds, even for an event that is too rare to have
    come up. Rows that are related count as fewer, by how much wider they make an interval (Kish, 1965).
    """
    found = rows.mean(gains)
    apart = estimate(evolve(rows.batch, time=None, groups=None), gains)
    if not found.freedom or found.value <= _FEWEST_ERRORS * found.error:
        return False
    design_effect = max(1.0, found.margin(_LEVEL) / apart.margin(_LEVEL)) ** 2 if apart.error else 1.0
    log_ratio = found.value * (effective_rows(rows.batch.weights) / design_effect)
    return bool(log_ratio > np.log(_LEAST_ODDS * looks))
