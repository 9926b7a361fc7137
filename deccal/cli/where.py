"""--where: the rows of a table that meet conditions."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import polars as pl

from deccal.cli import values
from deccal.core.errors import InputError, listed
from deccal.tables.cells import canonical_labels, key_cells
from deccal.tables.names import Names
from deccal.tables.source import Source
from deccal.tables.table import Positions, Table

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


def where(source: Source, conditions: Sequence[Condition]) -> Source:
    """Conditions on columns that the table lacks are passed over. Values wanted of one column are alternatives."""
    names = Names(source.name, source.header)
    tests: dict[tuple[int, bool], list[str]] = {}  # the labels, by column and by whether they are wanted
    for condition in conditions:
        if condition.column in names:
            test = (names.find(condition.column, "--where"), condition.is_wanted)
            tests.setdefault(test, []).extend(canonical_labels([condition.value]))

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        kept = 0
        for table in source.batches(size):
            passes = pl.DataFrame([_meets(table, *test, labels) for test, labels in tests.items()])
            met = passes.select(pl.all_horizontal(pl.all())).to_series()
            kept += int(met.sum())
            yield table.frame.filter(met), table.lines[met.to_numpy()]
        if not kept and len(table):
            seen = (f"{names[at]!r} has {listed(key_cells(table, at).unique(maintain_order=True))}" for at, _ in tests)
            raise InputError(f"--where leaves no row of {source.name}, in which {' and '.join(seen)}. Correct it.")

    return attrs.evolve(source, frames=batches) if tests else source


def _meets(table: Table, column: int, is_wanted: bool, labels: list[str]) -> pl.Series:
    cells = pl.concat([pl.Series(labels), key_cells(table, column).fill_null("")])
    cells = cells.str.replace(r"^(-?\d+\.\d*[1-9])0+$", "${1}")  # 0.50 is 0.5
    return (cells[len(labels) :].is_in(cells[: len(labels)].to_list()) == is_wanted).alias(f"{column} {is_wanted}")
