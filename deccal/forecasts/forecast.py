"""What every forecast, raw or calibrated, can be asked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from deccal.core import distribution, inputs, limits
from deccal.core.arrays import Array, Indices, Mask, Selection, at_most
from deccal.core.atoms import Atoms, joined
from deccal.core.domain import Domain, Label, LabelArray
from deccal.core.errors import InputError, listed
from deccal.core.kinds.ordered import codes_of
from deccal.core.support import Support
from deccal.deciding import actions as deciding
from deccal.deciding.breakdown import WANTED, broken_down
from deccal.deciding.losses import Loss, presented, require_loss
from deccal.deciding.outlook import Outlook
from deccal.deciding.plan import Detail, planned, searched

if TYPE_CHECKING:
    from deccal.forecasts.paths.joint import Paths, Totals
    from deccal.forecasts.piece import Piece

_NO_PATHS = (
    "Only a calibrated forecast knows how errors move together along a path. Calibrate with `time` and `origin`, "
    "and pass both to predict."
)
POINT_ROWS = 20_000
_SET_ROWS = 500
_SETS_OF_A_ROW = 8


class Forecast(ABC):
    """Forecasts for `n` rows. A row with no forecast keeps its place, and its results are empty."""

    __slots__ = ()
    _names: tuple[str, ...] = ()  # that a vector's dimensions came with

    @property
    @abstractmethod
    def domain(self) -> Domain:
        """The kind of outcome."""

    @property
    @abstractmethod
    def missing(self) -> Mask:
        """Which rows have no forecast: (n,)."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _take(self, rows: Selection) -> "Forecast": ...

    @abstractmethod
    def _pieces(self) -> Iterator[tuple[Indices, "Piece"]]:
        """All rows that have a forecast, in blocks that fit in memory, with their positions."""

    @property
    def _index(self) -> LabelArray | None:
        """The pandas index that the forecast came with."""
        return None

    @property
    def _stated(self) -> Array | None:
        """The levels of the quantiles that were given, if the rest of this forecast is only filled in."""
        return None

    @property
    def _unrepaired(self) -> "Forecast":
        """These rows' forecast as a model was given it."""
        return self

    def _within(self, support: Support) -> "Forecast":
        """This forecast, with whatever it assumes beyond what was given kept inside `support`'s bounds."""
        return self

    def _check(self, loss: Loss) -> None:  # noqa: B027
        """Warn if this forecast cannot be trusted with `loss`."""

    def _without_tails(self) -> "Forecast | None":
        """This forecast with nothing assumed beyond what was given, if it does assume something."""
        return None

    def __getitem__(self, rows: int | slice | ArrayLike) -> "Forecast":
        """The forecasts at a position, a slice, a list of positions or a mask."""
        if isinstance(rows, slice):
            return self._take(rows)
        if isinstance(rows, tuple):
            raise InputError("A forecast is indexed by rows alone. Pass a position, a slice, a list or a mask.")
        chosen = np.atleast_1d(np.asarray(rows))
        if chosen.dtype == bool:
            inputs.require_aligned({"the forecast": self._index, "the mask": inputs.index_of(rows)})
        return self._take(np.arange(len(self))[chosen if chosen.size else []])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} forecasts of {self.domain}>"

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The labels of the columns of `probabilities()`; None for numbers and vectors."""
        return self.domain.classes or None

    @property
    def labels(self) -> tuple[Label, ...] | None:
        """Of label sets: the label of each column. None for other outcomes."""
        return self.domain.labels or None

    def expected_loss(self, loss: Loss) -> Array:
        """The loss that the forecast promises for each action: (n, len(actions)).

        Example:
            >>> import deccal
            >>> umbrella = deccal.Loss.from_matrix([[0, 4], [1, 1]], ["leave", "take"])
            >>> deccal.Probabilities([0.5]).expected_loss(umbrella).tolist()
            [[2.0, 1.0]]
        """
        loss = self.resolve(loss)
        result = np.full((len(self), len(loss.actions)), np.nan)
        for rows, block in self._outlooks(loss):
            result[rows] = deciding.expected_losses(block, loss.take(rows))
        self._check_where_stated(loss)
        return result

    # Actions and outcomes may be numbers or text. With their dtype left open, callers can compute with either.
    def decide(self, loss: Loss) -> np.ndarray:
        """The action of least expected loss, the first on ties: (n,). NaN or None with no forecast.

        Args:
            loss: One decision maker. Its parameters may have a value for each row.

        Example:
            >>> import deccal
            >>> deccal.Samples([[1, 2, 3, 4, 5]]).decide(deccal.loss("newsvendor", under=3, over=1)).tolist()
            [4.0]
        """
        return self._plan(self.resolve(loss), "action")["action"]

    def decisions(self, loss: Loss) -> tuple[np.ndarray, Array]:
        """The best actions, and the loss that the forecast promises for them: (n,) twice."""
        plan = self.plan(loss)
        return plan["action"], plan["expected_loss"]

    def plan(self, loss: Loss, *, explain: bool = False) -> dict[str, np.ndarray]:
        """The decisions as columns, each (n,): `action` and `expected_loss`, and what else goes with them.

        A budget adds `shadow_price`: the expected loss that one more unit of it would save. A risk adds `cvar`.
        A capacity adds `shadow_price_ACTION`, which is what one more row with that action would save.
        For orders, `explain` adds `p_short`, `expected_shortage` and `expected_leftover`, and five columns whose sum
        is the order: `from_raw_forecast`, `from_correction`, `from_safety_stock`, `from_stock_on_hand` and
        `from_rounding_or_limits`.
        """
        loss = self.resolve(loss)
        if not explain:
            return self._plan(loss, "promised")
        plan = self._plan(loss, "explained")
        wanted = plan.pop(WANTED)
        return plan | broken_down(loss, plan["action"], self._raw_totals(), self._mean_totals(), wanted)

    def _mean_totals(self) -> Array:
        """Each row's mean, summed over a vector: (n,). Where a distribution has none, that of its atoms."""

        def read(piece: "Piece", _: Indices) -> Array:
            means = piece._mean()
            is_finite = np.isfinite(means)
            if not is_finite.all():
                means = np.where(is_finite, means, piece._atoms().mean())
            return np.asarray(means.sum(axis=1))

        return self._gather((), read)

    def _raw_totals(self) -> Array:
        """As `_mean_totals`, before a model's repair."""
        return self._unrepaired._mean_totals()

    def _plan(self, loss: Loss, detail: Detail) -> dict[str, np.ndarray]:
        if loss.search is not None and not loss.limits and detail != "explained":
            return searched(self._outlooks(loss), len(self), loss.search)
        plan: dict[str, np.ndarray] = planned(self._outlooks(loss), len(self), self.domain, loss, detail)
        self._check_where_stated(loss)
        return {**plan, "action": presented(loss, plan["action"])}

    def resolve(self, loss: Loss) -> Loss:
        """The one loss that `loss` means for this forecast, with its `actions` filled in."""
        members = require_loss(loss).members(self.domain, self._points)
        if len(members) != 1:
            raise InputError(
                f"The loss {loss.name!r} stands for {len(members)} decision makers "
                f"({listed((each.name for each in members), 3)}), and a decision needs one. "
                "Set its options, as in newsvendor:under=4,over=1; `deccal plugins NAME` lists them."
            )
        members[0].require_rows(len(self), self._index)
        return members[0]

    def quantiles(self, levels: ArrayLike) -> Array:
        """Quantiles at `levels`: (n, len(levels)), or (n, len(levels), d) for vectors. Of ordered classes, labels.

        Args:
            levels: One number from 0 to 1, or a list of them.

        Example:
            >>> import deccal
            >>> deccal.Samples([[1, 2, 3, 4]]).quantiles([0.5, 1]).tolist()
            [[2.0, 4.0]]
        """
        self._require_order("quantiles")
        wanted = np.atleast_1d(inputs.numbers(levels, "Levels"))
        if wanted.ndim != 1 or not ((wanted >= 0) & (wanted <= 1)).all():
            raise InputError(f"Levels must be a list of numbers from 0 to 1, such as 0.9, not {levels!r}.")
        limits.require_at_most(len(wanted), limits.LEVELS, "levels", "Ask for fewer.")
        shape = (len(wanted), self.domain.dimensions)
        return self._as_outcomes(self._gather(shape, lambda piece, _: piece._quantiles(wanted[None])))

    def probabilities(self) -> Array:
        """Each class's probability, in the order of `classes`: (n, K). Of label sets, each label's: (n, L)."""
        if self.domain.labels:
            return self._gather((self.domain.dimensions,), lambda piece, _: piece._mean()).clip(0, 1)
        if not self.domain.classes:
            raise InputError(f"A forecast of {self.domain} has no classes. Use quantiles() or cdf().")
        shape = (len(self.domain.classes),)
        return self._gather(shape, lambda piece, _: distribution.probabilities(piece._atoms().weights))

    def mean(self) -> Array:
        """The mean outcome: (n,), or (n, d) for vectors. For classes and labels, their probabilities."""
        if self.domain.classes or self.domain.labels:
            return self.probabilities()
        if not self.domain.outcome_kind.has_size:
            raise InputError(f"A forecast of {self.domain} has no mean, since they cannot be added. Use sample().")
        return self._presented(self._gather((self.domain.dimensions,), lambda piece, _: piece._mean()))

    def cdf(self, x: ArrayLike) -> Array:
        """The probability of an outcome of at most `x`.

        One number, or one for each row, gives (n,). Any other list of L numbers gives (n, L), as does
        `x` of shape (1, L) or (n, L). For vectors `x` is (d,) or (n, d), and each dimension is taken
        alone: (n, d). For ordered classes `x` holds labels.
        """
        self._require_order("distribution function")
        points = codes_of(x, self.domain) if self.domain.is_ordered else inputs.numbers(x, "x", infinite=True)
        n = len(self)
        d = self.domain.dimensions
        is_vector = self.domain.outcome_kind.is_vector
        single = is_vector or points.shape in ((), (n,))
        if points.shape[:1] == (n,):
            inputs.require_aligned({"the forecast": self._index, "x": inputs.index_of(x)})
        try:
            if is_vector:
                points = np.broadcast_to(points, (n, d))[:, None]
            else:
                points = points.reshape(-1, 1) if single else np.atleast_2d(points)
                points = np.broadcast_to(points, (n, points.shape[1]))[..., None]
        except ValueError:
            raise InputError(
                f"x has shape {np.shape(x)}, which does not fit {n:,} forecasts of {self.domain}. "
                "Pass one outcome, or one for each row."
            ) from None
        below = self._gather(points.shape[1:], lambda piece, rows: piece._cdf(points[rows]))
        below[np.isnan(points)] = np.nan
        below = below[:, 0] if single else below
        return below[..., 0] if self.domain.is_ordered else self._presented(below)

    def sample(self, k: int, seed: int = 0) -> np.ndarray:
        """Draw `k` outcomes for each row: (n, k) numbers or labels, or (n, k, d) vectors.

        Args:
            k: How many for each row.
            seed: The same seed gives the same draws.

        Example:
            >>> import deccal
            >>> deccal.Point([7.0]).sample(2).tolist()
            [[7.0, 7.0]]
        """
        limits.require_draws(k, "row")
        chances = np.random.default_rng(seed).random((len(self), k))
        return self._as_outcomes(self._drawn(chances))

    def scenarios(self) -> tuple[np.ndarray, Array]:
        """Each row's possible outcomes and their probabilities, to hand to an optimiser.

        Any expected loss is the weighted sum of its values at these outcomes. A row with no forecast has NaN.

        Returns:
            The outcomes, which are (n, k) numbers or labels, or (n, k, d) vectors or label sets; and the weights,
            (n, k), which are never negative and sum to 1 in each row. Outcomes that all rows share are read-only.

        Example:
            >>> import deccal
            >>> outcomes, weights = deccal.Samples([[0, 10]], weights=[3, 1]).scenarios()
            >>> outcomes.tolist(), weights.tolist()
            ([[0.0, 10.0]], [[0.75, 0.25]])
        """
        present = ~self.missing
        if not present.any():
            nothing = np.full((len(self), 1, self.domain.dimensions), np.nan)
            return self._as_outcomes(nothing), nothing[..., 0].copy()
        one = self._take(np.flatnonzero(present)[:1])._all_atoms().scenarios().values
        cells = len(self) * (one.shape[1] if self.domain.classes else one.size)
        limits.require_at_most(cells, limits.DRAWN_CELLS, "numbers in scenarios", "Take some rows, as forecast[:1000].")
        atoms = self._all_atoms().scenarios()
        values = atoms.values
        weights = atoms.weights
        if self.domain.is_number and distribution.is_signed(weights):  # repaired as its quantiles are
            rising, below = distribution.staircase(values[..., 0], weights)
            values = rising[..., None]
            weights = np.diff(below, axis=1, prepend=0).clip(0)
        all_weights = np.full((len(self), weights.shape[1]), np.nan)
        all_weights[present] = distribution.probabilities(weights)
        if len(values) == 1 < len(self) and present.all():
            shared = self.domain.present(values)
            return np.broadcast_to(shared, (len(self), *shared.shape[1:])), all_weights
        all_values = np.full((len(self), *values.shape[1:]), np.nan)
        all_values[present] = values
        return self._as_outcomes(all_values), all_weights

    def total(self, periods: ArrayLike) -> "Totals":
        """The forecast of the sum of each path's first `periods`: one number, or one for each row.

        A path is the rows of one series and origin. The result has a row for each, and `.rows` says which.
        """
        raise InputError(_NO_PATHS, code="no-paths")

    def paths(self, draws: int, periods: int | None = None, seed: int = 0) -> "Paths":
        """Joint draws of each path's first `periods`, by default all, as a forecast of vectors with a row for each.

        It takes any loss on a whole path. Its `.values` are (paths, draws, periods).
        """
        raise InputError(_NO_PATHS, code="no-paths")

    def coefficients(self) -> tuple[np.ndarray, Array]:
        """The anchors yᵢ and coefficients αᵢ of p(x) = Σᵢ αᵢ(x) φ(yᵢ), as in Proposition 5.1.

        Anchors are (n, k) numbers or labels, or (n, k, d) vectors, and coefficients are (n, k).
        Coefficients sum to 1; under a general kernel some may be negative.
        """
        if self.missing.any() or not len(self):
            raise InputError("Rows with no forecast have no anchors. Use forecast[~forecast.missing].")
        atoms = self._all_atoms().scenarios()
        anchors = self.domain.present(atoms.values)
        return np.broadcast_to(anchors, (len(self), *anchors.shape[1:])), atoms.weights

    def _all_atoms(self) -> Atoms:
        """Every row that has a forecast, in order and at once. For samples of bounded size."""
        pieces = list(self._pieces())
        positions = np.concatenate([rows for rows, _ in pieces])
        atoms = joined([piece._atoms() for _, piece in pieces])
        return atoms if (np.diff(positions) > 0).all() else atoms.take(np.argsort(positions))

    def _points(self) -> Array:
        """Outcomes that are typical of these forecasts, (j, d), from a bounded number of rows."""
        if self.domain.classes:
            return np.arange(len(self.domain.classes), dtype=np.float64)[:, None]
        present = np.flatnonzero(~self.missing)
        if not len(present):
            return np.zeros((1, self.domain.dimensions))
        if self.domain.labels:  # a row's sets have no order, so fixed chances would not be typical of them
            few = self._take(present[at_most(_SET_ROWS, len(present))])
            chances = np.random.default_rng(0).random((len(few), _SETS_OF_A_ROW))
            return few._drawn(chances).reshape(-1, self.domain.dimensions)
        some = self._typical_rows()
        chances = np.array([0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999])
        shape = (len(chances), self.domain.dimensions)
        drawn = some._gather(shape, lambda piece, rows: piece._draw(np.tile(chances, (len(rows), 1))))
        return drawn[~some.missing].reshape(-1, self.domain.dimensions)

    def _typical_rows(self) -> "Forecast":
        """All rows if they are few, and else a bounded number of those that have a forecast."""
        if len(self) <= POINT_ROWS:  # a calibrated forecast keeps what it has computed, and a selection would not
            return self
        present = np.flatnonzero(~self.missing)
        return self._take(present[at_most(POINT_ROWS, len(present))])

    def _drawn(self, chances: Array) -> Array:
        """(n, k) uniform numbers to (n, k, d) outcomes."""
        result = np.full((*chances.shape, self.domain.dimensions), np.nan)
        for rows, piece in self._small_pieces():
            result[rows] = piece._draw(chances[rows])
        return result

    def _small_pieces(self) -> Iterator[tuple[Indices, "Piece"]]:
        """As `_pieces`, in blocks whose scenarios fit in memory too."""
        return ((rows[span], part) for rows, piece in self._pieces() for span, part in piece._parts())

    def _gather(self, shape: tuple[int, ...], read: Callable[["Piece", Indices], Array]) -> Array:
        result = np.full((len(self), *shape), np.nan)
        for rows, piece in self._pieces():
            result[rows] = read(piece, rows)
        return result

    def _outlooks(self, loss: Loss) -> Iterator[tuple[Indices, Outlook]]:
        """The rows that have a forecast and all of the loss's parameters, in blocks, with their positions."""
        stated = (~loss.missing(len(self))).nonzero()[0]
        for rows, piece in (self if len(stated) == len(self) else self._take(stated))._small_pieces():
            yield stated[rows], piece._outlook()

    def _check_where_stated(self, loss: Loss) -> None:
        stated = ~loss.missing(len(self))
        if stated.all():
            self._check(loss)
        else:
            self._take(stated)._check(loss.take(stated))

    def _presented(self, values: Array) -> Array:
        return cast(Array, self.domain.present(values))

    def _as_outcomes(self, values: Array) -> np.ndarray:
        """As the user has them. A class is None where its row has no forecast."""
        absent = np.isnan(values[..., 0])
        if self.domain.classes and absent.any():
            return np.where(absent, np.array(None), self.domain.present(np.nan_to_num(values)))
        return self.domain.present(values)

    def _require_order(self, what: str) -> None:
        if self.domain.labels:
            raise InputError(f"Label sets have no order, so their forecast has no {what}. Use probabilities().")
        if self.domain.classes and not self.domain.is_ordered:
            raise InputError(
                f"These classes have no order, so their forecast has no {what}. Use probabilities(); or for grades, "
                "calibrate with Probabilities(..., ordered=True) or --ordered."
            )
