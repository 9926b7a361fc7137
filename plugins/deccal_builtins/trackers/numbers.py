"""The adaptive tracker for numbers, and for each dimension of a vector as a series of its own.

1. Move and stretch: read the fit's quantile function at the normal score μ + σn, which keeps a mass at zero. μ and
   σ − 1 are regressions on fading means of what past outcomes wanted, for the pool and for the series.
2. Mix that with the fit itself and with a fading bank of errors, by weights that are learnt on CRPS.
3. Patch the tails by what happened less what was said. This is the paper's patch, for a single region.

Every row counts in its own series' scale.
"""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked, bracket
from deccal_builtins.trackers import levels, memory
from deccal_builtins.trackers.levels import EDGES, LEVELS, MASSES, MEDIAN
from deccal_builtins.trackers.memory import FADES

_SPEEDS = len(FADES)
# A series' numbers: what it wanted of μ and σ at each speed, and those means' weights; then its recent error size and
# its usual scale, each with its weight.
_WANTED, _MASS = slice(0, 2 * _SPEEDS), slice(2 * _SPEEDS, 3 * _SPEEDS)
_SIZE, _SIZE_MASS, _USUAL, _USUAL_MASS = range(3 * _SPEEDS, 3 * _SPEEDS + 4)
_SIZE_FADE, _USUAL_FADE = 0.5 ** (1 / 4), 0.5 ** (1 / 128)
_OWN_FADES = np.r_[FADES, FADES, FADES, _SIZE_FADE, _SIZE_FADE, _USUAL_FADE, _USUAL_FADE]
_CURVATURES = np.array([0.282, 0.141])  # of a normal's CRPS, halved, in μ and in σ
_LEAST_STRETCH, _LEAST_SCALE = 0.2, 0.02
_RIDGE, _MIX_RIDGE = 0.003, 0.0005  # for each row learnt
_MIX_PRIOR = np.array([0.0, 1.0, 0.0, 0.0])  # the fit, the moved fit, the bank at its spread, and at the series' size
_GRID = np.sinh(np.linspace(-6, 6, 241)) / 2
_BANK_ROWS, _BANK_PERIODS = 2000, 12  # the bank's half-life is the longer of these
_WILD = 12.0  # scales: no error counts for more in a series' size
_HEAVIEST = 50.0  # the most that a row's scale or error counts for, in its series' usual scales
_TAPER = (2 * LEVELS - 1) ** 2
_CENTRAL = np.abs(LEVELS - 0.5) < 0.11


@frozen(eq=False)
class _Issue:
    """A forecast with all that went into it. Each has n · d rows."""

    features: Array  # (2, 2 · speeds) a row
    moves: Array  # μ and σ − 1
    moved: Array
    experts: Array  # (experts, rows, levels)
    mixed: Array
    table: Array
    patch: Array  # what was added to make `table`, before it was moved onto the possible outcomes
    spread: Array  # of the fit, (rows, 1), as are the next three
    usual: Array
    scale: Array
    centre: Array


def begin(fitted: Atoms, outcomes: Array) -> tuple[State, int]:
    sizes = np.abs(outcomes - fitted.mean()) + fitted.spread()
    unit = np.array([np.median(each[each > 0]) if each.any() else 1.0 for each in sizes.T])
    state = {"unit": unit, "pool": np.zeros((3, _SPEEDS)), "trust": np.zeros((2, 2 * _SPEEDS)), "mix": _MIX_PRIOR}
    state |= {
        "gram": np.zeros((2, 2 * _SPEEDS, 2 * _SPEEDS)),
        "target": np.zeros((2, 2 * _SPEEDS)),
        "mass": np.zeros(1),
    }
    state |= {"mix gram": np.zeros((4, 4)), "mix target": np.zeros(4), "mix mass": np.zeros(1)}
    state |= {"bank": np.zeros(len(_GRID)), "said": np.zeros(len(LEVELS))}
    return state | memory.begun(), len(_OWN_FADES) * len(unit)


def apply(state: State, rows: Tracked) -> Atoms:
    return levels.as_atoms(rows.fitted, _issue(state, rows).table)


def _issue(state: State, rows: Tracked) -> _Issue:
    base, own = levels.quantiles_of(rows.fitted), rows.own.reshape(-1, len(_OWN_FADES))
    fresh = memory.freshness(state, rows).repeat(len(state["unit"]), axis=0)[:, None]
    pool = state["pool"][:2] / state["pool"][2].clip(1)
    each = own[:, _WANTED].reshape(-1, 2, _SPEEDS) / own[:, None, _MASS].clip(1)
    features = np.concatenate([pool * fresh, (each - pool) * fresh], axis=2)
    moves = np.einsum("ncf,cf->nc", features, state["trust"]).clip([-np.inf, _LEAST_STRETCH - 1], None)
    moved = levels.possible(rows.fitted, levels.read(base, moves[:, :1] + (1 + moves[:, 1:]) * levels.normal_scores()))

    spread = _spread(base)
    usual = np.divide(own[:, [_USUAL]], own[:, [_USUAL_MASS]], out=spread.copy(), where=own[:, [_USUAL]] > 0)
    usual = np.where(usual > 0, usual, np.tile(state["unit"], len(rows.ahead))[:, None])
    if rows.fitted.support is not None:  # a series that has been all zeros may yet be off by a whole step
        usual = np.maximum(usual, np.tile(rows.fitted.support.step / 2, len(rows.ahead))[:, None])
    centre, width = moved[:, [MEDIAN]], _spread(moved) + _LEAST_SCALE * usual
    size = (own[:, [_SIZE]] + width / 2) / (own[:, [_SIZE_MASS]] + 0.5)
    scale, experts, patch = (width + size) / 2, np.array([base, moved, moved, moved]), np.zeros(len(LEVELS))
    if total := state["bank"].sum():  # the mean of each cell of the bank, so that the outer ones hold the whole tail
        below = np.interp(EDGES * total, np.r_[0, state["bank"].cumsum()], np.r_[0, (state["bank"] * _GRID).cumsum()])
        errors = np.diff(below) / (total * MASSES)
        experts[2:] = [_bounded(rows.fitted, centre + each * errors) for each in (width, size)]
        gap = errors - state["said"] / total
        patch = (gap - gap[_CENTRAL].mean()) * _TAPER
    mixed = np.tensordot(state["mix"], experts, 1)
    table = levels.possible(rows.fitted, np.sort(base + fresh[:, :, -1] * (mixed + scale * patch - base), axis=1))
    spread = spread + _LEAST_SCALE * usual
    return _Issue(features, moves, moved, experts, mixed, table, scale * patch, spread, usual, scale, centre)


def review(state: State, rows: Tracked, resolved: Resolved) -> Review:
    issue, count, outcomes = _issue(state, rows), len(state["unit"]), resolved.outcomes.reshape(-1, 1)
    by_row = (resolved.weights, resolved.age, resolved.share / count, resolved.own_share)
    weights, age, share, own_share = (each.repeat(count) for each in by_row)
    usual, ones = (
        np.maximum(issue.usual, np.maximum(issue.scale, np.abs(outcomes - issue.centre)) / _HEAVIEST),
        np.ones(len(age)),
    )
    # One Newton step on CRPS gives the move and the stretch that each row wanted.
    missed, stretch = levels.misses(outcomes, issue.moved) * MASSES, 1 + issue.moves[:, 1:]
    wanted = issue.moves + stretch * np.c_[missed.sum(axis=1), missed @ levels.normal_scores()] / _CURVATURES
    say = share * (issue.spread / usual / stretch)[:, 0]
    news = np.c_[wanted, ones][:, :, None] * ((1 - FADES) * FADES ** age[:, None])[:, None]
    sums = memory.sums(rows, resolved) | {"pool": np.tensordot(share, news, 1), "mass": say.sum(keepdims=True)}
    weighted = (issue.features * say[:, None, None]).transpose(1, 2, 0)
    sums |= {"gram": weighted @ issue.features.swapaxes(0, 1), "target": (weighted @ wanted.T[..., None])[..., 0]}
    # The experts' weights take the same step.
    said, masses = levels.possible(rows.fitted, issue.mixed), weights[:, None] * MASSES
    apart = ((issue.experts - issue.mixed) / usual).reshape(len(issue.experts), -1)
    density = np.exp(-(levels.normal_scores() ** 2) / 2) / np.pi / (_spread(issue.mixed) / usual + _LEAST_SCALE)
    sums |= {"mix gram": (apart * (density * masses).ravel()) @ apart.T, "mix mass": weights.sum(keepdims=True)}
    sums["mix target"] = apart @ (levels.misses(outcomes, said) * masses).ravel()
    # The errors, and what was said of them, both weighted as losses are.
    errors, heft = (outcomes - issue.centre)[:, 0], weights * (issue.scale / usual)[:, 0]
    cell, across = bracket(errors / issue.scale[:, 0], _GRID)
    bank = np.bincount(np.r_[cell, cell + 1], np.r_[heft * (1 - across), heft * across], len(_GRID))
    # Rounding to whole counts swallows a small patch. What it swallowed stays in the gap, so the next patch is larger.
    unpatched = issue.table - issue.patch - issue.centre
    sums |= {"bank": bank.astype(np.float64), "said": (weights / usual[:, 0]) @ unpatched}
    size = np.minimum(np.abs(errors), _WILD * np.maximum(issue.scale, issue.usual)[:, 0])
    sizes = np.c_[size, ones, (size + issue.spread[:, 0]) / 2, ones] * _OWN_FADES[_SIZE:] ** age[:, None]
    terms = np.c_[news.reshape(len(age), -1), sizes] * own_share[:, None]
    return Review(levels.as_atoms(rows.fitted, issue.table), sums, terms.reshape(len(rows.ahead), -1))


def learn(state: State, own: Array, sums: State, terms: Array, elapsed: float) -> tuple[State, Array]:
    clock, keep = memory.advanced(state, sums)
    new = {
        name: keep * state[name] + sums[name]
        for name in ("gram", "target", "mass", "mix gram", "mix target", "mix mass")
    }
    ridge = (_RIDGE * new["mass"] + np.sqrt(sums["periods"] / sums["rows"])) * np.eye(2 * _SPEEDS)
    new["trust"] = np.array(
        [memory.least(gram + ridge, target) for gram, target in zip(new["gram"], new["target"], strict=True)]
    )
    pull = _MIX_RIDGE * new["mix mass"]
    firm = 1e3 * (np.trace(new["mix gram"]) + pull)  # makes the weights sum to 1
    mix = memory.least(
        new["mix gram"] + pull * np.eye(len(_MIX_PRIOR)) + firm, new["mix target"] + pull * _MIX_PRIOR + firm
    )
    keep = 0.5 ** min(sums["rows"][0] / _BANK_ROWS, sums["periods"][0] / _BANK_PERIODS)
    new |= {name: keep * state[name] + sums[name] for name in ("bank", "said")}
    new |= {"mix": mix / mix.sum(), "pool": state["pool"] * FADES**elapsed + sums["pool"], "unit": state["unit"]}
    return new | clock, own * np.tile(_OWN_FADES**elapsed, len(state["unit"])) + terms


def _spread(table: Array) -> Array:
    return np.asarray(np.abs(table - table[:, [MEDIAN]]) @ MASSES)[:, None]


def _bounded(fitted: Atoms, table: Array) -> Array:
    if fitted.support is None:
        return table
    lower, upper = (np.tile(each, len(fitted))[:, None] for each in (fitted.support.lower, fitted.support.upper))
    return np.asarray(table.clip(lower, upper))
