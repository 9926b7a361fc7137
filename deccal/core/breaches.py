"""The ways in which an outcome can break a support that was guessed, and what is left of the support then."""

from collections.abc import Iterator
from enum import IntFlag

import numpy as np

from deccal.core.arrays import Array, Indices, Mask
from deccal.core.support import Support

FEWEST_BREACHES = 3
"""Fewer outcomes than this are strays, to which a support does not give way."""


class Breach(IntFlag):
    BELOW = 1
    """Below a floor other than zero. A positive floor falls back to zero."""
    NEGATIVE = 2
    """Below zero, where the floor is zero or more."""
    ABOVE = 4
    OFF_STEP = 8
    """No multiple of the step. A step of several whole units falls back to 1."""
    FRACTIONAL = 16
    """Neither a multiple of the step nor a whole number."""


def breaches_of(support: Support, outcomes: Array) -> Mask:
    """Which of the breaches, in their order, each outcome commits: (n, d) to (n, d, breaches)."""
    unbounded = np.full(len(support.step), np.inf)
    off_step = Support(-unbounded, unbounded, support.step).excludes_each(outcomes)
    found = {
        Breach.BELOW: (outcomes < support.lower) & (support.lower != 0),
        Breach.NEGATIVE: (outcomes < 0) & (support.lower >= 0),
        Breach.ABOVE: outcomes > support.upper,
        Breach.OFF_STEP: off_step,
        Breach.FRACTIONAL: off_step & (outcomes != np.rint(outcomes)),
    }
    return np.stack([found[each] for each in Breach], axis=2)


def widened(support: Support | None, flags: Indices) -> Support | None:
    """The support once it has given way to the breaches in each dimension's flags, (d,)."""
    if support is None or not flags.any():
        return support

    def has(breach: Breach) -> Mask:
        return np.asarray(flags & breach != 0)

    lower = np.where(has(Breach.BELOW) & (support.lower > 0), 0.0, support.lower)
    lower = np.where(np.where(support.lower < 0, has(Breach.BELOW), has(Breach.NEGATIVE)), -np.inf, lower)
    upper = np.where(has(Breach.ABOVE), np.inf, support.upper)
    is_whole = (support.step >= 1) & (support.step % 1 == 0) & ~has(Breach.FRACTIONAL)
    step = np.where(has(Breach.OFF_STEP), is_whole, support.step)
    return Support(lower, upper, step)


def alike_in(flags: Indices) -> Iterator[Indices]:
    """The positions of the rows of (n, ·) flags, in sets that are equal."""
    if (flags == flags[:1]).all():
        yield np.arange(len(flags))
        return
    sets = np.unique(flags, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(sets, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(sets[order])) + 1)
