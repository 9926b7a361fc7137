"""CSV and its relatives, as text cells.

The standard library's parser is used because it streams any encoding and knows each row's line,
and because it lets a short row be told from one that ends in empty cells.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from deccal.core.errors import InputError, counted
from deccal.tables.decoding import detect_encoding, read_lines
from deccal.tables.header import SAMPLE_ROWS, find_header, header_at
from deccal.tables.options import ReadOptions
from deccal.tables.table import Positions

# On a tie the comma loses, since it also occurs within numbers.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,: ])"?[,;]*[\r\n]*', re.IGNORECASE)  # as Excel reads it
_PADDED_SHARE = 0.9  # of separators that a space follows, above which such spaces are no part of the cells
_BLANKS = "\x1a \t"  # with the character that ends a DOS file
_DECIMAL_COMMA = re.compile(r"(-?\d+(,\d+)?)?\s*")


@attrs.frozen
class Delimited:
    """A text table whose layout is known."""

    path: Path
    name: str
    encoding: str
    separator: str
    padded: bool  # a space follows each separator
    header: tuple[str, ...]
    header_end: int  # the last line of the header
    trailing: int  # empty fields that rows have beyond the header

    def batches(self, size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        """At least one batch, so that a table without rows still shows its columns."""
        width = len(self.header)
        rows = self._rows()
        is_first = True
        while True:
            cells: list[str] = []
            lines: list[int] = []
            for line, row in islice(rows, size):
                lines.append(line)
                cells += row
            if not lines and not is_first:
                return
            flat = pl.Series(cells, dtype=pl.String).replace("", None)
            del cells
            columns = {str(column): flat.gather_every(width, column) for column in range(width)}
            yield pl.DataFrame(columns), np.array(lines, dtype=np.int64)
            is_first = False

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line, and its cells."""
        width = len(self.header)
        with closing(read_lines(self.path, self.name, self.encoding)) as lines:
            body = islice(lines, self.header_end, None)
            reader = csv.reader(body, delimiter=self.separator, skipinitialspace=self.padded, strict=True)
            line = self.header_end + 1
            try:
                for row in reader:
                    if len(row) == width:
                        yield line, row
                    elif len(row) == width + self.trailing and not "".join(row[width:]).strip():
                        yield line, row[:width]
                    elif "".join(row).strip(_BLANKS):
                        raise self._ragged(line, row)
                    elif width == 1:
                        yield line, [""]  # in a single column, a blank line is a missing value
                    line = self.header_end + reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self.name}, line {line}: the row cannot be split into cells ({error}). "
                    'Close every quote, and double any quote within a quoted cell ("").'
                ) from error

    def _ragged(self, line: int, row: list[str]) -> InputError:
        return InputError(
            f"{self.name}, line {line}: {self.separator.join(row)[:60]!r} has {counted(len(row), 'cell')}, "
            f"but the header on line {self.header_end} has {len(self.header)}. Complete or remove the row, "
            f"and quote any cell that holds {self.separator!r}. If the layout was misjudged, "
            "pass --separator or --header-line."
        )


def open_delimited(path: Path, name: str, options: ReadOptions) -> Delimited:
    """Work out a text table's encoding, separator and header from its first rows.

    Args:
        path: The file, which is read again for each pass over the rows.
        name: What messages call it.
        options: Whatever the user has stated, which is not worked out.
    """
    encoding = options.encoding or detect_encoding(path, name)
    skipped = (options.header_line or 1) - 1
    with closing(read_lines(path, name, encoding)) as lines:
        sample = list(islice(lines, skipped, skipped + SAMPLE_ROWS))

    if sample and "\0" in sample[0]:
        raise InputError(
            f"{name} is not a table of {encoding} text. If it is an archive, such as .tar.gz, unpack it and name the "
            "table inside. Otherwise save it as CSV in UTF-8, or pass the right --encoding."
        )

    separator = options.separator
    declared = _SEPARATOR_LINE.fullmatch(sample[0]) if sample else None
    if declared:
        separator = separator or declared[1]
        sample[0] = "\n"  # blanked and not removed, so that lines keep their numbers
    separator = separator or _find_separator(sample)
    padded = _is_padded(sample, separator)

    last_lines, rows = _split(sample, separator, padded)
    position = 0 if options.header_line and rows and any(rows[0]) else find_header(rows)
    if position is None:
        raise InputError(f"{name} is empty. A table needs a row of column names, and rows beneath it.")
    header, position = header_at(rows, position)
    usual_width, _ = _usual_width(rows[position + 1 :])
    width = usual_width or len(header)
    if width < len(header) and not "".join(header[width:]).strip():  # separators trail the header alone
        header = header[:width]
    trailing = max(width, len(rows[position])) - len(header)
    return Delimited(path, name, encoding, separator, padded, tuple(header), skipped + last_lines[position], trailing)


def _split(sample: list[str], separator: str, padded: bool) -> tuple[list[int], list[list[str]]]:
    """The rows of the sample, and the line on which each ends."""
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=padded)
    last_lines = []
    rows = []
    with suppress(csv.Error):  # reported with its line when the rows are read
        for row in reader:
            last_lines.append(reader.line_num)
            rows.append(row)
    return last_lines, rows


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (0, 0)


def _is_padded(sample: list[str], separator: str) -> bool:
    spaced = sum(line.count(separator + " ") for line in sample)
    return separator not in " \t" and spaced > _PADDED_SHARE * sum(line.count(separator) for line in sample)


def _find_separator(sample: list[str]) -> str:
    """The separator under which the most rows agree in their number of cells."""
    written = [line for line in sample if line.strip()]
    if len(written) > 1 and not set(written[0]) & set(_SEPARATORS):
        numbers = written[1:]
        if all(map(_DECIMAL_COMMA.fullmatch, numbers)) and "," in "".join(numbers):
            return ";"  # one column with decimal commas
    agreeing = {}
    for separator in _SEPARATORS:
        _, rows = _split(sample, separator, _is_padded(sample, separator))
        _, agreeing[separator] = _usual_width(rows)
    best = max(agreeing, key=agreeing.__getitem__)
    return best if agreeing[best] else ","
