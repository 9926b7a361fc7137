"""Opening a file or standard input, to read it whole or in batches."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from deccal.base.errors import InputError, nearest
from deccal.base.files import PathLike
from deccal.tables.delimited import open_delimited
from deccal.tables.options import ReadOptions
from deccal.tables.table import Conventions, Positions, Table
from deccal.tables.workbook import read_workbook

_BATCH_ROWS = 50_000
_BATCH_CELLS = 1_000_000
_SCANS = 10  # to a batch: looking ahead usually ends in the first rows, and happens while a batch is in memory
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_Batches = Callable[[int], Iterator[tuple[pl.DataFrame, Positions]]]


@attrs.frozen
class Source:
    """An open table. It can be read any number of times until its `with` block ends."""

    name: str
    header: tuple[str, ...]
    _batches: _Batches
    _conventions: Conventions

    def batch_rows(self, added: int = 0) -> int:
        """How many rows to read at a time, if each is to get `added` more columns."""
        return _batch_rows(len(self.header) + added)

    def batches(self, rows: int | None = None) -> Iterator[Table]:
        """The rows in order, in at least one batch."""
        for frame, lines in self._batches(rows or self.batch_rows()):
            yield Table(self.name, self.header, frame, lines, self._conventions)

    def read(self) -> Table:
        """All rows, in a table that no longer needs the file."""
        frames, lines = zip(*self._batches(self.batch_rows()), strict=True)
        frame: pl.DataFrame = pl.concat(frames, rechunk=True)
        conventions = attrs.evolve(self._conventions, scan=lambda: frame.iter_slices(_batch_rows(frame.width, _SCANS)))
        return Table(self.name, self.header, frame, np.concatenate(lines), conventions)


@contextmanager
def open_table(path: PathLike, options: ReadOptions | None = None) -> Iterator[Source]:
    """Open `path`, or standard input for "-". The format is told from the content, not the name."""
    name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
    with ExitStack() as stack:
        try:
            source = _open(_rereadable(path, stack), name, options or ReadOptions())
        except OSError as error:
            hint = nearest(Path(path).name, _neighbours(Path(path))) * isinstance(error, FileNotFoundError)
            remedy = hint or " Give the path of a CSV, TSV, Parquet or xlsx file."
            raise InputError(f"Cannot read {name}: {error.strerror or error}.{remedy}") from error
        yield source


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """Read all of `path`, or of standard input for "-"."""
    with open_table(path, options) as source:
        return source.read()


def _batch_rows(width: int, share: int = 1) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, width)) // share)


def _neighbours(path: Path) -> list[str]:
    return [name for _, _, names in islice(os.walk(path.parent), 1) for name in names]


def _rereadable(path: PathLike, stack: ExitStack) -> Path:
    """A pipe is copied to disk, because settling a file's conventions can take a second pass."""
    if os.fspath(path) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or give its path.")
        stream = sys.stdin.buffer
    elif Path(path).is_file():
        return Path(path).absolute()
    else:
        stream = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deccal-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _open(path: Path, name: str, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        magic = file.read(5)
    separator, bom = None, False
    # The fifth byte of Parquet opens a Thrift field, which tells it from a column named PAR1.
    if magic[:4] == b"PAR1" and not (b" " <= magic[4:] <= b"~" or magic[4:].isspace()):
        header, batches = _parquet(path, name)
    elif magic[:4] in _WORKBOOK_MAGIC:
        header, frame, lines = read_workbook(path, name, options)

        def batches(size: int, /) -> Iterator[tuple[pl.DataFrame, Positions]]:
            for start in range(0, max(1, len(lines)), size):
                yield frame.slice(start, size), lines[start : start + size]
    else:
        text = open_delimited(path, name, options)
        header, batches, separator = text.header, text.batches, text.separator
        bom = text.encoding != "utf-8"

    def scan() -> Iterator[pl.DataFrame]:
        return (frame for frame, _ in batches(_batch_rows(len(header), _SCANS)))

    return Source(name, header, batches, Conventions(scan, separator, bom, options.decimal, options.day_first))


@contextmanager
def _reading_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"{name} is a damaged or cut-off Parquet file ({str(error).partition(chr(10))[0]}). "
            "Copy or export it again."
        ) from error


def _parquet(path: Path, name: str) -> tuple[tuple[str, ...], _Batches]:
    with _reading_parquet(name):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        header = tuple(scan.collect_schema().names())
        height: int = scan.select(pl.len()).collect().item()

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        for start in range(0, max(1, height), size):
            with _reading_parquet(name):
                frame = scan.slice(start, size).collect()
            frame.columns = [str(column) for column in range(frame.width)]
            yield frame, np.arange(start + 1, start + 1 + frame.height, dtype=np.int64)

    return header, batches
