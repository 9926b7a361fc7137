"""The one container for rows: forecasts, their outcomes if those are known, and a column for each role."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Mask, Selection, first, rows_at_once, spans
from deccal.core.breaches import alike_in
from deccal.core.errors import ROW_FIRST, ROWS, TOTAL, InputError, counted, warn
from deccal.core.outcome_kind import OutcomeKind
from deccal.data import context as contexts
from deccal.data.calendar import Calendar
from deccal.data.context import Context
from deccal.data.covariates import Covariates
from deccal.data.keys import Hashes, Keys, combined, series_ids
from deccal.data.roles import ROLES
from deccal.data.rows import BLOCK_ROWS, InMemory, Rows, drawn
from deccal.deciding.losses import Loss
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import as_atoms, atoms_of, selected, stacked

_COLUMNS = (*ROLES, "outcomes", "row", "horizon", "ids", "folds")
_TABLES = ("context", "beside", "marks")
_FORECASTS = ("forecast", "before")
_FEWEST_SAMPLED = 2000
_SAMPLE_ROWS = 30_000
_SAMPLE_CELLS = 10**7
_STARTED_ATOMS = 128  # a start may turn one point into about this many


@frozen(eq=False)
class Batch:
    """Some n rows. A role that the user did not give is None."""

    forecast: Forecast
    outcomes: Array
    """(n, d), with classes as codes; (n, 0) for rows that are still to be forecast."""
    weights: Array
    """(n,)."""
    row: Indices
    """(n,): positions in the user's table."""
    context: Context

    # The other roles, each (n,).
    time: Array | None = None
    origin: Array | None = None
    series: Keys | None = None
    by: Keys | None = None
    id: Keys | None = None
    groups: Hashes | None = None
    """A hash of each label, the same in any process."""
    censored: Array | None = None
    """The least that each outcome can be; NaN where it is known exactly."""

    # What deccal works out for each row.
    before: Forecast | None = None
    """The raw forecast, when `forecast` is a calibrated one."""
    horizon: Array | None = None
    """In periods of the `calendar`; NaN where it is not known."""
    ids: Hashes | None = None
    """`tracked`, where it is kept because it is often needed."""
    folds: Indices | None = None
    """Of calibration rows, which a start must forecast out of fold."""
    covariates: Covariates | None = None
    """The context, series and horizon in a fit's codes."""
    beside: Context = field(factory=dict)
    """Other columns that must stay with their rows, such as costs."""
    marks: Mapping[str, Indices] = field(factory=dict)
    """Whole numbers, (n,) or (n, c), that stages put on the rows. Only rows with equal marks are served together."""

    # What holds for the whole table.
    names: tuple[str, ...] = ()
    """What a report calls each dimension of the outcome."""
    layout: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """The names of the columns that are taken by position."""
    dated: bool | None = None
    """Whether times are dates."""
    calendar: Calendar | None = None
    """A model's, once it has seen the rows."""
    weight_unit: float = 1.0
    """What a weight of 1 was, as the user gave it."""

    def __len__(self) -> int:
        return len(self.row)

    @property
    def kind(self) -> OutcomeKind:
        return self.forecast.domain.outcome_kind

    @property
    def tracked(self) -> Hashes:
        """A hash of each row's series and value of `by`, which is the same in any process: (n,)."""
        return series_ids(self.series, self.by, len(self)) if self.ids is None else self.ids

    def take(self, rows: Selection) -> Self:
        """Some of the rows."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        changes: dict[str, Any] = {name: values[rows] for name, values in self._given(_COLUMNS)}
        changes |= {name: selected(forecast, rows) for name, forecast in self._given(_FORECASTS)}
        changes |= {name: contexts.take(table, rows) for name, table in self._given(_TABLES)}
        if self.covariates is not None:
            changes["covariates"] = self.covariates.take(rows)
        return evolve(self, **changes)

    def _given(self, names: Sequence[str]) -> list[tuple[str, Any]]:
        return [(name, getattr(self, name)) for name in names if getattr(self, name) is not None]

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Self:
        """One block, whose forecasts keep their form."""
        return cls.join(blocks, stacked)

    @classmethod
    def join(cls, blocks: Sequence[Self], forecasts: Callable[[Sequence[Forecast]], Forecast] = as_atoms) -> Self:
        """One block, whose forecasts are atoms in memory."""
        head = blocks[0]

        def parts(name: str) -> list[Any]:
            return [getattr(each, name) for each in blocks]

        changes: dict[str, Any] = {name: np.concatenate(parts(name)) for name, _ in head._given(_COLUMNS)}
        changes |= {name: forecasts(parts(name)) for name, _ in head._given(_FORECASTS)}
        for name, table in head._given(_TABLES):
            changes[name] = {key: np.concatenate([each[key] for each in parts(name)]) for key in table}
        if head.covariates is not None:
            changes["covariates"] = Covariates.join(parts("covariates"))
        return evolve(head, **changes)

    def alike(self) -> Iterator[Indices]:
        """The positions of the rows, in sets whose marks are equal."""
        if not self.marks:
            return iter([np.arange(len(self))])
        return alike_in(np.column_stack(list(self.marks.values())))

    def incomplete(self) -> Mask:
        """Rows that lack an outcome or a forecast."""
        return np.asarray(self.forecast.missing | np.isnan(self.outcomes).any(axis=1))

    @property
    def block_rows(self) -> int:
        """How many such rows make a block."""
        return rows_at_once(BLOCK_ROWS, self.forecast.domain.dimensions)

    def blocks(self) -> Iterator[Self]:
        return (self.take(span) for span in spans(len(self), self.block_rows))


def usable(rows: Rows[Batch]) -> tuple[Rows[Batch], int, int]:
    """The rows that have an outcome, a forecast and some weight; their count; and the count left out."""

    def tally(block: Batch) -> dict[str, Array]:
        incomplete = block.incomplete()
        used = ~incomplete & (block.weights > 0)
        return {"counts": np.array([used.sum(), incomplete.sum(), len(block), block.weights[used].sum()], np.float64)}

    def trimmed(block: Batch) -> Batch:
        block = block.take(~block.incomplete() & (block.weights > 0))
        # With a mean of 1 and a floor, squared weights neither vanish nor overflow.
        return evolve(
            block, weights=np.maximum(block.weights / (weight / used), 1e-100), weight_unit=float(weight / used)
        )

    *counts, weight = rows.total(tally).get("counts", np.zeros(4))
    used, incomplete, given = map(int, counts)
    if not used:
        raise InputError(
            f"No rows to work with: of {counted(given, 'row')}, none has a forecast, an outcome and a weight "
            "above zero. Pass past forecasts whose outcomes are known."
        )
    if incomplete:
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast."
        warn(message, code="incomplete-rows", count=incomplete, total=given)
    return rows.update(trimmed), used, incomplete


def lined_up(loss: Loss, batch: Batch) -> Loss:
    """A loss with parameters for the whole table, for just these rows of it."""
    own = loss.take(batch.row)
    gaps = own.missing(len(batch))
    if gaps.any():
        message = f"{ROW_FIRST} lacks a parameter of the loss {loss.name!r}. Fill it in, or leave the row out."
        raise InputError(message, int(batch.row[first(gaps)]), code="missing-parameter", role="loss")
    return own


def in_memory(batch: Batch) -> Rows[Batch]:
    return InMemory.of(batch.blocks())


def sample_of(rows: Rows[Batch], rng: Generator) -> Batch:
    """The bounded sample from which starts, embeddings and held-out choices are made."""
    _, atoms, dimensions = atoms_of(drawn(rows, 1, rng).forecast).values.shape
    width = max(atoms, _STARTED_ATOMS) * dimensions
    return drawn(rows, min(_SAMPLE_ROWS, max(_FEWEST_SAMPLED, _SAMPLE_CELLS // width)), rng)


def thinned(rows: Rows[Batch], share: float) -> Rows[Batch]:
    """About this share of the rows. The choice is the same however they are cut into blocks."""

    def chosen(block: Batch) -> Batch:
        hashes = combined(np.ones(len(block), np.uint64), block.row.astype(np.uint64))
        return block.take(combined(hashes, hashes >> np.uint64(32)) < share * 2.0**64)

    # The sort packs what is left into full blocks and tasks, whose fixed cost would else outweigh their rows.
    return rows if share >= 1 else rows.update(chosen).sort(lambda block: block.row.astype(np.float64), Batch.stack)
