"""Rounds on context overfit. So average the folds' chains, and then repair their out-of-fold forecasts."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.base.progress import Progress
from deccal.data.cases import Cases
from deccal.data.rows import Rows
from deccal.engine.rounds import Embedded, rows_of
from deccal.evidence.heldout import HeldOut, partition
from deccal.fitting.fitted import Fitted, Stage
from deccal.fitting.preparing import EmbeddedFold, embedded_folds, embedded_rows
from deccal.fitting.starting import Starts
from deccal.fitting.stopping import Rehearsal, final_chain, rehearse

# Each out-of-fold forecast was fitted on the other folds' outcomes, so held-out scores underrate the second stage.
# It gets a few rounds regardless: more, the longer the first stage had to overfit.
_MOST_FREE_ROUNDS, _ROUNDS_PER_FREE_ROUND = 4, 5


def two_stages(
    fitted: Fitted,
    starts: Starts,
    rows: Rows[Cases],
    held: HeldOut,
    folds: Sequence[EmbeddedFold],
    first: Rehearsal,
    rng: Generator,
    progress: Progress,
) -> tuple[tuple[Stage, ...], Rehearsal]:
    assert fitted.started is not None
    engine, parts, chains, tested = fitted.engine, held.folds, first.chains, first.tested
    width = fitted.extra.encode(starts.raw.take(slice(1)), {}).shape[1]

    def without_context(block: Embedded) -> Embedded:
        return evolve(block, extra=block.extra[:, :width])

    if held.cases.time is not None:  # those folds never trained on the latest rows
        parts = partition(held.cases, rng)
        anew = embedded_folds(fitted, starts, parts, [starts.fit(fitted.started.part, each.train) for each in parts])
        chains = tuple(final_chain(engine, rows_of(fold.train), first.rounds, rng, progress) for fold in anew)
        tested = [engine.advanced(fold.test, chain) for fold, chain in zip(anew, chains, strict=True)]
    unseen = without_context(Embedded.join(tested).take(np.argsort(np.concatenate([each.test for each in parts]))))
    again = [
        EmbeddedFold(unseen.take(part.train), without_context(test), fold.frame)
        for part, test, fold in zip(held.folds, first.tested, folds, strict=True)
    ]
    free = min(_MOST_FREE_ROUNDS, first.rounds // _ROUNDS_PER_FREE_ROUND)
    last = rehearse(fitted, held, again, first.scores, rng, progress, free)
    last, left = evolve(last, history=tuple(evolve(record, stage=1) for record in last.history)), rows_of(unseen)
    if fitted.summary.rows > len(held.cases):  # a patch fitted on this many rows overfits little
        left = embedded_rows(fitted, rows, len(held.cases))
        chains = (final_chain(engine, left, first.rounds, rng, progress),)
        left = left.update(lambda block: without_context(engine.advanced(block, chains[0])))
    if not last.rounds:
        return (chains,), last
    # The repair is measured on single chains, and averaging them has made about half of it already. So their
    # average is given half: the mean of the repair and of a chain that does nothing.
    repair = final_chain(engine, left, last.rounds, rng, progress)
    return (chains, (repair, ()) if len(chains) > 1 else (repair,)), last
