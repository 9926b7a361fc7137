"""Outcomes that are a number, or a vector of numbers."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from attrs import evolve

from deccal.core import inputs
from deccal.core.arrays import Array, spans
from deccal.core.atoms import Atoms
from deccal.core.distribution import ordered, quantiles
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.core.kinds.phrases import ranges, round_marks, shown
from deccal.core.outcome_kind import Condition, Event, KindDefaults
from deccal.core.support import Support

_DESCRIBED_DIMENSIONS = 6
_THRESHOLD_LEVELS = np.r_[0.01, np.arange(1, 20) / 20, 0.99]
_MEDIAN_AND_INTERVAL = np.array([[0.1, 0.5, 0.9]])
_DIRECTIONS = 8
_SCORED_CELLS = 2**16  # at a time, so that they stay in the processor's cache


def read_numbers(outcomes: object, domain: Domain) -> Array:
    """Read outcomes that are given as numbers, for the `read` of a kind.

    Args:
        outcomes: A list, array, series or frame, (n,) or (n, d).
        domain: That of the forecast, which says what d is.

    Returns:
        A new (n, d) array, with NaN where an outcome is missing.

    Example:
        >>> read_numbers([1, None], Domain("number")).tolist()
        [[1.0], [nan]]
    """
    values = inputs.numbers(outcomes, "The outcomes")
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or values.shape[1] != domain.dimensions:
        raise InputError(
            f"The outcomes have shape {values.shape}, and the forecast is of {domain}. Give one outcome for each "
            "row. If the forecast's columns are ensemble members, use deccal.Samples."
        )
    return values


class Numbers:
    """A real number, scored by the continuous ranked probability score."""

    name = "number"
    plural = "numbers"
    score_name = "CRPS"
    has_size = True
    is_vector = False

    def defaults(self) -> KindDefaults:
        return KindDefaults(
            {"feature_map": "min", "rounds": {"min_gain": 0.0005}},
            panel=("newsvendor",),
            # A longer search finds so much more that it saves rounds, which every prediction would replay.
            with_context={
                "feature_map": {"knots": 96},
                "auditor": {"steps": 60},
                "patcher": {"step": 0.85},
                "rounds": {"min_gain": 0.001},
            },
        )

    def read(self, outcomes: object, domain: Domain, /) -> Array:
        return read_numbers(outcomes, domain)

    def score(self, forecast: Atoms, outcomes: Array, unit: Array, /) -> Array:
        scores = np.empty(len(forecast))
        for rows in spans(len(forecast), _SCORED_CELLS // forecast.values[0].size):
            block = forecast.take(rows)
            scores[rows] = self._score(block.outcomes(), block.weights, outcomes[rows], unit)
        return scores

    def _score(self, values: Array, weights: Array, outcomes: Array, unit: Array) -> Array:
        return _crps(values[..., 0], weights, outcomes[:, 0])

    def possible(self, atoms: Atoms, support: Support | None, /) -> Atoms:
        return evolve(atoms, support=support)

    def events(self, atoms: Atoms, outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        for axis, name in enumerate(names[:_DESCRIBED_DIMENSIONS]):
            values = atoms.outcomes()[..., axis]
            seen = outcomes[:, axis]
            for mark in round_marks(seen[searched], _THRESHOLD_LEVELS):
                above = (atoms.weights * (values > mark)).sum(axis=1)
                if np.mean(seen[searched] > mark) <= 0.5:  # the rarer side reads better
                    yield f"{name} passed {shown(mark)}", above, seen > mark, True
                else:
                    yield f"{name} was at most {shown(mark)}", 1 - above, seen <= mark, True
            low, middle, high = quantiles(values, atoms.weights, _MEDIAN_AND_INTERVAL).T[..., None]
            for words, bottom, top in (
                ("passed its median forecast", -np.inf, middle),
                ("passed its forecast's 90% quantile", -np.inf, high),
                ("fell outside its forecast's 80% interval", low, high),
            ):
                promised = (atoms.weights * ((values < bottom) | (values > top))).sum(axis=1)
                happened = (seen[:, None] < bottom) | (seen[:, None] > top)
                yield f"{name} {words}", promised, happened[:, 0], False

    def conditions(
        self, atoms: Atoms, searched: slice, names: Sequence[str], strengths: Array, /
    ) -> Iterator[Condition]:
        for axis, name in enumerate(names[:_DESCRIBED_DIMENSIONS]):
            low, middle, high = quantiles(atoms.outcomes()[..., axis], atoms.weights, _MEDIAN_AND_INTERVAL).T
            of = f" of {name}" if len(names) > 1 else ""
            yield from ranges(f"the median forecast{of}", middle, searched)
            yield from ranges(f"the width of the 80% interval{of}", high - low, searched)


class Vectors(Numbers):
    """Several real numbers, scored by the energy score with each dimension in its own unit."""

    name = "vector"
    plural = "vectors"
    score_name = "energy score"
    is_vector = True

    def defaults(self) -> KindDefaults:
        # A kernel's few hundred anchors cover vectors too thinly to gain much on a start's own scenarios.
        return KindDefaults({"feature_map": "energy", "rounds": {"costly": False}}, panel=("newsvendor",))

    def _score(self, values: Array, weights: Array, outcomes: Array, unit: Array) -> Array:
        return _energy(values, weights, outcomes, unit)

    def events(self, atoms: Atoms, outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        """Those of each dimension, and then some that show how the dimensions go together."""
        yield from super().events(atoms, outcomes, searched, names)
        values = atoms.outcomes()
        totals = Atoms.plain("number", values.sum(axis=2, keepdims=True), atoms.weights)
        yield from super().events(totals, outcomes.sum(axis=1, keepdims=True), searched, ["the total"])
        means = atoms.mean()[:, None]
        said = values > means
        seen = outcomes[:, None] > means
        for one, other in combinations(range(min(len(names), _DESCRIBED_DIMENSIONS)), 2):
            words = f"{names[one]} and {names[other]} fell on the same side of their mean forecasts"
            promised = np.vecdot(atoms.weights, said[..., one] == said[..., other])
            yield words, promised, seen[:, 0, one] == seen[:, 0, other], False


def _crps(values: Array, weights: Array, outcomes: Array) -> Array:
    """E|X − y| − ½ E|X − X′| (Gneiting and Raftery, 2007), which on sorted atoms is a sum of pinball losses."""
    values, weights = ordered(values, weights)
    errors = values - outcomes[:, None]
    slopes: Array = (errors > 0) - np.cumsum(weights, axis=1)
    slopes += weights / 2
    return np.asarray(2 * np.einsum("nk,nk,nk->n", weights, errors, slopes))


def _energy(values: Array, weights: Array, outcomes: Array, unit: Array) -> Array:
    """The mean CRPS along fixed directions, scaled so that over all directions it is the energy score.

    This costs k log k a row where the pairwise form (Gneiting and Raftery, 2007) costs k², and is proper as it stands.
    """
    from scipy.special import poch

    count, dimensions = values.shape[1:]
    directions = _directions(dimensions) / unit
    projected = directions @ values.swapaxes(1, 2)
    seen = outcomes @ directions.T
    if np.ptp(weights):
        along = np.transpose([_crps(projected[:, at], weights, seen[:, at]) for at in range(len(directions))])
    else:  # a plain sort is several times quicker
        projected.sort(axis=2)
        errors = projected - seen[..., None]
        spreads = errors @ ((2 * np.arange(count) + 1 - count) / count**2)
        along = np.abs(errors, out=errors).mean(axis=2) - spreads
    return np.asarray(np.sqrt(np.pi) * poch(dimensions / 2, 0.5) * along.mean(axis=1))


@cache
def _directions(dimensions: int) -> Array:
    """Of length 1: (directions, d)."""
    if dimensions == 2:
        angles = np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
        return np.column_stack([np.cos(angles), np.sin(angles)])
    rng = np.random.default_rng(0)
    count = min(dimensions, 2 * _DIRECTIONS)
    frames = [rng.normal(size=(dimensions, count)) for _ in range(2 * _DIRECTIONS // count)]
    return np.concatenate([np.linalg.qr(frame)[0].T for frame in frames])
