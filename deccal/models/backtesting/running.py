"""A backtest's origins, one after another. Only sums come back from the rows, and whatever `keep` returns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Self

import numpy as np
from attrs import astuple, evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array, Indices
from deccal.core.errors import ROWS, TOTAL, DeccalError, InputError, warn
from deccal.core.gathering import Tally, handling
from deccal.core.progress import Progress
from deccal.data.batch import Batch
from deccal.data.censoring import warn_of_censored
from deccal.data.rows import FAN_IN
from deccal.data.timeline import Timeline
from deccal.deciding.losses import Loss, presented
from deccal.deciding.spread import spread_of
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.deciding import AGAINST, AtOrigin, Choices, Decider
from deccal.models.backtesting.replay import History, is_learnable
from deccal.models.backtesting.rival import Rival, name_of
from deccal.models.backtesting.scoring import MODEL, RIVAL, Scores
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.report.backtest import Backtest
from deccal.report.backtest_findings import RowResults

Keep = Callable[[Batch, RowResults], Sequence[RowResults]]
"""Is given each block's units and their results, where they lie. What it returns is gathered."""

_LEFT_OUT = f"Left {ROWS} of {TOTAL} out of the score, for a missing outcome, forecast, cost or rival decision."
_TIMED_ROWS = 200_000  # from which the periods of an interval are chosen


@frozen(eq=False)
class _Found:
    """What some blocks came to."""

    scores: Scores | None
    rows: int
    censored_rows: int
    units: int
    unscored_units: int
    kept: Sequence[RowResults]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        scores = [part.scores for part in parts if part.scores]
        return cls(
            Scores.join(scores) if scores else None,
            sum(part.rows for part in parts),
            sum(part.censored_rows for part in parts),
            sum(part.units for part in parts),
            sum(part.unscored_units for part in parts),
            [results for part in parts for results in part.kept],
        )


def run(
    history: History, decider: Decider, assembly: Assembly, registry: Registry, keep: Keep, progress: Progress | None
) -> Backtest:
    """At each origin both sides learn what has become known, and then decide."""
    units = history.units
    decider.require_sound(units)
    timeline = Timeline.over(units.update(lambda block: block.take(is_learnable(block))))
    scored = partial(_scored, Buckets.over(None if timeline is None else timeline.sample(_TIMED_ROWS)), keep)

    is_against_given = AGAINST in history.like.beside
    rival_learns = history.like.kind.has_size and not is_against_given
    arrivals = history.known_units if rival_learns else repeat(None, len(history.origins))
    to_decide = history.by_origin(whole=decider.loss.limits.joins_rows)
    models = history.models(assembly, partial(_told, history, decider, registry), progress or (lambda _: None))
    rival: Rival | None = None
    found: list[_Found] = []
    tally = Tally()
    with handling(tally.add):
        for contents, rows, size, arrived in zip(models, to_decide, history.sizes.tolist(), arrivals, strict=True):
            if arrived is not None:
                latest = arrived.fold(Rival.of, Rival.join)
                rival = Rival.join([each for each in (rival, latest) if each])
            at_origin = AtOrigin(decider, history.periods, contents, rival, size)
            own = rows.fold(partial(scored, at_origin), _Found.join)
            if len(found) == FAN_IN:  # so that memory does not grow with the origins
                found = [_Found.join(found)]
            if own is not None:
                found.append(own)
    rest = history.undecided().fold(partial(scored, AtOrigin(decider, history.periods)), _Found.join)
    if rest is not None:
        found.append(rest)
    whole = _Found.join(found)
    tally.warn(whole.rows)
    return _result(history, decider.loss, "today's decisions" if is_against_given else name_of(rival), whole)


def _scored(buckets: Buckets, keep: Keep, at_origin: AtOrigin, block: Batch) -> _Found:
    decider = at_origin.decider
    units, choices = at_origin.decided(block)
    is_complete = ~units.incomplete() & choices.complete
    is_scored = is_complete & (units.weights > 0)
    costs = np.full((2, len(units)), np.nan)
    scores = None
    if is_scored.any():
        own = units.take(is_scored)
        scores, costs[:, is_scored] = Scores.of(own, decider.loss_of(own), choices.take(is_scored), buckets)
    return _Found(
        scores,
        rows=len(block),
        censored_rows=0 if block.censored is None else int(np.isfinite(block.censored).sum()),
        units=len(units),
        unscored_units=int(np.sum(~is_complete)),
        kept=keep(units, _by_row(decider.loss, units.row, choices, costs)),
    )


def _by_row(loss: Loss, rows: Indices, choices: Choices, costs: Array) -> RowResults:
    """`costs` are each side's realised losses, (2, n)."""
    action = presented(loss, choices.action)
    return RowResults(rows, action, choices.promised, costs[MODEL], presented(loss, choices.rival_action), costs[RIVAL])


def _in_order(loss: Loss, kept: Sequence[RowResults]) -> RowResults:
    """All that were gathered, in the table's order."""
    if not kept:
        return _by_row(loss, np.zeros(0, np.intp), Choices.undecided(np.zeros(0)), np.zeros((2, 0)))
    parts = [astuple(results, recurse=False) for results in kept]
    rows, *others = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
    order = np.argsort(rows)
    return RowResults(rows[order], *(column[order] for column in others))


def _result(history: History, loss: Loss, rival: str, found: _Found) -> Backtest:
    scores = found.scores
    if found.censored_rows:
        warn_of_censored(found.censored_rows, found.rows)
    if scores is None:
        raise InputError("No scored row has both decisions and an outcome. Fill in the costs and rival decisions.")
    if found.unscored_units:
        warn(_LEFT_OUT, code="unscored-rows", count=found.unscored_units, total=found.units)
    style = history.style
    times = scores.by_time.keys[0]
    promised, realised, _ = scores.means
    return Backtest(
        loss=loss.name,
        rows=scores.rows,
        left_out=found.unscored_units,
        fitted_rows=int(history.known.ends[0]),
        updates=int(np.count_nonzero(np.diff(history.known.ends))),
        first=written(float(times[0]), style),
        last=written(float(times[-1]), style),
        promised=promised,
        realised=realised,
        interval=scores.changes[0].interval,
        service=scores.service(MODEL),
        against=scores.against(rival),
        periods=scores.periods(bool(history.like.dated), style),
        series=scores.series(),
        decisions=_in_order(loss, found.kept),
    )


def _told(history: History, decider: Decider, registry: Registry, sample: Batch) -> DecisionMakers:
    """The fit is for the loss that is scored, unless that is of totals or fails on the fit's rows."""
    if history.periods is None:
        with suppress(DeccalError):
            return evolve(DecisionMakers.of(spread_of(decider.loss_of(sample)), registry, sample), losses=None)
    return DecisionMakers.of((), registry, sample)
