"""Update: a model that has also learnt from a table of new outcomes."""

from collections.abc import Sequence

from deccal.core import inputs
from deccal.core.errors import InputError, warn
from deccal.evaluation.monitoring.times import style_of
from deccal.models.model import Model, contents_of
from deccal.models.updating import updated
from deccal.tables.applying import unused_roles
from deccal.tables.bridge import columns_of, with_columns
from deccal.tables.columns import Columns
from deccal.tables.jobs.protocols import TableSource
from deccal.tables.names import Names

ABSENT_ROLE = "absent-role"
"""The code of the warning that an optional role's column is absent."""


def update(source: TableSource, columns: Columns, model: Model, optional: Sequence[str] = ()) -> Model:
    """As `model.update`. The `optional` roles, by flag, are dropped if the table lacks their column."""
    if not columns.time:
        raise InputError("An update needs each row's time. Name its column, as `time`.", role="time")
    columns = _without_absent(columns.without("groups"), optional, source)
    past = source.past(columns, unused_roles(model))
    contents = contents_of(model)
    for what, names in past.like.layout.items():
        inputs.require_order(names, contents.layout.get(what, ()), f"of {what} here and at calibration")
    source.listener.step("learning")
    with past.placing():
        style = style_of(past.sample.keywords["time"])
        contents = updated(contents, past.rows(for_sorting=True), past.like, style, with_moves=True)
    return _remembering(Model(contents), past.sample.columns)


def _without_absent(columns: Columns, optional: Sequence[str], source: TableSource) -> Columns:
    names = Names.of(source)
    for role in optional:
        column = getattr(columns, role)
        if column and column not in names:
            warn(f"{source.name} has no column {column!r}, so its rows have no {role}.", code=ABSENT_ROLE, role=role)
            columns = columns.overridden({role: ""})
    return columns


def _remembering(model: Model, columns: Columns) -> Model:
    """An updated model keeps its columns, and gains those that it lacked."""
    old = columns_of(model)
    if old is None:
        return with_columns(model, columns)
    gained = {"time": old.time or columns.time, "origin": old.origin or columns.origin}
    return with_columns(model, old.overridden(gained))
