"""From flags, and what a model remembers, to the roles of a table's columns."""

from attrs import evolve

from deccal.base.errors import InputError, counted, listed
from deccal.cli import console
from deccal.cli.flags import ForecastFlags, HistoryFlags, ReadFlags
from deccal.cli.values import names
from deccal.models.model import Model, contents_of
from deccal.tables import FORMS, Columns, ContextColumn, Dataset, extract, read_table
from deccal.tables.bridge import columns_of
from deccal.tables.names import Names, fold


def roles_of(flags: ForecastFlags, history: HistoryFlags | None = None, model: Model | None = None) -> Columns:
    """A flag overrides what the model remembers of its role, and an empty one drops it. Context adds up."""
    history = history or HistoryFlags()
    remembered = None if model is None else columns_of(model)
    known = _with_form(remembered or Columns(), flags)
    context = (
        *map(ContextColumn, names(flags.context)),
        *(ContextColumn(name, "categorical") for name in names(flags.categorical)),
    )
    columns = evolve(
        known,
        outcome=names(flags.outcome) or known.outcome,
        context=known.context + context,
        by=names(flags.by) if flags.by else known.by,
        group=names(history.group) if history.group else known.group,
        weight=known.weight if history.weight is None else history.weight or None,
        time=known.time if history.time is None else history.time or None,
    )
    if model is None:
        return columns
    if contents_of(model).by is not None and not columns.by:
        raise InputError("The model has a fit for each series. Name the column that tells them apart with --by.")
    return columns if remembered else evolve(columns, context=_context_of(model, context))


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


def _with_form(known: Columns, flags: ForecastFlags) -> Columns:
    forms = [form for form in FORMS if getattr(flags, form)]
    if len(forms) > 1:
        raise InputError(f"{' and '.join(f'--{form}' for form in forms)} each name a forecast. Give only one.")
    if forms:
        known = evolve(known, form=forms[0], forecast=names(getattr(flags, forms[0])), classes=(), long=None)
    if flags.positive is not None:
        known = evolve(known, positive=flags.positive, classes=())
    if flags.interval_width is not None:
        known = evolve(known, interval_width=flags.interval_width)
    return known if flags.long is None else evolve(known, long=flags.long)


def _context_of(model: Model, given: tuple[ContextColumn, ...]) -> tuple[ContextColumn, ...]:
    """A model from Python knows its context's names and kinds, unless they came as a bare array."""
    contents = contents_of(model)
    numeric = {each.name for fit in (contents.pooled, *(contents.by or {}).values()) for each in fit.extra.numeric}
    own = [ContextColumn(name, "numeric" if name in numeric else "categorical") for name in contents.context]
    if contents.context == ("0",) and len(given) == 1:
        return (evolve(own[0], name=given[0].name),)
    return (*own, *(each for each in given if fold(each.name) not in map(fold, contents.context)))
