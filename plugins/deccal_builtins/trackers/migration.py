"""The adaptive tracker's state in models of format 2, as today's.

There, each Newton step was added to the last move, so a level of any size could be held in any of the means, and so
could a runaway. The move that each series was last given becomes its slowest mean, with a weak prior to trust it.
"""

import numpy as np

from deccal.protocols import Array, State
from deccal_builtins.trackers import classes
from deccal_builtins.trackers.memory import SPEEDS
from deccal_builtins.trackers.numbers import drift, shifts, sizes, tables, tracker

_OLD_WIDTH = 3 * SPEEDS + 4
_OLD_TAIL = np.array([0, 0.0005, 0.002, 0.005])
_OLD_EDGES = np.r_[_OLD_TAIL, np.linspace(0.01, 0.99, 94), 1 - _OLD_TAIL[::-1]]
_RUNAWAY = np.array([30.0, 8.0])  # μ and σ − 1 beyond which a series had run away
_PRIOR_PERIODS = 4.0


def migrated(state: State, own: Array) -> tuple[State, Array]:
    if "ahead" in state:
        return state, own
    if "offsets" in state:
        return classes.begun(state["offsets"].shape[1]) | dict(state), own
    return _of_numbers(state, own)


def _of_numbers(old: State, own: Array) -> tuple[State, Array]:
    means, masses, sums = np.hsplit(own.reshape(-1, _OLD_WIDTH), [2 * SPEEDS, 3 * SPEEDS])
    means = means.reshape(-1, 2, SPEEDS) / masses[:, None].clip(1)
    pool = old["pool"][:2] / old["pool"][2].clip(1)
    moves = (pool * old["trust"][:, :SPEEDS] + (means - pool) * old["trust"][:, SPEEDS:]).sum(axis=2)
    is_sound = (np.abs(means) <= _RUNAWAY[:, None]).all(axis=(1, 2))
    is_whole = is_sound.all() and (np.abs(moves) <= _RUNAWAY).all()
    if not is_whole:  # the pool and the trust were spoilt too, but each sound series still has its own mean
        moves = means[..., 1] * is_sound[:, None]

    state = tracker.begun(old["unit"]) | {"lead": old["lead"], "periods": old["periods"].clip(max=_PRIOR_PERIODS)}
    state |= _trusting(moves)
    if is_whole:
        said = np.interp(tables.LEVELS, (_OLD_EDGES[1:] + _OLD_EDGES[:-1]) / 2, old["said"])
        state |= {"said": np.asarray(said)} | {
            name: old[name] for name in ("bank", "mix", "mix gram", "mix target", "mix mass")
        }
    new_means = np.zeros((len(means), *drift.SHAPE))
    new_means[..., SPEEDS - 1] = moves
    new_sizes = np.zeros((len(means), sizes.WIDTH))
    new_sizes[:, [sizes.RECENT, sizes.RECENT_WEIGHT]] = sums[:, :2] * is_sound[:, None]
    numbers = np.hstack([new_means.reshape(-1, drift.WIDTH), new_sizes, np.zeros((len(means), shifts.WIDTH))])
    return state, numbers.reshape(len(own), tracker.WIDTH * len(old["unit"]))


def _trusting(moves: Array) -> dict[str, Array]:
    """The drift's state if, for a few periods, the slowest means had been just these (series, 2) moves."""
    state = drift.begun()
    count = max(1, len(moves))
    pool = moves.sum(axis=0) / count
    state["pool"][:, SPEEDS - 1] = pool
    for feature, squares in ((SPEEDS - 1, pool**2), (-1, ((moves - pool) ** 2).sum(axis=0) / count)):
        state["trust"][:, feature] = 1
        state["gram"][:, feature, feature] = _PRIOR_PERIODS * squares
        state["target"][:, feature] = _PRIOR_PERIODS * squares
    return state | {"mass": np.full(1, _PRIOR_PERIODS)}
