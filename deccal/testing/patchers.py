"""The contract of a patcher."""

import numpy as np
from attrs import evolve

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import added
from deccal.engine.rounds import Engine, checked_state
from deccal.protocols import Array, Atoms, Patcher, Reweights, Sample, State, checked
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run
from deccal.testing.component import reloaded

_REWEIGHTED_ROWS = 400
_ATOMS = 50
_ERROR = 0.3  # of the made-up forecast, in standard deviations


def check_patcher(
    patcher: Patcher, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that moments add over blocks, and that a patch narrows its witness's gap and survives saving.

    Args:
        patcher: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_patcher(Registry().patchers.entry("zhao").factory())
    """
    run(_check, patcher, "patcher", outcomes, config, registry)


def _check(bench: Bench) -> None:
    parts = bench.assembly
    sample = bench.sample
    patcher = bench.assembly.patcher
    witness = parts.auditor.search(sample, bench.space, parts.family, parts.rule, generator())
    predicted = sample.predicted
    choices = Engine(parts, bench.space).choices(witness, predicted, sample.extra, sample.context)

    def moments(rows: slice, scale: float = 1.0) -> State:
        block = Sample(sample.predicted[rows], sample.observed[rows], sample.extra[rows], scale * sample.weights[rows])
        return checked_state(purely(patcher.moments, block, choices[rows]), "patcher", "moments")

    def patched_by(sums: State, epsilon: float | None) -> Array:
        patch = purely(patcher.solve, sums, witness, epsilon)
        saved = checked_state(patch, "patcher", "solve")
        patched = checked(purely(patcher.apply, patch, predicted, choices), predicted.shape, "patcher", "apply")
        again = reloaded(patcher).apply(saved, predicted, choices)
        require_close(again, patched, "the patch must survive saving; keep all that solve learns in what it returns")
        require_row_by_row(lambda rows: patcher.apply(patch, predicted[rows], choices[rows]), len(predicted), "apply")
        return patched

    sums = moments(slice(None))
    in_blocks = added(moments(slice(1)), moments(slice(1, None)))
    require(set(sums) == set(in_blocks), "moments must have the same names for every block")
    for name, values in sums.items():
        require_close(in_blocks[name], values, f"the moment {name!r} must add over blocks: a sum, not a mean")
    for epsilon in (None, witness.gap / 10):
        patched = patched_by(sums, epsilon)
        heavier = patched_by(moments(slice(None), 1000.0), epsilon)
        require_close(heavier, patched, "the patch must not depend on the scale of the weights")
        after = evolve(sample, predicted=bench.space.project(patched))
        gaps = [abs(float((witness.loss * each.errors(choices)).sum())) for each in (sample, after)]
        require(
            gaps[1] < gaps[0],
            f"the patch must narrow its witness's gap, which went from {gaps[0]:.4g} to {gaps[1]:.4g}",
        )
    if isinstance(patcher, Reweights):
        _check_reweighting(patcher)


def _check_reweighting(patcher: Reweights) -> None:
    """Half of the rows take each of two actions, and their forecasts err in opposite directions."""
    rng = generator()
    values = rng.normal(size=(_REWEIGHTED_ROWS, _ATOMS, 2))
    forecast = Atoms.plain("vector", values - values.mean(axis=1, keepdims=True), np.full(values.shape[:2], 1 / _ATOMS))
    choices = np.eye(2)[np.arange(_REWEIGHTED_ROWS) % 2]
    outcomes = rng.normal(size=(_REWEIGHTED_ROWS, 2)) + choices @ [[_ERROR], [-_ERROR]]
    patch = purely(patcher.fit_weights, forecast, outcomes, np.ones(_REWEIGHTED_ROWS), choices)
    patch = checked_state(patch, "patcher", "fit_weights")
    factors = checked(purely(patcher.reweight, patch, forecast, choices), forecast.weights.shape, "patcher", "reweight")
    require(bool((factors > 0).all()), "reweight must give positive factors")
    require_row_by_row(
        lambda rows: patcher.reweight(patch, forecast.take(rows), choices[rows]), len(forecast), "reweight"
    )

    means = evolve(forecast, weights=factors / factors.sum(axis=1, keepdims=True)).mean()
    before, after = (np.linalg.norm(choices.T @ errors) for errors in (outcomes, outcomes - means))
    require(bool(after < before), f"reweighting must narrow the gap, which went from {before:.4g} to {after:.4g}")
