"""What a component is checked on: outcomes, a forecast that is plainly off, and partners."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, layer_of
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.domain import Kind, numeric_domain
from deccal.core.errors import ConfigError, InputError
from deccal.core.kinds import KINDS
from deccal.core.kinds.ordered import ORDERED
from deccal.engine.embedding import fit_space, space_of
from deccal.engine.rounds import Embedded
from deccal.engine.rule_context import rule_context
from deccal.forecasts.labels import label_sets
from deccal.protocols import Array, Atoms, Covariates, Declares, Domain, Sample, Space, Trait
from deccal.protocols.values import kinds_among
from deccal.testing.asserting import blamed
from deccal.testing.component import require_component

_ROWS = 60
_FORECASTS = 5
_MEMBERS = 4
_DOMAINS = {"number": Domain("number"), "vector": Domain("vector", 2), "class": Domain("class", 1, ("a", "b", "c"))}
_OF_FITS = ("patcher", "start", "tracker", "stage")  # an audit has no use for them
_PARTNERS = ("feature_map", "loss_family", "decision_rule")


@frozen(eq=False, slots=False)
class Bench:
    assembly: Assembly
    domain: Domain
    outcomes: Array  # (n, d)
    weights: Array  # (n,)
    forecast: Atoms

    @cached_property
    def space(self) -> Space:
        state = fit_space(self.assembly, self.outcomes, self.weights, [self.forecast], generator())
        return space_of(self.assembly, self.domain, state)

    @cached_property
    def sample(self) -> Sample:
        predicted = self.space.average(self.forecast.values, self.forecast.weights)
        extra = generator().standard_normal((len(predicted), 2 if self.assembly.rounds.extra else 0))
        return Sample(predicted, self.space.embed(self.outcomes), extra, self.weights, self._context())

    def _context(self) -> Covariates | None:
        """A column of each kind, with missing cells."""
        rng = generator()
        rows = len(self.weights)
        price = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
        shop = rng.integers(-1, 3, rows)
        given = Covariates(np.full(rows, -1), {"price": price}, {"shop": shop})
        return rule_context(self.assembly, {"shop": ("A", "B", "C")}, self.forecast, given)

    @cached_property
    def rows(self) -> Embedded:
        return Embedded(self.sample.predicted, self.outcomes, self.sample.extra, self.weights, self.sample.context)


def generator() -> Generator:
    return np.random.default_rng(0)


def run(
    check: Callable[[Bench], None],
    component: object,
    kind: str,
    outcomes: object,
    config: ConfigLike,
    registry: Registry | None,
) -> None:
    """Check what all components share, and then `check` on each kind of outcome that this one can work with."""
    known = registry or Registry()
    with blamed(component):
        require_component(component, kind, known.outcome_kinds)
        traits = component.traits() if isinstance(component, Declares) else frozenset()
    samples = _samples(kinds_among(traits) or list(KINDS), outcomes, known)
    if "ordered" in traits:
        samples = [(evolve(domain, kind=ORDERED) if domain.classes else domain, values) for domain, values in samples]
    own = {"stages": ["start", "coding", component]} if kind == "stage" else {kind: {"name": component}}
    refusals = []
    passed = list[str]()
    for domain, values in samples:
        with blamed(component, f", on {domain}", _advice(traits, passed)):
            try:
                assembly = _partnered({**layer_of(config), **own}, kind, domain.kind, known)
            except ConfigError as error:
                refusals.append(error)
                continue
            weights = generator().uniform(0.5, 1.5, len(values))
            check(Bench(assembly, domain, values, weights, wrong_forecast(domain, values)))
            passed.append(domain.kind)
    if len(refusals) == len(samples):
        with blamed(component, " has no partners to be checked with; name some in `config`"):
            raise refusals[0]


def _advice(traits: frozenset[Trait], passed: list[str]) -> str:
    """A component that names no kind of outcome is taken to work on all."""
    if kinds_among(traits) or not passed:
        return ""
    kinds = ", ".join(f'"{each}"' for each in passed)
    return (
        f"It has no traits() that name its outcomes, so it was checked on every kind. If it takes only {kinds}, "
        f"add `def traits(self): return frozenset({{{kinds}}})`"
    )


def _partnered(layer: Mapping[str, object], kind: str, outcome: Kind, registry: Registry) -> Assembly:
    """With the default partners, or else with the fewest of them replaced."""
    free = [each for each in _PARTNERS if each not in layer]
    refusals = []
    choices = product(*([None, *registry.tables[each]] for each in free))
    for names in sorted(choices, key=lambda names: -names.count(None)):
        partners = {each: name for each, name in zip(free, names, strict=True) if name}
        try:
            return assemble({**layer, **partners}, outcome, registry, patching=kind in _OF_FITS)
        except ConfigError as error:
            refusals.append(error)
    raise refusals[0]


def _samples(kinds: list[Kind], outcomes: object, registry: Registry) -> list[tuple[Domain, Array]]:
    """The (n, d) outcomes to check with, for a component that takes these kinds."""
    standard = [name for name in kinds if name in KINDS]
    if outcomes is None:
        known = [name for name in kinds if can_make_up(name)]
        if not known:
            raise InputError(f"A check cannot make up outcomes of the kind {kinds[0]!r}. Give some as `outcomes`.")
        return [made_up(name) for name in known]
    samples = [given_sample(outcomes, registry.outcome_kinds.named(name)) for name in kinds if name not in KINDS]
    if standard:
        samples.append(given_sample(outcomes, "class" if standard == ["class"] else None))
    return samples


def can_make_up(kind: Kind) -> bool:
    return kind in KINDS or kind == label_sets()


def made_up(kind: Kind) -> tuple[Domain, Array]:
    """Outcomes of a standard kind, or label sets."""
    if kind not in KINDS:
        sets = generator().random((_ROWS, 3)) < [0.2, 0.4, 0.6]
        return Domain(label_sets(), 3, labels=("a", "b", "c")), sets.astype(np.float64)
    domain = _DOMAINS[kind]
    if domain.classes:
        return domain, np.arange(_ROWS, dtype=np.float64)[:, None] % len(domain.classes)
    return domain, generator().gamma(4.0, 1.0, (_ROWS, domain.dimensions))


def given_sample(outcomes: object, kind: Kind | None) -> tuple[Domain, Array]:
    """The user's outcomes, as many as a check wants. With no `kind`, the standard one that they look like."""
    if kind == "class" or inputs.array_of(outcomes, "Outcomes").dtype.kind not in "iuf":
        codes, _, labels = inputs.categories(outcomes, "Outcomes")
        classes = tuple(each if isinstance(each, int | float) else str(each) for each in labels)
        domain = Domain(kind or "class", 1, classes)
        values = np.where(codes < 0, np.nan, codes)[:, None]
    else:
        values = np.atleast_1d(inputs.numbers(outcomes, "Outcomes"))
        values = values[:, None] if values.ndim == 1 else values
        domain = Domain(kind, values.shape[1]) if kind else numeric_domain(values.shape[1])
    if values.ndim != 2 or np.isnan(values).any() or len(np.unique(values, axis=0)) < 2:
        raise InputError("A check needs (n,) or (n, d) outcomes, with none missing and at least two that differ.")
    values = values[np.resize(generator().permutation(len(values)), _ROWS)]
    return domain, domain.outcome_kind.read(domain.present(values), domain)


def wrong_forecast(domain: Domain, outcomes: Array) -> Atoms:
    """Each stretch of the outcomes gets a forecast that suits another. So few keep an exact auditor quick."""
    rng = generator()
    order = np.argsort(outcomes.sum(axis=1))
    stretch = np.argsort(order) * _FORECASTS // len(order)
    wrong = np.roll(order.reshape(_FORECASTS, -1), _FORECASTS // 2, axis=0)
    members = outcomes[rng.permuted(wrong, axis=1)[:, :_MEMBERS]]
    weights = rng.dirichlet(np.full(_MEMBERS, 5.0), _FORECASTS)
    if not domain.classes:
        return Atoms.plain(domain.kind, members[stretch], weights[stretch])
    codes = np.arange(len(domain.classes), dtype=np.float64)
    chances = 0.7 * np.einsum("fj,fjk->fk", weights, members == codes)
    chances += 0.3 * rng.dirichlet(np.full(len(codes), 5.0), _FORECASTS)
    return Atoms.plain(domain.kind, codes[None, :, None], chances[stretch])
