"""The contract of a start."""

from itertools import pairwise
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Configured
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.atoms import mixed
from deccal.engine.rounds import checked_state
from deccal.models.stages.start.started import Started, learn
from deccal.protocols import Array, Atoms, Blends, Covariates, SeesRows, Start
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run
from deccal.testing.component import reloaded

_PEEKED_ROWS = 400
_PEEKING = 0.3  # by chance, the correlation is within about 0.15 of zero


def check_start(
    start: Start, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that each candidate of a start gives a sound forecast, row by row, and survives saving.

    If it sees rows, also that it takes gaps and new codes, and that its forecasts of a fold never saw that fold.

    Args:
        start: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_start(Registry().starts.entry("as-given").factory())
    """
    run(_check, start, "start", outcomes, config, registry)


def _check(bench: Bench) -> None:
    parts = bench.assembly.candidates(frozenset({"spread"} if bench.domain.outcome_kind.has_size else ()))
    for one, other in pairwise([_candidate(part, bench) for part in parts]):
        if isinstance(one.part.component, Blends):
            raw = bench.forecast
            rows = _covariates(len(bench.forecast))
            wanted = mixed([each.apply(raw, rows) for each in (one, other, other)], [1 / 3] * 3)
            found = evolve(one, peers=(other, other)).apply(raw, rows)
            require_close(summary_of(found), summary_of(wanted), "blend_fits must give the mixture of both forecasts")


def _candidate(part: Configured, bench: Bench) -> Started:
    start = cast(Start, part.component)
    raw = bench.forecast
    rows = _covariates(len(bench.forecast))
    given = (raw, bench.outcomes, bench.weights)
    new = evolve(rows, folds=np.full(len(raw), -1), groups=None)
    if isinstance(start, SeesRows):
        state = purely(start.fit_rows, *given, rows)
        purely(start.apply_rows, state, raw, new)
        _require_out_of_fold(part, bench)
        _sound(Started(part, state, True, True), raw, _with_unseen_values(new))
    else:
        state = purely(start.fit, *given)
        purely(start.apply, state, raw)
    atoms = _sound(Started(part, state, True, True), raw, new)
    again = Started(evolve(part, component=reloaded(start)), checked_state(state, "start", "fit"), True, True)
    message = "the fit must survive saving; keep all that it learns in its state"
    require_close(summary_of(again.apply(raw, new)), summary_of(atoms), message)
    return Started(part, state, True, True)


def _sound(started: Started, raw: Atoms, rows: Covariates) -> Atoms:
    atoms = started.apply(raw, rows)
    require(atoms.kind == raw.kind, f"apply must keep the kind {raw.kind!r}")
    require(raw.kind != "class" or np.array_equal(atoms.outcomes(), raw.values), "apply must keep the classes' codes")
    require_close(atoms.weights.sum(axis=1), 1.0, "the weights of each row must sum to 1")
    require_row_by_row(lambda some: summary_of(started.apply(raw.take(some), rows.take(some))), len(raw), "apply")
    return atoms


def _covariates(count: int) -> Covariates:
    """Every role. The category `id` differs on every row."""
    rng = generator()
    place = np.arange(count)
    time = (place // 2).astype(np.float64)
    numeric = {"price": np.where(place % 7 == 0, np.nan, rng.normal(size=count))}
    categorical = {"shop": rng.integers(-1, 3, count), "id": place}
    return Covariates(place // 2 % 4, numeric, categorical, place % 3, time, 1 + time % 2, place // 2)


def _with_unseen_values(rows: Covariates) -> Covariates:
    """Codes that the fit never saw, a new series, and no time."""
    categorical = {name: codes + len(rows) for name, codes in rows.categorical.items()}
    return evolve(rows, categorical=categorical, series=np.full(len(rows), -1), time=None)


def _require_out_of_fold(part: Configured, bench: Bench) -> None:
    """Pairs of rows share a fold, a category and an outcome, which only a start that peeks can foresee."""
    pairs = np.arange(_PEEKED_ROWS) // 2
    raw = bench.forecast.take(np.zeros(_PEEKED_ROWS, np.intp))
    rows = _covariates(_PEEKED_ROWS)
    outcomes = bench.outcomes[generator().integers(len(bench.outcomes), size=_PEEKED_ROWS)[pairs]]
    rows = evolve(rows, categorical={"id": pairs})
    state = learn(part, raw, outcomes, np.ones(_PEEKED_ROWS), rows)
    said = Started(part, state, True, True).apply(raw, rows).mean()[:, 0]
    peeked = np.ptp(said) > 0 and np.corrcoef(said, outcomes[:, 0])[0, 1] > _PEEKING
    require(not peeked, "apply_rows must give a row with a fold what was learnt without that fold's outcomes")


def summary_of(atoms: Atoms) -> Array:
    """Numbers that do not depend on how a row's atoms are laid out."""
    return atoms.weights if atoms.kind == "class" else np.hstack([atoms.mean(), atoms.spread()])
