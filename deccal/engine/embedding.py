"""Into the feature map's space, and out again."""

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly
from deccal.base.errors import PluginError
from deccal.engine.rounds import Embedded, checked_state
from deccal.protocols import Array, Atoms, Covariates, Domain, Embedding, Space, State


def in_frame(frame: Atoms, outcomes: Array) -> Array:
    return np.asarray((outcomes - frame.centre) / frame.scale)


def embedded(
    space: Space, frame: Atoms, outcomes: Array, extra: Array, weights: Array, context: Covariates | None = None
) -> Embedded:
    return Embedded(space.average(frame.values, frame.weights), in_frame(frame, outcomes), extra, weights, context)


def expanded(space: Space, frame: Atoms, predicted: Array) -> Atoms:
    return evolve(frame, values=space.anchors[None], weights=space.expand(predicted))


def space_of(assembly: Assembly, domain: Domain, state: State) -> Space:
    embedding, owner = assembly.feature_map.bind(state), str(assembly.parts["feature_map"])
    if not isinstance(embedding, Embedding):
        raise PluginError(f"The {owner} returned {type(embedding).__name__}, not an Embedding, from bind.")
    return Space(embedding, domain, owner)


def fit_space(
    assembly: Assembly, outcomes: Array, weights: Array, forecasts: list[Atoms], rng: np.random.Generator
) -> State:
    """Fit the feature map to outcomes in the forecasts' frame, covering the forecasts' own points too."""
    points = np.concatenate([each.points(max(2048, len(outcomes) // 2), rng) for each in forecasts])
    all_weights = np.r_[weights / weights.mean(), np.zeros(len(points))]
    state = assembly.feature_map.fit(np.r_[outcomes, points], all_weights, rng)
    return checked_state(state, str(assembly.parts["feature_map"]), "fit")
