"""Outcomes that are a number, or a vector of numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from deccal.core import inputs
from deccal.core.arrays import Array, spans
from deccal.core.atoms import Atoms
from deccal.core.distribution import ordered, quantiles
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.core.kinds.phrases import Condition, Event, ranges, round_marks, shown
from deccal.core.support import Support

_TOLD_DIMENSIONS = 6
_DIRECTIONS = 8
_SCORED_CELLS = 2**16  # at a time, so that they stay in the processor's cache


class Numbers:
    plural, score_name, has_size = "numbers", "CRPS", True  # with a size come a mean, a spread and bounds

    def read(self, outcomes: object, domain: Domain) -> Array:
        """The user's outcomes as (n, d), with NaN where missing."""
        values = inputs.numbers(outcomes, "The outcomes")
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or values.shape[1] != domain.dimensions:
            raise InputError(
                f"The outcomes have shape {values.shape}, and the forecast is of {domain}. Give one outcome for each "
                "row. If the forecast's columns are ensemble members, use deccal.Samples."
            )
        return values

    def score(self, forecast: Atoms, outcomes: Array, unit: Array) -> Array:
        """Each row's proper score, (n,); lower is better. Each dimension of a vector counts in its `unit`, (d,)."""
        scores = np.empty(len(forecast))
        for rows in spans(len(forecast), _SCORED_CELLS // forecast.values[0].size):
            block = forecast.take(rows)
            scores[rows] = self._score(block.outcomes(), block.weights, outcomes[rows], unit)
        return scores

    def _score(self, values: Array, weights: Array, outcomes: Array, unit: Array) -> Array:
        return _crps(values[..., 0], weights, outcomes[:, 0])

    def possible(self, atoms: Atoms, support: Support | None) -> Atoms:
        return evolve(atoms, support=support)

    def events(self, atoms: Atoms, outcomes: Array, old: slice, names: Sequence[str]) -> Iterator[Event]:
        """Outcomes that a story may tell of. `old` rows choose the marks, and `names` are of dimensions or classes."""
        for axis, name in enumerate(names[:_TOLD_DIMENSIONS]):
            values, seen = atoms.outcomes()[..., axis], outcomes[:, axis]
            for mark in round_marks(seen[old], np.r_[0.01, np.arange(1, 20) / 20, 0.99]):
                above = (atoms.weights * (values > mark)).sum(axis=1)
                if np.mean(seen[old] > mark) <= 0.5:  # the rarer side reads better
                    yield f"{name} passed {shown(mark)}", above, seen > mark, True
                else:
                    yield f"{name} was at most {shown(mark)}", 1 - above, seen <= mark, True
            low, middle, high = quantiles(values, atoms.weights, np.array([[0.1, 0.5, 0.9]])).T[..., None]
            for words, bottom, top in (
                ("passed its median forecast", -np.inf, middle),
                ("passed its forecast's 90% quantile", -np.inf, high),
                ("fell outside its forecast's 80% interval", low, high),
            ):
                promised = (atoms.weights * ((values < bottom) | (values > top))).sum(axis=1)
                yield f"{name} {words}", promised, ((seen[:, None] < bottom) | (seen[:, None] > top))[:, 0], False

    def conditions(self, atoms: Atoms, old: slice, names: Sequence[str], strengths: Array) -> Iterator[Condition]:
        """Rows that a story may tell of, by their forecast. `strengths` says how wrong each event went."""
        for axis, name in enumerate(names[:_TOLD_DIMENSIONS]):
            low, middle, high = quantiles(atoms.outcomes()[..., axis], atoms.weights, np.array([[0.1, 0.5, 0.9]])).T
            of = f" of {name}" if len(names) > 1 else ""
            yield from ranges(f"the median forecast{of}", middle, old)
            yield from ranges(f"the width of the 80% interval{of}", high - low, old)


class Vectors(Numbers):
    plural, score_name = "vectors", "energy score"

    def _score(self, values: Array, weights: Array, outcomes: Array, unit: Array) -> Array:
        return _energy(values / unit, weights, outcomes / unit)


def _crps(values: Array, weights: Array, outcomes: Array) -> Array:
    """E|X − y| − ½ E|X − X′| (Gneiting and Raftery, 2007), which on sorted atoms is a sum of pinball losses."""
    values, weights = ordered(values, weights)
    errors = values - outcomes[:, None]
    slopes: Array = (errors > 0) - np.cumsum(weights, axis=1)
    slopes += weights / 2
    return np.asarray(2 * np.einsum("nk,nk,nk->n", weights, errors, slopes))


def _energy(values: Array, weights: Array, outcomes: Array) -> Array:
    """The mean CRPS along fixed directions, scaled so that over all directions it is the energy score.

    This costs k log k a row where the pairwise form (Gneiting and Raftery, 2007) costs k², and is proper as it stands.
    """
    from scipy.special import poch

    dimensions = outcomes.shape[1]
    if dimensions == 2:
        angles = np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
        directions = np.c_[np.cos(angles), np.sin(angles)]
    else:
        rng, count = np.random.default_rng(0), min(dimensions, 2 * _DIRECTIONS)
        frames = [rng.normal(size=(dimensions, count)) for _ in range(2 * _DIRECTIONS // count)]
        directions = np.concatenate([np.linalg.qr(frame)[0].T for frame in frames])
    along = [_crps(values @ direction, weights, outcomes @ direction) for direction in directions]
    return np.asarray(np.sqrt(np.pi) * poch(dimensions / 2, 0.5) * np.mean(along, axis=0))
