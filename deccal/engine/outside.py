"""What a kernel's coordinates leave out of some errors, from the kernel itself and a block of points at a time."""

import numpy as np

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, spans
from deccal.protocols import Space
from deccal.protocols.spans import Spanned

_CELLS = 2**21


def products_outside(assembly: Assembly, space: Space, points: Array, masses: Array) -> Array | None:
    """The inner products of the c sums Σⱼ masses[j, c] φ(pointsⱼ), in their parts outside the space: (c, c).

    None if the family is not a kernel's ball, or nothing lies outside.
    """
    kernel = space.embedding
    if not isinstance(kernel, Spanned) or "ball" not in assembly.parts["loss_family"].traits or kernel.holds(points):
        return None
    whole = np.zeros((masses.shape[1],) * 2)
    inside = np.zeros((masses.shape[1], space.dimension))
    for block in spans(len(points), max(1, _CELLS // len(points))):
        whole += masses[block].T @ (kernel.gram(points[block], points) @ masses)
        inside += masses[block].T @ kernel.coordinates(points[block])
    return np.asarray(whole - inside @ inside.T)
