"""The default rule for ending the rounds: stop when held-out rows stop gaining."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Array
from deccal.core.progress import Progress
from deccal.core.summary import RoundRecord
from deccal.core.support import Support
from deccal.data.rows import Rows, count
from deccal.engine.embedding import expanded
from deccal.engine.rounds import Chain, Embedded, Engine, Run, rows_of
from deccal.evaluation.evidence.heldout import CHEAP_CELLS, HeldOut
from deccal.models.stages.rounds.chains import Chains
from deccal.models.stages.rounds.embedding import EmbeddedFold
from deccal.protocols import Task

_SEARCH_ROWS = 5000
_PATIENCE = 2  # rounds without a gain
_CHEAP_PATIENCE = 4  # and where rounds are cheap
_ROUNDS_PER_PATIENCE = 5  # a long run has earned more


@frozen(eq=False)
class Rehearsal:
    """Rounds on each fold, up to their best number: the chains, and the held-out rows and scores there."""

    chains: tuple[Chain, ...]
    tested: Sequence[Embedded]
    scores: Array
    history: tuple[RoundRecord, ...]

    @property
    def rounds(self) -> int:
        return len(self.chains[0])


def rehearse(chains: Chains, held: HeldOut, folds: Sequence[EmbeddedFold], start: Array, task: Task) -> Rehearsal:
    """Run the folds side by side until their held-out score has stopped beating `start`, or its own best."""
    engine = chains.engine
    settings = chains.assembly.rounds
    possible = held.batch.kind.possible
    support = task.find(Support)
    runs = [_begun(rows_of(fold.train)) for fold in folds]
    generators = task.rng.spawn(len(folds))
    tested = [fold.test for fold in folds]
    scores = [start[: len(held.tested)]]
    gaps = []
    best = 0
    best_tested = tested
    last_gain = 0

    def scored(blocks: Sequence[Embedded], signed: bool) -> Array:
        pairs = zip(folds, blocks, strict=True)
        forecasts = (expanded(engine.space, fold.frame, block.predicted, signed) for fold, block in pairs)
        return held.scores([possible(forecast, support) for forecast in forecasts])

    for number in range(1, settings.max + 1):
        task.progress(f"round {number}")
        runs = [engine.step(run, own) for run, own in zip(runs, generators, strict=True)]
        gaps.append(float(np.mean([run.gap for run in runs])))
        tested = [engine.advanced(block, run.chain[-1:]) for block, run in zip(tested, runs, strict=True)]
        scores.append(scored(tested, signed=True))  # making distributions of them would take most of the time
        if held.best([scores[best], scores[number]]):
            best = number
            best_tested = tested
        # A smaller gain than this is kept, but not pursued.
        target = held.mean(scores[last_gain]) * (1 - settings.min_gain * (number - last_gain))
        if held.mean(scores[number]) < target:
            last_gain = number
        if number - last_gain >= _patience(len(held.batch) * engine.space.dimension, last_gain):
            break
    history = tuple(RoundRecord(0, gap, held.mean(scores[at + 1]), at < best) for at, gap in enumerate(gaps))
    final = scored(best_tested, signed=False) if best and not chains.signed else scores[best]
    return Rehearsal(tuple(run.chain[:best] for run in runs), best_tested, final, history)


def keep_rounds_if_significant(found: Rehearsal, engine: Engine, held: HeldOut, start: Array) -> Rehearsal:
    """The best of many rounds may be luck. Signed weights only approximate a distribution, so they must gain more."""
    start = start[: len(found.scores)]
    signed = (engine.space.expand(found.tested[0].predicted) < -1e-9).any()
    if not found.rounds or held.clearly_better(start, found.scores, errors=2 if signed else 1):
        return found
    return Rehearsal(((),), (), start, tuple(evolve(record, kept=False) for record in found.history))


def final_chain(engine: Engine, rows: Rows[Embedded], length: int, rng: Generator, progress: Progress) -> Chain:
    """So many rounds, with no rows held out."""
    run = _begun(rows)
    (own,) = rng.spawn(1)
    del rows  # each round lets go of the last one's rows
    for number in range(1, length + 1):
        progress(f"final round {number} of {length}")
        run = engine.step(run, own)
    return run.chain


def _begun(rows: Rows[Embedded]) -> Run:
    """At most half of the rows are searched, so that the other half tempers the patch."""
    return Run(rows, max(1, min(_SEARCH_ROWS, count(rows) // 2)))


def _patience(cells: int, last_gain: int) -> int:
    """Where rounds are dear, the first must gain: it has the most to find."""
    earned = last_gain // _ROUNDS_PER_PATIENCE
    if cells < CHEAP_CELLS:
        return _CHEAP_PATIENCE + earned
    return _PATIENCE + earned if last_gain else 1
