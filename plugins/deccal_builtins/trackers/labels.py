"""The tracker for label sets."""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked, Trait, softmax
from deccal_builtins.trackers import memory, trust
from deccal_builtins.trackers.memory import FADES, SPEEDS

_OWN_SPEED = 2
_FEWEST_ROWS = 5  # of a step, for each label to learn by itself
_EXPERTS = 2 * SPEEDS + 1
_GROUPS = np.array([np.arange(_EXPERTS) < 2 * SPEEDS, np.arange(_EXPERTS) == 2 * SPEEDS], np.float64)
_PRIOR = 1.0  # the curvature of each offset, before any row
_FARTHEST = 8.0  # in log odds


@frozen
class LabelOffsets:
    """Follows each label's log odds at several speeds at once, and learns how far to trust each.

    At each half-life there is an offset for each label, and one for all together. A series has one of its own for all
    together. They tilt the joint forecast, and are kept up to date by Newton steps on log loss. A step of fewer than
    five rows moves all labels alike, or the saved states would show those rows' sets.
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"label-set"})

    def begin(self, fitted: Atoms, outcomes: Array, /) -> tuple[State, int]:
        labels = outcomes.shape[1]
        state = memory.begun() | {
            "of labels": np.zeros((SPEEDS, 2, labels)),  # each offset's curvature, and that times the offset
            **trust.begun(_EXPERTS),
        }
        return state, 2

    def apply(self, state: State, rows: Tracked, /) -> Atoms:
        return _tilted(rows.fitted, _changes(state, rows) @ state["trust"])

    def review(self, state: State, rows: Tracked, resolved: Resolved, /) -> Review:
        changes = _changes(state, rows)
        offsets = changes @ state["trust"]
        issued = _tilted(rows.fitted, offsets)
        means = issued.mean()
        errors = resolved.outcomes - means
        weights = resolved.weights[:, None]
        apart = issued.outcomes() - means[:, None]
        shares = np.abs(issued.weights)
        within = (shares[:, None] @ (issued.outcomes() * (1 - issued.outcomes())))[:, 0]
        within = np.maximum(within, errors**2 / 2)  # or Newton's steps would diverge where a forecast was sure

        between = apart @ changes
        gram = np.tensordot(between * (shares * weights)[..., None], between, ((0, 1), (0, 1)))
        gram += np.tensordot(changes * (within * weights)[..., None], changes, ((0, 1), (0, 1)))
        target = gram @ state["trust"] + np.tensordot(errors * weights, changes, 2)

        # Each label's absolute covariances sum to no more than this, so labels that move together do not overshoot.
        np.abs(apart, out=apart)
        curvatures = within + ((shares * apart.sum(axis=2))[:, None] @ apart)[:, 0]
        of_series = changes[..., -1] * state["trust"][-1]
        faded = weights * FADES ** resolved.age[:, None]
        of_labels = np.stack([faded.T @ curvatures, faded.T @ (curvatures * (offsets - of_series) + errors)], axis=1)
        sums = {"gram": gram, "target": target, "mass": weights.sum(axis=0), "of labels": of_labels}
        terms = np.stack([curvatures, curvatures * of_series + errors], axis=1).sum(axis=2) * faded[:, [_OWN_SPEED]]
        return Review(issued, memory.sums(rows, resolved) | sums, terms)

    def learn(self, state: State, own: Array, sums: State, terms: Array, elapsed: float, /) -> tuple[State, Array]:
        clock, keep = memory.advanced(state, sums)
        new = trust.learnt(state, sums, keep, _GROUPS)
        fresh = sums["of labels"] if sums["rows"][0] >= _FEWEST_ROWS else sums["of labels"].mean(axis=2, keepdims=True)
        new["of labels"] = state["of labels"] * FADES[:, None, None] ** elapsed + fresh
        # What all series share is the pool's to correct.
        curvatures, pulls = np.hsplit(terms, 2)
        pulls = pulls - curvatures * pulls.sum(axis=0) / curvatures.sum(axis=0).clip(1e-12)
        return new | clock, own * FADES[_OWN_SPEED] ** elapsed + np.hstack([curvatures, pulls])


def _changes(state: State, rows: Tracked) -> Array:
    """What each expert would add to each label's log odds: (n, L, experts)."""
    curvatures, pulls = state["of labels"].swapaxes(0, 1)
    each = pulls / (curvatures + _PRIOR)
    together = np.broadcast_to((pulls.sum(axis=1) / (curvatures.sum(axis=1) + _PRIOR))[:, None], each.shape)
    pooled = np.vstack([each, together]).T * np.tile(memory.freshness(state, rows.ahead), 2)[:, None]
    own = rows.own[:, 1] / (rows.own[:, 0] + _PRIOR) * memory.relevance(rows.ahead)
    own = np.broadcast_to(own[:, None], pooled.shape[:2])
    return np.asarray(np.dstack([pooled, own]).clip(-_FARTHEST, _FARTHEST))


def _tilted(atoms: Atoms, offsets: Array) -> Atoms:
    """Each set y's probability times exp(yᵀ offsets), for (n, L) offsets. Independent labels stay independent."""
    if not offsets.any():
        return atoms
    values = atoms.outcomes()
    raised = values * np.exp(offsets)[:, None]
    totals = 1 - values + raised
    scores = np.log(atoms.weights.clip(1e-300)) + np.log(totals).sum(axis=2)
    return Atoms.plain(atoms.kind, raised / totals, softmax(scores))
