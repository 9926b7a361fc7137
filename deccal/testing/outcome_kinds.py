"""The contract of a kind of outcome."""

import numpy as np
from attrs import evolve

from deccal.assembly import options
from deccal.assembly.assemble import assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.losses import default_panel
from deccal.assembly.registry import Registry
from deccal.core.errors import InputError, listed
from deccal.core.outcome_kind import KindName
from deccal.protocols import Array, Atoms, Describes, Domain, KindDefaults, OutcomeKind, unit_of
from deccal.testing.asserting import blamed, purely, require, require_close, require_row_by_row
from deccal.testing.bench import can_make_up, generator, given_sample, made_up, wrong_forecast
from deccal.testing.component import require_component

_ATTRIBUTES = {"name": str, "plural": str, "score_name": str, "has_size": bool, "is_vector": bool}
_ATOMS = 5
_TRUTHS = 20
_NUDGE = 0.05  # the share of a false forecast that is mixed into the true one


def check_outcome_kind(
    kind: OutcomeKind, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that a kind reads its own outcomes back, that its score is proper, and that its defaults work together.

    Args:
        kind: The kind itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). Only a standard kind can do without.
        config: Laid over the kind's defaults.
        registry: Where the defaults' names are looked up.

    Example:
        >>> import deccal
        >>> check_outcome_kind(deccal.Point([1.0]).domain.outcome_kind, outcomes=[1, 2, 5, 9])
    """
    with blamed(kind):
        require_component(kind, "outcome_kind")
        for name, wanted in _ATTRIBUTES.items():
            require(isinstance(getattr(kind, name), wanted), f"{name} must be a {wanted.__name__}")
        require(not options.fields_of(type(kind)), "a saved model keeps only a kind's name, so it can have no options")
    if outcomes is None and not can_make_up(kind.name):
        raise InputError(f"A check cannot make up outcomes of the kind {kind.name!r}. Give some as `outcomes`.")
    with blamed(kind):
        domain, values = made_up(kind.name) if outcomes is None else given_sample(outcomes, KindName(kind))
        domain = evolve(domain, kind=KindName(kind))
        _check_read(kind, domain, values)
        forecast = wrong_forecast(domain, values)
        unit = unit_of(values, np.ones(len(values)))
        _check_score(kind, forecast, values, unit)
        _check_proper(kind, domain, values, unit)
        _check_possible(kind, forecast, values, unit)
        if isinstance(kind, Describes):
            _check_words(kind, domain, forecast, values)
        _check_defaults(kind, domain, values, config, registry or Registry())


def _check_read(kind: OutcomeKind, domain: Domain, values: Array) -> None:
    require(kind.is_vector or domain.dimensions == 1, "outcomes of several numbers need is_vector")
    require(isinstance(values, np.ndarray) and values.ndim == 2, "read must give an (n, d) array")
    shown = domain.present(values)
    require_close(purely(kind.read, shown, domain), values, "read must leave alone what it has read before")
    with_gap = shown.astype(object)
    with_gap[0] = None
    is_missing = np.isnan(kind.read(with_gap, domain)).any(axis=1)
    require(np.flatnonzero(is_missing).tolist() == [0], "read must give NaN for a missing outcome, and for no other")


def _check_score(kind: OutcomeKind, forecast: Atoms, values: Array, unit: Array) -> None:
    scores = purely(kind.score, forecast, values, unit)
    require(np.shape(scores) == (len(values),), f"score must give shape (n,), not {np.shape(scores)}")
    require(np.isfinite(scores).all() and scores.min() >= -1e-9, "scores must be finite, and none below 0")
    require_row_by_row(lambda rows: kind.score(forecast.take(rows), values[rows], unit), len(values), "score")


def _check_proper(kind: OutcomeKind, domain: Domain, values: Array, unit: Array) -> None:
    """Among forecasts on a few outcomes, the true one must have a lower expected score than any near it."""
    rng = generator()
    points = np.unique(values, axis=0)
    if not domain.classes:
        points = rng.permutation(points)[:_ATOMS]

    def expected_score(said: Array, truth: Array) -> float:
        forecast = Atoms.plain(domain.kind, points[None], np.tile(said, (len(points), 1)))
        return float(truth @ kind.score(forecast, points, unit))

    gains = []
    for truth, other in rng.dirichlet(np.ones(len(points)), (_TRUTHS, 2)):
        honest = expected_score(truth, truth)
        gains.append(expected_score(truth + _NUDGE * (other - truth), truth) - honest)
        require(gains[-1] >= -1e-9 * abs(honest), "the score must be proper, but a false forecast beat the true one")
    require(max(gains) > 0, "the score must tell a false forecast from the true one")


def _check_possible(kind: OutcomeKind, forecast: Atoms, values: Array, unit: Array) -> None:
    issued = purely(kind.possible, forecast, None)
    require(isinstance(issued, Atoms) and type(issued.kind) is KindName, "possible must pass on `atoms.kind` itself")
    require_close(issued.weights.sum(axis=1), 1.0, "possible must give weights that sum to 1")
    fault = "possible must leave alone a forecast of possible outcomes"
    require_close(kind.score(issued, values, unit), kind.score(forecast, values, unit), fault)


def _check_words(kind: Describes, domain: Domain, forecast: Atoms, values: Array) -> None:
    names = [str(each) for each in domain.classes or range(domain.dimensions)]
    searched = slice(len(values) // 2)
    events = list(kind.events(forecast, values, searched, names))
    require(events, "events must give at least one")
    for words, promised, happened, _ in events:
        require(np.shape(promised) == np.shape(happened) == (len(values),), f"the event {words!r} needs (n,) arrays")
        require_close(promised, promised.clip(0, 1), f"the event {words!r} must have probabilities")
    for words, rows in kind.conditions(forecast, searched, names, np.zeros(len(events))):
        require(np.shape(rows) == (len(values),) and rows.dtype == bool, f"the condition {words!r} needs an (n,) mask")


def _check_defaults(kind: OutcomeKind, domain: Domain, values: Array, config: ConfigLike, registry: Registry) -> None:
    defaults = kind.defaults()
    require(isinstance(defaults, KindDefaults), "defaults must give a KindDefaults")
    require("feature_map" in defaults.config, "its defaults must name a feature_map")
    assemble(config, domain.kind, registry)
    assemble(None, domain.kind, registry, context=True)
    unknown = [name for name in defaults.panel if name not in registry.loss_families]
    require(not unknown, f"its panel names {listed(unknown)}, which the registry has no loss family for")
    for member in default_panel(domain, lambda: values, registry):
        member.table(domain, values)
