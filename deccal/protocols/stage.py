"""A model is a list of stages. Each wraps those before it, in the fit and in every forecast."""

from collections.abc import Callable
from functools import cached_property
from typing import Never, Protocol, Self, TypeVar, cast, runtime_checkable

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.progress import Progress
from deccal.core.summary import Summary
from deccal.data.batch import Batch, sample_of
from deccal.data.rows import Rows

_Found = TypeVar("_Found")


@frozen(eq=False)
class Task:
    """What a stage is to learn from."""

    rows: Rows[Batch]
    """All rows, with their raw forecasts. They may lie on a cluster."""
    sample: Batch
    """At most 30,000 of them, in memory."""
    rng: Generator
    progress: Progress
    seed: int
    notes: tuple[object, ...] = ()
    """What later stages have left for earlier ones."""

    @classmethod
    def of(cls, rows: Rows[Batch], seed: int, progress: Progress, notes: tuple[object, ...] = ()) -> Self:
        """With a new generator, and a sample that it has drawn."""
        rng = np.random.default_rng(seed)
        return cls(rows, sample_of(rows, rng), rng, progress, seed, notes)

    def on(self, rows: Rows[Batch]) -> Self:
        """The same task, begun afresh on other rows."""
        return self.of(rows, self.seed, self.progress, self.notes)

    def noting(self, *notes: object) -> Self:
        """With more notes."""
        return evolve(self, notes=(*self.notes, *notes))

    def find(self, wanted: type[_Found]) -> _Found | None:
        """The latest note of this class."""
        return _latest(self.notes, wanted)

    def need(self, wanted: type[_Found]) -> _Found:
        """As `find`, for a note that must be there."""
        found = self.find(wanted)
        if found is None:
            raise LookupError(f"No stage has noted a {wanted.__name__}.")
        return found


@frozen(eq=False)
class Step:
    """A stage with what it has learnt. One whose state is None has nothing to do, and is passed over."""

    name: str
    stage: "Stage"
    state: object


@frozen(eq=False, slots=False)
class Fit:
    """Some stages, fitted. With none, it returns the raw forecast."""

    summary: Summary
    steps: tuple[Step, ...] = ()
    notes: tuple[object, ...] = ()
    """What earlier stages have left for later ones. They are not saved."""

    def predict(self, raw: Atoms, batch: Batch) -> Atoms:
        """The forecast of rows whose marks are equal."""
        return self.averaged(raw, batch).atoms

    def averaged(self, raw: Atoms, batch: Batch) -> Averaged:
        """As `predict`, with the parts of a mixture still apart, which is quicker to decide from."""
        if self._outermost is None:
            return Averaged.of(raw)
        step, inner = self._outermost
        found = step.stage.apply(cast(Never, step.state), raw, batch, inner)
        return found if isinstance(found, Averaged) else Averaged.of(found)

    def marked(self, batch: Batch) -> Batch:
        """With the marks of every stage that has any."""
        if self._outermost is None:
            return batch
        step, inner = self._outermost
        mark = getattr(step.stage, "mark", None)  # testing the protocol is too slow for a single row
        return inner.marked(batch) if mark is None else mark(step.state, batch, inner)

    def find(self, wanted: type[_Found]) -> _Found | None:
        """The latest state or note of this class."""
        return _latest(self._findable, wanted)

    def noting(self, *notes: object) -> Self:
        """With more notes."""
        return evolve(self, notes=(*self.notes, *notes))

    def with_state(self, name: str, state: object) -> Self:
        """With another state for the stage of this name."""
        steps = tuple(evolve(step, state=state) if step.name == name else step for step in self.steps)
        return evolve(self, steps=steps)

    def before(self, name: str) -> Self:
        """The stages that the one of this name wraps."""
        return evolve(self, steps=self.steps[: [step.name for step in self.steps].index(name)])

    @cached_property
    def _findable(self) -> tuple[object, ...]:
        return (*(step.state for step in self.steps if step.state is not None), *self.notes)

    @cached_property
    def _outermost(self) -> tuple[Step, "Fit"] | None:
        """The last step that has work to do, and those before it."""
        for place in reversed(range(len(self.steps))):
            if self.steps[place].state is not None:
                return self.steps[place], evolve(self, steps=self.steps[:place])
        return None


Inner = Callable[[Task], Fit]
"""Fits the stages before one."""


@runtime_checkable
class Stage(Protocol):
    """One step on the way from a raw forecast to a calibrated one.

    Its state is a `State`, unless it names an attrs class as its `state_class`. A stage that leaves the values of a
    forecast as they are may say so by `is_passive = True`.

    `Never` stands for the type of the state, so that a stage may annotate it with its own.
    """

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, object]:
        """The fit of the earlier stages, and this one's state. It may call `inner` on other rows, and several times."""

    def apply(self, state: Never, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms | Averaged:
        """The forecast of these rows, usually made from `inner.predict(raw, batch)`."""


@runtime_checkable
class Marks(Protocol):
    """On a stage that cannot serve all rows together."""

    def mark(self, state: Never, batch: Batch, inner: Fit, /) -> Batch:
        """The rows with this stage's `marks`, and then those of `inner.marked`. It is called once for a forecast."""


def _latest(values: tuple[object, ...], wanted: type[_Found]) -> _Found | None:
    for each in reversed(values):
        if isinstance(each, wanted):
            return each
    return None
