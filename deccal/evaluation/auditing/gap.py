"""A witness, its gap on rows that the search never saw, and the chance of such a gap by luck."""

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Mask, State, spans
from deccal.core.distribution import is_signed, quantiles
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.data.rows import InMemory
from deccal.engine.embedding import embedded
from deccal.engine.extra import Extra
from deccal.engine.rounds import Embedded, Engine
from deccal.engine.rule_context import rule_context
from deccal.evaluation.auditing.ceiling import largest_norm, norm_ceiling
from deccal.evaluation.auditing.rare import CLEAR, rare_witness
from deccal.evaluation.evidence.uncertainty import Buckets, Estimate
from deccal.forecasts.inner import atoms_of, selected
from deccal.protocols import Array, OwnRule, Witness

_SIMULATED_CELLS = 10**6
_POOLED_SETS = 100  # their own noise moves the simulated gaps by a tenth of a standard error
_UNSEEN = 3  # an outcome that comes this often in n rows fails to come one time in twenty


@frozen(eq=False)
class Probe:
    """A witness, signed so that its gap on the searched rows is positive, and how it sees rows."""

    engine: Engine
    extra: Extra
    coding: Coding
    witness: Witness

    @classmethod
    def search(cls, engine: Engine, searched: Batch, rng: Generator) -> "Probe":
        atoms = atoms_of(searched.forecast)
        extra = Extra.fit(atoms, searched.context, searched.weights) if engine.assembly.rounds.extra else Extra()
        coding = Coding()
        if isinstance(engine.assembly.auditor, OwnRule):
            coding = Coding.of(InMemory.of([searched]), searched)
        block = _embedded(engine, extra, coding, searched)
        witness = engine.search(block, rng)
        rare = rare_witness(engine, block)
        if rare is not None and not _finds_more(engine, block, rare, rng):
            witness = evolve(witness, loss=rare.loss, policy=rare.policy, words={})
        errors = engine.sample(block).errors(engine.choices(witness, block.predicted, block.extra, block.context))
        signed = evolve(witness, loss=-witness.loss) if np.vdot(witness.loss, errors) < 0 else witness
        return cls(engine, extra, coding, signed)

    def choices(self, batch: Batch) -> tuple[Embedded, Array]:
        block = _embedded(self.engine, self.extra, self.coding, batch)
        return block, self.engine.choices(self.witness, block.predicted, block.extra, block.context)

    @property
    def largest(self) -> float:
        return float(np.abs(self.witness.loss).max())

    def measure(self, batch: Batch, among: Mask) -> tuple[Array, Array, State]:
        """Each row's gap, (n,), and its e = φ(y) − p(x), (n, m). Its story needs no sums."""
        gaps, residual = _gaps(self.engine, self.witness, _embedded(self.engine, self.extra, self.coding, batch))
        # A perfect forecast must not be rejected for rounding errors.
        return np.where(np.abs(gaps) > 1e-12 * self.largest, gaps, 0), residual, {}

    def ceiling(self, sums: State, buckets: Buckets, independent: bool) -> float:
        space = self.engine.space
        unseen = _UNSEEN * space.radius / sums["rows"][0]
        return largest_norm(self.engine.assembly.family, space) * max(norm_ceiling(sums, buckets, independent), unseen)

    def chance_gaps(self, batch: Batch, rng: Generator) -> Array | None:
        """Gaps under outcomes drawn from the forecast itself. None if it is no distribution over the anchors."""
        space = self.engine.space
        block, choices = self.choices(batch)
        if batch.forecast.labels:
            return self._chance_gaps_of_sets(batch, choices @ self.witness.loss, block.predicted, rng)
        chances = space.expand(block.predicted)
        if chances.min() < -1e-9:
            return None
        losses = choices @ (self.witness.loss @ space.embed(space.anchors).T)
        losses -= (losses * chances).sum(axis=1, keepdims=True)
        places = np.arange(chances.shape[1], dtype=np.float64)[None]
        drawn = quantiles(places, chances.clip(0), draws_for(batch, rng)).astype(np.intp)
        return np.asarray(batch.weights @ np.take_along_axis(losses, drawn, axis=1) / batch.weights.sum())

    def _chance_gaps_of_sets(self, batch: Batch, slopes: Array, predicted: Array, rng: Generator) -> Array | None:
        """The anchors are too few, so each row has a pool of its own sets. `slopes` are its loss's: (n, m)."""
        losses = np.empty((len(batch), _POOLED_SETS))
        for rows in spans(len(batch), _SIMULATED_CELLS // (_POOLED_SETS * slopes.shape[1])):
            forecast = selected(batch.forecast, rows)
            if is_signed(atoms_of(forecast).weights):
                return None
            sets = forecast.sample(_POOLED_SETS, int(rng.integers(2**32)))
            coordinates = self.engine.space.embed(sets.reshape(-1, sets.shape[2])).reshape(*sets.shape[:2], -1)
            losses[rows] = np.vecdot(coordinates - predicted[rows, None], slopes[rows, None])
        drawn = (_POOLED_SETS * draws_for(batch, rng)).astype(np.intp)
        return np.asarray(batch.weights @ np.take_along_axis(losses, drawn, axis=1) / batch.weights.sum())


def _finds_more(engine: Engine, block: Embedded, rival: Witness, rng: Generator) -> bool:
    """Whether the auditor, shown half of the rows, finds a gap that is clear on the other half, and the rival's equal.

    On the rows that it searched, its gap would be mostly luck.
    """
    shown = block.take(slice(0, None, 2))
    other = block.take(slice(1, None, 2))
    witness = engine.search(shown, rng)
    sign = np.sign(shown.weights @ _gaps(engine, witness, shown)[0])
    won = other.weights * sign * _gaps(engine, witness, other)[0]
    rivals = other.weights @ _gaps(engine, rival, other)[0]
    return bool(won.sum() > max(CLEAR * np.linalg.norm(won), rivals))


def _gaps(engine: Engine, witness: Witness, block: Embedded) -> tuple[Array, Array]:
    """Each row's gap Σₐ k(x, a) ⟨r(a), e⟩, (n,), and its e = φ(y) − p(x), (n, m)."""
    choices = engine.choices(witness, block.predicted, block.extra, block.context)
    residual = engine.space.embed(block.outcomes) - block.predicted
    return (choices * (residual @ witness.loss.T)).sum(axis=1), residual


def draws_for(batch: Batch, rng: Generator) -> Array:
    """Uniform numbers for a simulation: (n, draws)."""
    return rng.random((len(batch), int(np.clip(_SIMULATED_CELLS // len(batch), 400, 2000)) - 1))


def _embedded(engine: Engine, extra: Extra, coding: Coding, batch: Batch) -> Embedded:
    atoms = atoms_of(batch.forecast)
    context = rule_context(engine.assembly, coding.categories, atoms, coding.covariates(batch))
    return embedded(engine.space, atoms, batch.outcomes, extra.encode(atoms, batch.context), batch.weights, context)


def tested(gap: Estimate, chance: Array | None, exact: bool) -> tuple[float, float]:
    """The p-value and the detectable gap.

    A t-test alone raises false alarms on rare events, which often do not occur at all among the measured
    rows. Simulation alone assumes independent rows. So both must agree, except where simulation is `exact`:
    for independent rows of classes or of stated quantiles.
    """
    detectable = gap.margin(0.95) + gap.margin(0.8)
    if chance is None:
        return gap.p_value, detectable
    as_large = int((chance >= gap.value - 1e-12).sum())
    simulated = (as_large + 1) / (len(chance) + 1)
    detectable = max(detectable, float(np.quantile(chance, 0.95) - np.quantile(chance, 0.2)))
    if not as_large:  # beyond what the simulation resolves
        return (min(simulated, gap.p_value) if exact else gap.p_value), detectable
    return (simulated if exact else max(simulated, gap.p_value)), detectable
