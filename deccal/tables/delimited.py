"""CSV and its relatives, as text cells.

The standard library's parser is used because it streams any encoding and knows each row's line,
and because it lets a short row be told from one that ends in empty cells.
"""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import IO

import attrs
import chardet
import numpy as np
import polars as pl
from xopen import xopen

from deccal.core.errors import InputError, counted, warn
from deccal.tables.header import SAMPLE_ROWS, find_header
from deccal.tables.options import ReadOptions
from deccal.tables.table import Positions

# On a tie the comma loses, since it also occurs within numbers.
_SEPARATORS = "\t;|,"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES, _EVIDENCE_BYTES = 2**16, 2**24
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
    spare: int  # empty fields that rows have beyond the header

    def batches(self, size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        """At least one batch, so that a table without rows still shows its columns."""
        width, rows = len(self.header), self._rows()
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
        width = len(self.header)
        with closing(_lines(self.path, self.name, self.encoding)) as lines:
            body = islice(lines, self.header_end, None)
            reader = csv.reader(body, delimiter=self.separator, skipinitialspace=self.padded, strict=True)
            line = self.header_end + 1
            try:
                for row in reader:
                    if len(row) == width:
                        yield line, row
                    elif len(row) == width + self.spare and not "".join(row[width:]).strip():
                        yield line, row[:width]
                    elif "".join(row).strip("\x1a \t"):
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
    encoding = options.encoding or _encoding(path, name)
    skipped = (options.header_line or 1) - 1
    with closing(_lines(path, name, encoding)) as lines:
        sample = list(islice(lines, skipped, skipped + SAMPLE_ROWS))
    separator = options.separator
    if sample and (hint := re.fullmatch(r'"?sep=([\t;|,: ])"?[,;]*[\r\n]*', sample[0], re.IGNORECASE)):
        separator, sample[0] = separator or hint[1], "\n"
    separator = separator or _find_separator(sample)
    padded = _is_padded(sample, separator)
    ends, rows = _split(sample, separator, padded)
    position = 0 if options.header_line and rows and any(rows[0]) else find_header(rows)
    if position is None:
        raise InputError(f"{name} is empty. A table needs a row of column names, and rows beneath it.")
    header = rows[position]
    usual = _usual_width(rows[position + 1 :])[0] or len(header)
    if usual < len(header) and not "".join(header[usual:]).strip():
        header = header[:usual]
    spare = max(usual, len(rows[position])) - len(header)
    return Delimited(path, name, encoding, separator, padded, tuple(header), skipped + ends[position], spare)


@contextmanager
def _opened(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        # By its descriptor, so that xopen goes by the content and not by the name.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
            yield xopen(file, "rb", threads=0)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: {error}. If it is a damaged or cut-off gzip, copy it again.") from error


def _encoding(path: Path, name: str) -> str:
    detector = chardet.UniversalDetector(max_bytes=_EVIDENCE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    with _opened(path, name) as file:
        start = file.read(_BLOCK_BYTES)
        detector.feed(start[2:] if start[:2].isalpha() else start)  # or a column BMI would pass for a bitmap's mark
        # To the last line, without the blocks that say nothing, as chardet keeps all that it is fed.
        for block in filterfalse(bytes.isascii, iter(lambda: file.read(_BLOCK_BYTES), b"")):
            detector.feed(block)
    if (found := detector.close()["encoding"]) == "cp1252":
        warn(f"{name} is not UTF-8 and was read as Windows-1252. If that is wrong, pass --encoding.", code="encoding")
    return "utf-8" if found is None or found == "ascii" else found


def _lines(path: Path, name: str, encoding: str) -> Generator[str, None, None]:
    with _opened(path, name) as file, io.TextIOWrapper(file, encoding, newline="") as text:
        try:
            yield from chain([text.readline().lstrip("\ufeff")], text)
        except UnicodeError as error:
            raise InputError(
                f"{name} is not a table of {encoding} text. Save it as CSV in UTF-8, or pass the right --encoding."
            ) from error


def _split(sample: list[str], separator: str, padded: bool) -> tuple[list[int], list[list[str]]]:
    """The rows of the sample, and the line on which each ends."""
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=padded)
    ends, rows = [], []
    with suppress(csv.Error):  # reported with its line when the rows are read
        for row in reader:
            ends.append(reader.line_num)
            rows.append(row)
    return ends, rows


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (0, 0)


def _is_padded(sample: list[str], separator: str) -> bool:
    spaced = sum(line.count(separator + " ") for line in sample)
    return separator not in " \t" and spaced > 0.9 * sum(line.count(separator) for line in sample)


def _find_separator(sample: list[str]) -> str:
    written = [line for line in sample if line.strip()]
    if len(written) > 1 and not set(written[0]) & set(_SEPARATORS):
        numbers = written[1:]
        if all(map(_DECIMAL_COMMA.fullmatch, numbers)) and "," in "".join(numbers):
            return ";"  # one column with decimal commas
    agreeing = {each: _usual_width(_split(sample, each, _is_padded(sample, each))[1])[1] for each in _SEPARATORS}
    best = max(agreeing, key=agreeing.__getitem__)
    return best if agreeing[best] else ","
