"""Fit: a model from a table of past forecasts and outcomes."""

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.models.calibrate import assembly_for, calibrate_rows
from deccal.models.model import Model
from deccal.tables.bridge import with_columns
from deccal.tables.columns import Columns
from deccal.tables.jobs.protocols import TableSource


def fit(source: TableSource, columns: Columns, config: ConfigLike = None, registry: Registry | None = None) -> Model:
    """As `deccal.calibrate`. The model remembers its columns."""
    past = source.past(columns)
    with past.placing():
        model = calibrate_rows(past.rows(), assembly_for(past.like, config, registry), source.listener.step)
    return with_columns(model, past.sample.columns)
