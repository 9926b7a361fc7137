"""The contract of a start."""

from typing import cast

import numpy as np

from deccal.assembly.assemble import Configured
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.engine.rounds import checked_state
from deccal.fitting.started import Started
from deccal.protocols import Array, Atoms, Start
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, run
from deccal.testing.component import reloaded


def check_start(
    start: Start, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that each candidate of a start gives a sound forecast, row by row, and survives saving."""
    run(_check, start, "start", outcomes, config, registry)


def _check(bench: Bench) -> None:
    for part in bench.assembly.candidates(frozenset(() if bench.domain.kind == "class" else {"spread"})):
        _candidate(part, bench)


def _candidate(part: Configured, bench: Bench) -> None:
    start, raw = cast(Start, part.component), bench.forecast
    state = purely(start.fit, raw, bench.outcomes, bench.weights)
    saved = checked_state(state, "start", "fit")
    purely(start.apply, state, raw)
    started = Started(part, state, shifts=True, scales=True)
    atoms = started.apply(raw)
    require(atoms.kind == raw.kind, f"apply must keep the kind {raw.kind!r}")
    require(raw.kind != "class" or np.array_equal(atoms.outcomes(), raw.values), "apply must keep the classes' codes")
    require_close(atoms.weights.sum(axis=1), 1.0, "the weights of each row must sum to 1")
    require_row_by_row(lambda rows: _summary(started.apply(raw.take(rows))), len(raw), "apply")
    again = reloaded(start).apply(saved, raw)
    require_close(_summary(again), _summary(atoms), "the fit must survive saving; keep all that it learns in its state")


def _summary(atoms: Atoms) -> Array:
    """Numbers that do not depend on how a row's atoms are laid out."""
    return atoms.weights if atoms.kind == "class" else np.hstack([atoms.mean(), atoms.spread()])
