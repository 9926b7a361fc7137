"""From the paths and flags on a command line to tables, and what the user is told of how they were read."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from deccal.cli import console, values
from deccal.cli.flags import HistoryFlags, ReadFlags
from deccal.cli.where import condition_of, where
from deccal.core.errors import InputError, counted, listed, nearest
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract, refuse_totals
from deccal.tables.names import Names
from deccal.tables.several import together
from deccal.tables.source import Source, open_table


def paths_of(given: Sequence[str]) -> list[str]:
    """With globs expanded, which the shells of Windows leave to each program."""
    found = ([each] if os.path.exists(each) else sorted(glob.glob(each)) or [each] for each in given)  # noqa: PTH110, PTH207
    paths = [path for each in found for path in each]
    if len({os.path.normcase(os.path.realpath(path)) for path in paths if "\0" not in path}) < len(paths) > 1:
        raise InputError(f"A table is given twice in {listed(paths)}, so its rows would count twice. Give it once.")
    return paths


@contextmanager
def opened(paths: Sequence[str], reading: ReadFlags, outcomes_from: str | None = None) -> Iterator[list[Source]]:
    """The files as one table, and then any table of outcomes. Each has only the rows that --where keeps."""
    conditions = list(map(condition_of, reading.where or ()))
    if outcomes_from == "-" and "-" in paths:
        raise InputError("Only one table can come from standard input. Give the other one's path.")
    with ExitStack() as stack:
        sources = [together([stack.enter_context(open_table(path, reading.options())) for path in paths])]
        if outcomes_from is not None:
            sources.append(stack.enter_context(open_table(outcomes_from, reading.side_options())))
        names = Names("", [name for each in sources for name in each.header])
        if absent := [each.column for each in conditions if each.column not in names]:
            known = f"{nearest(absent[0], names.names)} The columns are {listed(names.names)}."
            raise InputError(f"--where names {absent[0]!r}, which no table has.{known}")
        yield [where(each, conditions) for each in sources]


def read_history(
    paths: Sequence[str], columns: Columns, history: HistoryFlags, reading: ReadFlags, optional: Sequence[str] = ()
) -> Dataset:
    """A whole table of forecasts and their outcomes. The `optional` roles, by flag, go if it lacks their column."""
    pairs = values.pairs(",".join(history.on or ()), "--on", "--on target_end_date=date.")
    if pairs and history.outcomes_from is None:
        raise InputError("--on says how to join a table of outcomes. Name that with --outcomes-from.")
    with opened(paths, reading, history.outcomes_from) as sources:
        table, outcomes, *_ = *(each.read() for each in sources), None
    assert table is not None
    for role in optional:
        if (name := getattr(columns, role)) and name not in Names(table.name, table.header):
            console.say(f"{table.name} has no column {name!r}, so its rows have no {role}.")
            columns = columns.overridden({role: ""})
    data = extract(table, columns, outcomes, {own: values.unquoted(other) for own, other in pairs.items()})
    refuse_totals(data.sums(), data.table)
    tell_matches(columns, data)
    return data


def tell_matches(asked: Columns, data: Dataset) -> None:
    """Say what was read where the user did not spell it out."""
    header, found = Names(data.table.name, data.table.header), data.columns
    roles = [
        (f"--{found.form}", () if found.long else asked.forecast, data.names),
        ("--outcome", asked.outcome if data.outcomes is not None else (), found.outcome),
        ("--context", [each.name for each in asked.context], [each.name for each in found.context]),
    ]
    for flag, patterns, caught in roles:
        if any(map(header.is_glob, patterns)):
            shown = listed(caught) if len(caught) <= 12 else f"{listed(caught[:6])}, ..., {listed(caught[-3:])}"
            console.say(f"{flag} {','.join(patterns)} matches {counted(len(caught), 'column')}: {shown}.")
    if found.long is not None and asked.long is None:
        console.say(
            f"Read {counted(len(data.table), 'row')} of {found.form} from the long table's "
            f"{found.forecast[0]!r} and {found.long!r}."
        )
    if data.levels:
        pairs = zip(data.levels, data.names, strict=True)
        read = (f"{level:g}" if found.long else f"{level:g} ({name})" for level, name in pairs)
        console.say(f"The quantile levels are {', '.join(read)}.")
