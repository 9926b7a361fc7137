"""A folder of Parquet files: read as one Dask data frame, or written part by part."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

import dask.dataframe as dd
import fsspec  # type: ignore[import-untyped]
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import natural_sort_key

from deccal.core.errors import InputError
from deccal.core.files import PathLike

DESCRIPTION = "Parquet files"
"""What a message calls a folder that the workers have written."""

_PARTITION_BYTES = 2**28
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_HIDDEN = re.compile(r"(^|/)(\.|_[^/=]*(/|$))")  # such as _temporary, but not _id=7
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")

_Keys = Mapping[str, str | None]


def read_folder(name: str) -> dd.DataFrame:
    """Every column that any file has, and those in the folders' names. `name` may also be one file, or a glob."""
    files, root = fsspec.url_to_fs(name)
    if files.isdir(root):
        inside = [path for path in files.find(root) if not _HIDDEN.search(path.removeprefix(root))]
        paths = [path for path in inside if path.endswith((".parquet", ".parq", ".pq"))]
    elif not (paths := [root] if files.exists(root) else files.glob(root)):
        raise FileNotFoundError(name)
    if not paths:
        raise InputError(f"{name} holds no Parquet files. Their names must end in .parquet, .parq or .pq.")
    pieces: list[tuple[str, list[int], _Keys]] = []
    schemas = []
    for path in sorted(paths, key=natural_sort_key):
        try:
            with files.open(path) as raw, pq.ParquetFile(raw) as file:
                schemas.append(file.schema_arrow.remove_metadata())
                pieces += [(path, groups, _keys(path.removeprefix(root))) for groups in _runs(file.metadata)]
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {path}: {error} Check that the Parquet files are whole.") from error
        if lost := [
            each for each in schemas[0].names if each not in schemas[-1].names and not _UNNAMED_INDEX.match(each)
        ]:
            raise InputError(f"{path} lacks a column of the first file, {lost[0]!r}. Add it, if only with gaps.")
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    fields = [each for each in stored if not _UNNAMED_INDEX.fullmatch(each.name)]
    for key in dict.fromkeys(key for *_, keys in pieces for key in keys if key not in stored.names):
        is_whole = all(_WHOLE.fullmatch(keys.get(key) or "0") for *_, keys in pieces)  # and 007 is not
        fields.append(pa.field(key, pa.int64() if is_whole else pa.string()))
    schema = pa.schema(each.with_nullable(True) for each in fields)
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


def _read(piece: tuple[str, list[int], _Keys], files: fsspec.AbstractFileSystem, schema: pa.Schema) -> pd.DataFrame:
    path, groups, keys = piece
    with files.open(path) as raw, pq.ParquetFile(raw) as file:
        table = file.read_row_groups(groups) if groups else file.read()

    def column(field: pa.Field) -> pa.Array:
        if field.name in table.column_names:
            return table[field.name].cast(field.type)
        key = keys.get(field.name)
        return pa.nulls(len(table), field.type) if key is None else pa.repeat(key, len(table)).cast(field.type)

    return _frame(pa.Table.from_arrays(list(map(column, schema)), schema=schema))


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)  # which keeps whole numbers whole when they have gaps
