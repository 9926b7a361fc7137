"""A block of forecasts as weighted outcomes: the α and yᵢ of p(x) = Σᵢ αᵢ(x) φ(yᵢ)."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from itertools import pairwise
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection, spans
from deccal.core.distribution import is_signed
from deccal.core.domain import Kind
from deccal.core.outcome_kind import OutcomeKind, Unfolds, is_ordered, kind_named
from deccal.core.support import Support

_CACHED_CELLS = 2**17  # temporaries of this size stay in the processor's cache
_TABLE_CELLS = 2**23
_SUBSAMPLE = 4001


@frozen(eq=False)
class Atoms:
    """Each row's outcomes are `centre + scale * values`, moved to the nearest point of `support`."""

    kind: Kind
    values: Array
    """(1 or n, k, d). For classes, (1, K, 1): their codes."""
    weights: Array
    """(n, k). Rows sum to 1. A general kernel can make some negative."""
    centre: Array
    """(n, d)."""
    scale: Array
    """(n, d), positive."""
    support: Support | None = None

    @classmethod
    def plain(cls, kind: Kind, values: Array, weights: Array) -> Self:
        """Atoms in the user's own units: centre 0 and scale 1."""
        shape = (len(weights), values.shape[2])
        return cls(kind, values, weights, *_plain_frame(shape))

    @property
    def outcome_kind(self) -> OutcomeKind:
        """The kind that `kind` names."""
        return kind_named(self.kind)

    @property
    def is_ordered(self) -> bool:
        """Whether the outcomes are classes whose codes rise along an order."""
        return is_ordered(self.kind)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Selection) -> Self:
        values = self.values if len(self.values) == 1 else self.values[rows]
        return type(self)(self.kind, values, self.weights[rows], self.centre[rows], self.scale[rows], self.support)

    def outcomes(self) -> Array:
        """The atoms in the user's units: (1 or n, k, d)."""
        return self.placed(self.values)

    def placed(self, values: Array) -> Array:
        """Any values of the rows' frames, (1 or n, j, d), in the user's units. Their order is kept."""
        if self.centre.any() or (self.scale != 1).any():
            values = np.multiply(self.scale[:, None], values, dtype=np.float64)
            values += self.centre[:, None]
        return values if self.support is None else self.support.snap(values)

    @property
    def unfolds(self) -> bool:
        """Whether an atom of this kind may stand for many outcomes. A protocol is too slow to test for each block."""
        return hasattr(self.outcome_kind, "scenarios")

    def scenarios(self) -> "Atoms":
        """The same forecasts on atoms that are all outcomes, as a loss needs them."""
        return cast(Unfolds, self.outcome_kind).scenarios(self) if self.unfolds else self

    def flat(self) -> "Atoms":
        """The same forecasts with centre 0 and scale 1."""
        return Atoms.plain(self.kind, self.outcomes(), self.weights)

    def mean(self) -> Array:
        """(n, d)."""
        outcomes = self.outcomes()
        if len(outcomes) == 1:
            return np.asarray(self.weights @ outcomes[0])
        return np.asarray(np.einsum("nk,nkd->nd", self.weights, outcomes))

    def spread(self) -> Array:
        """The mean absolute deviation from the mean: (n, d)."""
        deviations = self.outcomes() - self.mean()[:, None]
        weights = np.abs(self.weights) if is_signed(self.weights) else self.weights
        return np.asarray(np.einsum("nk,nkd->nd", weights, np.abs(deviations, out=deviations)))

    def points(self, most: int, rng: np.random.Generator) -> Array:
        """At most `most` of the `values` that carry weight, (j, d); all of them if they are shared."""
        if len(self.values) == 1:
            return np.asarray(self.values[0])
        rows, atoms = np.nonzero(self.weights)
        keep = slice(None) if len(rows) <= most else rng.choice(len(rows), most, replace=False)
        return np.asarray(self.values[rows[keep], atoms[keep]])


@lru_cache(maxsize=64)
def _plain_frame(shape: tuple[int, int]) -> tuple[Array, Array]:
    """Read-only views of one number each. For a single row, making them anew would be a large part of the work."""
    return np.broadcast_to(0.0, shape), np.broadcast_to(1.0, shape)


def joined(blocks: Sequence[Atoms]) -> Atoms:
    """Stack blocks of rows, in the user's units. Narrower ones are padded with atoms of no weight."""
    outcomes = [block.outcomes() for block in blocks]
    if all(len(each) == 1 and np.array_equal(each, outcomes[0]) for each in outcomes):
        return Atoms.plain(blocks[0].kind, outcomes[0], np.concatenate([block.weights for block in blocks]))
    width = max(each.shape[1] for each in outcomes)
    ends = np.cumsum([0, *map(len, blocks)])
    values = np.empty((ends[-1], width, outcomes[0].shape[2]), np.result_type(*{each.dtype for each in outcomes}))
    weights = np.zeros((ends[-1], width), np.result_type(*{block.weights.dtype for block in blocks}))
    for block, each, (begin, end) in zip(blocks, outcomes, pairwise(ends), strict=True):
        values[begin:end, : each.shape[1]] = each
        values[begin:end, each.shape[1] :] = each[:, -1:]
        weights[begin:end, : each.shape[1]] = block.weights
    return Atoms.plain(blocks[0].kind, values, weights)


def mixed(forecasts: Sequence[Atoms], shares: Sequence[float] | Array) -> Atoms:
    """A mixture of several forecasts of the same rows, in the first one's frame and on its support."""
    head = forecasts[0]
    if all(_same_atoms(head, each) for each in forecasts[1:]):
        weighted = (share * each.weights for share, each in zip(shares, forecasts, strict=True))
        return evolve(head, weights=reduce(operator.iadd, weighted))
    ends = np.cumsum([0, *(each.weights.shape[1] for each in forecasts)])
    values = np.empty((len(head), ends[-1], head.values.shape[2]))
    weights = np.empty((len(head), ends[-1]))
    for share, each, (begin, end) in zip(shares, forecasts, pairwise(ends), strict=True):
        np.multiply(share, each.weights, out=weights[:, begin:end])
        np.multiply((each.scale / head.scale)[:, None], each.values, out=values[:, begin:end])
        values[:, begin:end] += ((each.centre - head.centre) / head.scale)[:, None]
    return evolve(head, values=values, weights=weights)


def _same_atoms(left: Atoms, right: Atoms) -> bool:
    pairs = ((left.centre, right.centre), (left.scale, right.scale), (left.values, right.values))
    return all(one is other or np.array_equal(one, other) for one, other in pairs)


def average(values: Array, weights: Array, function: Callable[[Array], Array], width: int) -> Array:
    """Σⱼ weights[i, j] · function(values[i, j]), in bounded memory: (n, width).

    `values` is (1 or n, k, d), and `function` maps (j, d) to (j, width), point by point.
    """
    if len(values) == 1:
        total = np.zeros((len(weights), width))
        for part in spans(values.shape[1], _TABLE_CELLS // width):
            total += weights[:, part] @ function(values[0, part])
        return total
    points = values.reshape(-1, values.shape[2])
    repeats = _repeats(points, weights.ravel(), _TABLE_CELLS // width)
    if repeats is None:
        return average_by_row(values, weights, lambda points, _: function(points), width)
    from scipy.sparse import csr_array

    distinct, codes = repeats
    starts = np.arange(0, weights.size + 1, weights.shape[1])
    mixing = csr_array((weights.ravel(), codes, starts), shape=(len(weights), len(distinct)))
    return np.asarray(mixing @ function(distinct))


def _repeats(points: Array, weights: Array, most: int) -> tuple[Array, Indices] | None:
    """The distinct points and each point's place among them, if they are few, as counts and reused errors are."""
    keys = points @ _factors(points.shape[1])
    few = min(len(points) / 2, most)
    if _distinct_guess(keys[weights != 0]) > few:  # points of no weight are often copies
        return None
    _, where, codes = np.unique(keys, return_index=True, return_inverse=True)
    return (points[where], codes) if len(where) <= few and (points[where][codes] == points).all() else None


@cache
def _factors(count: int) -> Array:
    """No two sums of them are equal, as sums of square roots can be."""
    return 1 + np.random.default_rng(0).random(count)


def _distinct_guess(keys: Array) -> float:
    """Chao's (1984) estimate of the number of distinct keys, from a subsample, which spares a full sort.

    With f₁ keys seen once and f₂ twice, it adds f₁² / (2f₂ + 1) to those seen. A mass on one value does not bias it.
    """
    stride = max(1, len(keys) // _SUBSAMPLE)
    counts = np.unique(keys[::stride], return_counts=True)[1]
    once = np.sum(counts == 1)
    twice = np.sum(counts == 2)
    return float(len(counts) + once * min(stride - 1, once / (2 * twice + 1)))


def average_by_row(values: Array, weights: Array, function: Callable[[Array, slice], Array], width: int) -> Array:
    """As `average`, for a function that also wants to know which rows its points belong to."""
    count, dimensions = values.shape[1:]
    values = np.broadcast_to(values, (len(weights), count, dimensions))
    total = np.empty((len(weights), width))
    for rows in spans(len(weights), _CACHED_CELLS // (count * width)):
        table = function(values[rows].reshape(-1, dimensions), rows).reshape(-1, count, width)
        total[rows] = (weights[rows, None, :] @ table)[:, 0]
    return total
