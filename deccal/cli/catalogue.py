"""What a registry's components say about themselves, as plain values."""

import ast
import inspect
import json
import textwrap
from functools import cache
from itertools import pairwise

import attrs

from deccal.assembly.options import fields_of, plain
from deccal.assembly.registry import Registry


@attrs.frozen
class Option:
    name: str
    default: object
    required: bool
    description: str


@attrs.frozen
class Component:
    kind: str
    name: str
    distribution: str
    version: str
    summary: str
    description: str
    options: tuple[Option, ...]


def components_of(registry: Registry) -> list[Component]:
    """By kind and then by name. Rival claims to a name stand side by side."""
    found = []
    for kind, table in registry.tables.items():
        for entry in table.entries():
            origin = entry.origin
            description = inspect.cleandoc(entry.factory.__doc__ or "")
            summary = " ".join(description.partition("\n\n")[0].split())
            options = _options(entry.factory)
            found.append(Component(kind, entry.name, str(origin), origin.version, summary, description, options))
    return found


def _options(factory: type) -> tuple[Option, ...]:
    notes: dict[str, str] = {}
    for owner in reversed(factory.__mro__):
        notes |= _attribute_docstrings(owner)
    return tuple(
        Option(name, _shown(each.default), each.default is attrs.NOTHING, notes.get(each.name, ""))
        for name, each in fields_of(factory).items()
    )


def _shown(default: object) -> object:
    """As strict JSON holds it, or else as text."""
    if default is attrs.NOTHING or getattr(default, "takes_self", False):
        return None
    value = default.factory() if isinstance(default, attrs.Factory) else default  # type: ignore[arg-type,attr-defined]
    try:
        return json.loads(json.dumps(plain(value), allow_nan=False))
    except (TypeError, ValueError):
        return repr(value)


@cache
def _attribute_docstrings(owner: type) -> dict[str, str]:
    """Python drops the string that follows an attribute, so it is read from the source."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    except (OSError, TypeError, SyntaxError, ValueError):
        return {}
    notes = {}
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(note))):
                notes[name] = " ".join(note.split())
    return notes
