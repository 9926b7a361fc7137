"""A folder of Parquet files: read as one Dask data frame, or written part by part."""

import os
import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import dask.dataframe as dd
import fsspec  # type: ignore[import-untyped]
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from attrs import frozen
from dask.utils import natural_sort_key

from deccal.core.errors import InputError
from deccal.core.files import PathLike
from deccal.dask.schemas import common_schema
from deccal.tables.names import is_index
from deccal.tables.parquet import range_indexes, reporting_damage
from deccal.tables.writer import PARQUET_SUFFIXES

DESCRIPTION = "Parquet files"
"""What a message calls a folder that the workers have written."""

_PARTITION_BYTES = 2**28
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_HIDDEN = re.compile(r"(^|/)(\.|_[^/=]*(/|$))")  # such as _temporary, but not _id=7
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")

_Keys = Mapping[str, str | None]


@frozen
class _Piece:
    """What one partition is read from."""

    path: str
    row_groups: list[int]
    keys: _Keys  # from folders named like store=7


def read_folder(name: str) -> dd.DataFrame:
    """Every column that any file has, and those in the folders' names. `name` may also be one file, or a glob."""
    files, root = fsspec.url_to_fs(name)
    pieces: list[_Piece] = []
    schemas: dict[str, pa.Schema] = {}
    for path in _paths(name, files, root):
        try:
            with files.open(path) as raw, pq.ParquetFile(raw) as file:
                schemas[path] = _columns_of(file)
                pieces += [_Piece(path, groups, _keys(path.removeprefix(root))) for groups in _runs(file.metadata)]
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {path}: {error} Check that the Parquet files are whole.") from error
        for column in next(iter(schemas.values())).names:
            if column not in schemas[path].names and not _UNNAMED_INDEX.match(column):
                raise InputError(f"{path} lacks a column of the first file, {column!r}. Add it, if only with gaps.")
    schema = _schema(schemas, pieces)
    meta = _frame(schema.empty_table())
    return dd.from_map(_read, pieces, args=[files, schema], meta=meta, enforce_metadata=False, label="deccal-read")


def new_folder(output: PathLike) -> str:
    """Its full name, by which any worker finds it."""
    files, path = fsspec.url_to_fs(os.fspath(output))
    if files.exists(path) and (not files.isdir(path) or files.ls(path)):
        raise InputError(f"The output {output} is not empty, and old files would mix with new. Name a new folder.")
    return str(files.unstrip_protocol(path))


def write_part(part: pd.DataFrame, path: str) -> None:
    """Without its index."""
    if len(part):
        with fsspec.open(path, "wb") as file:
            # pandas cannot read back its own notes on a column of lists.
            pq.write_table(pa.Table.from_pandas(part, preserve_index=False).replace_schema_metadata(), file)


def _paths(name: str, files: fsspec.AbstractFileSystem, root: str) -> list[str]:
    if files.isdir(root):
        visible = [path for path in files.find(root) if not _HIDDEN.search(path.removeprefix(root))]
        paths = [path for path in visible if path.endswith(PARQUET_SUFFIXES)]
        if not paths:
            raise InputError(f"{name} holds no Parquet files. Their names must end in .parquet, .parq or .pq.")
    else:
        paths = [root] if files.exists(root) else files.glob(root)
        if not paths:
            raise FileNotFoundError(name)
    return sorted(paths, key=natural_sort_key)


def _columns_of(file: pq.ParquetFile) -> pa.Schema:
    """With a named index, however it is stored. An unnamed one is left out, unless it has dates."""
    stored = [
        field for field in file.schema_arrow if not _UNNAMED_INDEX.fullmatch(field.name) or _is_dated_index(field)
    ]
    return pa.schema([*stored, *(pa.field(name, pa.int64()) for name in range_indexes(file))])


def _is_dated_index(field: pa.Field) -> bool:
    is_period = isinstance(field.type, pa.BaseExtensionType)
    return is_index(field.name) and (is_period or pa.types.is_timestamp(field.type) or pa.types.is_date(field.type))


def _schema(schemas: Mapping[str, pa.Schema], pieces: Sequence[_Piece]) -> pa.Schema:
    """The files' columns, and then the folders' keys. Arrow's own discovery would read the key 007 as a number."""
    stored = common_schema(schemas)
    fields = list(stored)
    for key in dict.fromkeys(key for piece in pieces for key in piece.keys if key not in stored.names):
        is_whole = all(_WHOLE.fullmatch(piece.keys.get(key) or "0") for piece in pieces)
        fields.append(pa.field(key, pa.int64() if is_whole else pa.string()))
    return pa.schema(fields)


def _keys(path: str) -> _Keys:
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.split("/")[:-1] if "=" in folder)
    return {key: None if value == _NO_KEY else value for key, value in pairs}


def _runs(metadata: pq.FileMetaData) -> list[list[int]]:
    """A file's row groups, in runs that each fit in a partition."""
    runs: list[list[int]] = [[]]
    size = 0
    for group in range(metadata.num_row_groups):
        if size >= _PARTITION_BYTES:
            runs.append([])
            size = 0
        runs[-1].append(group)
        size += metadata.row_group(group).total_byte_size
    return runs


def _stored_rows(piece: _Piece, files: fsspec.AbstractFileSystem) -> pa.Table:
    with files.open(piece.path) as raw, reporting_damage(piece.path), pq.ParquetFile(raw) as file:
        table = file.read_row_groups(piece.row_groups) if piece.row_groups else file.read()
        first = sum(file.metadata.row_group(group).num_rows for group in range(min(piece.row_groups, default=0)))
        for name, index in range_indexes(file).items():
            table = table.append_column(name, pa.array(index.start + index.step * (first + np.arange(len(table)))))
        return table


def _read(piece: _Piece, files: fsspec.AbstractFileSystem, schema: pa.Schema) -> pd.DataFrame:
    table = _stored_rows(piece, files)

    def column(field: pa.Field) -> pa.Array:
        if field.name in table.column_names:
            return table[field.name].cast(field.type)
        key = piece.keys.get(field.name)
        return pa.nulls(len(table), field.type) if key is None else pa.repeat(key, len(table)).cast(field.type)

    return _frame(pa.Table.from_arrays(list(map(column, schema)), schema=schema))


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)  # which keeps whole numbers whole when they have gaps
