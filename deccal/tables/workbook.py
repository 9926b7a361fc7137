"""One sheet of a workbook, as text cells."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from deccal.core.arrays import spans
from deccal.core.errors import InputError, listed, nearest
from deccal.tables.header import SAMPLE_ROWS, find_header
from deccal.tables.options import ReadOptions
from deccal.tables.spelling import is_number, tidy
from deccal.tables.table import UNCALCULATED, Batches, Positions

if TYPE_CHECKING:
    import fastexcel

_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
_ERROR = re.compile(rb'(<c [^>]*t="e"[^>]*(?<!/)>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>)[^<]*')
_FORMULA = re.compile(rb"<c ([^>]*)>\s*(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>")


def open_workbook(path: Path, name: str, options: ReadOptions) -> tuple[tuple[str, ...], Batches]:
    """A sheet's column names, and a function that gives its rows in batches. The sheet is read whole."""
    import fastexcel

    content = path.read_bytes()
    try:
        book = fastexcel.read_excel(_mended(content))
        cells = _cells(book, _choose_sheet(book, name, options.sheet), options.decimal or ".")
    except InputError:
        raise
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError, *_ZIP_DAMAGE) as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({(str(error) or 'it is cut off').splitlines()[0]}). "
            "Save it again as xlsx without a password, or as CSV. Unpack a zip file first."
        ) from error
    rows = cells.head(SAMPLE_ROWS).fill_null("").rows()
    position = options.header_line - 1 if options.header_line else find_header(rows)
    if position is None or position >= cells.height:
        raise InputError(f"{name} has no row of column names. Check --sheet and --header-line.")
    header = tuple(cell or "" for cell in cells.row(position))
    body = cells.slice(position + 1)
    lines = np.arange(position + 2, cells.height + 1, dtype=np.int64)

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        for span in list(spans(len(body), size)) or [slice(0)]:  # at least one, which shows the columns
            yield body[span], lines[span]

    return header, batches


def _mended(content: bytes) -> bytes:
    """fastexcel fails on newer errors such as #SPILL!, and takes a formula with no stored value for an empty cell."""
    if not content.startswith(b"PK"):
        return content
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        is_stale = "xl/workbook.xml" in old.namelist() and b'fullCalcOnLoad="1"' in old.read("xl/workbook.xml")
        for name in old.namelist():
            is_sheet = name.startswith("xl/worksheets/") and name.endswith(".xml")
            new.writestr(name, _marked(old.read(name), is_stale) if is_sheet else old.read(name))
    return result.getvalue()


def _marked(sheet: bytes, is_stale: bool) -> bytes:
    """A sheet's XML with each error as #N/A, and each formula that was never calculated as `UNCALCULATED`."""
    has_zeros = is_stale and all(value == b"0" for _, value in _FORMULA.findall(sheet))  # as XlsxWriter leaves them

    def mark(cell: re.Match[bytes]) -> bytes:
        attributes, value = cell.groups()
        if not has_zeros and (value or b't="str"' in attributes):
            return cell[0]
        return b'<c %b t="str"><v>%b</v></c>' % (re.sub(rb'\bt="\w+"', b"", attributes), UNCALCULATED.encode())

    return _FORMULA.sub(mark, _ERROR.sub(rb"\1#N/A", sheet))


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
    """Every cell as the text that a CSV file with this decimal mark would hold."""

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
        if text.filter(is_date).str.contains("^1899-12-3|^1904-01-01").all():  # day 0: these are times of day
            text = text.str.slice(len("1899-12-31 ")).zip_with(is_date, text)
        elif text.filter(is_date).str.ends_with(" 00:00:00").all():
            text = text.str.strip_suffix(" 00:00:00").zip_with(is_date, text)
        columns.append(exact.zip_with(is_numeric, text).alias(str(len(columns))))
    return pl.DataFrame(columns)
