"""Recent outcomes that broke the fit's support, counted for each series. A guessed support gives way to them.

A series' counts are, for each dimension, its rows and then those that committed each `Breach`.
"""

import numpy as np

from deccal.core.arrays import Array, Indices, Mask
from deccal.core.breaches import FEWEST_BREACHES, Breach, breaches_of
from deccal.core.support import STRAY_SHARE, Support

COUNTS = 1 + len(Breach)
_HALF_LIFE = 32  # periods
_FLAGS = np.array(list(Breach))
_SHARED = _FLAGS != Breach.NEGATIVE  # one series' refunds say nothing of the others


def terms(support: Support | None, outcomes: Array) -> Array:
    """What each row adds to its series' counts: (n, d) to (n, d · COUNTS)."""
    found = np.zeros((*outcomes.shape, COUNTS))
    found[..., 0] = 1
    if support is not None and support.excludes(outcomes).any():
        found[..., 1:] = breaches_of(support, outcomes)
    return found.reshape(len(outcomes), -1)


def faded(counts: Array, elapsed: float) -> Array:
    return np.asarray(counts * 0.5 ** (elapsed / _HALF_LIFE))


def flags(counts: Array, places: Indices) -> Indices:
    """The breaches that are no strays, for rows of the series at `places`, where -1 is a new one: (n, d)."""
    counts = counts.reshape(len(counts), counts.shape[1] // COUNTS, COUNTS)
    pooled = counts.sum(axis=0)
    if not pooled[:, 1:].any():
        return np.zeros((len(places), counts.shape[1]), np.intp)
    own = _are_usual(counts[places]) & (places >= 0)[:, None, None]
    return np.asarray((own | (_are_usual(pooled) & _SHARED)) @ _FLAGS)


def _are_usual(counts: Array) -> Mask:
    """The fewest that count have faded a little by the time that the last has come."""
    rows = counts[..., :1]
    breaches = counts[..., 1:]
    return np.asarray((breaches > FEWEST_BREACHES - 0.5) & (breaches > 2 * STRAY_SHARE * rows))
