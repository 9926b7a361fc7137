"""From flags, and what a model remembers, to the roles of a table's columns."""

from attrs import asdict

from deccal.base.errors import InputError, counted, listed
from deccal.cli import console
from deccal.cli.flags import ForecastFlags, HistoryFlags, ReadFlags
from deccal.cli.values import names
from deccal.models.model import Model, contents_of
from deccal.tables.bridge import columns_of, with_kinds
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract
from deccal.tables.names import Names
from deccal.tables.source import read_table


def roles_of(flags: ForecastFlags, history: HistoryFlags | None = None, model: Model | None = None) -> Columns:
    """A flag overrides what the model remembers of its role, and an empty one drops it. Context adds up."""
    given = asdict(flags) | asdict(history or HistoryFlags())
    remembered = None if model is None else columns_of(model)
    columns = (remembered or Columns()).overridden(
        {key: names(each) if isinstance(each, list) else each for key, each in given.items()}
    )
    if model is not None and contents_of(model).by is not None and not columns.by:
        raise InputError("The model has a fit for each series. Name the column that tells them apart with --by.")
    return columns if model is None or remembered else with_kinds(columns, model)


def read_history(path: str, columns: Columns, history: HistoryFlags, reading: ReadFlags) -> Dataset:
    """A whole table of forecasts and their outcomes."""
    if path == "-" == history.outcomes_from:
        raise InputError("Only one table can come from standard input. Give the other one's path.")
    table = read_table(path, reading.options())
    outcomes = None if history.outcomes_from is None else read_table(history.outcomes_from, reading.side_options())
    data = extract(table, columns, outcomes)
    tell_matches(columns, data)
    return data


def tell_matches(asked: Columns, data: Dataset) -> None:
    """Say what was read where the user did not spell it out."""
    header, found = Names(data.table.name, data.table.header), data.columns
    roles = [
        (f"--{data.form}", () if found.long else asked.forecast, data.names),
        ("--outcome", asked.outcome if data.outcomes is not None else (), found.outcome),
        ("--context", [each.name for each in asked.context], [each.name for each in found.context]),
    ]
    for flag, patterns, caught in roles:
        if any(map(header.is_glob, patterns)):
            shown = listed(caught) if len(caught) <= 12 else f"{listed(caught[:6])}, ..., {listed(caught[-3:])}"
            console.say(f"{flag} {','.join(patterns)} matches {counted(len(caught), 'column')}: {shown}.")
    if found.long is not None and asked.long is None:
        console.say(
            f"Read {counted(len(data.table), 'row')} of {data.form} from the long table's "
            f"{found.forecast[0]!r} and {found.long!r}."
        )
