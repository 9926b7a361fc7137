"""The columns that predict and decide add, from a calibrated forecast."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array
from deccal.core.errors import InputError, listed
from deccal.deciding.losses import Loss, OpenLoss
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import draws_by_row, typical_outcomes
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.losses import LossSpec

LEVELS = (0.1, 0.5, 0.9)
Results = dict[str, ArrayLike]


@frozen
class Predictions:
    """Quantiles, means and tails. With none asked for: the usual quantiles, or the probabilities of classes."""

    levels: Sequence[float] = ()
    mean: bool = False
    thresholds: Sequence[float | str] = ()  # numbers, or ordered classes
    draws: int | None = None  # of joint paths
    costs: Mapping[str, str] = field(factory=dict, init=False)

    @property
    def joins_rows(self) -> bool:
        return self.draws is not None

    def for_table_of(self, rows: int | None) -> Self:
        return self

    def settled(self, data: Dataset, forecast: Forecast, all_points: Callable[[], Array] | None = None) -> Self:
        """With the usual levels, if nothing was asked of a number or vector."""
        asks_nothing = not (
            self.levels or self.mean or self.thresholds or self.draws or forecast.classes or forecast.labels
        )
        return evolve(self, levels=LEVELS) if asks_nothing else self

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        """The columns to add, each (n,)."""
        labels = forecast.classes or forecast.labels
        if labels and not (self.levels or self.thresholds or self.draws):
            names = (f"calibrated_p_{label}" for label in labels)
            return dict(zip(names, forecast.probabilities().T, strict=True))
        quantiles = forecast.quantiles(self.levels).swapaxes(0, 1) if self.levels else ()
        figures = {f"q{_in_name(level)}": each for level, each in zip(self.levels, quantiles, strict=True)}
        if len(figures) < len(self.levels):
            raise InputError(f"A level is given twice in {listed(self.levels)}. Give each once.")
        if self.mean:
            figures["mean"] = forecast.mean()
        figures |= {f"p_above_{_in_name(x)}": (1 - forecast.cdf(x)).clip(0, 1) for x in self.thresholds}
        if self.draws is not None:
            figures |= {f"path_{number}": each for number, each in enumerate(draws_by_row(forecast, self.draws).T, 1)}
        if not forecast.domain.outcome_kind.is_vector:
            return {f"calibrated_{name}": values for name, values in figures.items()}
        outcomes = enumerate(data.columns.outcome or data.names)
        return {f"calibrated_{y}_{name}": each[:, axis] for axis, y in outcomes for name, each in figures.items()}


@frozen(eq=False)
class Decisions:
    """Each row's best action and its expected loss."""

    spec: LossSpec
    all_actions: bool = False
    rows: int | None = None  # of the whole table, if the loss may bring a value for each
    points: Array | None = None  # the typical outcomes from which a family takes its actions
    loss: Loss = field(default=None)
    explain: bool = False

    @property
    def costs(self) -> Mapping[str, str]:
        return self.spec.costs

    @property
    def joins_rows(self) -> bool:
        """Whether a row's result depends on other rows, so that the table cannot be read in batches."""
        if self.spec.joining_limits:
            return True
        return not self.costs and self.spec.bound(None).limits.joins_rows

    def for_table_of(self, rows: int | None) -> Self:
        """`rows` is the length of the whole table, if that is known."""
        return evolve(self, rows=rows) if self.spec.is_positional else self

    def budget_groups(self, data: Dataset) -> Array | None:
        """A number for the rows that share each budget or capacity; None if all share one budget."""
        if self.spec.per:
            return self.spec.budget_groups(data)
        loss = self.spec.bound(data)
        if loss.limits.capacities and "per" not in loss.limits.values:
            return np.zeros(len(data.table))  # one worker can take them all, as it keeps no row's distribution
        if self.rows is None or "per" not in loss.limits.values:
            return None
        loss.limits.values.require_rows(self.rows, None)
        return loss.limits.values["per"][data.table.lines - 1]

    def settled(self, data: Dataset, forecast: Forecast, all_points: Callable[[], Array] | None = None) -> Self:
        """Choose the actions once, on some rows. `all_points` is asked only if they may depend on the rest."""
        points = typical_outcomes(forecast)
        loss = self._member(data, forecast, points)
        if loss.continuum is not None and self.all_actions:
            raise InputError(
                f"With the loss {loss.name!r} any number is an action, so --all-actions has no list to write. "
                "Add one to --loss, as in actions=0:300:12."
            )
        lists = [key for key, each in loss.parameters.items() if each.ndim]
        if self.rows is not None:
            loss.require_rows(self.rows, None)
        elif lists and not self.costs:
            raise InputError(
                f"The loss {loss.name!r} has a list of values for {lists[0]!r}. "
                f"Give one number, or a column of the table as {lists[0]}=@COLUMN."
            )
        is_fixed = loss.continuum or forecast.classes or forecast.labels
        if all_points and not is_fixed and isinstance(self.spec.bound(data), OpenLoss):
            points = all_points()
            loss = self._member(data, forecast, points)
        return evolve(self, points=points, loss=loss)

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        """The columns to add, each (n,), for a settled loss."""
        if self.costs or self.spec.per:
            loss = self._member(data, forecast, self.points)
        else:
            loss = self.loss.take(data.table.lines - 1)
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        plan = forecast.plan(loss, explain=self.explain)
        results: Results = {**plan, "action": _whole_if_possible(plan["action"], loss)}
        if self.all_actions:
            names = (f"expected_loss_{int(each) if _is_whole(each) else each}" for each in loss.actions)
            results.update(zip(names, forecast.expected_loss(loss).T, strict=True))
        return results

    def _member(self, data: Dataset, forecast: Forecast, points: Array | None) -> Loss:
        """The one decision maker that the loss stands for, with these rows' costs."""
        given = self.spec.bound(data)
        members = given.members(forecast.domain, lambda: np.asarray(points))
        return members[0] if len(members) == 1 else forecast.resolve(given)  # which says why it cannot


def _in_name(number: float | str) -> str:
    return number if isinstance(number, str) else np.format_float_positional(float(number), trim="-")


def _is_whole(action: object) -> bool:
    return isinstance(action, float) and action.is_integer() and abs(action) < 2**53


def _whole_if_possible(actions: np.ndarray, loss: Loss) -> ArrayLike:
    if actions.dtype.kind != "f":
        return actions
    possible = actions[~np.isnan(actions)].tolist() if loss.continuum else np.asarray(loss.actions, np.float64).tolist()
    return as_integers(actions) if all(map(_is_whole, possible)) else actions


def as_integers(numbers: Array) -> np.ndarray:
    """Whole numbers as Python's integers, with None for NaN, so that they are written without a decimal mark."""
    return np.where(np.isnan(numbers), np.array(None), np.nan_to_num(numbers).astype(np.int64).astype(object))
