"""The gap of the losses that a kernel holds and its coordinates do not."""

import numpy as np
from numpy.random import Generator

from deccal.data.batch import Batch
from deccal.engine.outside import products_outside
from deccal.engine.rounds import Engine
from deccal.evaluation.auditing.ceiling import Cells, largest_norm
from deccal.evaluation.evidence.uncertainty import Estimate
from deccal.forecasts.inner import atoms_of
from deccal.protocols import Array, Atoms
from deccal.protocols.spans import Spanned

_ROWS = 2000
_PARTS = 8


def outside_of(engine: Engine, sample: Batch, cells: Cells, rng: Generator) -> Estimate | None:
    """R₁²θ as for the ceiling, in the directions outside. None if there are none.

    The rows are dealt into parts that keep groups and times together. Products of distinct parts' errors are free of
    the noise's own length, and leaving out each part in turn gives the standard error.
    """
    if not isinstance(engine.space.embedding, Spanned):
        return None
    batch = sample.take(np.sort(rng.permutation(len(sample))[:_ROWS]))
    related = next((each for each in (batch.time, batch.groups) if each is not None), rng.permutation(len(batch)))
    part = np.unique(np.searchsorted(np.sort(related), related) * _PARTS // len(batch), return_inverse=True)[1]
    parts = int(part.max()) + 1
    if parts < 3:
        return None
    cell = cells.of_rows(batch)
    weights = batch.weights / batch.weights.sum()
    shares = np.zeros((len(batch), len(cells), parts))
    sizes = np.bincount(part, weights)
    shares[np.arange(len(batch)), cell, part] = weights / np.sqrt(np.bincount(cell, weights)[cell])
    columns = shares.reshape(len(batch), -1)
    atoms, masses = _forecasts(atoms_of(batch.forecast).flat(), columns, rng)
    products = products_outside(engine.assembly, engine.space, np.r_[batch.outcomes, atoms], np.r_[columns, -masses])
    if products is None:
        return None
    apart = 1 - np.eye(parts)
    pairs = apart * np.einsum("bkbl->kl", products.reshape(len(cells), parts, len(cells), parts))
    pairs *= largest_norm(engine.assembly.family, engine.space) ** 2
    masses = apart * np.outer(sizes, sizes)
    without = (pairs.sum() - 2 * pairs.sum(axis=1)) / (masses.sum() - 2 * masses.sum(axis=1)).clip(min=1e-300)
    return Estimate(float(pairs.sum() / masses.sum()), float(np.sqrt((parts - 1) * without.var())), parts - 1)


def _forecasts(forecast: Atoms, shares: Array, rng: Generator) -> tuple[Array, Array]:
    """Σᵢ shares[i, c] p(xᵢ) as points, (j, d), and their masses, (j, c).

    Unless rows share their atoms, each counts as one of its own, drawn at random. The products stay unbiased.
    """
    if len(forecast.values) == 1:
        return forecast.values[0], forecast.weights.T @ shares
    sizes = np.abs(forecast.weights).cumsum(axis=1)
    at = np.arange(len(sizes)), (sizes > rng.random((len(sizes), 1)) * sizes[:, -1:]).argmax(axis=1)
    return forecast.values[at], (np.sign(forecast.weights[at]) * sizes[:, -1])[:, None] * shares
