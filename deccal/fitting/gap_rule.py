"""The paper's rule for ending the rounds: patch while the auditor finds a gap above the threshold."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.base.arrays import State
from deccal.base.progress import Progress
from deccal.data.rows import Rows, count, drawn
from deccal.engine.rounds import Chain, Embedded, Engine, Run, rows_of
from deccal.fitting.summary import RoundRecord, Stop

_SEARCH_ROWS = 20_000


def until_gap(
    engine: Engine, rows: Rows[Embedded], rng: Generator, progress: Progress
) -> tuple[Chain, tuple[RoundRecord, ...], Stop]:
    settings, run, history = engine.assembly.rounds, Run(rows, _SEARCH_ROWS), list[RoundRecord]()
    batches = None if settings.batch is None else _batches(rows, settings.batch, settings.max + 1, rng)
    del rows  # each round lets go of the last one's rows
    while True:
        progress(f"round {len(run.chain) + 1}")
        if batches is not None:
            if (batch := next(batches, None)) is None:
                return run.chain, tuple(history), "out-of-rows"
            run = evolve(run, rows=rows_of(engine.advanced(batch, run.chain)))
        after = engine.step(run, rng)
        reached = after.gap <= settings.threshold * (settings.epsilon or 0)
        if kept := not reached and len(run.chain) < settings.max:
            run = after
        history.append(RoundRecord(0, after.gap, _squared_error(engine, run.rows), kept))
        if not kept:
            return run.chain, tuple(history), "gap" if reached else "max"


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
