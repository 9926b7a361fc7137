"""The engine's own update and backtest, over rows on a cluster."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from attrs import asdict, evolve

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.errors import InputError, warn
from deccal.core.files import PathLike
from deccal.core.progress import Progress
from deccal.dask.connection import connected
from deccal.dask.folders import new_folder, write_part
from deccal.dask.partitions import header_of, opened
from deccal.dask.reading import Past
from deccal.dask.roles import roles_of
from deccal.data.along_paths import PERIODS, read_periods
from deccal.data.batch import Batch
from deccal.data.context import Context
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.times import style_of
from deccal.models.backtesting.deciding import AGAINST, PURSE, Decider
from deccal.models.backtesting.replay import History
from deccal.models.backtesting.rival import labels_of
from deccal.models.backtesting.running import run
from deccal.models.calibrate import assembly_for
from deccal.models.model import Model, contents_of
from deccal.models.updating import updated
from deccal.report.backtest import Backtest
from deccal.report.backtest_findings import RowResults
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import LossSpec, has_series
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.history import decisions_in, has_named_actions, remembering
from deccal.tables.names import Names
from deccal.tables.notices import placing_errors


def update(model: Model, table: object, columns: Columns | None = None, *, client: object = None) -> Model:
    """As `model.update`, with the new rows on a cluster.

    `columns` are by default the model's, and the table may then lack the origin and the weight. The other arguments
    are those of `deccal.dask.calibrate`.
    """
    return updated_with(model, table, roles_of(columns, model), ("origin", "weight") * (columns is None), client)


def updated_with(model: Model, table: object, roles: Columns, optional: Sequence[str], client: object) -> Model:
    """The `optional` roles go if the table lacks their column."""
    if not roles.time:
        raise InputError("An update needs each row's time. Name its column, as `time`.", role="time")
    name, frame = opened(table)
    for role in optional:
        if (column := getattr(roles, role)) and column not in Names(name, header_of(frame._meta)):
            warn(f"{name} has no column {column!r}, so its rows have no {role}.", code="absent-role", role=role)
            roles = roles.overridden({role: ""})
    roles = roles.without("groups") if has_series(model) else roles.without("groups", "series")
    contents = contents_of(model)
    with connected(client) as cluster:
        past = Past.of(table, roles, cluster)
        for what, names in past.like.layout.items():
            inputs.require_order(names, contents.layout.get(what, ()), f"of {what} here and at calibration")
        with past.placing():
            contents = updated(contents, past.rows(), past.like, style_of(past.specimen.keywords["time"]))
    return remembering(Model(contents), past.specimen.columns)


def backtest(
    table: object,
    columns: Columns,
    loss: Loss,
    *,
    start: object,
    against: str | None = None,
    total: int | str | None = None,
    output: PathLike | None = None,
    client: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """As `deccal.backtest`, with the rows on a cluster. The result's `decisions` are empty.

    Args:
        against: The column of the decisions that were really made.
        total: The number of periods of each path, or the column that has it.
        output: A new or empty folder, to which the workers write each row's decision as Parquet.
    """
    spec, by_path = LossSpec(lambda _: loss), None if total is None else ByPath(total)
    return replayed(
        table, roles_of(columns), spec, lambda _: start, against, by_path, output, client, config, registry, progress
    )


def replayed(
    table: object,
    roles: Columns,
    spec: LossSpec,
    start: Callable[[Dataset], object],
    against: str | None,
    by_path: ByPath | None,
    output: PathLike | None,
    client: object,
    config: ConfigLike,
    registry: Registry | None,
    progress: Progress | None,
) -> Backtest:
    """`start` gets the specimen, to see what times are like."""
    if not roles.time:
        raise InputError("A backtest replays rows in order, so it needs each row's time. Name its column.", role="time")
    keep = partial(_written, None if output is None else new_folder(output))
    with connected(client) as cluster:
        past = Past.of(table, evolve(roles, insisted=tuple(filter(None, [against]))), cluster)
        specimen, bind = past.specimen, partial(_bound, spec) if spec.costs or spec.per else None
        with placing_errors(specimen, spec.costs):
            loss = spec.bound(specimen)
            beside = partial(_beside, spec, against, against is not None and has_named_actions(specimen, loss), by_path)
            like = evolve(past.like, beside=beside(specimen))
        with past.placing():
            history = History.of(past.rows(beside), like, start(specimen), style_of(specimen.keywords["time"]))
            decider = Decider.of(loss, like, history.typical_outcomes(), bind)
            decider.loss.require_rows(len(like) if bind else sum(past.parts.sizes), None)
            return run(history, decider, assembly_for(like, config, registry), keep, progress)


def _beside(spec: LossSpec, against: str | None, named: bool, by_path: ByPath | None, data: Dataset) -> Context:
    found: dict[str, np.ndarray] = {f"@{column}": data.parameter(column) for column in spec.costs.values()}
    found |= {PURSE: spec.purses(data)} if spec.per else {}
    found |= {} if against is None else {AGAINST: decisions_in(data, against, named)}
    return found | ({} if by_path is None else {PERIODS: read_periods(by_path.periods(data), len(data.table))})


def _bound(spec: LossSpec, cases: Batch) -> Loss:
    return spec.given(lambda column: cast(Array, cases.beside[f"@{column}"]), cases.beside.get(PURSE))


def _written(folder: str | None, stakes: Batch, results: RowResults) -> list[RowResults]:
    """A block's file is named by its first row, so a task that is run again writes over its own."""
    if folder is not None:
        columns = {"row": stakes.row, "series": labels_of(stakes), "time": stakes.time, "origin": stakes.origin}
        part = pd.DataFrame({name: each for name, each in columns.items() if each is not None})
        for name in {"time", "origin"} & set(part) if stakes.dated else ():
            part[name] = pd.to_datetime(np.rint(part[name] * 1e6), unit="us").astype("datetime64[us]")
        write_part(part.assign(**_typed(results)), f"{folder}/part.{stakes.row[0]:012}.parquet")
    return []


def _typed(results: RowResults) -> dict[str, object]:
    """Actions are numbers or text in every file, whatever gaps it has."""
    return {
        name: each if name == "row" else each.astype(float) if each.dtype.kind in "iuf" else pd.array(each, "string")
        for name, each in asdict(results, recurse=False).items()
    }
