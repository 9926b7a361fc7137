"""The forecast that a model gives: the raw one and the fits, turned into atoms block by block."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.base.arrays import Array, Indices, Mask, Selection, spans
from deccal.engine import context as contexts
from deccal.engine.context import Context
from deccal.engine.fitted import Fitted
from deccal.forecasts.forecast import Forecast, Mixture, Piece
from deccal.models.holding import warn_unless_held
from deccal.values.distribution import probabilities
from deccal.values.domain import Domain, Labels
from deccal.values.losses import Loss

_BLOCK_ROWS = 1024
_KEPT_CELLS = 2 * 10**7


@frozen(eq=False, repr=False)
class Calibrated(Forecast):
    raw: Forecast
    fits: Sequence[Fitted]
    which: Indices  # (n,): each row's fit
    context: Context
    order: Indices | None = None  # the raw forecast's column for each of the model's classes
    odds: Array | None = None  # how a changed class mix multiplies each of the model's classes
    _kept: list[tuple[Indices, Piece]] = field(factory=list, init=False)

    @property
    def domain(self) -> Domain:
        return self.raw.domain

    @property
    def missing(self) -> Mask:
        return self.raw.missing

    @property
    def _index(self) -> Labels | None:
        return self.raw._index

    def __len__(self) -> int:
        return len(self.raw)

    def quantiles(self, levels: ArrayLike) -> Array:
        found = super().quantiles(levels)
        if self.domain.kind == "number" and np.isfinite(found).any():
            marks = np.quantile(found[np.isfinite(found)][:10_000], np.linspace(0, 1, 17))
            self._check(Loss(marks, lambda y: np.abs(y[:, None] - marks), name="that quantiles minimise"))
        return found

    def _take(self, rows: Selection) -> "Calibrated":
        return evolve(self, raw=self.raw._take(rows), which=self.which[rows], context=contexts.take(self.context, rows))

    def _without_tails(self) -> Forecast | None:
        untouched = all(fit.started is None for fit in self.fits)
        return self.raw._without_tails() if untouched else None

    def _pieces(self) -> Iterator[tuple[Indices, Piece]]:
        """Replaying rounds is the slow part, so a forecast that fits in memory is made only once."""
        if self._kept:
            yield from self._kept
            return
        kept, cells = [], 0
        for rows, fit, piece in self._raw_pieces():
            made = self._calibrated(fit, piece, contexts.take(self.context, rows))
            if (cells := cells + len(rows) * made._width) <= _KEPT_CELLS:
                kept.append((rows, made))
            yield rows, made
        if cells <= _KEPT_CELLS:
            self._kept[:] = kept

    def _raw_pieces(self) -> Iterator[tuple[Indices, Fitted, Piece]]:
        for index in np.unique(self.which):
            own = np.flatnonzero(self.which == index)
            for span in spans(len(own), _BLOCK_ROWS):
                for rows, piece in self.raw._take(own[span])._pieces():
                    yield own[span][rows], self.fits[index], piece

    def _calibrated(self, fit: Fitted, raw: Piece, context: Context) -> Piece:
        if self.order is None:
            if fit.started is None:
                return raw if fit.support is None else cast(Piece, raw._within(fit.support))
            return Mixture(self.domain, fit.predict(raw._atoms(), context))
        atoms = raw._atoms()
        weights = fit.predict(evolve(atoms, weights=atoms.weights[:, self.order]), context).weights
        if self.odds is not None:
            weights = (probabilities(weights) + 1e-300) * self.odds
            weights /= weights.sum(axis=1, keepdims=True)
        return Mixture(self.domain, evolve(atoms, weights=weights[:, np.argsort(self.order)]))

    def _check(self, loss: Loss) -> None:
        embedded = np.array([bool(fit.stages) for fit in self.fits])[self.which] & ~self.missing
        if self.order is None and embedded.any():
            own = np.flatnonzero(embedded & (self.which == self.which[embedded.argmax()]))
            rows = own[:: -(-len(own) // 32)]
            warn_unless_held(self.fits[self.which[rows[0]]], self.raw._take(rows)._all_atoms(), loss.take(rows))
