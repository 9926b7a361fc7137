"""A model applied to rows of a table, in one process or on a cluster: the columns that it adds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.errors import InputError, about, listed
from deccal.data.batch import read_key
from deccal.data.keys import hashed
from deccal.data.roles import ROLES
from deccal.deciding.limits import LIMITS
from deccal.deciding.losses import Loss, OpenLoss, require_loss
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import draws_by_row, typical_outcomes
from deccal.models.model import Model, contents_of
from deccal.tables.bridge import forecast_of
from deccal.tables.cells import read_keys
from deccal.tables.dataset import Dataset
from deccal.tables.names import Names
from deccal.tables.notices import placing_errors

LEVELS = (0.1, 0.5, 0.9)
Results = dict[str, ArrayLike]
Mix = Mapping[Any, float] | None


def calibrated(model: Model, data: Dataset, mix: Mix) -> Forecast:
    """The model's forecast for each row of `data`."""
    return model.predict(forecast_of(data), **known_roles(model, data.known), prevalence=mix)


def known_roles(model: Model, roles: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `roles`, by keyword, that the model's predictions take."""
    unused = unused_roles(model)
    known = ("context", *(keyword for keyword, role in ROLES.items() if role.is_known))
    return {keyword: cells for keyword, cells in roles.items() if keyword in known and keyword not in unused}


def unused_roles(model: Model) -> frozenset[str]:
    """The keywords of the roles that a model takes only if it was fitted with them, and this one was not."""
    contents = contents_of(model)
    is_used = {"context": bool(contents.context), "by": contents.by is not None, "series": has_series(model)}
    return frozenset(keyword for keyword in is_used if not is_used[keyword])


def has_series(model: Model) -> bool:
    return contents_of(model).pooled.coding.series is not None


@frozen
class Predictions:
    """Quantiles, means and tails. With none asked for: the usual quantiles, or the probabilities of classes."""

    levels: Sequence[float] = ()
    mean: bool = False
    thresholds: Sequence[float] = ()
    draws: int | None = None  # of joint paths
    costs: Mapping[str, str] = field(factory=dict, init=False)

    @property
    def joins_rows(self) -> bool:
        return self.draws is not None

    def for_table_of(self, rows: int | None) -> Self:
        return self

    def settled(self, data: Dataset, forecast: Forecast, all_points: Callable[[], Array] | None = None) -> Self:
        is_silent = not (self.levels or self.mean or self.thresholds or self.draws or forecast.classes)
        return evolve(self, levels=LEVELS) if is_silent else self

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        if forecast.classes and not (self.levels or self.draws):
            names = (f"calibrated_p_{label}" for label in forecast.classes)
            return dict(zip(names, forecast.probabilities().T, strict=True))
        quantiles = forecast.quantiles(self.levels).swapaxes(0, 1) if self.levels else ()
        figures = {f"q{_spelt(level)}": each for level, each in zip(self.levels, quantiles, strict=True)}
        if len(figures) < len(self.levels):
            raise InputError(f"A level is given twice in {listed(self.levels)}. Give each once.")
        figures |= {"mean": forecast.mean()} if self.mean else {}
        figures |= {f"p_above_{_spelt(x)}": (1 - forecast.cdf(x)).clip(0, 1) for x in self.thresholds}
        if self.draws is not None:
            figures |= {f"path_{number}": each for number, each in enumerate(draws_by_row(forecast, self.draws).T, 1)}
        if forecast.domain.kind == "number":
            return {f"calibrated_{name}": values for name, values in figures.items()}
        outcomes = enumerate(data.columns.outcome or data.names)
        return {f"calibrated_{y}_{name}": each[:, axis] for axis, y in outcomes for name, each in figures.items()}


@frozen
class LossSpec:
    """A loss that may still need columns of the table."""

    build: Callable[[Mapping[str, object]], Loss]  # given the options that come from columns
    columns: Mapping[str, str] = field(factory=dict)  # by option
    file: str | None = None  # an input, which no output may replace
    limits: Mapping[str, float | str] = field(factory=dict)  # for `Loss.subject_to`: numbers, or names of columns
    per: Sequence[str] = ()
    settings: Mapping[str, str] = field(factory=dict)  # the limits that hold for all rows, as text
    is_positional: bool = False  # whether the loss may bring its own value for each row of the table

    @classmethod
    def of(cls, loss: Loss) -> Self:
        """A loss that was built in Python."""
        return cls(lambda _: loss, is_positional=True)

    @property
    def costs(self) -> Mapping[str, str]:
        """All columns of numbers that it reads, by option."""
        return {**self.columns, **{key: each for key, each in self.limits.items() if isinstance(each, str)}}

    @property
    def joining_limits(self) -> list[str]:
        """The names of its limits that make a row's action depend on other rows."""
        return [name for name in (*self.limits, *self.settings) if LIMITS[name].joins_rows]

    def bound(self, data: Dataset | None) -> Loss:
        """`data` may be None if no column is read."""
        per = _labels(data, self.per) if data and self.per else None
        return self.given(lambda column: cast(Dataset, data).parameter(column), per)

    def given(self, cells: Callable[[str], Array], per: object) -> Loss:
        """From the numbers of each column that it reads, and the labels of the rows that share a budget."""

        def read(key: str, column: str) -> Array:
            with about("loss", key):
                return inputs.numbers(cells(column), f"The loss's {key!r}")

        loss = require_loss(self.build({key: read(key, column) for key, column in self.columns.items()}))
        if not (self.limits or self.settings):
            return loss
        limits: dict[str, Any] = {**self.settings, "per": per}
        limits |= {key: read(key, each) if isinstance(each, str) else each for key, each in self.limits.items()}
        return loss.subject_to(**limits)

    def budget_groups(self, data: Dataset) -> Array:
        """A number for the labels in `per`, which is the same in any part of the table. NaN where one is missing."""
        hashes = hashed(read_key(_labels(data, self.per), len(data.table), "per"))
        return np.where(hashes == 0, np.nan, hashes >> np.uint64(11))


def bound_losses(specs: Sequence[LossSpec], data: Dataset) -> list[Loss]:
    """Each loss with its columns from `data`. An error names the cell at fault."""
    losses = []
    for spec in specs:
        with placing_errors(data, spec.costs):
            losses.append(spec.bound(data))
    return losses


def cost_columns(specs: Sequence[LossSpec]) -> dict[str, str]:
    """All columns of numbers that these losses read, each under its own name, since their options may clash."""
    return {column: column for spec in specs for column in spec.costs.values()}


def _labels(data: Dataset, columns: Sequence[str]) -> dict[str, object]:
    names = Names(data.table.name, data.table.header)
    return {each: read_keys(data.table, names.find(each, "--per")) for each in columns}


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
        """Whether a row's result hangs on other rows, so that the table cannot be read in batches."""
        if self.spec.joining_limits:
            return True
        return not self.costs and self.spec.bound(None).limits.joins_rows

    def for_table_of(self, rows: int | None) -> Self:
        """`rows` is the length of the whole table, if that is known."""
        return evolve(self, rows=rows) if self.spec.is_positional else self

    def budget_groups(self, data: Dataset) -> Array | None:
        """A number for the rows that share each budget; None if all share one."""
        if self.spec.per:
            return self.spec.budget_groups(data)
        loss = self.spec.bound(data)
        if self.rows is None or "per" not in loss.limits.values:
            return None
        loss.limits.values.require_rows(self.rows, None)
        return loss.limits.values["per"][data.table.lines - 1]

    def settled(self, data: Dataset, forecast: Forecast, all_points: Callable[[], Array] | None = None) -> Self:
        """Choose the actions once, on some rows. `all_points` is asked only if they may hang on the rest."""
        points = typical_outcomes(forecast)
        loss = self._only(data, forecast, points)
        if loss.continuum is not None and self.all_actions:
            raise InputError(
                f"With the loss {loss.name!r} any number is an action, so --all-actions has no list to write. "
                "Add one to --loss, as in actions=0:300:12."
            )
        if self.rows is not None:
            loss.require_rows(self.rows, None)
        elif not self.costs and (lists := [key for key, each in loss.parameters.items() if each.ndim]):
            raise InputError(
                f"The loss {loss.name!r} has a list of values for {lists[0]!r}. "
                f"Give one number, or a column of the table as {lists[0]}=@COLUMN."
            )
        if all_points and not (loss.continuum or forecast.classes) and isinstance(self.spec.bound(data), OpenLoss):
            loss = self._only(data, forecast, points := all_points())
        return evolve(self, points=points, loss=loss)

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        loss = (
            self._only(data, forecast, self.points)
            if self.costs or self.spec.per
            else self.loss.take(data.table.lines - 1)
        )
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        plan = forecast.plan(loss, explain=self.explain)
        results: Results = {**plan, "action": _whole_if_possible(plan["action"], loss)}
        if self.all_actions:
            names = (f"expected_loss_{int(each) if _is_whole(each) else each}" for each in loss.actions)
            results.update(zip(names, forecast.expected_loss(loss).T, strict=True))
        return results

    def _only(self, data: Dataset, forecast: Forecast, points: Array | None) -> Loss:
        given = self.spec.bound(data)
        members = given.members(forecast.domain, lambda: np.asarray(points))
        return members[0] if len(members) == 1 else forecast.resolve(given)  # which says why it cannot


def _spelt(number: float) -> str:
    return np.format_float_positional(float(number), trim="-")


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
