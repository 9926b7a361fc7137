from collections.abc import Sequence

from attrs import frozen

from deccal.protocols import Array, Atoms, State
from deccal_builtins.starts.extrapolation import extrapolated_frame, fit_range


@frozen
class AsGiven:
    """The forecast itself."""

    follow: bool = True
    """Give a forecast beyond the calibration range a frame that moves with it, so that no knot holds it back."""

    def candidates(self) -> Sequence["AsGiven"]:
        return [self]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        return fit_range(forecast.mean(), outcomes) if self.follow and forecast.outcome_kind.has_size else {}

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        if not state:
            return forecast
        centre, scale = extrapolated_frame(state, forecast.mean())
        values = (forecast.outcomes() - centre[:, None]) / scale[:, None]
        return Atoms(forecast.kind, values, forecast.weights, centre, scale)
