"""The contract of a loss family."""

import numpy as np

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.deciding.losses import Loss
from deccal.protocols import Array, Constrained, ConvexFamily, LossFamily, Narrows, Panel, Space, checked
from deccal.protocols.panel import members_of
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run
from deccal.testing.component import reloaded


def check_loss_family(
    family: LossFamily, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check a family's members, and that its worst member, projection and constraints describe one set.

    Args:
        family: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_loss_family(Registry().loss_families.entry("linear").factory())
    """
    run(_check, family, "loss_family", outcomes, config, registry)


def _check(bench: Bench) -> None:
    family = bench.assembly.family
    space = bench.space
    members = members_of(family, space, generator())
    again = members_of(reloaded(family), space, generator())
    fault = "members must give the same losses again; draw only from the generator that it is given"
    require(len(again) == len(members), fault)
    for member, twin in zip(members, again, strict=True):
        require_close(_table(twin, space), _table(member, space), fault)
    only = family.only() if isinstance(family, Narrows) else None
    if only is not None:
        require(isinstance(only, Loss), f"only must return a Loss or None, not {type(only).__name__}")
        require(len(members) == 1, f"only returned a loss, but there are {len(members)} members")
        require_close(_table(only, space), _table(members[0], space), "only must return the family's one member")
    # Errors such as a forecast makes: differences of embedded outcomes.
    actions = family.actions if isinstance(family, ConvexFamily) else len(members[0].actions)
    mixes = generator().standard_normal((3, actions, len(bench.sample)))
    errors = mixes @ (bench.sample.observed - bench.sample.predicted) / len(bench.sample)
    if isinstance(family, ConvexFamily):
        _convex(family, space, errors)
    if isinstance(family, Constrained):
        _constrained(family, space, errors[0], Panel.of(family, space, generator()))


def _table(member: Loss, space: Space) -> Array:
    (loss,) = member.members(space.domain, lambda: space.anchors)
    first = {name: np.asarray(values.flat[0]) for name, values in loss.parameters.items()}
    require_row_by_row(
        lambda rows: loss.table(space.domain, space.anchors[rows], first), len(space.anchors), f"the loss {loss.name!r}"
    )
    return loss.table(space.domain, space.anchors, first)


def _convex(family: ConvexFamily, space: Space, errors: Array) -> None:
    def worst(given: Array) -> Array:
        return checked(purely(family.worst, given, space), given.shape, "loss family", "worst")

    def project(given: Array) -> Array:
        return checked(purely(family.project, given, space), given.shape, "loss family", "project")

    best = worst(errors)
    size = float(np.abs(best).max()) or 1.0
    require_close(worst(errors[0]), best[0], "worst must take its leading axes as a batch", unit=size)
    worst(np.zeros_like(errors[0]))
    outside = best + size * generator().standard_normal(best.shape) * np.array([0.1, 1, 10])[:, None, None]
    inside = project(outside)
    require_close(project(inside), inside, "project must be idempotent", 1e-5, size)
    require_close(project(outside[0]), inside[0], "project must take its leading axes as a batch", 1e-5, size)
    require_close(project(best), best, "worst must return a point of the set, which project leaves alone", 1e-5)
    gains = (best * errors).sum(axis=-1)
    towards = project(best + size * errors / (np.abs(errors).max() or 1.0))
    for rival in (inside, towards, np.roll(best, 1, axis=0)):
        beaten = ((rival * errors).sum(axis=-1) - gains).max()
        require(beaten <= 1e-5 * np.abs(gains).max(), f"worst must make ⟨r, G⟩ largest, and is beaten by {beaten:.3g}")


def _constrained(family: Constrained, space: Space, errors: Array, panel: Panel) -> None:
    import cvxpy

    loss = cvxpy.Variable(errors.shape)
    gain = cvxpy.sum(cvxpy.multiply(loss, errors))
    problem = cvxpy.Problem(cvxpy.Maximize(gain), list(family.constraints(loss, space)))
    require(problem.is_dcp(), "constraints must be convex, by cvxpy's rules")
    problem.solve()
    require(problem.status.startswith("optimal"), f"constraints must describe a bounded set; it is {problem.status}")
    if isinstance(family, ConvexFamily):
        wanted = (family.worst(errors, space) * errors).sum()
        require_close(problem.value, wanted, "constraints and worst must agree on the largest gap", 1e-3)
    gains = [(each[:, :-1] * errors).sum() for each in panel.losses if len(each) == len(errors)]
    require(
        max(gains, default=-np.inf) <= problem.value + 1e-3 * abs(problem.value) + 1e-9,
        "constraints must hold of the members, once they are scaled to the family's radius",
    )
