"""The two ways to end the rounds: when held-out rows stop gaining, or at the paper's gap."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.base.arrays import Array, State
from deccal.engine.fitted import expanded, possible
from deccal.engine.heldout import CHEAP_CELLS, HeldOut
from deccal.engine.rounds import Chain, Embedded, Engine, Round, rows_of, searched_of
from deccal.engine.rows import Rows, count, drawn
from deccal.engine.summary import RoundRecord, Stop
from deccal.values.atoms import Atoms
from deccal.values.support import Support

Progress = Callable[[str], None]
"""Told of each step of the work, in a few words."""

_GAP_SEARCH_ROWS = 20_000


@frozen(eq=False)
class Trail:
    """One fold's rows, as the rounds find them."""

    train: Embedded
    test: Embedded
    frame: Atoms  # of the test rows


@frozen(eq=False)
class Walk:
    """The best number of rounds: each fold's chain, and its held-out coordinates and scores there."""

    chains: tuple[Chain, ...]
    tested: Sequence[Embedded]
    scores: Array
    history: tuple[RoundRecord, ...]

    @property
    def rounds(self) -> int:
        return len(self.chains[0])


def walk(
    engine: Engine,
    held: HeldOut,
    trails: Sequence[Trail],
    support: Support | None,
    start: Array,
    stage: int,
    rng: Generator,
    progress: Progress,
    least: int = 0,
) -> Walk:
    """Run the folds side by side until their held-out score has stopped beating `start`, or its own best."""
    runs = [chain_of(engine, rows_of(trail.train), rng) for trail in trails]
    tested, rivals, taken, gaps = [trail.test for trail in trails], [start[: len(held.tested)]], [], []
    best, best_tested, last_gain = 0, tested, 0
    patience = 4 if len(held.cases) * engine.space.dimension < CHEAP_CELLS else 2
    for number, steps in enumerate(islice(zip(*runs, strict=True), engine.assembly.rounds.max), 1):
        progress(f"round {number}")
        taken.append([step for _, step in steps])
        gaps.append(float(np.mean([gap for gap, _ in steps])))
        tested = [engine.advanced(block, [step]) for block, step in zip(tested, taken[-1], strict=True)]
        forecasts = [expanded(engine.space, t.frame, b.predicted) for t, b in zip(trails, tested, strict=True)]
        rivals.append(held.scores([possible(forecast, support) for forecast in forecasts]))
        if number <= least or held.best([rivals[best], rivals[number]]):
            best, best_tested = number, tested
        # A smaller gain than this is kept, but not pursued.
        target = held.mean(rivals[last_gain]) * (1 - engine.assembly.rounds.min_gain * (number - last_gain))
        if number <= least or held.mean(rivals[number]) < target:
            last_gain = number
        if number - last_gain >= patience + last_gain // 5:
            break
    # The best of many rounds may be luck. Signed weights only approximate a distribution, so they must gain more.
    signed = (engine.space.expand(best_tested[0].predicted) < -1e-9).any()
    if best and not stage and not held.clearly_better(rivals[0], rivals[best], 2 if signed else 1):
        best, best_tested = 0, [trail.test for trail in trails]
    chains = tuple(tuple(steps[fold] for steps in taken[:best]) for fold in range(len(trails)))
    history = (RoundRecord(stage, gap, held.mean(rivals[at + 1]), at < best) for at, gap in enumerate(gaps))
    return Walk(chains, best_tested, rivals[best], tuple(history))


def chain_of(engine: Engine, rows: Rows[Embedded], rng: Generator) -> Iterator[tuple[float, Round]]:
    return engine.rounds(rows, searched_of(rows), rng.spawn(1)[0])


def until_gap(
    engine: Engine, rows: Rows[Embedded], rng: Generator, progress: Progress
) -> tuple[Chain, tuple[RoundRecord, ...], Stop]:
    """The paper's rule: patch while the auditor finds a gap above the threshold."""
    settings = engine.assembly.rounds
    chain, history = list[Round](), list[RoundRecord]()
    batches = None if settings.batch is None else _batches(rows, settings.batch, settings.max + 1, rng)
    while True:
        progress(f"round {len(chain) + 1}")
        if batches is not None:
            if (batch := next(batches, None)) is None:
                return tuple(chain), tuple(history), "out-of-rows"
            rows = rows_of(engine.advanced(batch, chain))
        gap, step = next(engine.rounds(rows, _GAP_SEARCH_ROWS, rng))
        reached = gap <= settings.threshold * (settings.epsilon or 0)
        kept = not reached and len(chain) < settings.max
        if kept:
            chain.append(step)
            rows = engine.patched(rows, step)
        history.append(RoundRecord(0, gap, _squared_error(engine, rows), kept))
        if not kept:
            return tuple(chain), tuple(history), "gap" if reached else "max"


def _batches(rows: Rows[Embedded], size: int, most: int, rng: Generator) -> Iterator[Embedded]:
    """Disjoint random batches."""
    pool = drawn(rows, min(count(rows), size * most), rng)
    order = rng.permutation(len(pool))
    return (pool.take(order[end - size : end]) for end in range(size, len(pool) + 1, size))


def _squared_error(engine: Engine, rows: Rows[Embedded]) -> float:
    def sums(block: Embedded) -> State:
        sample = engine.sample(block)
        errors = ((sample.observed - sample.predicted) ** 2).sum(axis=1)
        return {"sums": np.array([errors @ block.weights, block.weights.sum()])}

    error, weight = rows.total(sums)["sums"]
    return float(error / weight)


def without_context(block: Embedded, width: int) -> Embedded:
    return evolve(block, extra=block.extra[:, :width])
