"""From a config to components that are known to work together."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly import options
from deccal.assembly.config import (
    ConfigLike,
    Keeping,
    Outcome,
    Rounds,
    default_stages,
    default_tracker,
    layer_of,
    with_defaults,
)
from deccal.assembly.registry import OF_ROUNDS, Origin, Registry, lacking, require_one_kind_of_fields
from deccal.assembly.stages import listed_stages
from deccal.core.domain import Kind
from deccal.core.errors import ConfigError, DeccalError, PluginError, listed
from deccal.core.kinds import KINDS
from deccal.core.outcome_kind import OutcomeKind, is_ordered, kind_named
from deccal.protocols import (
    Auditor,
    DecisionRule,
    Declares,
    FeatureMap,
    Kernel,
    LossFamily,
    Objects,
    Parts,
    Patcher,
    Start,
    Trait,
)
from deccal.protocols.kernel import RANK
from deccal.protocols.values import kinds_among

_DATA_TRAITS = [frozenset[Trait](each) for each in ((), ("zeros",), ("spread", "zeros"), ("spread",))]
"""All that the rows may turn out to be like, the most accommodating last."""


@frozen(eq=False, slots=False)
class Configured:
    """A component and where it came from. One passed as an object, whose class is unregistered, has no origin."""

    kind: str
    name: str
    component: object
    origin: Origin | None

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')} {self.name!r}"

    @cached_property
    def traits(self) -> frozenset[Trait]:
        return self.component.traits() if isinstance(self.component, Declares) else frozenset()

    def takes(self, kind: Kind) -> bool:
        """One that names no kind of outcome takes all."""
        return kind in self.traits or not kinds_among(self.traits)


@frozen(eq=False)
class Assembly:
    kind: Kind
    parts: Mapping[str, Configured]  # one of each kind but `start`
    starts: Sequence[Configured]
    rounds: Rounds
    outcome: Outcome
    seed: int
    preset: str | None
    tracker: Configured | None = None  # absent from a registry that has none
    stages: Sequence[str | Configured] = tuple(default_stages())  # a standard stage is just its name
    history: Keeping = Keeping()  # noqa: RUF009 (it is frozen)

    @property
    def feature_map(self) -> FeatureMap:
        return cast(FeatureMap, self.parts["feature_map"].component)

    @property
    def family(self) -> LossFamily:
        return cast(LossFamily, self.parts["loss_family"].component)

    @property
    def rule(self) -> DecisionRule:
        return cast(DecisionRule, self.parts["decision_rule"].component)

    @property
    def auditor(self) -> Auditor:
        return cast(Auditor, self.parts["auditor"].component)

    @property
    def patcher(self) -> Patcher:
        return cast(Patcher, self.parts["patcher"].component)

    @property
    def outcome_kind(self) -> OutcomeKind:
        return kind_named(self.kind)

    @property
    def traits(self) -> frozenset[Trait]:
        features = self.parts["feature_map"].traits
        family = self.parts["loss_family"].traits
        held: set[Trait] = {self.kind}
        if is_ordered(self.kind):
            held.add("ordered")
        if "simplex" in features and self.rounds.projection == "own":
            held.add("simplex")
        if "relative-frame" in features & family:
            held.add("relative-frame")
        return frozenset(held)

    def complaint(self, part: Configured, data: frozenset[Trait] = frozenset()) -> str | None:
        """Why `part` cannot work here, if it cannot."""
        if not part.takes(self.kind):
            takes = kinds_among(part.traits)
            words = (KINDS[name].plural if name in KINDS else f"the kind {name!r}" for name in takes)
            return f"it takes {' and '.join(words)}"
        if isinstance(part.component, Objects):
            parts = Parts(self.traits | data, self.feature_map, self.family, self.rule, self.auditor, self.patcher)
            return part.component.objection(parts)
        return None

    def candidates(self, data: frozenset[Trait]) -> list[Configured]:
        """Every setting of every start that suits forecasts with the traits `data`."""
        offered = _settings(self.starts)
        suited = [part for part in offered if not self.complaint(part, data)]
        if not suited:
            why = self.complaint(offered[0], data)
            raise ConfigError(f"The {self.starts[0]} cannot work with this forecast: {why}. Leave `start` out.")
        return suited

    def sound(self, skip: str = "") -> bool:
        return not any(self.complaint(part) for kind, part in self.parts.items() if kind != skip)


def assemble(
    config: ConfigLike,
    kind: Kind,
    registry: Registry,
    *,
    context: bool = False,
    horizon: bool = False,
    patching: bool = True,
) -> Assembly:
    """Build every component, and refuse parts that cannot work together. An audit does no `patching`."""
    given = layer_of(config)
    layer = with_defaults(given, kind_named(kind), context, horizon, patching)
    tables = cast(dict[str, dict[str, object]], layer)
    seed = _seed(layer["seed"])
    starts = _start_tables(tables["start"], registry)
    parts = {each: configured(each, tables[each], registry) for each in OF_ROUNDS}
    if layer.get("preset") and _leaves_rank_open(tables["feature_map"], parts["feature_map"].component):
        parts["feature_map"] = configured("feature_map", {**tables["feature_map"], "rank": None}, registry)
    assembly = Assembly(
        kind,
        parts,
        [configured("start", table, registry) for table in starts],
        options.build(Rounds, tables.get("rounds", {}), "rounds"),
        options.build(Outcome, tables.get("outcome", {}), "outcome"),
        seed,
        cast(str | None, layer.get("preset")),
        tracker_of(tables["tracker"], kind, registry, is_asked_for="tracker" in given),
        _stages(layer["stages"], registry),
        options.build(Keeping, tables.get("history", {}), "history"),
    )
    if context and not assembly.rounds.extra:
        raise ConfigError(
            "With rounds.extra = false, as under the presets, a rule sees the forecast alone. "
            "Leave the context out, or set rounds.extra = true."
        )
    _require_compatible_rounds(assembly, registry, skip="" if patching else "patcher")
    if patching:
        _require_compatible_fit(assembly, registry)
    return assembly


def _seed(given: object) -> int:
    if isinstance(given, bool) or not isinstance(given, int | np.integer) or given < 0:
        raise ConfigError(f"seed must be a whole number from 0 up, not {given!r:.60}.")
    return int(given)


def _start_tables(table: Mapping[str, object], registry: Registry) -> list[Mapping[str, object]]:
    """A table for each start that the config names."""
    names = table["name"] if isinstance(table["name"], list | tuple) else [table["name"]]
    has_options = len(table) > 1
    if not names or (len(names) > 1 and has_options):
        raise ConfigError(f"Options under `start` need start.name to name one of {listed(registry.starts)}.")
    return [{**table, "name": name} for name in names]


def _require_compatible_rounds(assembly: Assembly, registry: Registry, skip: str) -> None:
    for part in assembly.parts.values():
        why = None if part.kind == skip else assembly.complaint(part)
        if why:
            raise ConfigError(_refusal(assembly, part, why, registry, skip))


def _require_compatible_fit(assembly: Assembly, registry: Registry) -> None:
    """Of the components that an audit does not use: stages, starts and the tracker."""
    plural = assembly.outcome_kind.plural
    for stage in assembly.stages:
        why = assembly.complaint(stage) if isinstance(stage, Configured) else None
        if why:
            raise ConfigError(f"The {stage} cannot work with a forecast of {plural}: {why}. Leave it out of stages.")
    why = _unsuited(assembly, assembly.starts)
    if why:
        raise ConfigError(_start_refusal(assembly, why, registry))
    why = assembly.complaint(assembly.tracker) if assembly.tracker else None
    if why:
        names = [repr(part.name) for part in _by_default("tracker", registry) if not assembly.complaint(part)]
        raise ConfigError(
            f"The {assembly.tracker} cannot work with a forecast of {plural}: {why}. "
            f"Set tracker.name = {' or '.join(names) or 'another tracker'}."
        )


def _stages(given: object, registry: Registry) -> tuple[str | Configured, ...]:
    tables = listed_stages(given)
    return tuple(each if isinstance(each, str) else configured("stage", each, registry) for each in tables)


def tracker_of(table: Mapping[str, object], kind: Kind, registry: Registry, is_asked_for: bool) -> Configured | None:
    """A fit needs no tracker, so the default one may be absent, or take other kinds of outcome."""
    if table == {"name": default_tracker()} and default_tracker() not in registry.trackers:
        return None
    tracker = configured("tracker", table, registry)
    return tracker if is_asked_for or tracker.takes(kind) else None


def _leaves_rank_open(table: Mapping[str, object], component: object) -> bool:
    """The presets span all points unless a rank is stated. A kernel passed as an object states one by its value."""
    return isinstance(component, Kernel) and "rank" not in table and component.rank == RANK


def configured(kind: str, table: Mapping[str, object], registry: Registry) -> Configured:
    """The component that one table of a config describes."""
    name = table.get("name")
    given = {key: value for key, value in table.items() if key != "name"}
    if isinstance(name, str):
        entry = registry.tables[kind].entry(name)
        return Configured(kind, name, options.build(entry.factory, given, kind), entry.origin)
    absent = lacking(name, kind)
    if absent:
        raise ConfigError(
            f"{kind} must be a name or a component, and {name!r:.60} lacks {listed(absent)}. "
            f"The names are {listed(registry.tables[kind], 40)}."
        )
    require_one_kind_of_fields(name if isinstance(name, type) else type(name))
    component: object
    if isinstance(name, type):
        component = options.build(name, given, kind)
    else:
        component = options.build(type(name), options.options_of(name) | given, kind) if given else name
    for entry in registry.tables[kind].entries():
        if entry.factory is type(component):
            return Configured(kind, entry.name, component, entry.origin)
    return Configured(kind, type(component).__name__, component, None)


def _settings(starts: Sequence[Configured]) -> list[Configured]:
    settings = []
    for part in starts:
        offered = cast(Start, part.component).candidates()
        if (
            not isinstance(offered, Sequence)
            or not offered
            or any(type(each) is not type(part.component) for each in offered)
        ):
            raise PluginError(f"The {part} must return a list of one or more of its own class, from candidates.")
        settings += [evolve(part, component=each) for each in offered]
    return settings


def _unsuited(assembly: Assembly, starts: Sequence[Configured]) -> str | None:
    """Why no setting of `starts` can suit this kind of outcome, whatever the rows turn out to be like."""
    settings = _settings(starts)
    possible = _DATA_TRAITS if assembly.outcome_kind.has_size else _DATA_TRAITS[:1]
    if any(not assembly.complaint(part, data) for data in possible for part in settings):
        return None
    return assembly.complaint(settings[0], possible[-1])


def _start_refusal(assembly: Assembly, why: str, registry: Registry) -> str:
    names = [repr(part.name) for part in _by_default("start", registry) if not _unsuited(assembly, [part])]
    remedy = f"Set start.name = {' or '.join(names[:6])}, or leave" if names else "Leave"
    plural = assembly.outcome_kind.plural
    return f"The {assembly.starts[0]} cannot work with a forecast of {plural}: {why}. {remedy} `start` out."


def _by_default(kind: str, registry: Registry) -> Iterator[Configured]:
    """Each component that its name alone is enough to build."""
    for name in registry.tables[kind]:
        try:
            yield configured(kind, {"name": name}, registry)
        except DeccalError:  # it needs options, or two plugins claim it
            continue


def _swaps(assembly: Assembly, kind: str, registry: Registry) -> Iterator[tuple[str, Assembly]]:
    for part in _by_default(kind, registry):
        yield part.name, evolve(assembly, parts={**assembly.parts, kind: part})


def _refusal(assembly: Assembly, part: Configured, why: str, registry: Registry, skip: str) -> str:
    """Name the partners whose replacement would end the objection, and the replacements that work."""
    partners = []
    remedies = []
    for kind, other in assembly.parts.items():
        swaps = [
            (name, new) for name, new in _swaps(assembly, kind, registry) if not new.complaint(new.parts[part.kind])
        ]
        if swaps and other is not part:
            partners.append(f"the {other}")
        names = [name for name, new in swaps if new.sound(skip)] or [name for name, _ in swaps]
        if names:
            remedies.append(f"{kind}.name = {' or '.join(map(repr, names[:6]))}")
    if not evolve(assembly, rounds=evolve(assembly.rounds, projection="own")).complaint(part):
        partners.append("rounds.projection = 'ball'")
        remedies.append("rounds.projection = 'own'")
    if not partners:
        partners = [f"a forecast of {assembly.outcome_kind.plural}"]
        if part.kind != "feature_map":
            partners[0] += f" under the {assembly.parts['feature_map']}"
    return (
        f"The {part} cannot work with {' and '.join(partners)}: {why}. Set {'; or '.join(remedies) or 'other parts'}."
    )
