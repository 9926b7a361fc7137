from collections.abc import Sequence

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import Array, Atoms, Parts, State, Trait
from deccal_builtins.starts.cells import cell_means
from deccal_builtins.starts.copula import dependence, features, frames, identities, members, shapes
from deccal_builtins.starts.copula.features import Features
from deccal_builtins.starts.copula.frames import Frames

_SCENARIOS = 512
_FEWEST_SCENARIOS = 16
_PER_DIMENSION = 3  # scenarios, which it takes to hold the dimensions' correlations
_USUAL_CELLS = 4096  # scenarios times dimensions, to which all later work is in proportion
_MOST_CELLS = 24_576
_WILDEST = 30.0  # times the 99% quantile of the errors' sizes. One typo must not make a tail
_LARGEST_ERROR = 8.0  # in scales, where their mean and spread are matched


@frozen
class Copula:
    """For vectors: a distribution for each dimension, joined as the past errors were. It keeps no row's errors.

    Each dimension's centre, scale and chance of a zero are regressions on its own forecast and spread, and on the rest
    of the row's. The dimensions borrow from each other as far as held-out rows show that to help.
    """

    members: bool | None = None
    """Move the forecast's own members, and mend their correlations. If false, the shape of each dimension and their
    dependence are those of past errors. By default, chosen."""
    scenarios: int | None = field(
        default=None, validator=validators.optional([validators.ge(2), validators.le(100_000)])
    )
    """How many each forecast has, unless it keeps its members: 512, and fewer beyond 8 dimensions."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"vector"})

    def objection(self, parts: Parts, /) -> str | None:
        if self.members and "spread" not in parts.traits:
            return "a point forecast has no members to keep"
        return None

    def candidates(self) -> Sequence["Copula"]:
        return [evolve(self, members=keeps) for keeps in (False, True)] if self.members is None else [self]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        means, spreads = features.summarised(forecast)
        state = features.fit(means, spreads, outcomes, weights)
        seen = Features.of(state, means, spreads)
        piled = frames.piles(outcomes.T)
        # Members have zeros of their own, so those are not set apart.
        fitted, held_out = frames.fit(seen, outcomes.T, weights, piled & (not self.members))
        state = {**state, **fitted, **identities.fit(outcomes, outcomes - (held_out.centre * (1 - held_out.zero)).T)}
        if self.members:
            state |= _fit_members(held_out, outcomes, weights) | {"keeps zeros": piled.astype(np.float64)}
            return {**state, **members.fit_mixing(_moved(state, forecast, seen, held_out), outcomes, weights)}
        count = self.scenarios or _usual_count(len(piled))
        return {**state, **_fit_errors(state, seen, held_out, outcomes, weights, count)}

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        seen = Features.of(state, *features.summarised(forecast))
        frame = Frames.of(state, seen)
        if self.members:
            atoms = _moved(state, forecast, seen, frame)
            atoms = evolve(atoms, values=members.mixed_values(state, atoms.values, atoms.weights))
        else:
            atoms = _scenarios(state, seen, frame)
        if "sums" not in state:
            return atoms
        outcomes = identities.kept(state, atoms.outcomes(), atoms.scale, state["is amount"] > 0)
        return evolve(atoms, values=(outcomes - atoms.centre[:, None]) / atoms.scale[:, None])


def _usual_count(dimensions: int) -> int:
    wanted = max(_USUAL_CELLS // dimensions, _PER_DIMENSION * dimensions)
    return max(_FEWEST_SCENARIOS, min(wanted, _SCENARIOS, _MOST_CELLS // dimensions))


def _fit_errors(state: State, seen: Features, frame: Frames, outcomes: Array, weights: Array, count: int) -> State:
    """The quantiles of the errors in their frames, and the ranks of `count` scenarios for each cluster."""
    from scipy.special import ndtr, ndtri

    is_zero = ((outcomes == 0) & (state["piles"] > 0)).T
    errors = (outcomes.T - frame.centre) / frame.scale
    cap = _WILDEST * np.quantile(np.abs(errors), 0.99, axis=1, method="lower", keepdims=True).clip(1)
    errors = errors.clip(-cap, cap)
    table = shapes.fit(errors, seen.hats, weights * ~is_zero)
    scores = np.array([shapes.scores_of(*each) for each in zip(errors, seen.hats, table, strict=True)])
    scores = np.where(is_zero, np.nan, ndtri(frame.zero + (1 - frame.zero) * ndtr(scores)))
    rng = np.random.default_rng(0)
    scores += 1e-9 * rng.normal(size=scores.shape)  # ties that were broken in the rows' order would seem to go together
    scores = dependence.with_zeros_filled(scores.T, ndtri(frame.zero).T, rng)
    clusters = [seen.clusters == place for place in range(len(state["clusters"]))]
    ranks = dependence.ranks_by_cluster(scores, weights, clusters, count, rng)
    least = [cell_means(each[each > 0]).min() if (each > 0).any() else 0.0 for each in outcomes.T]
    return {"quantiles": table, "ranks": ranks.swapaxes(1, 2).astype(np.float64), "least": np.array(least)}


def _scenarios(state: State, seen: Features, frame: Frames) -> Atoms:
    """Each dimension's quantiles at even levels, in the order of the ranks of the row's cluster."""
    from scipy.special import ndtri

    dimensions, count = state["ranks"].shape[1:]
    levels = (np.arange(count) + 0.5) / count
    table = shapes.read(state["quantiles"], ndtri(levels))
    piled = state["piles"] > 0
    values = np.empty((len(seen.clusters), dimensions, count))
    for cluster in np.unique(seen.clusters):
        rows = np.flatnonzero(seen.clusters == cluster)
        for axis, ranks in enumerate(state["ranks"][cluster].astype(np.intp)):
            hats = seen.hats[axis, rows]
            if not piled[axis]:
                values[rows, axis] = hats @ table[axis][:, ranks]
                continue
            # The lowest levels are zeros, and the rest are spread over the other outcomes' distribution.
            centre, scale, zero = (each[axis, rows, None] for each in (frame.centre, frame.scale, frame.zero))
            rising = np.maximum(hats @ table[axis] + centre / scale, state["least"][axis] / scale)
            places = (levels[ranks] - zero) * (count / (1 - zero))
            others = np.take_along_axis(rising, places.clip(0, count - 1).astype(np.intp), axis=1)
            values[rows, axis] = np.where(places > 0, others, 0)
    weights = np.broadcast_to(1 / count, (len(values), count))
    return Atoms("vector", values.swapaxes(1, 2), weights, np.where(piled, 0, frame.centre.T), frame.scale.T)


def _fit_members(frame: Frames, outcomes: Array, weights: Array) -> dict[str, Array]:
    """The errors' mean and spread in their frames, which the members are to have too."""
    errors = ((outcomes.T - frame.centre) / frame.scale).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    mean = np.average(errors, axis=1, weights=weights)
    return {"error mean": mean, "error spread": np.average(np.abs(errors - mean[:, None]), axis=1, weights=weights)}


def _moved(state: State, forecast: Atoms, seen: Features, frame: Frames) -> Atoms:
    """The forecast's members, shifted and stretched into their rows' frames."""
    outcomes = forecast.outcomes()
    stretch = state["error spread"] / seen.spreads.T
    values = (outcomes - seen.means.T[:, None]) * stretch[:, None] + state["error mean"]
    piled = state["keeps zeros"] > 0
    if piled.any():  # a member that says "none" goes on saying so
        offset = (frame.centre / frame.scale).T[:, None, piled]
        values[..., piled] = np.where(outcomes[..., piled] == 0, 0, values[..., piled] + offset)
    return Atoms("vector", values, forecast.weights, np.where(piled, 0, frame.centre.T), frame.scale.T)
