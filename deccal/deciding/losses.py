"""A decision maker: their actions, and what each costs under each outcome."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self, Unpack, cast

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array, Mask, Selection
from deccal.core.domain import Domain, Label, LabelArray, as_labels
from deccal.core.errors import DeccalError, InputError
from deccal.core.limits import ACTIONS, require_at_most
from deccal.deciding.limit_table import LimitKeywords
from deccal.deciding.limits import Limits
from deccal.deciding.matrix import CostMatrix, read_matrix
from deccal.deciding.parameters import Parameters, parameters_of

if TYPE_CHECKING:
    from deccal.deciding.outlook import Outlook
    from deccal.deciding.solver import Solver


@frozen
class Continuum:
    """Says of a loss that any number is an action, and that the best is a quantile of the forecast.

    For vectors, the outcome that it speaks of is their total.
    """

    level: Callable[[Mapping[str, Array]], Array | float]
    """From the loss's parameters to the best action's level, for all rows or for each."""
    cost: Callable[[Array, Array, Mapping[str, Array]], Array]
    """From outcomes, actions and parameters, which broadcast together, to losses."""
    step: Callable[[Mapping[str, Array]], Array | float] | None = None
    """If actions must be multiples of a step: from the parameters to that step. `cost` must be convex in the action."""


@frozen(eq=False)
class Stock:
    """Says of a loss that an action a is an order. Each field is one number, or one for each row.

    With the stock s = on_hand + a and the demand y, the loss is under · (y − s)₊ + over · (s − y)₊, and `setup`
    more if a > 0. For vectors, y is their total.
    """

    under: Array | float
    over: Array | float
    on_hand: Array | float | None = None
    minimum: Array | float | None = None
    """An order is nothing, or at least this."""
    setup: Array | float | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it states only the two costs."""
        return self.on_hand is None and self.minimum is None and self.setup is None


def _actions(given: Iterable[Label] | ArrayLike) -> tuple[Label, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"A loss's actions must be a list of numbers or names, not {given!r}.")
    if isinstance(given, Sequence | np.ndarray):
        require_at_most(len(given), ACTIONS, "actions", "Use a coarser set of actions.")
    actions = tuple(each.item() if isinstance(each, np.generic) else each for each in given)
    for each in actions:
        if not isinstance(each, str | int | float) or each != each:  # NaN differs from itself
            raise InputError(f"Each action must be one number or one name, not {each!r}. Give it a name.")
    return cast(tuple[Label, ...], actions)


@frozen(eq=False, repr=False)
class Loss:
    """What each action costs under each outcome.

    Attributes:
        actions: Numbers or names.
        function: From k outcomes to their costs, (k, actions), row by row. It gets outcomes as the user has them:
            (k,) numbers, (k, d) vectors, (k,) classes, or (k, L) zeros and ones for label sets.
        parameters: Values by name, each with one for every forecast. They reach the function by keyword, as (k,)
            arrays that line up with the outcomes.
        name: What reports call the loss.

    Example:
        >>> staff = np.array([2, 3, 4])
        >>> overtime = deccal.Loss(staff, lambda y: 90 * staff + 5 * np.maximum(y[:, None] - 35 * staff, 0))
        >>> deccal.Point([60, 110]).decide(overtime).tolist()
        [2, 3]
    """

    actions: tuple[Label, ...] = field(converter=_actions)
    function: Callable[..., ArrayLike] = field()
    parameters: Parameters = field(default=None, converter=parameters_of)
    name: str = field(default="loss", kw_only=True)
    continuum: Continuum | None = field(default=None, kw_only=True)
    """If any number is an action: where the best lies, and what each costs."""
    stock: Callable[[Mapping[str, Array]], Stock] | None = field(default=None, kw_only=True)
    """If actions are orders of stock: from the parameters to what they cost."""
    solver: "Solver | None" = field(default=None, kw_only=True)
    """If it has its own rules on which actions are allowed."""
    search: "Callable[[Outlook], tuple[Sequence[str], Array]] | None" = field(default=None, kw_only=True)
    """If there are too many actions to list them all: from n forecasts to their best actions and expected losses.

    Decisions use it, unless the loss has limits. All else keeps to `actions`.
    """
    limits: Limits = field(default=Limits(), kw_only=True)
    """See `subject_to`."""

    def __attrs_post_init__(self) -> None:
        if not callable(self.function):
            raise InputError("A loss's function must be callable. For a table, use Loss.from_matrix.")

    def __repr__(self) -> str:
        actions = f", {len(self.actions)} actions" if self.actions and not self.continuum else ""
        return f"<Loss {self.name!r}{actions}>"

    @property
    def needs_solver(self) -> bool:
        """Whether some actions may not be allowed, so that a `Solver` chooses among them."""
        return self.solver is not None or self.stock is not None or self.limits.on_orders

    @property
    def is_plain(self) -> bool:
        """Whether it has no limits, no solver of its own, and no more to its stock than the two costs."""
        if self.limits or self.solver is not None:
            return False
        return self.stock is None or self.stock(self.parameters).is_plain

    @property
    def is_quantile(self) -> bool:
        """Whether the best action is just the quantile at the continuum's level."""
        return self.continuum is not None and self.continuum.step is None and self.is_plain

    @staticmethod
    def from_matrix(
        costs: object,
        actions: Sequence[Label] | None = None,
        classes: Sequence[Label] | None = None,
        *,
        name: str = "costs",
    ) -> "Loss":
        """A loss from a table of costs, with a row for each action and a column for each class.

        Classes are matched by label: their order is free, and a transposed table is put right. If the actions are
        the classes too, only the name of the rows can tell: `action` or `predicted`; `actual` or `true`.

        Args:
            costs: A data frame, `{action: {class: cost}}`, or an (actions, classes) array. A frame's actions are its
                first column, if that is text, or else its pandas index.
            actions: The rows' labels, for an array.
            classes: The columns' labels, for an array.
            name: What reports call the loss.

        Example:
            >>> triage = deccal.Loss.from_matrix({"treat": {"ill": 1, "well": 2}, "wait": {"ill": 10, "well": 0}})
            >>> deccal.Probabilities([[0.6, 0.4]], classes=["well", "ill"]).decide(triage).tolist()
            ['treat']
        """
        matrix = read_matrix(costs, actions, classes)
        return Loss(matrix.actions, matrix, name=name)

    def subject_to(self, **limits: Unpack[LimitKeywords]) -> Self:
        """This loss with another way of choosing, which decisions, audits and backtests all follow.

        Args:
            **limits: Such as `service=0.95`, `fill_rate=0.98`, `risk="cvar:0.9"`, `budget` with `price` and `per`,
                or `capacity={"review": 200}` with `per`. The manual's page on losses has them all. Each number may
                also be a column, (n,).

        Example:
            >>> seller = deccal.loss("newsvendor", under=4, over=1)
            >>> deccal.Point([10, 10]).decide(seller.subject_to(budget=12))
            array([6., 6.])
        """
        if self.limits:
            raise InputError(f"The loss {self.name!r} has limits already. Give them all in one call.", role="loss")
        stated = Limits.of(limits)
        return evolve(self, limits=stated, name=f"{self.name}{stated}")

    def members(self, domain: Domain, points: Callable[[], Array], rates: Array | None = None) -> Sequence["Loss"]:
        """The losses that this stands for on `domain`.

        `points()` gives typical outcomes, (j, d). `rates` are the classes' mean probabilities, (K,), if they are known.
        """
        if isinstance(self.function, CostMatrix):
            if not domain.classes:
                raise InputError(f"The cost matrix {self.name!r} needs a forecast of classes, not of {domain}.")
            matrix = self.function.facing(domain.classes)
            return [evolve(self, actions=matrix.actions, function=matrix)]
        if not self.actions:
            raise InputError(f"The loss {self.name!r} has no actions. Give it at least one.")
        return [self]

    def table(self, domain: Domain, outcomes: Array, parameters: Mapping[str, Array] | None = None) -> Array:
        """The checked losses of (k, d) outcomes: (k, actions). Parameters are (k,) or ()."""
        given = self.parameters if parameters is None else parameters
        lined_up = {name: np.broadcast_to(values, len(outcomes)) for name, values in given.items()}
        shown = np.array(domain.present(outcomes))  # a copy: the function may write to it
        wanted = (len(outcomes), len(self.actions))
        try:
            table = np.asarray(self.function(shown, **lined_up), dtype=np.float64)
        except DeccalError:
            raise
        except Exception as error:
            raise InputError(
                f"The loss {self.name!r} failed on outcomes of shape {shown.shape}: {error!r}. It must "
                f"return shape {wanted}; outcomes and parameters are rows, so write `y[:, None]`."
            ) from error
        if table.shape != wanted:
            raise InputError(
                f"The loss {self.name!r} returned shape {table.shape}. It must return {wanted}: "
                "a row for each outcome and a column for each action."
            )
        if not np.isfinite(np.vdot(table, table)) and not np.isfinite(table).all():  # the first test is quicker
            at = shown[np.isfinite(table).all(axis=1).argmin()]
            raise InputError(
                f"The loss {self.name!r} is NaN or infinite at the outcome {at}. "
                "Make it finite for every outcome that the forecast allows."
            )
        return table

    def take(self, rows: Selection) -> Self:
        """This loss for some of the forecasts."""
        if not (self.parameters or self.limits):
            return self
        return evolve(self, parameters=self.parameters.take(rows), limits=self.limits.take(rows))

    def require_rows(self, count: int, index: LabelArray | None) -> None:
        """Refuse parameters that do not line up with `count` forecasts."""
        self.parameters.require_rows(count, index)
        self.limits.values.require_rows(count, index)

    def missing(self, count: int) -> Mask:
        """Which of `count` rows lack a parameter."""
        return self.parameters.missing(count) | self.limits.values.missing(count)


@frozen(eq=False, repr=False)
class OpenLoss(Loss):
    """A loss family, which gets its members and their actions from the forecast that it meets."""

    resolve: Callable[[Domain, Array, Array | None], Sequence[Loss]] = field(kw_only=True)

    def members(self, domain: Domain, points: Callable[[], Array], rates: Array | None = None) -> Sequence[Loss]:
        members = self.resolve(domain, points(), rates)
        if not self.limits:
            return members
        if self.limits.ignores_costs and all(each.stock for each in members):
            members = [min(members, key=_asymmetry)]  # costs that were left open only price the order
        return [evolve(each, limits=self.limits, name=f"{each.name}{self.limits}") for each in members]


def _asymmetry(loss: Loss) -> float:
    assert loss.stock is not None
    stock = loss.stock(loss.parameters)
    return float(np.sum(np.abs(stock.under - stock.over)))


def require_loss(given: object) -> Loss:
    """`given`, if it is a loss."""
    if not isinstance(given, Loss):
        raise InputError(
            f"A {type(given).__name__} is not a loss. Build one with deccal.loss, deccal.Loss or Loss.from_matrix."
        )
    return given


def members_of(
    losses: Loss | Sequence[Loss], domain: Domain, points: Callable[[], Array], rates: Array | None = None
) -> list[Loss]:
    """Every decision maker that one loss or a list of them stands for."""
    given = losses if isinstance(losses, Sequence) and not isinstance(losses, str) else [losses]
    return [member for each in given for member in require_loss(each).members(domain, points, rates)]


def presented(loss: Loss, chosen: Array) -> np.ndarray:
    """The actions that (n,) positions stand for, or NaN or None where there is none. A continuum has no positions."""
    if loss.continuum:
        return chosen
    absent = np.isnan(chosen)
    actions = as_labels(loss.actions)[np.where(absent, 0, chosen).astype(np.intp)]
    gap = np.nan if actions.dtype.kind in "iuf" else np.array(None)
    return np.where(absent, gap, actions) if absent.any() else actions


def as_amounts(loss: Loss, chosen: Array) -> Array:
    """Likewise where all actions are numbers, and every row has one: (n,) twice."""
    return chosen if loss.continuum else np.array(loss.actions, np.float64)[chosen.astype(np.intp)]
