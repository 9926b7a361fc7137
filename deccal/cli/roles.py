"""From flags, and what a model remembers, to the roles of a table's columns."""

from attrs import asdict, evolve

from deccal.cli.flags import ForecastFlags, HistoryFlags
from deccal.cli.values import names, numbers
from deccal.core.errors import InputError, warn
from deccal.models.model import Model, contents_of
from deccal.tables.applying import has_series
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
    if model is not None and has_series(model) and not columns.series:
        raise InputError("The model was calibrated with series. Name the columns that tell them apart with --series.")
    if history is None and model is not None:
        columns = evolve(columns, insisted=tuple(filter(None, (flags.time, flags.origin))))
        if contents_of(model).calendar is None and not flags.time:  # it has no use for the time that it remembers
            columns = evolve(columns, time=None)
    elif columns.origin and not columns.time:
        raise InputError("--origin gives a horizon only beside a time. Name that column with --time.")
    return columns if model is None or remembered else with_kinds(columns, model)


def require_fitted_with(columns: Columns, model: Model) -> None:
    """Refuse, or warn of, roles that the model cannot use."""
    if columns.by and contents_of(model).by is None:
        raise InputError("The model was calibrated without --by. Leave it out.")
    for role, is_used in (("context", contents_of(model).context), ("series", has_series(model))):
        if getattr(columns, role) and not is_used:
            warn(f"The model was calibrated without {role}, so --{role} is not used.", code="unused", role=role)


def require_time(columns: Columns) -> Columns:
    if not columns.time:
        raise InputError("This command takes rows in order of time. Name that column with --time.")
    return columns
