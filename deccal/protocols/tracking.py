"""The seventh kind of component: what follows a fitted forecast as the world drifts."""

from typing import Protocol, runtime_checkable

from attrs import frozen

from deccal.core.arrays import Array, State
from deccal.core.atoms import Atoms


@frozen(eq=False)
class Tracked:
    """Rows to be forecast, as a tracker gets them."""

    fitted: Atoms
    """The fit's forecast, with its support."""
    raw: Atoms
    own: Array
    """(n, c): the numbers that the tracker keeps of each row's series. They are zero for a new one."""
    ahead: Array
    """(n,): how many periods each row lies beyond the last that the state has learnt. At least 1."""


@frozen(eq=False)
class Resolved:
    """What came of such rows."""

    outcomes: Array
    """(n, d)."""
    weights: Array
    """(n,), relative to the other rows of the same series."""
    age: Array
    """(n,): how many periods each row lies before the latest that is being learnt."""
    share: Array
    """(n,): each row's share of its period's rows, by weight."""
    own_share: Array
    """(n,): likewise, among the rows of its own series."""


@frozen(eq=False)
class Review:
    """What a tracker makes of some resolved rows."""

    issued: Atoms
    """Their forecast, as `apply` gives it."""
    sums: State
    """For the pool. They must add over blocks of rows."""
    terms: Array
    """(n, t): deccal adds these up for each series."""


@runtime_checkable
class Tracker(Protocol):
    """Adjusts a fit's forecasts by what has happened since. It keeps a state for the pool, and c numbers a series."""

    def begin(self, fitted: Atoms, outcomes: Array, /) -> tuple[State, int]:
        """The pool's first state, and c. The rows show only what outcomes are like: they may come again."""

    def apply(self, state: State, rows: Tracked, /) -> Atoms:
        """The adjusted forecast, row by row."""

    def review(self, state: State, rows: Tracked, resolved: Resolved, /) -> Review:
        """Judge rows by the state from which they were forecast, which may be older than the latest."""

    def learn(self, state: State, own: Array, sums: State, terms: Array, elapsed: float, /) -> tuple[State, Array]:
        """The next state, and the next (series, c) numbers. Their sizes must not grow.

        `terms` is (series, t), and `elapsed` is how many periods have passed since `state`: 0 for late outcomes.
        """


@runtime_checkable
class Migrates(Protocol):
    """On a tracker whose state has changed its layout since models were saved with it."""

    def migrated(self, state: State, own: Array, /) -> tuple[State, Array]:
        """A saved state and its (series, c) numbers, in today's layout. Those that have it already are returned."""
