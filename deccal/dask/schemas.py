"""One type for each column of a folder, whose files may have been written by different programs."""

from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa

from deccal.core.errors import InputError


def common_schema(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """Every column of the `schemas`, which are given by their files' paths, in a type that holds all its values."""
    stored: dict[str, dict[str, pa.DataType]] = {}  # for each column, its types by the first file that has each
    for path, schema in schemas.items():
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{path} has two columns of one name. Rename one.")
        for field in schema:
            types = stored.setdefault(field.name, {})
            if not pa.types.is_null(field.type) and field.type not in types.values():
                types[path] = field.type
    return pa.schema((name, _common_type(name, types)) for name, types in stored.items())


def _common_type(name: str, types: Mapping[str, pa.DataType]) -> pa.DataType:
    """Categories count as their values. Numbers or dates beside text become text, which is read as a CSV file is."""
    if len(types) < 2:
        return next(iter(types.values()), pa.null())
    kinds = list(map(_plain, types.values()))
    if any(map(_is_text, kinds)) and not any(map(pa.types.is_nested, kinds)):
        return pa.large_string()
    with suppress(pa.ArrowException):
        schemas = [pa.schema([(name, kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").field(name).type
    found = ", and ".join(f"as {kind} in {path}" for path, kind in types.items())
    raise InputError(f"The column {name!r} is stored {found}. Save it under one type in all files.")


def _plain(kind: pa.DataType) -> pa.DataType:
    """A type with the same values, which Arrow can unify with its like."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_boolean(kind):
        return pa.int8()
    if pa.types.is_date(kind):
        return pa.timestamp("ms")
    if pa.types.is_timestamp(kind) and kind.tz is not None:
        return pa.timestamp(kind.unit, "UTC")
    return kind


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())
