"""One sheet of a workbook, as text cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from deccal.base.errors import InputError, listed, nearest
from deccal.tables.header import SAMPLE_ROWS, find_header
from deccal.tables.options import ReadOptions
from deccal.tables.spelling import is_number, tidy
from deccal.tables.table import Positions

if TYPE_CHECKING:
    import fastexcel


def read_workbook(path: Path, name: str, options: ReadOptions) -> tuple[tuple[str, ...], pl.DataFrame, Positions]:
    """The header, the cells beneath it and their row numbers."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        cells = _cells(book, _choose_sheet(book, name, options.sheet), options.decimal or ".")
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx without a password, or as CSV. Unpack a zip file first."
        ) from error
    rows = cells.head(SAMPLE_ROWS).fill_null("").rows()
    position = options.header_line - 1 if options.header_line else find_header(rows)
    if position is None or position >= cells.height:
        raise InputError(f"{name} has no row of column names. Check --sheet and --header-line.")
    header = tuple(cell or "" for cell in cells.row(position))
    return header, cells.slice(position + 1), np.arange(position + 2, cells.height + 1, dtype=np.int64)


def _choose_sheet(book: "fastexcel.ExcelReader", name: str, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        for each in names:
            if each.strip().casefold() == wanted.strip().casefold():
                return each
        raise InputError(f"{name} has no sheet {wanted!r}.{nearest(wanted, names)} It has {listed(names)}.")
    if len(names) == 1:
        return names[0]
    # A sheet without a single number holds notes.
    sheets = (book.load_sheet(each, header_row=None, dtypes="string") for each in names)
    used = [
        sheet.name
        for sheet in sheets
        if sheet.visible == "visible" and any(is_number(tidy(cells)).any() for cells in sheet.to_polars())
    ]
    if len(used) != 1:
        raise InputError(f"{name} has the sheets {listed(used or names)}. Choose one with --sheet.")
    return used[0]


def _cells(book: "fastexcel.ExcelReader", sheet: str, decimal: str) -> pl.DataFrame:
    def load(kind: Literal["string", "float", "datetime"]) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    columns: list[pl.Series] = []
    for text, number, date in zip(load("string"), load("float"), load("datetime"), strict=True):
        # As text, fastexcel rounds a number to nine decimals; as a float, it turns the text 007 into 7.
        # Only a true number is also a date, unless it is too large for the rounding to matter.
        is_numeric = number.is_not_null() & date.is_not_null()
        exact = number.cast(pl.String).str.strip_suffix(".0").str.replace(".", decimal, literal=True)
        is_large = (number.abs() > 1e6).fill_null(False) & ~is_numeric
        text = text.str.replace(".", decimal, literal=True).zip_with(is_large, text)
        is_date = date.is_not_null() & number.is_null()
        if text.filter(is_date).str.ends_with(" 00:00:00").all():
            text = text.str.strip_suffix(" 00:00:00").zip_with(is_date, text)
        columns.append(exact.zip_with(is_numeric, text).alias(str(len(columns))))
    return pl.DataFrame(columns)
