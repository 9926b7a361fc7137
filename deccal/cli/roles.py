"""From flags, and what a model remembers, to the roles of a table's columns."""

from attrs import asdict

from deccal.base.errors import InputError
from deccal.cli.flags import ForecastFlags, HistoryFlags
from deccal.cli.values import names, numbers
from deccal.models.model import Model, contents_of
from deccal.tables.bridge import columns_of, with_kinds
from deccal.tables.columns import Columns


def roles_of(flags: ForecastFlags, history: HistoryFlags | None = None, model: Model | None = None) -> Columns:
    """A flag overrides what the model remembers of its role, and an empty one drops it. Context adds up."""
    given = asdict(flags) | asdict(history or HistoryFlags())
    remembered = None if model is None else columns_of(model)
    given = {key: names(each) if isinstance(each, list) else each for key, each in given.items()}
    if flags.quantile_levels:
        given["quantile_levels"] = numbers(flags.quantile_levels, "--quantile-levels", "0.025,0.5,0.975")
    columns = (remembered or Columns()).overridden(given)
    if model is not None and contents_of(model).by is not None and not columns.by:
        raise InputError("The model has a fit for each series. Name the column that tells them apart with --by.")
    return columns if model is None or remembered else with_kinds(columns, model)
