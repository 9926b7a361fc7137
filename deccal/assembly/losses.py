"""Losses by the name of their family."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve

from deccal.assembly import options
from deccal.assembly.assemble import assemble
from deccal.assembly.registry import Registry, installed
from deccal.core import inputs
from deccal.core.arrays import at_most
from deccal.core.domain import Kind
from deccal.core.errors import InputError
from deccal.core.outcome_kind import kind_named
from deccal.deciding.losses import Loss, OpenLoss
from deccal.protocols import Array, Domain, FeatureMap, LossFamily, Space
from deccal.protocols.panel import members_of

_PANEL_MEMBERS = 30
_SEED = np.random.SeedSequence(0)
_FEATURE_MAPS = WeakKeyDictionary[Registry, dict[object, FeatureMap]]()


def loss(family: str, /, *, name: str | None = None, registry: Registry | None = None, **given: object) -> Loss:
    """A loss from a registered family, such as `deccal.loss("newsvendor", under=4, over=1)`.

    Options narrow the family. An audit takes all the members that remain; a decision needs exactly one.

    Args:
        family: Its name in the registry.
        name: What reports call the loss.
        registry: Where the family is looked up. By default, among the installed plugins.
        **given: The family's options. Where it allows that, one may be an array with a value for each forecast.

    Example:
        >>> import deccal
        >>> deccal.Samples([[1, 2, 3, 4, 5]]).decide(loss("newsvendor", under=3, over=1)).tolist()
        [4.0]
    """
    known = registry or installed(family)
    built = options.build(known.loss_families.entry(family).factory, given, family)
    only = built.only() if hasattr(built, "only") else None  # testing the protocol `Narrows` is far slower
    if only is not None:
        return _as_asked(only, name, given)

    resolve = partial(_members, built, known, name, given)
    return OpenLoss((), partial(_unresolved, family), name=name or family, resolve=resolve)


def default_panel(
    domain: Domain, points: Callable[[], Array], registry: Registry, rates: Array | None = None
) -> list[Loss]:
    """The decision makers that the kind of outcome names, as far as the registry has their families.

    `points` gives typical outcomes, (j, d). Give the classes' mean probabilities as `rates`, (K,), so that the
    decision makers act where a rare class's probabilities lie.
    """
    families = [name for name in domain.outcome_kind.defaults().panel if name in registry.loss_families]
    panel = [member for name in families for member in loss(name, registry=registry).members(domain, points, rates)]
    return panel[at_most(_PANEL_MEMBERS, len(panel))]


# No function here or in a built-in family is a closure, so that pickle can send a loss to another process.
def _members(
    family: LossFamily,
    known: Registry,
    name: str | None,
    given: Mapping[str, object],
    domain: Domain,
    points: Array,
    rates: Array | None,
) -> Sequence[Loss]:
    features = _feature_map(family, domain.kind, known)
    rng = np.random.Generator(np.random.PCG64(_SEED))
    space = Space(features.bind(features.fit(points, np.ones(len(points)), rng)), domain, rates=rates)
    members = members_of(family, space, rng)
    return [
        _as_asked(bound, name if len(members) == 1 else None, given)
        for member in members
        for bound in member.members(domain, lambda: points)
    ]


def _feature_map(family: LossFamily, kind: Kind, known: Registry) -> FeatureMap:
    """The default one, if the family can work with it. A service asks for the same with every request."""
    traits = frozenset(family.traits()) if hasattr(family, "traits") else None
    key = (type(family), traits, type(kind_named(kind)), str(kind))
    found = _FEATURE_MAPS.setdefault(known, {})
    if key in found:
        return found[key]
    assembly = assemble({"loss_family": family}, kind, known, patching=False)
    origin = assembly.parts["feature_map"].origin
    # An objection may hang on the family's options, and what was added by hand may be replaced.
    if not hasattr(family, "objection") and origin is not None and origin.distribution:
        found[key] = assembly.feature_map
    return assembly.feature_map


def _unresolved(family: str, outcomes: object) -> Array:
    raise InputError(f"The loss {family!r} gets its actions from a forecast. Use forecast.resolve(loss).")


def _as_asked(member: Loss, name: str | None, given: Mapping[str, object]) -> Loss:
    """Put back the pandas columns that became arrays, so that their index is checked."""
    indexed = {key: cast(Array, given[key]) for key in member.parameters if inputs.index_of(given.get(key)) is not None}
    if not name and not indexed:
        return member
    return evolve(member, name=name or member.name, parameters={**member.parameters, **indexed})
