"""From flags, and what a model remembers, to the roles of a table's columns."""

from attrs import asdict, evolve

from deccal.cli.flags import ForecastFlags, HistoryFlags
from deccal.cli.values import names, numbers
from deccal.core.errors import InputError, warn
from deccal.data.roles import ROLES
from deccal.models.model import Model, contents_of
from deccal.tables.applying import has_series
from deccal.tables.bridge import columns_of, with_kinds, with_labels
from deccal.tables.columns import Columns


def roles_of(flags: ForecastFlags, history: HistoryFlags | None = None, model: Model | None = None) -> Columns:
    """The columns that a command is to read.

    Args:
        flags: Each overrides what the model remembers of its role, and an empty one drops it. Context adds up.
        history: Likewise. None if the rows are to be forecast, and so have no outcomes.
        model: The model that the command uses, if any.
    """
    remembered = None if model is None else columns_of(model)
    columns = (remembered or Columns()).overridden(_values_by_flag(flags, history or HistoryFlags()))
    if model is not None:
        _require_keys(columns, model)
        columns = with_labels(columns, model)
    if model is not None and history is None:
        columns = _for_predictions(columns, flags, model)
    elif columns.origin and not columns.time:
        raise InputError("--origin gives a horizon only beside a time. Name that column with --time.")
    return columns if model is None or remembered else with_kinds(columns, model)


def _values_by_flag(flags: ForecastFlags, history: HistoryFlags) -> dict[str, object]:
    """With lists split at their commas."""
    given = {**asdict(flags), **flags.roles, **history.roles}
    given = {flag: names(value) if isinstance(value, list) else value for flag, value in given.items()}
    if flags.quantile_levels:
        given["quantile_levels"] = numbers(flags.quantile_levels, "--quantile-levels", "0.025,0.5,0.975")
    return given


def _require_keys(columns: Columns, model: Model) -> None:
    if contents_of(model).by is not None and not columns.by:
        raise InputError("The model has a fit for each series. Name the column that tells them apart with --by.")
    if has_series(model) and not columns.series:
        raise InputError("The model was calibrated with series. Name the columns that tell them apart with --series.")


def _for_predictions(columns: Columns, flags: ForecastFlags, model: Model) -> Columns:
    """An optional role's column must be there if its flag was given, though not if it is only remembered."""
    flagged = [keyword for keyword, role in ROLES.items() if role.is_optional and flags.roles.get(role.flag)]
    columns = evolve(columns, insisted=tuple(name for keyword in flagged for name in columns.of(keyword)))
    if contents_of(model).calendar is None and "time" not in flagged:
        return columns.without("time")  # the model has no use for the time that it remembers
    return columns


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
