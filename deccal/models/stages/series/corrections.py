"""What each series does beyond the shared start: its own shape, or its own odds and sharpness for classes.

A correction moves weight between a forecast's outcomes, by sums over the series' rows, so it suits any start.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.core.arrays import Array, Indices, bracket, softmax
from deccal.core.atoms import Atoms
from deccal.core.distribution import LEAST_PROBABILITY, ordered
from deccal.core.domain import Domain

_LEVELS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 1])
_MOST_SHARPENING = 0.7  # a Newton step overshoots beyond this


class Method(Protocol):
    prior_rows: tuple[float, ...]
    """Candidate shrinkage strengths, in pseudo-rows."""

    def terms(self, atoms: Atoms, outcomes: Array) -> Array:
        """What each row adds to its series' sums: (n, c)."""

    def apply(self, atoms: Atoms, sums: Array, prior_rows: float) -> Atoms:
        """The forecasts, corrected by their series' (n, c) sums."""


class _Shape:
    """Levels are read off the series' own distribution of where outcomes fell in their forecasts."""

    prior_rows: tuple[float, ...] = (8, 30, 100, 300, 1000)

    def terms(self, atoms: Atoms, outcomes: Array) -> Array:
        values = atoms.outcomes()[..., 0]
        below, at_most = (
            (atoms.weights * each).sum(axis=1, keepdims=True) for each in (values < outcomes, values <= outcomes)
        )
        # An outcome on an atom is spread evenly over the atom's share of the levels.
        reached = ((_LEVELS[1:-1] - below + 1e-12) / (at_most - below + 1e-12)).clip(0, 1)
        return np.asarray(np.c_[np.zeros(len(atoms)), reached, np.ones(len(atoms))])

    def apply(self, atoms: Atoms, sums: Array, prior_rows: float) -> Atoms:
        values, weights = ordered(atoms.values[..., 0], atoms.weights)
        own = (sums + prior_rows * _LEVELS) / (sums[:, -1:] + prior_rows)
        cell, across = bracket(np.cumsum(weights, axis=1), _LEVELS)
        below = np.take_along_axis(own, cell, axis=1) + across * np.take_along_axis(np.diff(own), cell, axis=1)
        below[:, -1] = 1
        return evolve(atoms, values=values[..., None], weights=np.diff(below, prepend=0).clip(0))


class _Odds:
    """Each class is multiplied by how much more often it happened than was said."""

    prior_rows: tuple[float, ...] = (1, 3, 10, 30, 100, 300)

    def terms(self, atoms: Atoms, outcomes: Array) -> Array:
        return np.asarray(np.c_[outcomes == np.arange(atoms.weights.shape[1]), atoms.weights])

    def apply(self, atoms: Atoms, sums: Array, prior_rows: float) -> Atoms:
        seen, said = np.split(sums + prior_rows, 2, axis=1)
        weights = atoms.weights * seen / said
        return evolve(atoms, weights=weights / weights.sum(axis=1, keepdims=True))


class _Sharpness:
    """One Newton step on the series' temperature."""

    prior_rows: tuple[float, ...] = (3, 10, 30, 100, 300)

    def terms(self, atoms: Atoms, outcomes: Array) -> Array:
        logits = np.log(np.maximum(atoms.weights, LEAST_PROBABILITY))
        logits -= (atoms.weights * logits).sum(axis=1, keepdims=True)
        return np.asarray(
            np.c_[np.take_along_axis(logits, outcomes.astype(np.intp), axis=1), (atoms.weights * logits**2).sum(axis=1)]
        )

    def apply(self, atoms: Atoms, sums: Array, prior_rows: float) -> Atoms:
        step = (sums[:, :1] / (sums[:, 1:] + prior_rows)).clip(-_MOST_SHARPENING, _MOST_SHARPENING)
        return evolve(atoms, weights=softmax((1 + step) * np.log(np.maximum(atoms.weights, LEAST_PROBABILITY))))


METHODS: Mapping[str, Method] = {"shape": _Shape(), "odds": _Odds(), "sharpness": _Sharpness()}


def methods_for(domain: Domain) -> tuple[str, ...]:
    if domain.classes:
        return ("odds", "sharpness")
    return ("shape",) if domain.is_number else ()


@frozen(eq=False)
class Correction:
    method: str = field(validator=validators.in_(METHODS))
    prior_rows: float
    sums: Array
    """(series, c), scaled to each series' effective number of rows."""

    def apply(self, atoms: Atoms, codes: Indices) -> Atoms:
        return self.by_sums(atoms, self.sums[codes], codes)

    def by_sums(self, atoms: Atoms, sums: Array, codes: Indices) -> Atoms:
        """With (n, c) sums in place of those of the rows' series."""
        return METHODS[self.method].apply(atoms, sums * (codes >= 0)[:, None], self.prior_rows)


@frozen(eq=False)
class FoldSums:
    """The note by which a calibration row is corrected without its own fold, as a new row is without itself.

    Otherwise the tracker, which is warmed on those rows, would learn that errors are smaller than they are.
    """

    each: tuple[Array, ...]
    """For each correction, (folds + 1, series, c): its sums without each fold, and lastly with all rows."""


def weighted_terms(method: str, atoms: Atoms, outcomes: Array, weights: Array) -> Array:
    """(n, 2 + c): each row's weight and its square, then its weighted terms."""
    return np.asarray(np.c_[np.ones(len(weights)), weights, METHODS[method].terms(atoms, outcomes)] * weights[:, None])


def effective(sums: Array) -> Array:
    """From sums of `weighted_terms` to those of a `Correction`."""
    return np.asarray(sums[:, 2:] * sums[:, :1] / np.maximum(sums[:, 1:2], 1e-300))
