"""The usual losses of someone who chooses a set of labels."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Domain, Outlook, Space, Trait, first_least
from deccal_builtins.label_sets.cores import without_repeats
from deccal_builtins.label_sets.scenarios import LISTED_LABELS, every_set
from deccal_builtins.loss_families.sets import POSITIVE

Measure = Literal["hamming", "f-beta", "jaccard", "exact-match", "miss-any"]
_LISTED_SETS = 40
_LIKELIEST_ATOMS = 8
_PER_LABEL = 0.1
_BETWEEN = "|"


@frozen
class LabelSet:
    """Choose a set of labels A, when the true set is Y.

    With up to 10 labels, the actions are all sets. With more, a decision takes the best of the row's j likeliest
    labels, for each j, and of its likeliest sets. Whatever needs one list of actions for all rows, as an audit does,
    takes the empty set and the 39 likeliest others. An action's name is its labels, as in `cat|dog`, or `none`.
    """

    measure: Measure | None = None
    """`hamming`, the share of labels that are wrong; 1 less `f-beta` or `jaccard`, which are 1 if both sets are empty;
    `exact-match`, 1 unless A is Y; or `miss-any`, 1 if A lacks any label of Y. By default, each of them."""
    beta: float | None = field(default=None, validator=validators.optional(POSITIVE))
    """For `f-beta`: how much more recall counts than precision. By default 1."""
    per_label: float | None = field(default=None, validator=validators.optional(POSITIVE))
    """For `miss-any`: what each label of A costs, or taking all would be best. By default 0.1."""
    sets: tuple[str, ...] | None = None
    """The only actions, by name."""

    def __attrs_post_init__(self) -> None:
        if len({self.measure, *self._implied} - {None}) > 1:
            raise InputError("`beta` goes with the measure f-beta, and `per_label` with miss-any. Choose one measure.")

    @property
    def _implied(self) -> list[Measure]:
        options: dict[Measure, float | None] = {"f-beta": self.beta, "miss-any": self.per_label}
        return [measure for measure, option in options.items() if option is not None]

    def traits(self) -> frozenset[Trait]:
        return frozenset({"label-set"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        domain = space.domain
        labels = [str(each) for each in domain.labels or range(domain.dimensions)]
        is_open = self.sets is None and len(labels) > LISTED_LABELS
        if self.sets is not None:
            sets = np.array([_set_named(name, domain, labels) for name in self.sets]).reshape(-1, len(labels))
        else:
            sets = space.anchors[:_LISTED_SETS] if is_open else every_set(len(labels))
        sets = without_repeats(sets)
        sets = sets[np.argsort(sets.sum(axis=1), kind="stable")]  # ties go to the smaller set
        per_label = _PER_LABEL if self.per_label is None else self.per_label
        measures = [self.measure] if self.measure else self._implied or get_args(Measure)
        costs = [_Cost(measure, self.beta or 1.0, per_label, len(labels)) for measure in measures]
        return [
            Loss(
                _names(sets > 0, labels),
                partial(_table, cost, sets),
                name=f"label-set:{cost}",
                search=partial(_search, cost, labels) if is_open else None,
            )
            for cost in costs
        ]


@frozen
class _Cost:
    measure: Measure
    beta: float
    per_label: float
    labels: int

    def __str__(self) -> str:
        options = {"f-beta": f",beta={self.beta:g}", "miss-any": f",per_label={self.per_label:g}"}
        return f"measure={self.measure}{options.get(self.measure, '')}"

    def most_labels(self, largest: Array) -> Array:
        """How many labels are worth trying, given the size of the largest set that may be true."""
        if self.measure == "miss-any":
            return np.full_like(largest, 1 / self.per_label)  # more would cost more than a miss
        return (1 + max(self.beta, 1) ** 2) * largest

    def __call__(self, both: Array, true: Array, chosen: Array) -> Array:
        """From the number of labels in both sets, in the true one and in the chosen one."""
        match self.measure:
            case "hamming":
                return (true + chosen - 2 * both) / self.labels
            case "f-beta":
                missed = self.beta**2 * (true - both) + chosen - both
                return missed / np.maximum(self.beta**2 * true + chosen, 1e-30)
            case "jaccard":
                return (true + chosen - 2 * both) / np.maximum(true + chosen - both, 1)
            case "exact-match":
                return np.minimum(true + chosen - 2 * both, 1)
            case "miss-any":
                return np.minimum(true - both, 1) + self.per_label * chosen


def _table(cost: _Cost, sets: Array, outcomes: Array) -> Array:
    return cost(outcomes @ sets.T, outcomes.sum(axis=1, keepdims=True), sets.sum(axis=1))


def _search(cost: _Cost, labels: Sequence[str], outlook: Outlook) -> tuple[list[str], Array]:
    """Each row's best set by name, and its expected loss."""
    atoms = outlook.averaged.atoms
    means = atoms.mean()
    if cost.measure == "hamming":
        return _names(means > 0.5, labels), np.minimum(means, 1 - means).mean(axis=1)
    rows = np.arange(len(means))[:, None]
    outcomes = np.broadcast_to(outlook.atoms.outcomes(), (len(means), *outlook.atoms.values.shape[1:]))
    weights = outlook.atoms.weights
    order = np.argsort(-means.round(12), axis=1, kind="stable")
    true = outcomes.sum(axis=2)
    most = cost.most_labels(np.where(weights > 0, true, 0).max(axis=1, keepdims=True))
    longest = int(min(most.max(), len(labels)))
    by_label = outcomes.swapaxes(1, 2)[rows, order[:, :longest]]  # (n, j, k), the likeliest label first
    likeliest = np.argsort(-atoms.weights.round(12), axis=1, kind="stable")[:, :_LIKELIEST_ATOMS]
    modes = atoms.outcomes()[rows % len(atoms.values), likeliest] > 0.5
    in_firsts = by_label.cumsum(axis=1)
    both = np.concatenate([np.zeros_like(weights)[:, None], in_firsts, modes @ outcomes.swapaxes(1, 2)], axis=1)
    sizes = np.c_[np.tile(np.arange(longest + 1.0), (len(means), 1)), modes.sum(axis=2)]
    expected = np.vecdot(cost(both, true[:, None], sizes[..., None]), weights[:, None])
    best = first_least(np.where(sizes > most, np.inf, expected))[:, None]
    mode = modes[rows, (best - longest - 1).clip(0)][:, 0]
    chosen = np.where(best <= longest, np.argsort(order, axis=1) < best, mode)
    return _names(chosen, labels), expected[rows, best][:, 0]


def _nothing(labels: Sequence[str]) -> str:
    return "{}" if "none" in labels else "none"


def _names(sets: np.ndarray, labels: Sequence[str]) -> list[str]:
    return [
        _BETWEEN.join(labels[place] for place in np.flatnonzero(each).tolist()) or _nothing(labels) for each in sets
    ]


def _set_named(name: str, domain: Domain, labels: Sequence[str]) -> Array:
    found = np.zeros(len(labels))
    if name != _nothing(labels):
        found[[domain.label_place(each) for each in ([name] if name in labels else name.split(_BETWEEN))]] = 1
    return found
