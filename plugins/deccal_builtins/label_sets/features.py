"""Coordinates for label sets."""

from functools import cached_property

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.protocols import Array, Embedding, State, Trait
from deccal_builtins.label_sets.cores import FEWEST_ROWS, common_pairs, common_sets, usual_sizes, without_repeats
from deccal_builtins.label_sets.moments import chances_of_sets, size_chances
from deccal_builtins.label_sets.scenarios import are_sets, every_set

_SETS = 16
_PAIRS = 16
_COMMON_ANCHORS = 300
_ALL_ANCHORS = 8  # labels, up to which every set is an anchor
_ROUNDING = 1e-9


@frozen
class LabelFeatures:
    """Each label, the commonest pairs and sets, and whether there are at most so many labels.

    Every coordinate is an event, so a forecast's coordinates are those events' probabilities.
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"label-set", "few-anchors"})

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        """The anchors begin with the empty set, the common sets and each label alone. None rests on a single row."""
        is_seen = (weights > 0) & are_sets(outcomes)
        seen = outcomes[is_seen]
        labels = outcomes.shape[1]
        common = common_sets(seen, weights[is_seen], _COMMON_ANCHORS)
        singles = np.eye(labels)
        pairs = common_pairs(seen, _PAIRS, FEWEST_ROWS)
        sizes = usual_sizes(np.r_[0, seen.sum(axis=1)])
        sizes = sizes[sizes < labels]

        offered = [np.zeros(labels), common, singles[np.argsort(-seen.sum(axis=0), kind="stable")]]
        # The rest are there so that the anchors span the coordinates.
        if labels <= _ALL_ANCHORS:
            offered.append(every_set(labels))
        else:
            runs = 1.0 * (np.arange(labels) < np.r_[sizes, sizes + 1, labels][:, None])
            offered += [singles[pairs].sum(axis=0), runs, runs[:, ::-1]]
        anchors = without_repeats(np.vstack(offered))
        return {"anchors": anchors, "sets": common[common.any(axis=1)][:_SETS], "pairs": pairs, "sizes": sizes}

    def bind(self, state: State, /) -> Embedding:
        return _Events(state["anchors"], state["sets"], state["pairs"].astype(np.intp), state["sizes"].astype(np.intp))


@frozen(eq=False, slots=False)
class _Events:
    anchors: Array
    sets: Array  # (s, L)
    pairs: np.ndarray  # (2, p)
    sizes: np.ndarray  # rising

    @property
    def radius(self) -> float:
        """A set is at most one of `sets`."""
        return float(np.sqrt(self.anchors.shape[1] + self.pairs.shape[1] + len(self.sizes) + 1))

    def embed(self, outcomes: Array, /) -> Array:
        """An atom that is no set gets the mean of its sets' coordinates."""
        at_most = size_chances(outcomes, self.sizes[-1] + 1).cumsum(axis=1)[:, self.sizes]
        pairs = outcomes[:, self.pairs[0]] * outcomes[:, self.pairs[1]]
        return np.hstack([outcomes, pairs, chances_of_sets(outcomes, self.sets), at_most])

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        """The anchors' mean coordinates, and the least change in their weights that moves those by each unit."""
        coordinates = self.embed(self.anchors)
        centre = coordinates.mean(axis=0)
        return centre, np.linalg.pinv(coordinates - centre, rcond=_ROUNDING)

    def expand(self, predicted: Array, /) -> Array:
        centre, slopes = self._expansion
        return np.asarray((predicted - centre) @ slopes + 1 / len(self.anchors))

    def project(self, predicted: Array, /) -> Array:
        return np.asarray(predicted.clip(0, 1))
