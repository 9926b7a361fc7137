from attrs import frozen

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked, Trait
from deccal_builtins.trackers import classes, migration
from deccal_builtins.trackers.numbers import tracker as numbers


@frozen
class Adaptive:
    """Follows the pool and each series at several speeds at once, and learns how far to trust each.

    Numbers follow a lasting shift, are moved and stretched, mixed with recent errors, and patched in the tails by what
    happened less what was said. Classes get an offset each, and a temperature. Where nothing drifts, it learns to leave
    the fit alone.
    """

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "class"})

    def begin(self, fitted: Atoms, outcomes: Array, /) -> tuple[State, int]:
        return classes.begin(fitted) if fitted.kind == "class" else numbers.begin(fitted, outcomes)

    def apply(self, state: State, rows: Tracked, /) -> Atoms:
        return (classes.apply if "offsets" in state else numbers.apply)(state, rows)

    def review(self, state: State, rows: Tracked, resolved: Resolved, /) -> Review:
        return (classes.review if "offsets" in state else numbers.review)(state, rows, resolved)

    def learn(self, state: State, own: Array, sums: State, terms: Array, elapsed: float, /) -> tuple[State, Array]:
        return (classes.learn if "offsets" in state else numbers.learn)(state, own, sums, terms, elapsed)

    def migrated(self, state: State, own: Array, /) -> tuple[State, Array]:
        return migration.migrated(state, own)
