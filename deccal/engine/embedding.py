"""Into the feature map's space, and out again."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly
from deccal.core.errors import PluginError
from deccal.engine.distributions import nearest_distributions
from deccal.engine.rounds import Embedded, checked_state
from deccal.protocols import Array, Atoms, Covariates, Domain, Embedding, Kernel, Space, State
from deccal.protocols.kernel import WHOLE


def in_frame(frame: Atoms, outcomes: Array) -> Array:
    return np.asarray((outcomes - frame.centre) / frame.scale)


def embedded(
    space: Space, frame: Atoms, outcomes: Array, extra: Array, weights: Array, context: Covariates | None = None
) -> Embedded:
    return Embedded(space.average(frame.values, frame.weights), in_frame(frame, outcomes), extra, weights, context)


def expanded(space: Space, frame: Atoms, predicted: Array, signed: bool) -> Atoms:
    return evolve(frame, values=space.anchors[None], weights=weights_of(space, predicted, signed))


def weights_of(space: Space, predicted: Array, signed: bool) -> Array:
    """Over the anchors. Unless they may be `signed`, they are made a distribution."""
    return space.expand(predicted) if signed else nearest_distributions(space, predicted)


def is_signed(assembly: Assembly) -> bool:
    """Whether a forecast is p(x) itself, as in the paper. A gap that was driven down holds of nothing else."""
    return assembly.rounds.stop == "gap" or assembly.rounds.projection == "ball"


def spans_all(assembly: Assembly) -> bool:
    return isinstance(assembly.feature_map, Kernel) and assembly.feature_map.rank is None


def space_of(assembly: Assembly, domain: Domain, state: State) -> Space:
    embedding = assembly.feature_map.bind(state)
    owner = str(assembly.parts["feature_map"])
    if not isinstance(embedding, Embedding):
        raise PluginError(f"The {owner} returned {type(embedding).__name__}, not an Embedding, from bind.")
    return Space(embedding, domain, owner)


def fit_space(
    assembly: Assembly,
    outcomes: Array,
    weights: Array,
    forecasts: list[Atoms],
    rng: np.random.Generator,
    more: Sequence[Atoms] = (),
) -> State:
    """Fit the feature map to outcomes in the forecasts' frame, covering the forecasts' own points too.

    A kernel that spans all points gets every one of them, and those of `more`, if they are few enough.
    """
    points = np.concatenate([each.points(max(2048, len(outcomes) // 2), rng) for each in forecasts])
    if spans_all(assembly) and len(np.unique(np.r_[outcomes, points], axis=0)) <= WHOLE:
        every = [each.points(each.weights.size, rng) for each in (*forecasts, *more)]
        points = np.unique(np.concatenate(every), axis=0)
    all_weights = np.r_[weights / weights.mean(), np.zeros(len(points))]
    state = assembly.feature_map.fit(np.r_[outcomes, points], all_weights, rng)
    return checked_state(state, str(assembly.parts["feature_map"]), "fit")
