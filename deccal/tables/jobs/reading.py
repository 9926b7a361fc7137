"""What every source does with the rows that it has read."""

from collections.abc import Collection

from deccal.core.errors import counted, listed
from deccal.data.batch import Batch
from deccal.data.reading import read_batch
from deccal.tables.bridge import forecast_of, outcomes_of
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.protocols import Listener
from deccal.tables.names import Names

_SHOWN_COLUMNS = 12


def batch_of(data: Dataset, ignored: Collection[str] = ()) -> Batch:
    """Past rows as the engine takes them, without the `ignored` roles."""
    roles = {keyword: cells for keyword, cells in data.keywords.items() if keyword not in ignored}
    return read_batch(forecast_of(data), outcomes_of(data), **roles)


def report_inferred(asked: Columns, data: Dataset, listener: Listener) -> None:
    """Say what was read where the user did not spell it out: globs, long tables and quantile levels."""
    header = Names.of(data.table)
    found = data.columns
    weights = data.names[data.values.shape[-1] - 1 :: data.values.shape[-1]] if found.sample_weights else ()
    roles = [
        (f"--{found.form}", () if found.long else asked.forecast, [each for each in data.names if each not in weights]),
        ("--sample-weights", () if found.long else asked.sample_weights, weights),
        ("--outcome", asked.outcome if data.outcomes is not None else (), found.outcome),
        ("--context", [each.name for each in asked.context], [each.name for each in found.context]),
    ]
    for flag, patterns, matched in roles:
        if any(map(header.is_glob, patterns)):
            is_short = len(matched) <= _SHOWN_COLUMNS
            shown = listed(matched) if is_short else f"{listed(matched[:6])}, ..., {listed(matched[-3:])}"
            listener.note(f"{flag} {','.join(patterns)} matches {counted(len(matched), 'column')}: {shown}.")
    if found.long is not None and asked.long is None:
        listener.note(
            f"Read {counted(len(data.table), 'row')} of {found.form} from the long table's "
            f"{found.forecast[0]!r} and {found.long!r}."
        )
    if data.levels:
        pairs = zip(data.levels, data.names[:: len(data.names) // len(data.levels)], strict=True)
        levels = (f"{level:g}" if found.long else f"{level:g} ({name})" for level, name in pairs)
        listener.note(f"The quantile levels are {', '.join(levels)}.")
