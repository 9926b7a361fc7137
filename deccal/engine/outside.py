"""What a kernel's coordinates leave out of some errors, from the kernel itself and a block of points at a time."""

import numpy as np
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.base.arrays import Array, spans
from deccal.protocols import Atoms, Space
from deccal.protocols.kernel import Spanned

_CELLS = 2**21


def outside_products(
    assembly: Assembly, space: Space, forecast: Atoms, outcomes: Array, shares: Array, rng: Generator
) -> Array | None:
    """The inner products of the c errors Σᵢ shares[i, c] (φ(yᵢ) − p(xᵢ)), in their parts outside the space: (c, c).

    None if the family is not a kernel's ball, or nothing lies outside. Unless the rows share their atoms, each
    forecast counts as one of its atoms, drawn at random: the products of errors on distinct rows stay unbiased.
    """
    kernel = space.embedding
    if not isinstance(kernel, Spanned) or "ball" not in assembly.parts["loss_family"].traits:
        return None
    if len(forecast.values) == 1:
        atoms, masses = forecast.values[0], forecast.weights.T @ shares
    else:
        sizes = np.abs(forecast.weights).cumsum(axis=1)
        at = np.arange(len(sizes)), (sizes > rng.random((len(sizes), 1)) * sizes[:, -1:]).argmax(axis=1)
        atoms, masses = forecast.values[at], (np.sign(forecast.weights[at]) * sizes[:, -1])[:, None] * shares
    points, masses = np.r_[outcomes, atoms], np.r_[shares, -masses]
    if kernel.holds(points):
        return None
    whole, inside = np.zeros((shares.shape[1],) * 2), np.zeros((shares.shape[1], space.dimension))
    for block in spans(len(points), max(1, _CELLS // len(points))):
        whole += masses[block].T @ (kernel.gram(points[block], points) @ masses)
        inside += masses[block].T @ kernel.coordinates(points[block])
    return np.asarray(whole - inside @ inside.T)
