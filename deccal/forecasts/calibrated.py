"""The forecast that a model gives: the raw one and its repair, turned into atoms block by block."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, cast

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, Mask, Selection, rows_at_once
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.domain import Domain, LabelArray
from deccal.core.errors import InputError
from deccal.core.support import Support
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook
from deccal.deciding.plan import Detail
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.paths.joint import Paths, Totals, paths_of, totals_of
from deccal.forecasts.paths.layout import Layout, Places
from deccal.forecasts.piece import BLOCK_CELLS, Mixture, Piece
from deccal.forecasts.promises import warn_of_impossible
from deccal.forecasts.snapped import Snapped

_BLOCK_ROWS, _MOST_ROWS = 1024, 4096  # at first; and once the rows prove narrow
_FEWEST_ROWS = 64
_KEPT_CELLS = 2 * 10**7


@frozen(eq=False)
class AsGiven:
    """Says that rows are returned as given, within these limits."""

    inferred: Support | None
    """It cuts only what deccal assumed beyond the forecast."""
    stated: Support | None
    """It holds for the whole forecast."""


class Repair(Protocol):
    """What a model does to each row of one raw forecast."""

    @property
    def changes(self) -> bool:
        """Whether any row gets a fit, and is not returned as given."""

    @property
    def is_signed(self) -> bool:
        """Whether weights may be negative."""

    def take(self, rows: Selection) -> "Repair": ...

    def alike(self) -> Iterable[Indices]:
        """The positions of the rows, in sets that `apply` can take together."""

    def apply(self, raw: Callable[[], Atoms]) -> Averaged | AsGiven:
        """The repaired rows."""

    def check(self, raw: Forecast, loss: Loss) -> None:
        """Warn if the repaired forecast cannot be trusted with `loss`."""

    def places(self) -> Places:
        """Where the rows lie on their paths, or an error if that is not known."""

    def check_orders(self, raw: Forecast, orders: Array) -> None:
        """Warn of amounts to stock, (n,), that rest on a part of the forecast that no outcome has shown."""

    def check_spread(self, raw: Forecast) -> None:
        """Warn if a decision would rest on a point that is known to err."""


@frozen(eq=False, repr=False)
class Calibrated(Forecast):
    raw: Forecast
    repair: Repair
    _kept: list[tuple[Indices, Piece]] = field(factory=list, init=False)

    @property
    def domain(self) -> Domain:
        return self.raw.domain

    @property
    def missing(self) -> Mask:
        return self.raw.missing

    @property
    def _index(self) -> LabelArray | None:
        return self.raw._index

    @property
    def _unrepaired(self) -> Forecast:
        return self.raw

    def __len__(self) -> int:
        return len(self.raw)

    def quantiles(self, levels: ArrayLike) -> Array:
        found = super().quantiles(levels)
        if self.domain.is_number and np.isfinite(found).any():
            marks = np.quantile(found[np.isfinite(found)][:10_000], np.linspace(0, 1, 17))
            self.repair.check(
                self.raw, Loss(marks, lambda y: np.abs(y[:, None] - marks), name="that quantiles minimise")
            )
        return found

    def scenarios(self) -> tuple[np.ndarray, Array]:
        self.repair.check_spread(self.raw)
        return super().scenarios()

    def total(self, periods: ArrayLike) -> Totals:
        return totals_of(self, *self._laid_out(np.nan if periods is None else periods))

    def paths(self, draws: int, periods: int | None = None, seed: int = 0) -> Paths:
        if periods is not None and np.ndim(periods):
            raise InputError("Paths that are drawn together have one length. Give one number of periods.")
        longest = self.repair.places().period.max(initial=0) + 1 if periods is None else periods
        return paths_of(self, *self._laid_out(longest), draws, seed)

    def _laid_out(self, periods: object, whole: bool = True) -> tuple[Places, Layout]:
        """Unless `whole`, a path may lack a period."""
        inputs.require_aligned({"the forecast": self._index, "the periods": inputs.index_of(periods)})
        places = self.repair.places()
        layout = Layout.of(places, periods)
        if whole:
            layout.require_whole(places)
        self.repair.check_spread(self.raw)
        return places, layout

    def expected_loss(self, loss: Loss) -> Array:
        loss = self.resolve(loss)
        promised = super().expected_loss(loss)
        if self.repair.is_signed:
            warn_of_impossible(self._row, loss, promised, None)
        return promised

    def _plan(self, loss: Loss, detail: Detail) -> dict[str, np.ndarray]:
        # A decision that rests on an impossible promise is warned of too.
        plan = super()._plan(loss, "promised" if detail == "action" and self.repair.is_signed else detail)
        if self.repair.is_signed:
            warn_of_impossible(self._row, loss, plan["expected_loss"][:, None], plan["action"])
        if self.domain.is_number and plan["action"].dtype.kind in "if":
            on_hand = None if loss.stock is None else loss.stock(loss.parameters).on_hand
            self.repair.check_orders(self.raw, plan["action"] + (0 if on_hand is None else on_hand))
        return plan

    def _row(self, row: int) -> Outlook:
        return next(self._take(slice(row, row + 1))._pieces())[1]._outlook()

    def _take(self, rows: Selection) -> "Calibrated":
        return Calibrated(self.raw._take(rows), self.repair.take(rows))

    def _without_tails(self) -> Forecast | None:
        return None if self.repair.changes else self.raw._without_tails()

    def _pieces(self) -> Iterator[tuple[Indices, Piece]]:
        """Replaying rounds is the slow part, so a forecast that fits in memory is made only once."""
        if self._kept:
            yield from self._kept
            return
        kept = []
        fits = True
        for rows, made in self._made():
            fits = fits and len(self) * made._width <= _KEPT_CELLS
            if fits:
                kept.append((rows, made))
            yield rows, made
        if fits:
            self._kept[:] = kept

    def _made(self) -> Iterator[tuple[Indices, Piece]]:
        fewest = rows_at_once(_BLOCK_ROWS, self.domain.dimensions)
        if self.domain.outcome_kind.has_size:  # each dimension takes a row's work, and large arrays leave the cache
            fewest = min(fewest, max(_FEWEST_ROWS, _BLOCK_ROWS // self.domain.dimensions))
        for left in self.repair.alike():
            size = fewest
            while len(left):
                own = left[:size]
                left = left[size:]
                is_single = len(self) == 1  # a service's one row, which need not be taken from any others
                for rows, piece in (self.raw if is_single else self.raw._take(own))._pieces():
                    found = (self.repair if is_single else self.repair.take(own[rows])).apply(piece._atoms)
                    made = _limited(piece, found) if isinstance(found, AsGiven) else Mixture(self.domain, found)
                    size = min(max(fewest, BLOCK_CELLS // made._width), _MOST_ROWS)
                    yield own[rows], made

    def _check(self, loss: Loss) -> None:
        self.repair.check(self.raw, loss)
        self.repair.check_spread(self.raw)
        if not self.repair.changes:
            self.raw._check(loss)


def _limited(piece: Piece, limits: AsGiven) -> Piece:
    piece = piece if limits.inferred is None else cast(Piece, piece._within(limits.inferred))
    return piece if limits.stated is None else Snapped(piece, limits.stated)
