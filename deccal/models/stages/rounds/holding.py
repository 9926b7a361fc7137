"""Whether a kernel can hold a loss. If it cannot, the expected losses are not that loss's."""

from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.core.errors import InputError, warn
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.deciding.losses import Loss
from deccal.engine.embedding import in_frame
from deccal.models.stages.rounds.chains import Chains, framed
from deccal.models.stages.support import support_in
from deccal.protocols import Atoms, Fit, Space

_ROWS = 8
# Shares of how much the loss varies among a forecast's likely outcomes.
_MOVED = 0.15  # for the error in its expected loss
_STRAY = 0.75  # for the error per outcome, which may cancel by luck
_FLOOR = 0.1  # of how much it varies among all outcomes, lest a near-certain forecast magnify a trifle


@frozen
class Approximation:
    """How well ⟨r(a), φ(y)⟩ + c(a) stands in for a loss (Definition 2.1)."""

    dimension: int
    """The number of coordinates."""
    norm: float
    """λ: the largest ‖r(a)‖. The intercepts c are not counted, since they cancel in a gap."""
    error: float
    """ε: the largest error at the outcomes that were tried. Others may be further out."""

    def gap_bound(self, gap: float, *, radius: float = 1.0) -> float:
        """Lemma 2.1: the true loss's gap is at most λ · gap / R₁ + ε.

        `gap` is the largest gap of any loss in the ball of radius R₁, under the decision maker's own
        choices. The forecast must promise ⟨r(a), p(x)⟩ + c(a), as one calibrated in this space does;
        for any other, add ε once more.
        """
        if not (gap >= 0 and radius > 0):
            raise InputError(f"The gap must be at least 0 and the radius above 0, not {gap!r} and {radius!r}.")
        return self.norm * gap / radius + self.error


def stand_in(space: Space, at_anchors: Array, points: Array, at_points: Array) -> Approximation:
    """Fit a loss from its (k, actions) table at the anchors, and try it at (j, d) points."""
    linear = space.linearise(at_anchors)
    errors = space.embed(points) @ linear[:, :-1].T + linear[:, -1] - at_points
    norm = np.linalg.norm(linear[:, :-1], axis=1).max()
    return Approximation(space.dimension, float(norm), float(np.abs(errors).max()))


def warn_unless_held(fit: Fit, raw: Atoms, batch: Batch, loss: Loss) -> None:
    """Warn if embedding a forecast would move its expected losses, at the actions that get chosen.

    ε alone would cry wolf: it is large at any jump, however little probability lies there.
    """
    chains = cast(Chains, fit.find(Chains))
    space = chains.engine.space
    rows = np.arange(len(raw))[:: -(-len(raw) // _ROWS)]
    some = batch.take(rows)
    some = evolve(some, covariates=cast(Coding, fit.find(Coding)).covariates(some))
    frame = framed(fit.before("rounds"), raw.take(rows), some)
    likely = _likely(space.anchors, in_frame(frame, frame.mean()), chains.probes)
    used, places = np.unique(likely, return_inverse=True)
    # Each row is an anchor's weights after embedding, less its own: zero where every loss is held.
    slips = space.expand(space.embed(space.anchors[used]))
    slips[np.arange(len(used)), used] -= 1
    if np.abs(slips).sum(axis=1).max() < 1e-6:
        return
    sums = np.zeros(3)
    worst = (-1.0, np.empty(0))
    for place, own in enumerate(places.reshape(likely.shape)):
        outcomes = evolve(frame.take(slice(place, place + 1)), values=space.anchors[None], support=support_in(fit))
        table = loss.take(rows[place : place + 1]).table(chains.domain, outcomes.outcomes()[0])
        found = _distortion(table, likely[place], slips[own])
        sums += found
        if found[0] > worst[0]:
            worst = (found[0], table)
    moved, stray, size = sums
    if moved > _MOVED * size or stray > _STRAY * size:
        held = stand_in(space, worst[1], space.anchors, worst[1])
        warn(
            f"The {space.owner} cannot hold the loss {loss.name!r}: its stand-in has norm λ = {held.norm:.3g} "
            f"and is off by up to ε = {held.error:.3g}, so expected losses may be far out. Calibrate with "
            "a feature map that suits the loss, such as the default, or with a higher feature_map.rank.",
            code="loss-not-held",
            role="loss",
        )


def _distortion(table: Array, likely: Indices, slips: Array) -> Array:
    """At one forecast's best action: the error in its expected loss, the error per outcome, and their yardstick.

    `table` is (k, actions) at the anchors, and `slips` is (j, k) for the j likely ones.
    """
    expected = table[likely].mean(axis=0)
    chosen = table[:, [expected.argmin(), (expected + slips.mean(axis=0) @ table).argmin()]]
    errors = slips @ chosen
    size = _variation(chosen[likely]) + _FLOOR * _variation(chosen) + 1e-8 * np.abs(chosen).max()
    return np.array([np.abs(errors.mean(axis=0)).max(), np.abs(errors).mean(axis=0).max(), size])


def _likely(anchors: Array, means: Array, errors: Array) -> Indices:
    """For each of (n, d) means, the anchors nearest to it plus each of (j, d) past errors: (n, j)."""
    from scipy.spatial.distance import cdist

    spread = anchors.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    return np.array([cdist((mean + errors) / spread, anchors / spread, "sqeuclidean").argmin(axis=1) for mean in means])


def _variation(table: Array) -> float:
    """The larger mean absolute deviation of the columns."""
    return float(np.abs(table - table.mean(axis=0)).mean(axis=0).max())
