"""Drift: a forecast's quantile function is read at the normal score μ + σn, which keeps a mass at zero.

μ and σ − 1 are regressions on exponentially weighted means of past Newton steps on CRPS, for the pool and for the
series. A step is taken from the fit, not from the tracker's last answer, and depends only on the outcome's rank. So the
steps are bounded, and with the bound on the coefficients so are μ and σ.
"""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, State
from deccal_builtins.trackers import memory
from deccal_builtins.trackers.memory import FADES, SPEEDS
from deccal_builtins.trackers.numbers import tables, tails
from deccal_builtins.trackers.numbers.shifts import Learnt
from deccal_builtins.trackers.numbers.tables import MASSES

SHAPE = (2, SPEEDS + 1)  # of μ and of σ − 1: the mean at each half-life, and then what has lasted
WIDTH = SHAPE[0] * SHAPE[1]
TERMS = 2 * SPEEDS
_LASTING_PERIODS = 20
_REACH = 2.0  # times the periods learnt: so far ahead, a spread or shape counts for half
_FEATURES = 2 * SPEEDS  # the pool's means, and the series' less those
_CURVATURES = np.array([0.282, 0.141])  # of a normal's CRPS, halved, in μ and in σ
_LEAST_STRETCH = 0.2
_RIDGE = 0.003  # for each period learnt
_MOST_TRUST = 1.5  # the sum of the coefficients of the pool's means, and likewise of the series'
_PERSISTENCE_PRIOR = 1.0  # in periods at a move of 1
_GROUPS = np.eye(2).repeat(SPEEDS, axis=1)
_REGRESSION = ("gram", "target", "mass", "lasting")


def begun() -> dict[str, Array]:
    return {
        "pool": np.zeros(SHAPE),
        "trust": np.zeros((2, _FEATURES)),
        "gram": np.zeros((2, _FEATURES, _FEATURES)),
        "target": np.zeros((2, _FEATURES)),
        "mass": np.zeros(1),
        "lasting": np.zeros(2),
    }


@frozen(eq=False)
class Moved:
    fitted: Atoms
    base: Array
    """The table before the move."""
    features: Array
    """(n, 2, features)."""
    moves: Array
    """(n, 2): μ and σ − 1."""
    lasted: Array
    """(n, 2): the part of the moves that rests on what has lasted, before it is multiplied by `persistence`."""
    persistence: float
    table: Array

    @classmethod
    def of(cls, state: State, own: Array, fitted: Atoms, base: Array, ahead: Array) -> Self:
        pool = np.broadcast_to(state["pool"], (len(own), *SHAPE))
        apart = own.reshape(pool.shape) - pool
        means, lasting = np.split(np.stack([pool, apart], axis=2).transpose(3, 0, 1, 2), [SPEEDS])
        fresh = memory.freshness(state, ahead).T[..., None, None]
        parts = fresh * means, memory.lasting_part(means, lasting * memory.relevance(ahead)[:, None, None], fresh)
        passing, lasting = (each.transpose(1, 2, 3, 0).reshape(-1, 2, _FEATURES) for each in parts)
        lasting[:, 1] *= reach(state, ahead)[:, None]
        features = passing + _persistence(state) * lasting
        moves = np.einsum("ncf,cf->nc", features, state["trust"]).clip([-np.inf, _LEAST_STRETCH - 1], None)
        lasted = np.einsum("ncf,cf->nc", lasting, state["trust"])
        table = _read(fitted, base, moves[:, :1], 1 + moves[:, 1:])
        if tails.KEPT in state:
            table = tails.with_fitted_shape(fitted, base, table)
        return cls(fitted, base, features, moves, lasted, _persistence(state), table)

    def sums(self, outcomes: Array, weights: Array) -> dict[str, Array]:
        """The normal equations of the regression. `outcomes` and `weights` are (n, 1)."""
        stretch = 1 + self.moves[:, 1:]
        wanted = self.moves + stretch * _newton_step(outcomes, self.table)
        weights = weights / stretch
        weighted = (self.features * weights[..., None]).transpose(1, 2, 0)
        wanted_of_lasted = wanted - self.moves + self.persistence * self.lasted
        return {
            "lasting": (weights * self.lasted * [self.lasted, wanted_of_lasted]).sum(axis=(1, 2)),
            "gram": weighted @ self.features.swapaxes(0, 1),
            "target": (weighted @ wanted.T[..., None])[..., 0],
            "mass": weights.sum(axis=0),
        }

    def terms(self, outcomes: Array, age: Array) -> Array:
        """What each row adds to its series' means: (n, TERMS). σ's step is taken after μ, or a move would widen too."""
        steps = _newton_step(outcomes, self.base)
        steps[:, 1] = _newton_step(outcomes, _read(self.fitted, self.base, self.moves[:, :1], 1.0))[:, 1]
        return np.asarray((steps[..., None] * ((1 - FADES) * FADES**age)[:, None]).reshape(-1, TERMS))


def reach(state: State, ahead: Array) -> Array:
    """How much counts of a spread or shape so many periods ahead: (n,) twice. One wild season is no guide to a year.

    A level is different, and lasts. Trackers that earlier releases stored make no such difference.
    """
    if tails.KEPT not in state:
        return np.ones(len(ahead))
    return np.asarray(0.5 ** (memory.spans_ahead(state, ahead) / _REACH) ** 2)


def learn_means(state: State, own: Array, terms: Array, elapsed: float, level: Learnt) -> tuple[Array, Array]:
    """The pool's next means, and the series'. A shock reaches only the fastest, and a shift takes their place."""
    news = terms.reshape(-1, 2, SPEEDS).copy()
    news[..., 1:] *= level.calm[:, None, None]
    means = _advanced(own.reshape(-1, *SHAPE), news, elapsed)
    means[level.changed] = 0
    pool = _advanced(state["pool"], np.tensordot(level.shared, news, 1) / level.active, elapsed)
    return pool * max(0, 1 - level.changed.sum() / level.active), means.reshape(-1, WIDTH)


def _advanced(old: Array, news: Array, elapsed: float) -> Array:
    """What has lasted follows the second mean: slowly as that grows, and at once as it falls."""
    means = old[..., :SPEEDS] * FADES**elapsed + news
    followed = means[..., [1]]
    lasting = memory.agreed(followed, old[..., SPEEDS:] + followed * elapsed / _LASTING_PERIODS)
    return np.concatenate([means, lasting], axis=-1)


def learn_trust(state: State, sums: State, keep: float, calm: float) -> dict[str, Array]:
    new = {name: keep * state[name] + np.sqrt(calm) * sums[name] for name in _REGRESSION}
    ridge = (_RIDGE * new["mass"] + np.sqrt(sums["periods"] / sums["rows"])) * np.eye(_FEATURES)
    equations = zip(new["gram"], new["target"], strict=True)
    trust = [memory.least_within(gram + ridge, target, _GROUPS, _MOST_TRUST) for gram, target in equations]
    return new | {"trust": np.array(trust)}


def _persistence(state: State) -> float:
    """How far a drift that has lasted goes on lasting. It is 1 until rows that lay far ahead show otherwise."""
    squares, products = state["lasting"] + _PERSISTENCE_PRIOR
    return float(np.clip(products / squares, 0, 1))


def _read(fitted: Atoms, table: Array, move: Array, stretch: Array | float) -> Array:
    return tables.possible(fitted, tables.read(table, move + stretch * tables.normal_scores()))


def _newton_step(outcomes: Array, table: Array) -> Array:
    """(n, 2), in μ and in σ."""
    missed = tables.misses(outcomes, table) * MASSES
    return np.asarray(np.column_stack([missed.sum(axis=1), missed @ tables.normal_scores()]) / _CURVATURES)
