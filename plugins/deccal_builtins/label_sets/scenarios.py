"""From atoms that hold each label's probability to atoms that are label sets."""

from functools import cache

import numpy as np

from deccal.protocols import Array, Atoms, Mask

LISTED_LABELS = 10  # up to which every set is listed, with its exact probability
_FEWEST_DRAWS = 128
_MOST_DRAWS = 256
_CELLS = 12_000  # that one row's draws take, within those bounds
_EVEN_LABELS = 12  # the least certain, which are drawn evenly together as well as one by one
_MAGNIFIED = 1e4


def every_set(labels: int) -> Array:
    """(2^labels, labels). A set's place is its labels read as binary digits, the first lowest."""
    return (np.arange(2**labels)[:, None] >> np.arange(labels) & 1).astype(np.float64)


def are_sets(values: Array) -> Mask:
    """Which of (..., L) atoms leave no label in doubt."""
    return np.asarray(np.vecdot(values, 1 - values) == 0)


def scenario_count(atoms: int, labels: int) -> int:
    """The most that `scenarios` makes of so many atoms."""
    return 2**labels if labels <= LISTED_LABELS else atoms + _draws(labels)


def scenarios(atoms: Atoms) -> Atoms:
    """The same forecasts on label sets alone. An atom that is a set keeps its weight, and the others are drawn from."""
    values = atoms.outcomes()
    is_set = are_sets(values)
    if is_set.all():
        return atoms
    values = np.broadcast_to(values, (len(atoms), *values.shape[1:]))
    is_set = np.broadcast_to(is_set, atoms.weights.shape)
    if values.shape[2] <= LISTED_LABELS:
        return Atoms.plain(atoms.kind, every_set(values.shape[2])[None], _listed(values, atoms.weights))
    doubtful = np.where(is_set, 0, atoms.weights)
    drawn = _drawn(values, doubtful)
    shares = np.broadcast_to(doubtful.sum(axis=1, keepdims=True) / drawn.shape[1], drawn.shape[:2])
    kept = int(is_set.sum(axis=1).max())
    places = np.arange(len(values))[:, None], np.argsort(~is_set, axis=1, kind="stable")[:, :kept]
    sets = np.concatenate([values[places] > 0.5, drawn], axis=1, dtype=np.float64)
    return Atoms.plain(atoms.kind, sets, np.hstack([np.where(is_set, atoms.weights, 0)[places], shares]))


def _listed(values: Array, weights: Array) -> Array:
    """Every set's probability: (n, 2^L). Each atom's is a product of its two halves', which one matmul sums."""
    half = values.shape[2] // 2
    low, high = (_chances(each) for each in (values[..., :half], values[..., half:]))
    return np.asarray((high.swapaxes(1, 2) * weights[:, None]) @ low).reshape(len(values), -1)


def _chances(values: Array) -> Array:
    """Of `every_set`, under independent labels: (..., L) to (..., 2^L)."""
    chances = np.ones((*values.shape[:-1], 1))
    for label in np.moveaxis(values, -1, 0)[..., None]:
        chances = np.concatenate([chances * (1 - label), chances * label], axis=-1)
    return chances


def _draws(labels: int) -> int:
    return int(np.clip(2 ** int(np.log2(_CELLS / labels)), _FEWEST_DRAWS, _MOST_DRAWS))


def _drawn(values: Array, weights: Array) -> Mask:
    """Sets from each row's mixture of (n, k, L) atoms, by randomised quasi-Monte Carlo: (n, draws, L).

    The shifts come from the row's own forecast. So a row gets the same sets in any batch, and errors cancel over rows.
    """
    count, atoms, labels = values.shape
    rows = np.arange(count)[:, None]
    weights = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
    means = (weights[:, None] @ values)[:, 0]
    points, directions = _design(labels)
    key = _MAGNIFIED * (1 + means @ directions[1:] / labels)
    shifts = (key[:, None] * directions % 1).astype(np.float32)
    # One search serves all rows, once each row is lifted clear of the one before.
    below = weights.cumsum(axis=1).clip(max=1)
    chosen = np.searchsorted((below + 2 * rows).ravel(), (points[0] + shifts[:, :1]) % 1 + 2 * rows, side="right")
    chosen = np.minimum(chosen - atoms * rows, (below >= below[:, -1:]).argmax(axis=1)[:, None])
    rank = np.argsort(np.argsort(np.abs(means - 0.5).round(9), axis=1, kind="stable"), axis=1)
    levels = points[1:][rank]
    levels += shifts[:, 1:, None]
    levels -= levels >= 1
    chances = values.astype(np.float32)
    return np.asarray(levels.swapaxes(1, 2) < (chances if atoms == 1 else chances[rows, chosen]))


@cache
def _design(labels: int) -> tuple[Array, Array]:
    """A Latin hypercube, (1 + labels, draws), whose first coordinates are Sobol's; and each one's shift's factor."""
    from scipy.stats import qmc

    draws = _draws(labels)
    rng = np.random.default_rng(0)
    points = rng.permuted(np.tile(np.arange(draws) / draws, (1 + labels, 1)), axis=1)
    even = 1 + min(labels, _EVEN_LABELS)
    points[:even] = qmc.Sobol(even, scramble=False).random(draws).T
    return points.astype(np.float32), 1 + rng.random(1 + labels)
