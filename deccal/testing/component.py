"""What holds of any component: its methods can be called as deccal calls them, and its options can be saved."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TypeVar

import attrs

from deccal.assembly import options
from deccal.assembly.registry import lacking, protocol_of, require_one_kind_of_fields
from deccal.core.errors import listed
from deccal.core.kinds import KINDS
from deccal.protocols import (
    Blends,
    Constrained,
    ConvexFamily,
    Declares,
    Describes,
    HasRadius,
    Marks,
    Migrates,
    Narrows,
    Objects,
    Reweights,
    SeesRows,
    Smooth,
)
from deccal.protocols.values import PROPERTIES
from deccal.testing.asserting import require

Component = TypeVar("Component")
_OPTIONAL: Mapping[str, Sequence[type]] = {
    "outcome_kind": (Describes,),
    "tracker": (Migrates,),
    "stage": (Marks,),
    "loss_family": (HasRadius, ConvexFamily, Constrained, Narrows),
    "decision_rule": (Smooth,),
    "patcher": (Reweights,),
    "start": (SeesRows, Blends),
}


def require_component(component: object, kind: str, outcome_kinds: Iterable[str] = KINDS) -> None:
    """`kind` is its table's key, and `outcome_kinds` are those that its traits may name."""
    require(not isinstance(component, type), f"pass an instance, not the class {component!r}")
    require(not isinstance(component, str), f"pass the component itself, not its name {component!r}")
    absent = lacking(component, kind)
    require(not absent, f"a {kind.replace('_', ' ')} needs the methods {listed(absent)}")
    require_one_kind_of_fields(type(component))
    for protocol in (protocol_of(kind), Declares, Objects, *_OPTIONAL.get(kind, ())):
        require_signatures(component, protocol)
    if isinstance(component, Declares):
        traits = component.traits()
        known = (*outcome_kinds, *PROPERTIES)
        require(
            isinstance(traits, frozenset) and traits <= set(known),
            f"traits must return a frozenset of {listed(known)}, not {traits!r}",
        )
    own = type(component)
    if attrs.has(own) and "__attrs_attrs__" not in vars(own):
        idle = [name for name, hint in inspect.get_annotations(own).items() if "ClassVar" not in str(hint)]
        require(not idle, f"{listed(idle)} cannot be set by a config until the class is decorated with @attrs.frozen")
    reloaded(component)


def require_signatures(component: object, protocol: type) -> None:
    """A protocol that is taken up at all is taken up whole, since deccal would pass over a part of one."""
    members = {name: each for name, each in vars(protocol).items() if not name.startswith("_")}
    methods = [name for name, each in members.items() if inspect.isfunction(each)]
    if not any(hasattr(component, name) for name in methods or members):
        return
    for name, member in members.items():
        require(hasattr(component, name), f"{protocol.__name__} needs {listed(members)}, and {name!r} is missing")
        own = getattr(component, name)
        if name not in methods:
            require(not callable(own), f"{name} must be a field or a property, not a method")
            if member.fget.__annotations__["return"] in (int, float):
                require(isinstance(own, Real) and float(own) >= 0, f"{name} must be a number from 0 up, not {own!r}")
            continue
        wanted = list(inspect.signature(member).parameters)[1:]
        try:
            inspect.signature(own).bind(*wanted)
        except TypeError as error:
            raise AssertionError(f"{name} must be a method that takes ({', '.join(wanted)}): {error}") from error


def reloaded(component: Component) -> Component:
    """The component as a saved model gives it back: built anew, from its options in JSON."""
    given = options.options_of(component)
    unsaved = sorted(set(inspect.signature(type(component)).parameters) - set(given))
    require(not unsaved, f"its constructor takes {listed(unsaved)}, which must be attrs or dataclass fields")
    try:
        saved = {key: options.plain(value) for key, value in given.items()}
    except (TypeError, ValueError) as error:
        raise AssertionError(
            f"its options must be numbers, text or lists, so that they can be saved: {error}"
        ) from error
    again = options.build(type(component), saved, type(component).__name__)
    for key, value in options.options_of(again).items():
        require(options.plain(value) == saved[key], f"the option {key!r} must survive saving, and became {value!r}")
    return again
