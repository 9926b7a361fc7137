"""Losses by the name of their family."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly import options
from deccal.assembly.assemble import assemble
from deccal.assembly.registry import Registry, installed
from deccal.core import inputs
from deccal.core.arrays import at_most
from deccal.core.errors import InputError
from deccal.deciding.losses import Loss, OpenLoss
from deccal.protocols import Array, Domain, LossFamily, Narrows, Space
from deccal.protocols.panel import members_of

_PANEL_MEMBERS = 30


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
    known = registry or installed()
    built = options.build(known.loss_families.entry(family).factory, given, family)
    only = built.only() if isinstance(built, Narrows) else None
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
    assembly = assemble({"loss_family": family}, domain.kind, known, patching=False)
    rng = np.random.default_rng(0)
    features = assembly.feature_map
    space = Space(features.bind(features.fit(points, np.ones(len(points)), rng)), domain, rates=rates)
    members = members_of(family, space, rng)
    return [
        _as_asked(bound, name if len(members) == 1 else None, given)
        for member in members
        for bound in member.members(domain, lambda: points)
    ]


def _unresolved(family: str, outcomes: object) -> Array:
    raise InputError(f"The loss {family!r} gets its actions from a forecast. Use forecast.resolve(loss).")


def _as_asked(member: Loss, name: str | None, given: Mapping[str, object]) -> Loss:
    """Put back the pandas columns that became arrays, so that their index is checked."""
    indexed = {key: cast(Array, given[key]) for key in member.parameters if inputs.index_of(given.get(key)) is not None}
    return evolve(member, name=name or member.name, parameters={**member.parameters, **indexed})
