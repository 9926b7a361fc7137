"""What people do instead: add each series' own past errors to the raw forecast."""

import numpy as np

from deccal.backtesting.replay import Turn
from deccal.base.arrays import Array, Indices
from deccal.data.cases import Cases
from deccal.forecasts.ensembles import Samples
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import quantiles_of, selected
from deccal.values import inputs

_LATEST = 1000  # errors of each series
_FEWEST = 5  # with fewer, a series takes the errors of all
_CELLS, _NARROWEST = 2**24, 100  # very many rows from one origin take fewer errors each, but at least these


class Rival:
    """It learns each outcome when the model does. For classes it is the raw forecast."""

    def __init__(self, cases: Cases) -> None:
        self._cases, self._lowest = cases, np.full(cases.outcomes.shape[1], np.inf)
        keys = cases.by if cases.series is None else cases.series
        self._codes = np.zeros(len(cases), np.intp) if keys is None else inputs.categories(keys, "series")[0]
        self._centres = quantiles_of(cases.forecast, np.array([0.5]))[:, 0] if cases.kind.has_size else cases.outcomes
        self._own, self._pooled = dict[int, Array](), cases.outcomes[:0]

    @property
    def name(self) -> str:
        if not self._cases.kind.has_size:
            return "the raw forecast"
        return "the raw forecast plus " + ("each series' own past errors" if self._codes.any() else "its past errors")

    def forecast(self, turn: Turn) -> Forecast:
        """Of the turn's rows. Turns must come in order."""
        if not self._cases.kind.has_size:
            return selected(self._cases.forecast, turn.asked)
        self._learn(turn.known)
        codes, places = np.unique(self._codes[turn.asked], return_inverse=True)
        width = max(_NARROWEST, _CELLS // (len(turn.asked) * self._pooled.shape[1]))
        own = [
            each if len(each := self._own.get(code, self._pooled)) >= _FEWEST else self._pooled
            for code in codes.tolist()
        ]
        own = [each[-width:] for each in own]
        errors = np.full((len(own), max(map(len, own)), self._pooled.shape[1]), np.nan)
        for place, each in enumerate(own):
            errors[place, : len(each)] = each
        floor = np.where(self._lowest >= 0, 0, -np.inf)
        return Samples(np.maximum(self._centres[turn.asked, None] + errors[places], floor))

    def _learn(self, rows: Indices) -> None:
        if not len(rows):
            return
        errors, order = self._cases.outcomes[rows] - self._centres[rows], np.argsort(self._codes[rows], kind="stable")
        self._lowest = np.minimum(self._lowest, self._cases.outcomes[rows].min(axis=0))
        self._pooled = np.concatenate([self._pooled, errors])[-_LATEST:]
        codes, firsts = np.unique(self._codes[rows][order], return_index=True)
        for code, each in zip(codes.tolist(), np.split(errors[order], firsts[1:]), strict=True):
            self._own[code] = np.concatenate([self._own.get(code, errors[:0]), each])[-_LATEST:]
