"""What each named decision maker was promised, and what they got."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Mask, State, at_most
from deccal.core.gathering import among
from deccal.data.batch import Batch, lined_up
from deccal.deciding import actions as deciding
from deccal.deciding.losses import Loss, as_amounts
from deccal.deciding.plan import stocked
from deccal.deciding.solver import solver_of
from deccal.evaluation.auditing.diagnostics import Diagnostics
from deccal.evaluation.evidence.uncertainty import Buckets, band, estimates
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import outlooks, without_tails
from deccal.report.findings import ActionFinding, Interval, LossFinding, ServiceFinding

_LISTED_ACTIONS = 12
_BINNING_ROWS = 1000
_TAIL_SHARE = 0.1  # of a promised loss. If the assumed tails add more, the report says so
_ROUNDING = 1e-9  # a stock is a sum, so it may fall short by rounding alone


@frozen(eq=False)
class Bins:
    """How a loss's actions are listed: each by itself, or as ranges or "others" when there are many."""

    names: Sequence[str]
    of_action: Indices | None = None  # by the action's position
    edges: Array | None = None  # by the action's value, on a continuum

    @classmethod
    def of(cls, loss: Loss, chosen: Array) -> "Bins":
        if not loss.continuum and len(loss.actions) <= _LISTED_ACTIONS:
            return cls([_shown(action) for action in loss.actions], np.arange(len(loss.actions)))
        if not loss.continuum and any(isinstance(action, str) for action in loss.actions):
            common = np.argsort(-np.bincount(chosen.astype(np.intp), minlength=len(loss.actions)), kind="stable")
            names = [_shown(loss.actions[place]) for place in common[: _LISTED_ACTIONS - 1]]
            return cls([*names, "others"], np.argsort(common).clip(max=len(names)))
        values = np.array(loss.actions, np.float64)
        taken = as_amounts(loss, chosen)
        edges = np.unique([float(f"{each:.4g}") for each in np.quantile(taken, [0.25, 0.5, 0.75], method="lower")])
        names = [f"over {low:g} to {high:g}" for low, high in pairwise(edges)]
        names = [f"up to {edges[0]:g}", *names, f"over {edges[-1]:g}"]
        return cls(names, edges=edges) if loss.continuum else cls(names, np.searchsorted(edges, values))

    def __call__(self, chosen: Array) -> Indices:
        if self.edges is not None:
            return np.searchsorted(self.edges, chosen)
        assert self.of_action is not None
        return np.asarray(self.of_action[chosen.astype(np.intp)])


@frozen(eq=False)
class DecisionMakers:
    """The losses that are reported on, followed by those that only serve as rivals for type regret."""

    losses: Sequence[Loss]
    bins: Sequence[Bins]

    @classmethod
    def of(cls, named: Sequence[Loss], rivals: Sequence[Loss], sample: Batch) -> "DecisionMakers":
        some = sample.take(at_most(_BINNING_ROWS, len(sample)))
        decided = best_of(some.forecast, [lined_up(loss, some) for loss in named], some.row)
        bins = [Bins.of(loss, chosen) for loss, (chosen, _) in zip(named, decided, strict=True)]
        return cls([*named, *(each for each in rivals if any(_same_actions(each, loss) for loss in named))], bins)

    def sums(self, batch: Batch, buckets: Buckets, diagnostics: Diagnostics) -> tuple[State, Array]:
        """Sums for `findings`, and each row's realised loss: (n, losses)."""
        own = [lined_up(loss, batch) for loss in self.losses]
        decided = best_of(batch.forecast, own, batch.row)
        flat = without_tails(batch.forecast)
        tailless = decided if flat is None else best_of(flat, own[: len(self.bins)], batch.row)
        sums = dict[str, Array]()
        realised_by = []
        excesses = []
        for place, (loss, bins) in enumerate(zip(own, self.bins, strict=False)):
            chosen, promised = decided[place]
            table = loss.table(batch.forecast.domain, batch.outcomes)
            realised = _realised(loss, table, batch, chosen)
            realised_by.append(realised)
            excesses.append(realised - promised)
            figures = np.c_[promised, excesses[-1]]
            chance = batch.weights**2 * diagnostics.loss_variances(loss, batch, chosen, promised)
            binned = bins(chosen)
            for name, some in (("all", binned >= 0), *((each, binned == each) for each in np.unique(binned))):
                sums |= buckets.sums(batch, figures, f"loss {place} {name}", some)
                sums[f"mass {place} {name}"] = np.array([batch.weights[some].sum(), chance[some].sum()])
            rivals = [
                _realised(loss, table, batch, actions)
                for rival, (actions, _) in zip(own, decided, strict=True)
                if _same_actions(rival, loss)
            ]
            sums[f"rivals {place}"] = np.array(rivals) @ batch.weights
            sums[f"constants {place}"] = batch.weights @ table
            if loss.limits.has_target:
                sums[f"service {place}"] = batch.weights @ served(loss, batch, chosen)
            sums[f"tails {place}"] = batch.weights @ (promised - tailless[place][1])
        sums |= buckets.sums(batch, np.transpose(excesses).reshape(len(batch), -1), "excesses")
        return {**sums, "weight": np.asarray(batch.weights.sum())}, np.transpose(realised_by).reshape(len(batch), -1)

    def findings(self, sums: State, rng: Generator) -> tuple[LossFinding, ...]:
        if not self.bins:
            return ()
        chances = np.array([sums[f"mass {place} all"][1] for place in range(len(self.bins))])
        ends = band(sums, "excesses", np.sqrt(chances) / sums["weight"], rng).tolist()
        return tuple(self._finding(sums, place, (low, high)) for place, (low, high) in enumerate(ends))

    def _finding(self, sums: State, place: int, ends: Interval) -> LossFinding:
        loss = self.losses[place]
        weight = float(sums["weight"])

        def finding(key: int | str, name: str) -> ActionFinding:
            promised, excess = estimates(sums, f"loss {place} {key}")
            mass, chance = sums[f"mass {place} {key}"]
            interval = evolve(excess, error=max(excess.error, float(np.sqrt(chance) / mass))).interval
            return ActionFinding(name, float(mass / weight), promised.value, promised.value + excess.value, interval)

        by_action = [finding(*each) for each in enumerate(self.bins[place].names) if f"mass {place} {each[0]}" in sums]
        overall = finding("all", "")
        constants = sums[f"constants {place}"] / weight
        realised = overall.realised
        regret = realised - min(constants.min(), sums[f"rivals {place}"].min() / weight)
        return LossFinding(
            name=loss.name,
            promised=overall.promised,
            realised=realised,
            interval=overall.interval,
            band=ends,
            best_constant=float(constants.min()),
            best_constant_action=_shown(loss.actions[int(constants.argmin())]),
            regret=float(regret) if regret > 1e-9 * abs(realised) and not loss.limits else 0.0,  # rivals break them
            by_action=tuple(by_action),
            depends_on_tails=bool(abs(sums[f"tails {place}"] / weight) > _TAIL_SHARE * abs(overall.promised)),
            service=_service(sums[f"service {place}"] / weight) if loss.limits.has_target else None,
        )


def best_of(forecast: Forecast, losses: Sequence[Loss], positions: Indices) -> Array:
    """Each row's action (its position, or its value on a continuum) and promised loss: (losses, 2, n)."""
    found = np.empty((len(losses), 2, len(forecast)))
    for rows, outlook in outlooks(forecast):
        for place, loss in enumerate(losses):
            with among(positions[rows], "loss"):
                found[place][:, rows] = deciding.best(outlook, loss.take(rows)).T
    return found


def served(loss: Loss, batch: Batch, chosen: Array) -> Array:
    """Whether the stock suffices, the shortage and the demand; as promised, and then as realised: (n, 6)."""
    stock = stocked(loss, chosen)
    demand = batch.outcomes.sum(axis=1)
    said = np.empty((len(batch), 3))
    for rows, block in outlooks(batch.forecast):
        said[rows] = solver_of(loss).service(block, stock[rows])
    return np.column_stack([said, suffices(stock, demand), (demand - stock).clip(0), demand.clip(0)])


def suffices(stock: Array, demand: Array) -> Mask:
    """Whether each stock meets its demand, but for rounding."""
    return demand <= stock + _ROUNDING * np.abs(stock)


def _service(means: Array) -> ServiceFinding:
    levels, shortages, demands = means.reshape(2, 3).T
    rates = 1 - np.divide(shortages, demands, out=np.zeros(2), where=demands > 0)
    return ServiceFinding(*levels.tolist(), *rates.tolist())


def _realised(loss: Loss, table: Array, batch: Batch, chosen: Array) -> Array:
    if loss.continuum:
        return loss.continuum.cost(batch.outcomes.sum(axis=1), chosen, loss.parameters)
    return np.asarray(table[np.arange(len(table)), chosen.astype(np.intp)])


def _same_actions(one: Loss, other: Loss) -> bool:
    return bool(one.continuum) == bool(other.continuum) and (bool(one.continuum) or one.actions == other.actions)


def _shown(action: object) -> str:
    return f"{action:g}" if isinstance(action, float) else str(action)
