"""The paper's definitions, each as a function of a sample.

These are plain sample means, with no search and no interval. For a test of a forecast, use `deccal.audit`.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from deccal.assembly.assemble import assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.errors import ROW_FIRST, InputError, listed
from deccal.data.batch import Batch, in_memory, sample_of, usable
from deccal.data.reading import read_batch
from deccal.deciding import actions as deciding
from deccal.deciding.losses import Loss, members_of, require_loss
from deccal.engine import embedding
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, check_loss, outlooks, typical_outcomes
from deccal.models.model import Model, contents_of
from deccal.models.serving import Served, repair_of
from deccal.models.stages.by import fit_of_each
from deccal.models.stages.rounds.chains import Chains, framed
from deccal.models.stages.rounds.holding import Approximation, stand_in
from deccal.models.stages.start.started import Started
from deccal.protocols import Array, Atoms, Sample, Space, first_least, softmax

__all__ = [
    "Approximation",
    "TypeRegret",
    "approximation",
    "coordinates",
    "fit_space",
    "gap",
    "space_of",
    "type_regret",
    "weighted_error",
]


def fit_space(
    forecast: Forecast,
    outcomes: object,
    *,
    weights: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
) -> Space:
    """Fit the config's feature map so that it covers these outcomes and forecasts, as an audit does."""
    batch = read_batch(forecast, outcomes, weights=weights)
    assembly = assemble(config, forecast.domain.kind, registry or Registry(), patching=False)
    rng = np.random.default_rng(assembly.seed)
    sample = sample_of(usable(in_memory(batch))[0], rng)
    state = embedding.fit_space(assembly, sample.outcomes, sample.weights, [atoms_of(sample.forecast)], rng)
    return embedding.space_of(assembly, forecast.domain, state)


def space_of(model: Model) -> Space:
    """The space in which a model's rounds work, as under the presets. With `by`, the pooled fit's."""
    if not isinstance(model, Model):
        raise InputError(f"space_of takes a model, not {type(model).__name__}. For a forecast, use fit_space.")
    contents = contents_of(model)
    chains = contents.fit.find(Chains)
    started = contents.fit.find(Started)
    if chains is None or started is None:
        raise InputError("The model kept no rounds, so it has no space. Use fit_space.")
    if contents.domain.outcome_kind.has_size and started.scales and started.state:
        raise InputError(
            "The model's start may shift and scale each row, so its space is not one of outcomes. "
            "Use fit_space on the calibrated forecast, or calibrate with a preset."
        )
    return chains.engine.space


def coordinates(space: Space, forecast: Forecast, outcomes: object, *, weights: object = None) -> Sample:
    """p(x) as `predicted` and φ(y) as `observed`: (n, m) each, in the order of the rows.

    A forecast that was calibrated in this very space gets the coordinates that its last round left.
    """
    batch = _complete(forecast, outcomes, weights)
    if _require_space(space).domain != forecast.domain:
        raise InputError(
            f"The space is for {space.domain}, and the forecast is of {forecast.domain}; classes must also "
            "have one order. Use fit_space on this forecast."
        )
    predicted = np.empty((len(batch), space.dimension))
    if isinstance(forecast, Calibrated) and _made_in(space, repair_of(forecast)):
        for rows, outlook in outlooks(forecast.raw):
            predicted[rows] = _last_coordinates(repair_of(forecast).take(rows), outlook.atoms)
    else:
        for rows, outlook in outlooks(forecast):
            predicted[rows] = space.average(outlook.atoms.outcomes(), outlook.atoms.weights)
    return Sample(predicted, space.embed(batch.outcomes), np.empty((len(batch), 0)), batch.weights)


def approximation(space: Space, loss: Loss, outcomes: object = None) -> Approximation:
    """Definition 2.1: the dimension, norm λ and estimated error ε with which a space holds a loss.

    For a family, the largest λ and ε of its members. ε is the largest error at the anchors and at
    `outcomes`; with none given, at the anchors and at points midway between them.
    """
    domain = _require_space(space).domain
    anchors = space.anchors
    points = np.r_[anchors, _between(space) if outcomes is None else _encoded(space, outcomes)]
    found = []
    for member in require_loss(loss).members(domain, lambda: anchors):
        if any(values.ndim for values in member.parameters.values()):
            raise InputError(f"The loss {member.name!r} differs by row. Give each parameter one value.")
        table = member.table(domain, points)
        found.append(stand_in(space, table[: len(anchors)], points, table))
    return Approximation(space.dimension, max(each.norm for each in found), max(each.error for each in found))


def gap(
    forecast: Forecast,
    outcomes: object,
    loss: Loss,
    follows: Loss | None = None,
    *,
    beta: float | None = None,
    weights: object = None,
) -> float:
    """Definition 2.5: |realised − promised| `loss`, for someone who acts on `follows`, by default `loss` itself.

    They take the best response, or with `beta` the quantal response. The gap is in the loss's own units.
    """
    batch = _complete(forecast, outcomes, weights)
    pair = [forecast.resolve(each) for each in ([loss] if follows is None else [loss, follows])]
    realised, promised = _means(batch, pair, beta)
    return float(abs(realised - promised)[0, -1])


@frozen(eq=False)
class TypeRegret:
    """What can be gained by acting on another's loss, beside the most that the gap allows."""

    regret: float
    """The most that any of the losses falls by when its owner follows another of them. At least 0."""
    gap: float
    """The largest gap of any pair of the losses, under the same rule."""
    bound: float
    """2 · gap (Proposition G.1), plus (log |A| + 1) / β under quantal response (Proposition G.2)."""
    names: tuple[str, ...]
    realised: Array
    """(L, L): the mean of loss i for someone who follows loss j."""
    promised: Array
    """(L, L): what the forecast promised for the same."""


def type_regret(
    forecast: Forecast,
    outcomes: object,
    losses: Loss | Sequence[Loss],
    *,
    beta: float | None = None,
    weights: object = None,
) -> TypeRegret:
    """Propositions G.1 and G.2, for losses that share their actions. A family stands for all its members.

    Decision makers take the best response, or with `beta` the quantal response.
    """
    batch = _complete(forecast, outcomes, weights)
    members = members_of(losses, forecast.domain, lambda: typical_outcomes(forecast))
    if not members:
        raise InputError("Type regret compares losses, and there are none. Pass at least one.")
    realised, promised = _means(batch, members, beta)
    largest = float(np.abs(realised - promised).max())
    softness = 0.0 if beta is None else float(np.log(len(members[0].actions)) + 1) / beta
    regret = float((np.diag(realised) - realised.min(axis=1)).max())
    return TypeRegret(regret, largest, 2 * largest + softness, tuple(each.name for each in members), realised, promised)


def weighted_error(sample: Sample, weight: Callable[[Array], ArrayLike]) -> float:
    """Definition 5.1: |E ⟨w(p(x)), p(x) − φ(y)⟩|, where `weight` maps (n, m) coordinates to (n, m)."""
    if not isinstance(sample, Sample) or not callable(weight):
        raise InputError("weighted_error takes the result of `coordinates`, and then a function.")
    values = inputs.numbers(weight(sample.predicted.copy()), "The weight function's values")
    if values.shape != sample.predicted.shape or np.isnan(values).any():
        raise InputError(
            f"The weight function must return numbers of shape {sample.predicted.shape}, with no NaN, "
            f"and its result has shape {values.shape}."
        )
    return abs(float(np.average((values * (sample.predicted - sample.observed)).sum(axis=1), weights=sample.weights)))


def _means(batch: Batch, losses: Sequence[Loss], beta: float | None) -> tuple[Array, Array]:
    """The realised and the promised mean of loss i under the choices of loss j: (L, L) twice."""
    forecast = batch.forecast
    count = len(losses)
    if beta is not None and not 0 < beta < np.inf:
        raise InputError(f"beta must be a finite number above 0, not {beta!r}. Leave it out for best response.")
    for loss in losses:
        if loss.actions != losses[0].actions:
            raise InputError(
                f"The losses {losses[0].name!r} and {loss.name!r} have different actions "
                f"({listed(losses[0].actions, 3)}; {listed(loss.actions, 3)}). Give them the same, in one order."
            )
        check_loss(forecast, loss)
        if loss.missing(len(forecast)).any():
            raise InputError(f"The loss {loss.name!r} lacks a parameter on some rows. Leave those rows out.")
    sums = np.zeros((2, count, count))
    for rows, outlook in outlooks(forecast):
        own = [loss.take(rows) for loss in losses]
        promised = np.array([deciding.expected_losses(outlook, loss) for loss in own])
        realised = np.array([loss.table(forecast.domain, batch.outcomes[rows]) for loss in own])
        choices = (_choices(promised, beta) * batch.weights[rows, None]).reshape(count, -1)
        sums += [realised.reshape(count, -1) @ choices.T, promised.reshape(count, -1) @ choices.T]
    return sums[0] / batch.weights.sum(), sums[1] / batch.weights.sum()


def _choices(promised: Array, beta: float | None) -> Array:
    """Definitions 2.3 and 2.4: (L, n, actions) twice."""
    if beta is not None:
        return softmax(-beta * promised)
    return np.asarray(first_least(promised)[..., None] == np.arange(promised.shape[-1]), np.float64)


def _complete(forecast: Forecast, outcomes: object, weights: object) -> Batch:
    batch = read_batch(forecast, outcomes, weights=weights)
    incomplete = batch.incomplete()
    if incomplete.any():
        raise InputError(f"{ROW_FIRST} has no forecast or no outcome. Leave such rows out.", int(incomplete.argmax()))
    if not batch.weights.sum() > 0:
        raise InputError("No row has a weight above zero. Pass forecasts whose outcomes are known.")
    return batch


def _require_space(given: object) -> Space:
    if not isinstance(given, Space):
        raise InputError(f"{type(given).__name__} is not a space. Get one from fit_space or space_of.")
    return given


def _made_in(space: Space, served: Served) -> bool:
    chains = served.contents.fit.find(Chains)
    if chains is None or not chains.passes or chains.engine.space is not space:
        return False
    return served.odds is None and not fit_of_each(served.batch).any()


def _last_coordinates(served: Served, raw: Atoms) -> Array:
    """p(x) as the pooled fit's last round left it: (n, m)."""
    fit = served.contents.fit
    batch = evolve(served.batch, covariates=served.contents.coding.covariates(served.batch))
    spans = cast(Chains, fit.find(Chains)).coordinates(framed(fit.before("rounds"), raw, batch), raw, batch)
    return np.concatenate([predicted for _, predicted in spans])


def _between(space: Space) -> Array:
    """Midpoints of neighbouring anchors, and for vectors of random pairs too. Classes have none."""
    if not space.domain.outcome_kind.has_size:
        return space.anchors[:0]
    ordered = np.unique(space.anchors, axis=0)
    midpoints = (ordered[1:] + ordered[:-1]) / 2
    if space.domain.is_number:
        return np.asarray(midpoints)
    return cast(Array, np.r_[midpoints, (ordered + np.random.default_rng(0).permutation(ordered)) / 2])


def _encoded(space: Space, outcomes: object) -> Array:
    """The outcomes that are not missing: (j, d)."""
    encoded = space.domain.outcome_kind.read(outcomes, space.domain)
    return np.asarray(encoded[~np.isnan(encoded).any(axis=1)])
