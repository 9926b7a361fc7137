"""Components by kind and name, and their discovery through entry points."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from importlib import metadata
from typing import Generic, TypeVar, cast

import pluggy
from attrs import frozen, has

from deccal.core.errors import ConfigError, PluginError, listed, nearest
from deccal.core.kinds import KINDS
from deccal.core.outcome_kind import KindName, OutcomeKind
from deccal.protocols import Auditor, DecisionRule, FeatureMap, LossFamily, Patcher, Stage, Start, Tracker
from deccal.protocols.values import PROPERTIES

GROUP = "deccal"
PROTOCOLS: Mapping[str, type] = {
    "feature_map": FeatureMap,
    "loss_family": LossFamily,
    "decision_rule": DecisionRule,
    "auditor": Auditor,
    "patcher": Patcher,
    "start": Start,
    "tracker": Tracker,
    "stage": Stage,
}
"""Each kind of component, by its config key."""
OF_ROUNDS = tuple(kind for kind in PROTOCOLS if kind not in ("start", "tracker", "stage"))

Component = TypeVar("Component")
_Hook = Callable[["Registry"], None]


def hookimpl(function: _Hook) -> _Hook:
    """Mark a plugin's `deccal_register(registry)`."""
    return pluggy.HookimplMarker(GROUP)(function)


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def deccal_register(self, registry: "Registry") -> None:
        """Add components to the registry's tables."""


@frozen
class Origin:
    """The distribution that a component came from; empty for one that was added by hand."""

    distribution: str = ""
    version: str = ""

    def __str__(self) -> str:
        return self.distribution or "this program"


@frozen
class Entry(Generic[Component]):
    """One registered component."""

    name: str
    factory: type[Component]
    origin: Origin


@frozen
class Failure:
    """A plugin that could not be loaded."""

    origin: Origin
    entry_point: str
    error: str


def protocol_of(kind: str) -> type:
    """That of a table's entries."""
    return OutcomeKind if kind == "outcome_kind" else PROTOCOLS[kind]


def lacking(candidate: object, kind: str) -> list[str]:
    """The members of a table's protocol that a class or object does not have."""

    def is_present(name: str, member: object) -> bool:
        return hasattr(candidate, name) if isinstance(member, property) else callable(getattr(candidate, name, None))

    members = vars(protocol_of(kind)).items()
    absent = [name for name, member in members if not name.startswith("_") and not is_present(name, member)]
    return absent or sorted(getattr(candidate, "__abstractmethods__", ()))


def require_one_kind_of_fields(factory: type) -> None:
    """A dataclass's constructor would leave unset the attrs fields that it inherits, such as a kernel's rank."""
    if has(factory) and dataclasses.is_dataclass(factory):
        raise PluginError(
            f"{factory.__name__} is a dataclass, but its base is an attrs class. Decorate it with @attrs.frozen."
        )


class Table(Generic[Component]):
    """The components of one kind. Iterating gives their names."""

    def __init__(self, kind: str, registry: "Registry") -> None:
        self.kind = kind
        self._claims: dict[str, list[Entry[Component]]] = {}
        self._registry = registry

    def add(self, name: str, factory: type[Component]) -> None:
        """Register a class under `name`. Its attrs or dataclass fields are its options."""
        if not isinstance(name, str) or not name or set(name) & set(":,= "):
            raise PluginError(f"{name!r} cannot name a component. Use letters, digits and hyphens.")
        if not inspect.isclass(factory):
            raise PluginError(f"Register the class of {name!r}, not an instance or a function.")
        absent = lacking(factory, self.kind)
        if absent:
            raise PluginError(
                f"{factory.__name__} is no {self.kind}: it lacks {listed(absent)}. Is this the right table?"
            )
        require_one_kind_of_fields(factory)
        claims = self._claims.get(name, [])
        if any(claim.origin.distribution and claim.factory is not factory for claim in claims):
            raise PluginError(f"{claims[0].origin} has a {self.kind} named {name!r} already. Choose another name.")
        # Running a notebook's cell again replaces what it added before.
        if not any(claim.factory is factory for claim in claims):
            self._claims[name] = [Entry(name, factory, Origin())]

    def entry(self, name: str) -> Entry[Component]:
        """The component of this name, or an error that says what there is."""
        if name not in self._claims:
            other = "".join(
                f" That name belongs under {kind}." for kind, table in self._registry.tables.items() if name in table
            )
            raise ConfigError(
                f"There is no {self.kind} named {name!r}.{other or nearest(name, self)} "
                f"{self.kind}.name may be {listed(self, 40)}.{self._failures()}"
            )
        claims = self._claims[name]
        if len(claims) > 1:
            origins = " and ".join(str(claim.origin) for claim in claims)
            raise PluginError(f"{origins} both register a {self.kind} named {name!r}. Uninstall one of them.")
        return claims[0]

    def entries(self) -> list[Entry[Component]]:
        """Every claim to a name, rival ones too."""
        return [claim for name in self for claim in self._claims[name]]

    def _failures(self) -> str:
        return "".join(
            f" The plugin {each.origin} failed to load, and may be the one that has it: {each.error}"
            for each in self._registry.failures
        )

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._claims))

    def __contains__(self, name: object) -> bool:
        return name in self._claims


class KindTable(Table[OutcomeKind]):
    """The kinds of outcome. It always has the standard ones."""

    def __init__(self, registry: "Registry") -> None:
        super().__init__("outcome_kind", registry)
        for name, kind in KINDS.items():
            self._claims[name] = [Entry(name, type(kind), _own_origin())]

    def add(self, name: str, factory: type[OutcomeKind]) -> None:
        """Register a kind's class under its own `name`."""
        if inspect.isclass(factory) and not lacking(factory, self.kind) and factory().name != name:
            raise PluginError(f"{factory.__name__} calls itself {factory().name!r}. Register it under that name.")
        if name in PROPERTIES:
            raise PluginError(f"{name!r} is a trait already, and cannot name a kind. Choose another name.")
        super().add(name, factory)

    def named(self, name: str) -> str:
        """The name as a `Domain` needs it, from its bare text, such as a saved model has."""
        if name in KINDS:
            return name
        if name not in self:
            raise PluginError(
                f"The model needs the kind of outcome {name!r}, and the kinds here are {listed(self)}. Install the "
                "plugin that has it, or add it to a registry's outcome_kinds and pass that registry to deccal.load."
                f"{self._failures()}"
            )
        return KindName(self.entry(name).factory())


@cache
def _own_origin() -> Origin:
    return Origin("deccal", metadata.version("deccal"))


class Registry:
    """The components that a config can name: those of all installed plugins, and any that you add.

    Each registry stands alone, so adding to one changes no other.
    """

    def __init__(self, *, installed: bool = True) -> None:
        self.failures: list[Failure] = []
        self.outcome_kinds = KindTable(self)
        self.feature_maps = Table[FeatureMap]("feature_map", self)
        self.loss_families = Table[LossFamily]("loss_family", self)
        self.decision_rules = Table[DecisionRule]("decision_rule", self)
        self.auditors = Table[Auditor]("auditor", self)
        self.patchers = Table[Patcher]("patcher", self)
        self.starts = Table[Start]("start", self)
        self.trackers = Table[Tracker]("tracker", self)
        self.stages = Table[Stage]("stage", self)
        # pluggy's own loader would stop at the first broken plugin, and drop a second of one name.
        for point in metadata.entry_points(group=GROUP) if installed else ():
            self._load(point)

    def __setstate__(self, state: dict[str, object]) -> None:
        """A registry that an earlier release pickled gets the tables, and its plugins' components, that came later."""
        self.__init__(installed="stages" not in state)  # type: ignore[misc]
        vars(self).update(state)
        own = {entry.origin.distribution for table in self.tables.values() for entry in table.entries()}
        for kind, table in installed().tables.items():
            for entry in table.entries():
                if entry.origin.distribution in own:
                    self.tables[kind]._claims.setdefault(entry.name, [entry])

    @property
    def tables(self) -> Mapping[str, Table[object]]:
        """Each table, by its config key."""
        found = (each for each in vars(self).values() if isinstance(each, Table))
        return {table.kind: cast(Table[object], table) for table in found}

    def _load(self, point: metadata.EntryPoint) -> None:
        origin = Origin(point.dist.name, point.dist.version) if point.dist else Origin(point.name)
        offered = Registry(installed=False)  # a plugin that fails half-way leaves nothing behind
        try:
            manager = pluggy.PluginManager(GROUP)
            manager.add_hookspecs(_Hooks)
            manager.register(point.load())
            if not manager.hook.deccal_register.get_hookimpls():
                raise PluginError("it has no function deccal_register marked with @deccal.hookimpl")
            manager.hook.deccal_register(registry=offered)
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(origin, point.value, f"{type(error).__name__}: {error}"))
            return
        for kind, table in offered.tables.items():
            for entry in table.entries():
                claims = self.tables[kind]._claims.setdefault(entry.name, [])
                if all(claim.factory is not entry.factory for claim in claims):
                    claims.append(Entry(entry.name, entry.factory, origin))


def installed(family: str | None = None) -> Registry:
    """The installed plugins' components, to be read and never added to.

    Seeking them takes ten times as long as a decision. So they are sought again only when the import path changes, or
    when they lack the loss `family`, which may have been installed since.
    """
    known = _installed(tuple(sys.path))
    if family is None or family in known.loss_families:
        return known
    _installed.cache_clear()
    return _installed(tuple(sys.path))


@lru_cache(maxsize=1)
def _installed(_: tuple[str, ...]) -> Registry:
    return Registry()
