"""What a manager is told of each row: its cost, its service, or whether an event came."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, at_most
from deccal.core.kinds.classes import RARE
from deccal.core.kinds.phrases import round_marks, shown
from deccal.data.batch import Batch, lined_up
from deccal.deciding.losses import Loss
from deccal.deciding.realised import realised
from deccal.evaluation.auditing.by_class import ByClass
from deccal.evaluation.auditing.by_label import ByLabel
from deccal.evaluation.auditing.decisions import Bins, best_of, served, suffices
from deccal.evaluation.auditing.diagnostics import diagnostics_for
from deccal.evaluation.auditing.events import Events
from deccal.forecasts.inner import outlooks
from deccal.report.bottom_line import Measure
from deccal.report.moves import SERVICE

BINNING_ROWS = 5000
_QUARTERS = np.array([0.25, 0.5, 0.75])
_TOP_SHARES = np.array([0.5, 0.9, 0.99])  # a rare event is acted on in its few likeliest rows


@frozen(eq=False)
class Figures:
    """Of n rows, each (n,). The measure is the sum of `said` over that of `said_of`, and likewise for what was seen."""

    action: Array
    said: Array
    seen: Array
    said_of: Array | float = 1.0
    seen_of: Array | float = 1.0


@frozen(eq=False)
class Measuring:
    """How a `BottomLine` is made of rows."""

    measure: Measure
    subject: str
    figures: Callable[[Batch], Figures]
    bins: Bins
    is_stated: bool = False
    asked: float | None = None


def measuring(sample: Batch, loss: Loss | None, is_stated: bool, levels: Array | None) -> Measuring | None:
    """Costs that the user did not state are told of only where there is no service or frequency to tell.

    Args:
        sample: Some complete rows.
        loss: The decision maker that matters most, if there is any.
        is_stated: Whether the user gave it.
        levels: Those of a forecast that says no more than its quantiles.
    """
    sample = sample.take(at_most(BINNING_ROWS, len(sample)))
    if loss is None or not is_stated:
        diagnostics = diagnostics_for(sample)
        if isinstance(diagnostics, ByClass):
            return _of_event(sample, diagnostics.curves, diagnostics.acted_on)
        if isinstance(diagnostics, ByLabel):
            return _of_event(sample, diagnostics, len(diagnostics.curves))  # each row's likeliest label
        if sample.kind.has_size:
            return _of_stock(sample, levels)
    return None if loss is None else _of_loss(sample, loss, is_stated)


def _of_loss(sample: Batch, loss: Loss, is_stated: bool) -> Measuring:
    targets = loss.limits.values
    measure: Measure = "service" if "service" in targets else "fill_rate" if "fill_rate" in targets else "cost"
    figures = partial(_loss_figures, loss, measure)
    asked = None if measure == "cost" else float(np.nanmean(targets[measure]))
    bins = Bins.of(loss, figures(sample).action)
    if loss.stock is not None and bins.edges is not None:
        bins = _called("orders", bins)
    return Measuring(measure, loss.name, figures, bins, is_stated, asked)


def _loss_figures(loss: Loss, measure: Measure, batch: Batch) -> Figures:
    own = lined_up(loss, batch)
    chosen, promised = best_of(batch.forecast, [own], batch.row)[0]
    if measure == "cost":
        return Figures(chosen, promised, realised(batch.forecast.domain, own, batch.outcomes, chosen))
    said, said_short, said_demand, seen, short, demand = served(own, batch, chosen).T
    if measure == "service":
        return Figures(chosen, said, seen)
    return Figures(chosen, said_demand - said_short, demand - short, said_demand, demand)


def _of_stock(sample: Batch, levels: Array | None) -> Measuring:
    inner = np.zeros(0) if levels is None else levels[(levels > 0) & (levels < 1)]
    level = float(inner[np.abs(inner - SERVICE).argmin()]) if len(inner) else SERVICE
    figures = partial(_stock_figures, level)
    bins = _ranges(figures(sample).action, _QUARTERS, shown)
    subject = "the outcomes' total" if sample.outcomes.shape[1] > 1 else ""
    return Measuring("service", subject, figures, _called("amounts", bins), asked=level)


def _stock_figures(level: float, batch: Batch) -> Figures:
    stock, said = np.empty((2, len(batch)))
    for rows, outlook in outlooks(batch.forecast):
        stock[rows] = outlook.total_quantiles(np.array([[level]]))[:, 0]
        said[rows] = 1 - outlook.chance_above(stock[rows])
    is_enough = suffices(stock, batch.outcomes.sum(axis=1))
    return Figures(stock, said, is_enough.astype(np.float64))


def _of_event(sample: Batch, events: Events, event: int) -> Measuring:
    figures = partial(_event_figures, events, event)
    chances = figures(sample).said
    bins = _ranges(chances, _TOP_SHARES if chances.mean() < RARE else _QUARTERS, _in_percent)
    return Measuring("frequency", events.words(event, True), figures, _called("given", bins))


def _event_figures(events: Events, event: int, batch: Batch) -> Figures:
    chances, excess = events.of(batch)
    said = chances[:, event]
    return Figures(said, said, np.rint(said + excess.low[:, event]))


def _called(word: str, bins: Bins) -> Bins:
    """A narrow page shows a row's name without its heading."""
    return evolve(bins, names=[f"{word} {name}" for name in bins.names])


def _in_percent(chance: float) -> str:
    return f"{shown(100 * chance)}%"


def _ranges(values: Array, levels: Array, written: Callable[[float], str]) -> Bins:
    lower = values[values < values.max()]
    edges = [each for each in round_marks(values, levels) if each < values.max()]
    edges = edges or round_marks(lower if len(lower) else values, np.ones(1))  # most rows share the highest value
    marks = [written(each) for each in edges]
    inner = [f"over {low} to {high}" for low, high in pairwise(marks)]
    return Bins([f"up to {marks[0]}", *inner, f"over {marks[-1]}"], edges=np.array(edges))
