"""The paper's rule for ending the rounds: patch while the auditor finds a gap above the threshold."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.core.arrays import State
from deccal.core.errors import warn
from deccal.core.progress import Progress
from deccal.core.summary import RoundRecord, Stop
from deccal.data.rows import Rows, count, drawn
from deccal.engine.outside import products_outside
from deccal.engine.rounds import Chain, Embedded, Engine, Run, rows_of
from deccal.protocols import HasRadius
from deccal.protocols.kernel import WHOLE
from deccal.protocols.spans import Spanned

_SEARCH_ROWS = 20_000
_OUTSIDE_ROWS = 6000


def until_gap(
    engine: Engine, rows: Rows[Embedded], rng: Generator, progress: Progress
) -> tuple[Chain, tuple[RoundRecord, ...], Stop, float | None]:
    """The rounds, their records, why they ended, and the last witness's gap outside the coordinates."""
    settings = engine.assembly.rounds
    run = Run(rows, _SEARCH_ROWS)
    history = list[RoundRecord]()
    batches = None if settings.batch is None else _batches(rows, settings.batch, settings.max + 1, rng)
    del rows  # each round lets go of the last one's rows
    while True:
        progress(f"round {len(run.chain) + 1}")
        if batches is not None:
            batch = next(batches, None)
            if batch is None:
                return run.chain, tuple(history), "out-of-rows", None
            run = evolve(run, rows=rows_of(engine.advanced(batch, run.chain)))
        after = engine.step(run, rng)
        reached = after.gap <= settings.threshold * (settings.epsilon or 0)
        kept = not reached and len(run.chain) < settings.max
        if kept:
            run = after
        history.append(RoundRecord(0, after.gap, _squared_error(engine, run.rows), kept))
        if not kept:
            return run.chain, tuple(history), "gap" if reached else "max", _outside(engine, run.rows, after, rng)


def _outside(engine: Engine, rows: Rows[Embedded], last: Run, rng: Generator) -> float:
    """R₁ Σₐ ‖Gₐ‖ in the directions outside the coordinates, for the last round's rule.

    It is exact up to `_OUTSIDE_ROWS`. Beyond, two halves of a draw tell apart the error that all rows share from
    the noise, which shrinks with their number.
    """
    space = engine.space
    family = engine.assembly.family
    if not isinstance(space.embedding, Spanned):
        return 0.0
    block = drawn(rows, _OUTSIDE_ROWS, rng)
    shares = engine.choices(last.chain[-1], block.predicted, block.extra, block.context)
    shares = shares * (block.weights / block.weights.sum())[:, None]
    halves = np.where(rng.permutation(len(block)) % 2, 1.0, -1.0)[:, None]
    # The forecasts' own weights are needed only as sums, one row for each column of shares.
    columns = np.c_[shares, halves * shares]
    masses = space.expand(columns.T @ block.predicted) + (columns.sum(axis=0)[:, None] - 1) * space.expand(
        np.zeros((1, space.dimension))
    )
    products = products_outside(engine.assembly, space, np.r_[block.outcomes, space.anchors], np.r_[columns, -masses.T])
    if products is None:
        return 0.0
    whole, noise = np.split(np.diag(products), 2)
    outside = float(np.sqrt((whole - (1 - len(block) / count(rows)) * noise).clip(min=0)).sum())
    outside *= family.radius if isinstance(family, HasRadius) else 1.0
    epsilon = engine.assembly.rounds.epsilon or 0.0
    if outside > epsilon / 4 and last.gap <= epsilon < np.hypot(last.gap, outside):  # a miss inside is told already
        warn(
            f"The rounds stopped at a gap of {last.gap:.2g} in {space.dimension:,} coordinates, but losses outside "
            f"them have one of {outside:.2g}, so rounds.epsilon does not hold for the kernel's whole ball. Raise "
            f"feature_map.rank; under a preset, leaving it out spans up to {WHOLE:,} distinct points.",
            code="outside-coordinates",
        )
    return outside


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
