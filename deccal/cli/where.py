"""--where: the rows of a table that meet conditions."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np
import polars as pl

from deccal.cli import values
from deccal.core.errors import InputError, listed, warn
from deccal.tables.cells import canonical_labels, key_cells
from deccal.tables.names import Names
from deccal.tables.several import together
from deccal.tables.source import Source
from deccal.tables.table import LINES_A_FILE, Positions, Table

_CONDITION = re.compile(r"""\s*("[^"]*"|[^=]+?)\s*(!?)==?(.*)""", re.DOTALL)


class Condition(NamedTuple):
    column: str
    value: str
    is_wanted: bool


def condition_of(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if found is None:
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {text!r}.")
    return Condition(values.unquoted(found[1]), values.unquoted(found[3].strip()), is_wanted=not found[2])


def where(files: Sequence[Source], conditions: Sequence[Condition]) -> Source:
    """The files as one table, with the rows that meet the conditions.

    A condition does not apply to a file that lacks its column. Values wanted of one column are alternatives.
    """
    source = together(files)
    names = Names.of(source)
    tests: dict[tuple[int, bool], list[str]] = {}  # the labels, by column and by whether they are wanted
    for condition in conditions:
        if condition.column in names:
            test = (names.find(condition.column, "--where"), condition.is_wanted)
            tests.setdefault(test, []).extend(canonical_labels([condition.value]))
    lacking = {column: _files_without(files, names[column]) for column, _ in tests}

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        kept = 0
        for table in source.batches(size):
            passes = pl.DataFrame([_meets(table, *test, labels, lacking[test[0]]) for test, labels in tests.items()])
            met = passes.select(pl.all_horizontal(pl.all())).to_series()
            kept += int(met.sum())
            yield table.frame.filter(met), table.lines[met.to_numpy()]
        if not kept and len(table):
            seen = (f"{names[at]!r} has {listed(key_cells(table, at).unique(maintain_order=True))}" for at, _ in tests)
            raise InputError(f"--where leaves no row of {source.name}, in which {' and '.join(seen)}. Correct it.")

    return attrs.evolve(source, frames=batches) if tests else source


def _files_without(files: Sequence[Source], column: str) -> list[int]:
    """Their positions. They are named in a warning, since the column may only be spelled otherwise in them."""
    lacking = [number for number, file in enumerate(files) if column not in Names.of(file)]
    if lacking:
        whose = listed(files[number].name for number in lacking)
        warn(f"There is no column {column!r} in {whose}, so --where drops no row there for it.", code="where-absent")
    return lacking


def _meets(table: Table, column: int, is_wanted: bool, labels: list[str], lacking: list[int]) -> pl.Series:
    cells = pl.concat([pl.Series(labels), key_cells(table, column).fill_null("")])
    cells = cells.str.replace(r"^(-?\d+\.\d*[1-9])0+$", "${1}")  # 0.50 is 0.5
    meets = cells[len(labels) :].is_in(cells[: len(labels)].to_list()) == is_wanted
    is_exempt = pl.Series(np.isin(table.lines // LINES_A_FILE, lacking))
    return (meets | is_exempt).alias(f"{column} {is_wanted}")
