"""Predict and decide: a table with a model's results as new columns."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.domain import label_key
from deccal.core.errors import InputError
from deccal.core.files import PathLike
from deccal.core.gathering import handling
from deccal.forecasts.forecast import POINT_ROWS, Forecast
from deccal.forecasts.inner import typical_outcomes
from deccal.models.model import Model
from deccal.models.prevalence import estimated_mix_in_blocks
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import Mix, calibrated
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.extension import Extension
from deccal.tables.jobs.protocols import Listener, TableSource, Written
from deccal.tables.jobs.results import Decisions, Predictions
from deccal.tables.notices import placing

_SHOWN_CLASSES = 12

_Scan = Callable[[], Iterator[Dataset]]


def extend(
    source: TableSource,
    columns: Columns,
    model: Model,
    wanted: Predictions | Decisions,
    *,
    by_path: ByPath | None = None,
    prevalence: Mix | Literal["estimate"] = None,
    output: PathLike | None = None,
) -> Written:
    """Try what is `wanted` on a sample, and then apply it to every batch.

    Args:
        source: The table.
        columns: The roles of its columns.
        model: A calibrated model.
        wanted: The columns to add.
        by_path: If the result is to have a row for each path.
        prevalence: The table's class mix, if it differs from the calibration rows'.
        output: Where to write. Without it, a cluster's result is lazy and a local one goes to standard output.
    """
    require_estimable(source, prevalence)
    table = source.forecasts(columns, [str(label) for label in model.classes or ()])
    stated_mix = None if isinstance(prevalence, str) else prevalence
    extension = Extension(model, wanted.for_table_of(table.size), by_path, stated_mix)
    sample = table.sample(extension)
    all_points = None
    if table.scan is not None and not extension.joins_rows:
        all_points = partial(_all_points, model, table.scan, source.listener)
    trial = extension.tried_on(sample, all_points)
    if isinstance(prevalence, str):  # only now, so that a bad loss is refused before a pass over the table
        assert table.scan is not None
        trial = evolve(extension, mix=_estimated_mix(model, table.scan, source.listener)).tried_on(sample)
    return table.extended(trial, output)


def require_estimable(source: TableSource, prevalence: object) -> None:
    """Refuse to estimate the class mix of rows that are on a cluster."""
    if isinstance(prevalence, str) and not source.is_local:
        raise InputError("On a cluster the class mix cannot be estimated. State each class's share.")


def _forecasts(model: Model, scan: _Scan) -> Iterator[Forecast]:
    for data in scan():
        with placing(data):
            forecast = calibrated(model, data, None)
        yield forecast


def _all_points(model: Model, scan: _Scan, listener: Listener) -> Array:
    """The typical outcomes that the whole table's forecast would give a loss, were it in memory: (j, d)."""
    listener.step("choosing the actions")
    with handling(lambda _: None):  # the pass that writes the rows warns of them
        count = sum(int((~forecast.missing).sum()) for forecast in _forecasts(model, scan))
        stride = max(1, -(-count // POINT_ROWS))
        seen = 0
        points = []
        for forecast in _forecasts(model, scan):
            present = np.flatnonzero(~forecast.missing)
            chosen = present[-seen % stride :: stride]
            if len(chosen) or not count:
                points.append(typical_outcomes(forecast[chosen]))
            seen += len(present)
    return np.concatenate(points)


def _estimated_mix(model: Model, scan: _Scan, listener: Listener) -> dict[str, float]:
    """Each class's share of the table. Every step of the estimate reads all the probabilities, so they wait on disk."""
    listener.step("estimating the class mix")
    assert model.prevalence is not None
    keys = [label_key(label) for label in model.prevalence]
    calibration_mix = np.array(list(model.prevalence.values()))
    with tempfile.TemporaryFile() as spool:
        count = 0
        with handling(lambda _: None):
            for forecast in _forecasts(model, scan):
                positions = {label_key(label): position for position, label in enumerate(forecast.classes or ())}
                np.save(spool, forecast.probabilities()[~forecast.missing][:, [positions[key] for key in keys]])
                count += 1

        def blocks() -> Iterator[Array]:
            spool.seek(0)
            return (np.load(spool) for _ in range(count))

        mix = dict(zip(keys, estimated_mix_in_blocks(blocks, calibration_mix).tolist(), strict=True))
    largest = sorted(mix, key=mix.__getitem__, reverse=True)[:_SHOWN_CLASSES]
    shown = [f"{key}={share:.3g}" for key, share in mix.items() if key in largest]
    if len(mix) > len(largest):
        shown.append("...")
    listener.note(f"Estimated class mix: {','.join(shown)}")
    return mix
