"""The contract of a stage."""

from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Configured
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import Selection
from deccal.data.keys import keys_of
from deccal.data.rows import InMemory
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.learning import learn
from deccal.models.serving import Served
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.models.stages.start.started import checked_atoms
from deccal.models.storage import pickled, unpickled
from deccal.protocols import Array, Atoms, Batch, Stage
from deccal.testing.asserting import require, require_close, require_row_by_row
from deccal.testing.bench import Bench, run
from deccal.testing.starts import summary_of

_SERIES = ("A", "B", "C")
_BLOCK_ROWS = 7


def check_stage(
    stage: Stage, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that a stage learns the same however its rows are cut into blocks, and gives a sound forecast row by row.

    It must also take a series that it has not seen, and survive saving.
    """
    run(_check, stage, "stage", outcomes, config, registry)


def _check(bench: Bench) -> None:
    count = len(bench.forecast)
    series = keys_of(np.resize(_SERIES, count), "series")
    forecast = Mixture(bench.domain, bench.forecast)
    batch = Batch(forecast, bench.outcomes, bench.weights, np.arange(count), {}, series=series)
    # With no rounds and no choice of start, the stage is all that could differ between two fits.
    assembly = evolve(bench.assembly, rounds=evolve(bench.assembly.rounds, max=0, stop="held-out", batch=None))
    contents = learn(InMemory.of([batch]), assembly, _nobody, None)
    name = cast(Configured, assembly.stages[-1]).name
    require(
        [step.name for step in contents.fit.steps[:-1]] == list(assembly.stages[:-1]),
        "fit must return what `inner` gave it",
    )

    new = evolve(batch, outcomes=np.empty((count, 0)), series=np.where(np.arange(count) % 5, series, "new"))

    def summary(contents: Contents, rows: Selection = slice(None)) -> Array:
        return _summaries(contents, new.take(rows), bench.forecast.take(rows), name)

    whole = summary(contents)
    require_row_by_row(lambda rows: summary(contents, rows), count, "apply")
    require_close(summary(unpickled(pickled(contents))), whole, "it must survive saving; keep all in its state")
    blocks = InMemory.of(batch.take(slice(first, first + _BLOCK_ROWS)) for first in range(0, count, _BLOCK_ROWS))
    require_close(
        summary(learn(blocks, assembly, _nobody, None)), whole, "fit must not depend on how rows are cut into blocks"
    )


def _summaries(contents: Contents, batch: Batch, raw: Atoms, name: str) -> Array:
    """Of each row's forecast, which is checked on the way."""
    marked = Served.of(contents, batch).batch
    sets = list(marked.alike())
    found = []
    for rows in sets:
        atoms = checked_atoms(
            contents.fit.predict(raw.take(rows), marked.take(rows)), raw.take(rows), f"stage {name!r}"
        )
        require(atoms.kind == raw.kind, f"apply must keep the kind {raw.kind!r}")
        require_close(atoms.weights.sum(axis=1), 1.0, "the weights of each row must sum to 1")
        found.append(summary_of(atoms))
    return np.concatenate(found)[np.argsort(np.concatenate(sets))]


def _nobody(_: object) -> DecisionMakers:
    return DecisionMakers(())
