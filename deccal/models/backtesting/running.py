"""A backtest's turns, one after another. Only sums come back from the rows, and whatever `keep` returns."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Self

import numpy as np
from attrs import astuple, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Indices
from deccal.core.errors import ROWS, TOTAL, InputError, warn
from deccal.core.gathering import Tally, handling
from deccal.core.progress import Progress
from deccal.data.batch import Batch
from deccal.data.censoring import warn_of_censored
from deccal.data.rows import FAN_IN
from deccal.data.timeline import Timeline
from deccal.deciding.losses import Loss, presented
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.deciding import AGAINST, Decider, Turn
from deccal.models.backtesting.replay import History, is_learnable
from deccal.models.backtesting.rival import Rival, name_of
from deccal.models.backtesting.scoring import Scores
from deccal.report.backtest import Backtest
from deccal.report.backtest_findings import RowResults

Keep = Callable[[Batch, RowResults], Sequence[RowResults]]
"""Is given each block's stakes and their results, where they lie. What it returns is gathered."""

_LEFT_OUT = f"Left {ROWS} of {TOTAL} out of the score, for a missing outcome, forecast, cost or rival decision."
_TIMED_ROWS = 200_000  # from which the periods of an interval are chosen


@frozen(eq=False)
class _Found:
    scores: Scores | None
    counts: Indices  # the rows, those that are censored, the stakes, and those left out
    kept: Sequence[RowResults]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        scores, kept = [each.scores for each in parts if each.scores], [own for each in parts for own in each.kept]
        return cls(Scores.join(scores) if scores else None, np.sum([each.counts for each in parts], axis=0), kept)


def run(history: History, decider: Decider, assembly: Assembly, keep: Keep, progress: Progress | None) -> Backtest:
    decider.require_sound(stakes := history.stakes)
    timeline = Timeline.over(stakes.update(lambda block: block.take(is_learnable(block))))
    scored = partial(_scored, Buckets.over(None if timeline is None else timeline.sample(_TIMED_ROWS)), keep)
    like, tally, rival, found = history.like, Tally(), None, list[_Found]()
    taught = history.known_stakes if like.kind.has_size and AGAINST not in like.beside else repeat(None)
    turns = zip(history.turns(decider.loss.limits.joins_rows), history.sizes.tolist(), taught, strict=False)
    with handling(tally.add):
        for contents, (rows, size, lessons) in zip(
            history.models(assembly, progress or (lambda _: None)), turns, strict=True
        ):
            if lessons is not None:
                rival = Rival.join([each for each in (rival, lessons.fold(Rival.of, Rival.join)) if each])
            own = rows.fold(partial(scored, Turn(decider, history.periods, contents, rival, size)), _Found.join)
            found = [*([_Found.join(found)] if len(found) == FAN_IN else found), *filter(None, [own])]
    rest = history.undecided().fold(partial(scored, Turn(decider, history.periods)), _Found.join)
    whole = _Found.join([*found, *filter(None, [rest])])
    tally.warn(int(whole.counts[0]))
    return _result(history, decider.loss, "today's decisions" if AGAINST in like.beside else name_of(rival), whole)


def _scored(buckets: Buckets, keep: Keep, turn: Turn, block: Batch) -> _Found:
    stakes, made = turn.decided(block)
    complete, costs, scores = (
        ~stakes.incomplete() & ~np.isnan(made).any(axis=0),
        np.full((2, len(stakes)), np.nan),
        None,
    )
    if (is_scored := complete & (stakes.weights > 0)).any():
        own = stakes.take(is_scored)
        scores, costs[:, is_scored] = Scores.of(own, turn.decider.facing(own), made[:, is_scored], buckets)
    sold_out = 0 if block.censored is None else np.isfinite(block.censored).sum()
    counts = np.array([len(block), sold_out, len(stakes), np.sum(~complete)])
    return _Found(scores, counts, keep(stakes, _by_row(turn.decider.loss, stakes.row, made, costs)))


def _by_row(loss: Loss, rows: Indices, made: Array, costs: Array) -> RowResults:
    return RowResults(rows, presented(loss, made[0]), made[1], costs[0], presented(loss, made[2]), costs[1])


def _result(history: History, loss: Loss, rival: str, found: _Found) -> Backtest:
    (rows, sold_out, stakes, left_out), scores, style = found.counts.tolist(), found.scores, history.style
    if sold_out:
        warn_of_censored(sold_out, rows)
    if scores is None:
        raise InputError("No scored row has both decisions and an outcome. Fill in the costs and rival decisions.")
    if left_out:
        warn(_LEFT_OUT, code="unscored-rows", count=left_out, total=stakes)
    kept = found.kept or [_by_row(loss, np.zeros(0, np.intp), np.zeros((3, 0)), np.zeros((2, 0)))]
    columns = [np.concatenate(each) for each in zip(*(astuple(own, recurse=False) for own in kept), strict=True)]
    order, times = np.argsort(columns[0]), scores.by_time.keys[0]
    return Backtest(
        loss=loss.name,
        rows=scores.rows,
        left_out=left_out,
        fitted_rows=int(history.known.ends[0]),
        updates=int(np.count_nonzero(np.diff(history.known.ends))),
        first=written(float(times[0]), style),
        last=written(float(times[-1]), style),
        promised=scores.means[0],
        realised=scores.means[1],
        interval=scores.changes[0].interval,
        service=scores.service(0),
        against=scores.against(rival),
        periods=scores.periods(bool(history.like.dated), style),
        series=scores.series(),
        decisions=RowResults(*(each[order] for each in columns)),
    )
