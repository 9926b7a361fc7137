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
from deccal.data.censoring import censored_in, warn_of_censored
from deccal.data.rows import FAN_IN
from deccal.data.timeline import Timeline
from deccal.deciding.losses import presented
from deccal.deciding.spread import spread_of
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.deciding import AGAINST, AtOrigin, Choices, Decider
from deccal.models.backtesting.replay import History, is_learnable
from deccal.models.backtesting.rival import Rival, name_of
from deccal.models.backtesting.scoring import Scores
from deccal.models.backtesting.service import MODEL, RIVAL
from deccal.models.backtesting.shelves import Shelves
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.report.backtest import Backtest
from deccal.report.backtest_findings import RowResults, RowResultsWithStock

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
    shelves: Shelves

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
            Shelves.join([part.shelves for part in parts]),
        )


def run(
    history: History, decider: Decider, assembly: Assembly, registry: Registry, keep: Keep, progress: Progress | None
) -> Backtest:
    """At each origin both sides learn what has become known, and then decide."""
    units = history.units
    decider.require_sound(history)
    timeline = Timeline.over(units.update(lambda block: block.take(is_learnable(block))))
    scored = partial(_scored, Buckets.over(None if timeline is None else timeline.sample(_TIMED_ROWS)), keep)

    is_against_given = AGAINST in history.like.beside
    rival_learns = history.like.kind.has_size and not is_against_given
    arrivals = history.known_units if rival_learns else repeat(None, len(history.origins))
    to_decide = history.by_origin(whole=decider.loss.limits.joins_rows, by_series=decider.carries_over)
    models = history.models(assembly, partial(_told, history, decider, registry), progress or (lambda _: None))
    rival: Rival | None = None
    shelves = Shelves.empty()
    found: list[_Found] = []
    tally = Tally()
    with handling(tally.add):
        for contents, rows, size, arrived in zip(models, to_decide, history.sizes.tolist(), arrivals, strict=True):
            if arrived is not None:
                latest = arrived.fold(Rival.of, Rival.join)
                rival = Rival.join([each for each in (rival, latest) if each])
            at_origin = AtOrigin(decider, history.periods, contents, rival, size, shelves)
            own = rows.fold(partial(scored, at_origin), _Found.join)
            if len(found) == FAN_IN:  # so that memory does not grow with the origins
                found = [_Found.join(found)]
            if own is not None:
                shelves = Shelves.join([shelves, own.shelves])
                found.append(evolve(own, shelves=Shelves.empty()))
    rest = history.undecided().fold(partial(scored, AtOrigin(decider, history.periods)), _Found.join)
    if rest is not None:
        found.append(rest)
    whole = _Found.join(found)
    tally.warn(whole.rows)
    return _result(history, decider, "today's decisions" if is_against_given else name_of(rival), whole)


def _scored(buckets: Buckets, keep: Keep, at_origin: AtOrigin, block: Batch) -> _Found:
    decider = at_origin.decider
    units, choices, shelves = at_origin.decided(block)
    is_complete = ~units.incomplete() & choices.complete
    is_scored = is_complete & (units.weights > 0)
    costs = np.full((2, len(units)), np.nan)
    scores = None
    if is_scored.any():
        scores, costs[:, is_scored] = Scores.of(units.take(is_scored), decider, choices.take(is_scored), buckets)
    return _Found(
        scores,
        rows=len(block),
        censored_rows=censored_in(block),
        units=len(units),
        unscored_units=int(np.sum(~is_complete)),
        kept=keep(units, _by_row(decider, units.row, choices, costs)),
        shelves=shelves,
    )


def _by_row(decider: Decider, rows: Indices, choices: Choices, costs: Array) -> RowResults:
    """`costs` are each side's realised losses, (2, n)."""
    action = presented(decider.loss, choices.action)
    promised = choices.promised if decider.has_costs else np.full(len(rows), np.nan)
    columns = (rows, action, promised, costs[MODEL], presented(decider.loss, choices.rival_action), costs[RIVAL])
    if decider.carries_over:
        return RowResultsWithStock(*columns, choices.carried[MODEL], choices.carried[RIVAL])
    return RowResults(*columns)


def _in_order(decider: Decider, kept: Sequence[RowResults]) -> RowResults:
    """All that were gathered, in the table's order."""
    if not kept:
        return _by_row(decider, np.zeros(0, np.intp), Choices.undecided(np.zeros(0)), np.zeros((2, 0)))
    parts = [astuple(results, recurse=False) for results in kept]
    rows, *others = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
    order = np.argsort(rows)
    return type(kept[0])(rows[order], *(column[order] for column in others))


def _result(history: History, decider: Decider, rival: str, found: _Found) -> Backtest:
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
        loss=decider.loss.name,
        has_costs=decider.has_costs,
        carry_over=decider.carries_over,
        rows=scores.rows,
        left_out=found.unscored_units,
        fitted_rows=int(history.known.ends[0]),
        updates=int(np.count_nonzero(np.diff(history.known.ends))),
        first=written(float(times[0]), style),
        last=written(float(times[-1]), style),
        promised=promised,
        realised=realised,
        interval=scores.promise_interval,
        service=scores.service(MODEL),
        targets=scores.targets(),
        equal_service=scores.equal_service(),
        against=scores.against(rival),
        periods=scores.periods(bool(history.like.dated), style),
        series=scores.series(),
        actions=scores.actions(decider.loss),
        decisions=_in_order(decider, found.kept),
    )


def _told(history: History, decider: Decider, registry: Registry, sample: Batch) -> DecisionMakers:
    """The fit is for the loss that is scored, unless that is of totals or fails on the fit's rows."""
    if history.periods is None:
        with suppress(DeccalError):
            return evolve(DecisionMakers.of(spread_of(decider.loss_of(sample)), registry, sample), losses=None)
    return DecisionMakers.of((), registry, sample)
