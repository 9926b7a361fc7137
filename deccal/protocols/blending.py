"""How two fits of one start become one, so that their average costs no more than either."""

from typing import Protocol, runtime_checkable

from deccal.core.arrays import State


@runtime_checkable
class Blends(Protocol):
    """On a start."""

    def blend_fits(self, state: State, other: object, other_state: State, share: float, /) -> State | None:
        """A state with which `apply` gives the mixture of both forecasts, `share` of it the other start's; or None."""
