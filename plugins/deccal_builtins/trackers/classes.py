"""The adaptive tracker for classes.

At each half-life, an offset for each class and two temperatures (of the fit's logits, and of the raw forecast's) are
kept up to date by Newton steps on log loss. A series has its own offsets too. What each would change in the logits is
then trusted as far as it has helped.
"""

import numpy as np
from attrs import evolve

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked, softmax
from deccal_builtins.trackers import memory, trust
from deccal_builtins.trackers.memory import FADES, SPEEDS

_OWN_SPEEDS = slice(1, 3)
_OWN_CLASSES = 32  # with more, a series has no offsets of its own
_PRIOR = 1.0  # the curvature of each parameter, before any row
_EXPERTS = SPEEDS + len(FADES[_OWN_SPEEDS])
_GROUPS = np.array([np.arange(_EXPERTS) < SPEEDS, np.arange(_EXPERTS) >= SPEEDS], np.float64)
_LASTING_GAIN = 3.0  # the third half-life has a third of a change after 37 periods
_LEAST = 1e-6
_WILD = 4.0  # a forecast is wild if it is surer than usual by so many deviations, and by so much in log odds


def begin(fitted: Atoms) -> tuple[State, int]:
    count = fitted.weights.shape[1]
    own = 2 * count * len(FADES[_OWN_SPEEDS]) if count <= _OWN_CLASSES else 0
    return begun(count), own


def begun(classes: int) -> dict[str, Array]:
    return memory.begun() | {
        "offsets": np.zeros((SPEEDS, classes)),
        "temperatures": np.zeros((SPEEDS, 2)),
        # Each class's curvature with itself and with the temperatures, and its target; then the temperatures' own.
        "of classes": np.zeros((SPEEDS, classes, 4)),
        "of temperatures": np.zeros((SPEEDS, 2, 3)),
        **trust.begun(_EXPERTS),
        "sureness": np.zeros(3),
    }


def apply(state: State, rows: Tracked) -> Atoms:
    logits, _, changes = _changes(state, rows)
    return evolve(rows.fitted, weights=softmax(logits[0] + np.tensordot(state["trust"], changes, 1)))


def _changes(state: State, rows: Tracked) -> tuple[Array, Array, Array]:
    """The two forecasts' logits, (2, n, K); each half-life's change; and every expert's, faded: (experts, n, K)."""
    logits = np.log(np.array([rows.fitted.weights, rows.raw.weights]).clip(_LEAST))
    logits -= logits.mean(axis=2, keepdims=True)
    pooled = state["offsets"][:, None] + np.tensordot(state["temperatures"], logits, 1)
    own = np.zeros_like(pooled)
    if rows.own.size:
        slopes, curvatures = rows.own.reshape(len(rows.own), 2, -1, logits.shape[2]).transpose(1, 2, 0, 3)
        own[_OWN_SPEEDS] = slopes / (curvatures + _PRIOR)
    fresh = memory.freshness(state, rows.ahead).T[..., None]
    relevant = memory.relevance(rows.ahead)[:, None]
    of_pool = _at_horizon(pooled, fresh, relevant)
    of_series = _at_horizon(own, fresh, relevant)[_OWN_SPEEDS]
    return logits, pooled, np.concatenate([of_pool, of_series])


def _at_horizon(changes: Array, fresh: Array, relevant: Array) -> Array:
    """Each half-life's changes, faded towards the part of them that has lasted."""
    lasting = memory.agreed(changes[1], _LASTING_GAIN * changes[2]) * relevant
    return np.asarray(fresh * changes + memory.lasting_part(changes, lasting, fresh))


def _sureness(state: State, raw: Atoms) -> tuple[Array, Array]:
    """The log odds of each row's likeliest class, cut so that wild ones hardly move the usual; and which are sane."""
    likeliest = raw.weights.max(axis=1).clip(max=1 - _LEAST)
    sureness = np.log(likeliest / (1 - likeliest))
    mass, total, squares = state["sureness"]
    if not mass:
        return sureness, np.ones(len(sureness))
    mean = total / mass
    reach = _WILD * np.sqrt(max(1, squares / mass - mean**2))
    return sureness.clip(max=mean + reach / 2), (sureness <= mean + reach).astype(np.float64)


def review(state: State, rows: Tracked, resolved: Resolved) -> Review:
    logits, pooled, changes = _changes(state, rows)
    seen = resolved.outcomes == np.arange(logits.shape[2])
    # Wild rows are chosen by their forecast alone, so leaving them out biases nothing.
    sureness, is_sane = _sureness(state, rows.raw)
    weights = resolved.weights * is_sane
    issued = softmax(logits[0] + np.tensordot(state["trust"], changes, 1))
    apart = changes - np.einsum("nk,enk->en", issued, changes)[..., None]
    gram = np.einsum("enk,fnk->ef", apart * (issued * _caution(issued, seen) * weights[:, None]), apart)
    target = gram @ state["trust"] + np.einsum("enk,nk->e", apart, (seen - issued) * weights[:, None])
    sums = memory.sums(rows, resolved) | {"gram": gram, "target": target, "mass": weights.sum(keepdims=True)}
    sums["sureness"] = resolved.share @ np.vander(sureness, 3, increasing=True)
    faded = weights[:, None] * FADES ** resolved.age[:, None]
    steps = [
        _newton(state, speed, logits, softmax(logits[0] + pooled[speed]), seen, faded[:, [speed]])
        for speed in range(SPEEDS)
    ]
    sums["of classes"] = np.array([of_classes for of_classes, _ in steps])
    sums["of temperatures"] = np.array([of_temperatures for _, of_temperatures in steps])
    terms = np.zeros((len(seen), 0))
    if rows.own.size:  # a series learns what the pool's changes leave
        shared = softmax(logits[0] + np.tensordot(state["trust"][:SPEEDS], changes[:SPEEDS], 1))
        both = np.stack([seen - shared, 2 * shared * (1 - shared)], axis=1)[:, :, None]
        terms = (both * faded[:, None, _OWN_SPEEDS, None]).reshape(len(seen), -1)
    return Review(evolve(rows.fitted, weights=issued), sums, terms)


def _caution(chances: Array, seen: Array) -> Array:
    """How much more curvature a surprise gets, (n, 1). Without it, Newton's steps diverge where a forecast was sure."""
    missed = 1 - (chances * seen).sum(axis=1, keepdims=True)
    return np.asarray(np.maximum(1, missed / (2 * (chances * (1 - chances)).sum(axis=1, keepdims=True) + _LEAST)))


def _newton(
    state: State, speed: int, logits: Array, chances: Array, seen: Array, weights: Array
) -> tuple[Array, Array]:
    """The rows' part in one half-life's equations, made linear about the parameters that gave them their `chances`."""
    offsets = state["offsets"][speed]
    temperatures = state["temperatures"][speed]
    apart = logits - np.einsum("nk,tnk->tn", chances, logits)[..., None]
    curvatures = chances * _caution(chances, seen) * weights
    errors = (seen - chances) * weights
    # Twice the diagonal is never less than the offsets' whole curvature, and takes no matrix of classes by classes.
    own = 2 * (curvatures * (1 - chances)).sum(axis=0)
    cross = np.einsum("nk,tnk->kt", curvatures, apart)
    among = np.einsum("snk,tnk->st", apart * curvatures, apart)
    of_classes = own * offsets + cross @ temperatures + errors.sum(axis=0)
    of_temperatures = offsets @ cross + among @ temperatures + np.einsum("nk,tnk->t", errors, apart)
    return np.c_[own, cross, of_classes], np.c_[among, of_temperatures]


def learn(state: State, own: Array, sums: State, terms: Array, elapsed: float) -> tuple[State, Array]:
    clock, keep = memory.advanced(state, sums)
    new = trust.learnt(state, sums, keep, _GROUPS)
    new["sureness"] = state["sureness"] * FADES[-1] ** elapsed + sums["sureness"]
    for name in ("of classes", "of temperatures"):
        new[name] = state[name] * FADES[:, None, None] ** elapsed + sums[name]
    # The offsets are eliminated, which leaves two equations for the temperatures.
    classes = new["of classes"]
    among = new["of temperatures"]
    solved = classes[..., 1:] / (classes[..., :1] + _PRIOR)
    left = among - classes[..., 1:3].swapaxes(1, 2) @ solved
    new["temperatures"] = np.asarray(np.linalg.solve(left[..., :2] + _PRIOR * np.eye(2), left[..., 2:]))[..., 0]
    new["offsets"] = solved[..., 2] - np.einsum("skt,st->sk", solved[..., :2], new["temperatures"])
    fades = np.tile(FADES[_OWN_SPEEDS].repeat(classes.shape[1]), 2)[: own.shape[1]]
    return new | clock, own * fades**elapsed + _apart_from_pool(terms)


def _apart_from_pool(terms: Array) -> Array:
    """Without the error that all series share, or each would go on correcting it after the pool has."""
    slopes, curvatures = np.hsplit(terms, 2)
    shared = slopes.sum(axis=0) / curvatures.sum(axis=0).clip(_LEAST)
    return np.hstack([slopes - shared * curvatures, curvatures])
