"""Backtest: a table's history, replayed with no look ahead."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array
from deccal.core.errors import InputError
from deccal.core.files import PathLike
from deccal.data.batch import Batch
from deccal.data.context import Context
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.times import style_of
from deccal.models.backtesting.backtest import backtest_rows
from deccal.models.backtesting.deciding import AGAINST, BUDGET_GROUP
from deccal.report.backtest import Backtest
from deccal.tables.along_paths import ByPath
from deccal.tables.cells import read_keys, read_numbers
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.losses import LossSpec, bound_losses
from deccal.tables.jobs.protocols import Past, TableSource, Written
from deccal.tables.names import Names


def backtest(
    source: TableSource,
    columns: Columns,
    spec: LossSpec,
    *,
    start: Callable[[Dataset], object],
    against: str | None = None,
    by_path: ByPath | None = None,
    carry_over: bool = False,
    output: PathLike | None = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
) -> tuple[Backtest, Written | None]:
    """As `deccal.backtest`. Also gives what was written to `output`.

    Args:
        source: The table.
        columns: The roles of its columns.
        spec: The one decision maker.
        start: Gives the first scored time. It gets a sample, to see how times are written.
        against: The column of the decisions that were really made.
        by_path: If each decision is for the total of a path.
        carry_over: Whether what is left over is the next period's stock.
        output: Where to write each row's decision.
        config: As for `deccal.calibrate`.
        registry: Likewise.
    """
    if not columns.time:
        raise InputError("A backtest replays rows in order, so it needs each row's time. Name its column.", role="time")
    past = source.past(evolve(columns, insisted=(against,) if against else ()))
    (loss,) = bound_losses([spec], past.sample)
    # A loss that was bound to a sample lacks the other rows' costs, so those travel with their rows.
    carries_costs = not source.is_local and bool(spec.costs or spec.per)
    with past.placing_sample(spec.costs):
        has_labels = against is not None and _has_named_actions(past, loss)
        extra = _ExtraColumns(spec if carries_costs else None, against, has_labels, by_path)
        like = evolve(past.like, beside=extra(past.sample))
    writer = past.decision_writer(output)
    with past.placing(spec.costs):
        result = backtest_rows(
            past.rows(extra, for_sorting=True),
            like,
            loss,
            start=start(past.sample),
            style=style_of(past.sample.keywords["time"]),
            carry_over=carry_over,
            table_rows=None if source.is_local else past.size,
            bind=partial(_bound, spec) if carries_costs else None,
            keep=writer.keep,
            config=config,
            registry=registry,
            progress=source.listener.step,
        )
    return result, writer.finish(result.decisions)


@frozen(eq=False)
class _ExtraColumns:
    """Reads what a backtest needs beside each row's forecast and outcome."""

    spec: LossSpec | None
    against: str | None
    has_labels: bool  # whether the decisions in `against` are labels, and not numbers
    by_path: ByPath | None

    def __call__(self, data: Dataset) -> Context:
        found: dict[str, np.ndarray] = {}
        if self.spec is not None:
            for name in self.spec.costs.values():
                found[f"@{name}"] = data.parameter(name)
            if self.spec.per:
                found[BUDGET_GROUP] = self.spec.budget_groups(data)
        if self.against is not None:
            table = data.table
            column = Names.of(table).find(self.against, "--against")
            found[AGAINST] = read_keys(table, column) if self.has_labels else read_numbers(table, [column])[:, 0]
        if self.by_path is not None:
            found |= self.by_path.periods_column(data)
        return found


def _bound(spec: LossSpec, batch: Batch) -> Loss:
    """The loss of rows that carry their costs."""
    return spec.given(lambda column: cast(Array, batch.beside[f"@{column}"]), batch.beside.get(BUDGET_GROUP))


def _has_named_actions(past: Past, loss: Loss) -> bool:
    actions = past.like.forecast.resolve(loss).actions
    return past.sample.columns.has_classes or any(isinstance(action, str) for action in actions)
