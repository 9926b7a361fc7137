"""What an update and a backtest need of a table, in one process or on a cluster."""

import numpy as np

from deccal.deciding.losses import Loss
from deccal.models.model import Model
from deccal.tables.bridge import columns_of, forecast_of, with_columns
from deccal.tables.cells import read_keys, read_numbers
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.names import Names


def remembering(updated: Model, columns: Columns) -> Model:
    """An updated model keeps its columns, and gains those that it lacked."""
    if (old := columns_of(updated)) is None:
        return with_columns(updated, columns)
    return with_columns(
        updated, old.overridden({"time": old.time or columns.time, "origin": old.origin or columns.origin})
    )


def has_named_actions(data: Dataset, loss: Loss) -> bool:
    return any(isinstance(each, str) for each in forecast_of(data).resolve(loss).actions) or data.columns.has_classes


def decisions_in(data: Dataset, name: str, named: bool) -> np.ndarray:
    """A column of actions: labels if they are `named`, and else numbers."""
    column = Names(data.table.name, data.table.header).find(name, "--against")
    return read_keys(data.table, column) if named else read_numbers(data.table, [column])[:, 0]
