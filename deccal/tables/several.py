"""Several files as one table."""

from collections.abc import Iterator, Sequence

import attrs
import polars as pl

from deccal.core.errors import InputError, listed
from deccal.tables.cells import as_text
from deccal.tables.names import Names, distinct, fold
from deccal.tables.source import Source
from deccal.tables.table import LINES_A_FILE, Positions

_SCANNED_ROWS = 1000  # at a time, in looking ahead for a decimal mark or an order of dates


def together(sources: Sequence[Source]) -> Source:
    """The rows of each source in turn. Columns are matched by name, and are empty in a file that lacks them."""
    if len(sources) == 1:
        return sources[0]
    names = tuple(each.name for each in sources)
    if len({each.conventions.separator == ";" for each in sources}) > 1:
        raise InputError(f"Only some of {listed(names)} have semicolons, so their numbers may differ. Save them alike.")
    keys = [distinct(map(fold, Names.of(each).names)) for each in sources]
    header: dict[str, str] = {}
    for own, source in zip(keys, sources, strict=True):
        header |= {key: name for key, name in zip(own, source.header, strict=True) if key not in header}
    unlike = _of_unlike_types(sources, keys)

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        for number, (own, source) in enumerate(zip(keys, sources, strict=True)):
            for table in source.batches(size):
                cells = dict(zip(own, table.frame, strict=True))
                cells |= {key: as_text(table, own.index(key)) for key in unlike.intersection(own)}
                blank = pl.Series([None] * len(table))
                frame = pl.DataFrame({str(at): cells.get(key, blank) for at, key in enumerate(header)})
                yield frame, table.lines + number * LINES_A_FILE

    conventions = attrs.evolve(
        sources[0].conventions, scan=lambda: (frame for frame, _ in batches(_SCANNED_ROWS)), files=names
    )
    return Source(f"{names[0]} (and {len(names) - 1} more)", tuple(header.values()), batches, conventions)


def _of_unlike_types(sources: Sequence[Source], keys: Sequence[Sequence[str]]) -> set[str]:
    """The columns that only text can hold, since the files store them in ways that have no common type."""
    kinds: dict[str, set[object]] = {}
    for own, source in zip(keys, sources, strict=True):
        for key, dtype in zip(own, next(source.batches(1)).frame.dtypes, strict=True):
            if dtype != pl.Null:
                kinds.setdefault(key, set()).add(_kind(dtype))
    return {key for key, found in kinds.items() if len(found) > 1}


def _kind(dtype: pl.DataType) -> object:
    """The same for types that polars joins without changing what they mean."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return ("time", getattr(dtype, "time_zone", None))
    return dtype.base_type()
