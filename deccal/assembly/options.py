"""An attrs class's fields as options: built from plain data, and written back as plain data."""

import dataclasses
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping, Sized
from functools import cache, lru_cache
from typing import TypeVar, cast

import attrs
import cattrs
import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.errors import ConfigError, DeccalError, InputError, listed, nearest

Built = TypeVar("Built")
_Function = TypeVar("_Function", bound=Callable[..., object])
_REMEMBERED = 1024
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "nothing"}


def _remembered(inspection: _Function) -> _Function:
    """Inspecting a class takes longer than all else in making a loss."""
    return cast(_Function, lru_cache(maxsize=_REMEMBERED)(inspection))


@_remembered
def fields_of(factory: type) -> Mapping[str, "attrs.Attribute[object]"]:
    """A component's options by name. A class that is neither attrs nor a dataclass has none."""
    if dataclasses.is_dataclass(factory) and not attrs.has(factory):
        fields = {each.name: _as_attrs(each) for each in dataclasses.fields(factory)}
        factory = attrs.make_class(factory.__name__, fields, kw_only=True)
    return {each.alias: each for each in attrs.fields(factory) if each.init} if attrs.has(factory) else {}


def _as_attrs(each: "dataclasses.Field[object]") -> object:
    default = attrs.NOTHING if each.default is dataclasses.MISSING else each.default
    if each.default_factory is not dataclasses.MISSING:
        default = attrs.Factory(each.default_factory)
    return attrs.field(default=default, init=each.init, alias=each.name)


def build(factory: type[Built], options: Mapping[str, object], table: str) -> Built:
    """An instance with `options`, which stand under the config key `table`."""
    fields = fields_of(factory)
    for key in options:
        if key not in fields:
            raise ConfigError(
                f"{table}.{key} is not an option.{nearest(key, fields)} The options are {listed(fields, 40)}."
            )
    absent = [key for key, each in fields.items() if each.default is attrs.NOTHING and key not in options]
    if absent:
        raise ConfigError(f"{table}.{absent[0]} has no default. Give it a value.")
    values = {}
    for key, value in options.items():
        hint = _hint(factory, fields[key].name)
        try:
            values[key] = value if hint is object else _converter().structure(value, cast(type[object], hint))
        except (ValueError, TypeError, OverflowError, cattrs.BaseValidationError) as error:
            if takes_rows(factory, key) and isinstance(value, Sized) and not isinstance(value, str):
                _require_numbers(value, f"Values of {table}.{key}")
            raise ConfigError(f"{table}.{key} must be {_described(hint)}, not {value!r:.60}.") from error
    try:
        return factory(**values)
    except DeccalError:
        raise
    except (ValueError, TypeError) as error:
        reason = str(error.args[0] if error.args else error).rstrip(".")
        raise ConfigError(f"An option of {table} is not allowed: {reason}. Change it, or leave it out.") from error


def _require_numbers(values: object, what: str) -> None:
    """Name the row at fault, which the search for a type that fits has passed over."""
    try:
        inputs.numbers(values, what)
    except InputError as error:
        if error.row is not None:
            raise ConfigError(error.template, error.row, code=error.code) from None


def options_of(component: object) -> dict[str, object]:
    return {key: getattr(component, each.name) for key, each in fields_of(type(component)).items()}


def takes_rows(factory: type, key: str) -> bool:
    """Whether an option's type allows an array, which then has one value for each row."""
    hint = _hint(factory, fields_of(factory)[key].name)
    return hint is object or any(map(is_array, typing.get_args(hint) if _is_union(hint) else [hint]))


def plain(value: object) -> object:
    """`value` as JSON holds it. Raises TypeError if it cannot."""
    return json.loads(json.dumps(_converter().unstructure(value)))


@_remembered
def _hint(factory: type, name: str) -> object:
    # One at a time, so that an annotation that cannot be resolved leaves the other options checked.
    owner = next((each for each in factory.__mro__ if name in inspect.get_annotations(each)), factory)
    annotations = {name: inspect.get_annotations(owner).get(name, object)}
    alone = type(owner.__name__, (), {"__annotations__": annotations, "__module__": owner.__module__})
    try:
        hint: object = typing.get_type_hints(alone)[name]
    except NameError:  # an annotation that only the type checker can resolve
        return object
    return hint


def _is_union(hint: object) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def is_array(hint: object) -> bool:
    return hint is np.ndarray or hint == Array or typing.get_origin(hint) in (np.ndarray, np.typing.NDArray)


def _described(hint: object) -> str:
    if _is_union(hint):
        return " or ".join(_described(each) for each in typing.get_args(hint) if each is not type(None))
    if typing.get_origin(hint) is typing.Literal:
        return f"one of {listed(typing.get_args(hint))}"
    return _WORDS.get(cast(type, hint), "a list" if is_array(hint) or typing.get_origin(hint) else str(hint))


def _scalar(value: object, hint: type) -> object:
    """Stricter than cattrs, which would read 2.5 as 2 and "false" as true."""
    value = value.item() if isinstance(value, np.generic) else value
    if hint is float and type(value) is int:
        return float(value)
    if hint is int and type(value) is float and value.is_integer():
        return int(value)
    if type(value) is not hint or value != value:
        raise TypeError(value)
    return value


def _literal(value: object, hint: object) -> object:
    """cattrs raises a different error for this from one release to the next."""
    for allowed in typing.get_args(hint):
        if isinstance(value, type(allowed)) and value == allowed:
            return allowed
    raise TypeError(value)


def _array(value: object, _: object) -> Array:
    array = inputs.numbers(value, "An option")
    if not array.ndim:
        raise TypeError(value)
    return array


def _union(value: object, hint: object) -> object:
    # A value's own type goes first, so that 1 stays whole where 1.0 would do too.
    for member in sorted(typing.get_args(hint), key=lambda each: each is not type(value)):
        try:
            return _converter().structure(value, member)
        except (ValueError, TypeError, cattrs.BaseValidationError):
            continue
    raise TypeError(value)


def _tuple(value: object, hint: object) -> tuple[object, ...]:
    if isinstance(value, str | Mapping):
        raise TypeError(value)
    member = typing.get_args(hint)[0]
    return tuple(_converter().structure(each, member) for each in cast(list[object], value))


def _is_open_tuple(hint: object) -> bool:
    return typing.get_origin(hint) is tuple and typing.get_args(hint)[1:] == cast(object, (...,))


def _has_origin(origin: object) -> Callable[[object], bool]:
    return lambda hint: typing.get_origin(hint) is origin


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    for scalar in _WORDS:
        converter.register_structure_hook(scalar, _scalar)
    converter.register_structure_hook_func(is_array, _array)
    converter.register_structure_hook_func(_is_open_tuple, _tuple)
    converter.register_structure_hook_func(_is_union, _union)
    converter.register_structure_hook_func(_has_origin(typing.Literal), _literal)
    converter.register_structure_hook_func(_has_origin(Callable), lambda value, _: value)
    converter.register_unstructure_hook(np.ndarray, lambda array: array.tolist())
    converter.register_unstructure_hook(np.generic, lambda number: number.item())
    return converter
